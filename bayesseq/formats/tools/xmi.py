"""UIMA CAS, as INCEpTION exports it in XMI or JSON and imports it in XMI: one document a file."""

import io
import json
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from bayesseq.core.records import Record
from bayesseq.core.spans import Labels
from bayesseq.core.tokens import spell
from bayesseq.formats import projects
from bayesseq.formats.batch import Batch, Objects, remember, remembered
from bayesseq.formats.files import ZIP_MARK, File, open_archive, too_expansive
from bayesseq.formats.format import Format, Reader
from bayesseq.formats.offsets import CODE_POINTS, drawn
from bayesseq.formats.outgoing import Outgoing, document_paths, lost
from bayesseq.formats.safe_xml import checked_xml
from bayesseq.formats.text import Opened
from bayesseq.formats.values import Object
from bayesseq.support import limits
from bayesseq.support.errors import InputError, optional
from bayesseq.support.notes import Notes

_API = "de.tudarmstadt.ukp.dkpro.core.api."
_TOKEN, _SENTENCE, _NAMES = (
    _API + "segmentation.type.Token",
    _API + "segmentation.type.Sentence",
    _API + "ner.type.NamedEntity",
)
_ROOT = re.compile(r"[^<{]*(?:<[?!][^>]*>[^<]*)*+<\w+:XMI[\s>]|[^{]*<!DOCTYPE \w+:XMI")
_BOOKKEEPING = re.compile(
    r"^uima\.|\.api\.(?:metadata|segmentation)\.|^org\.dkpro\.core\.api\.(?:xml|pdf)\.|\.ukp\.(?:clarin|inception)\."
)
_ENDS_OF_A_RELATION = {"Governor", "Dependent"}
_PLACE = ("sofa", "begin", "end")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def is_packed(head: bytes) -> bool:
    """A project holds a zip archive for each document and user, with the XMI and its type system."""
    return head.startswith(ZIP_MARK) and (b".xmi" in head[30:400] or b"TypeSystem.xml" in head[30:50])


def read_packed(data: bytes, batch: Batch) -> Iterator[Record]:
    with open_archive(io.BytesIO(data), batch.file.name) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".xmi")]
        if len(members) != 1:
            raise InputError("this archive can be read only from a file of its own. Unpack it first.", batch.file.name)
        if members[0].file_size > limits.ARCHIVE_EXPANSION * (batch.file.size or len(data)):
            raise too_expansive(batch.file.name)
        inner = File(batch.file.name, (members[0].filename,), partial(archive.open, members[0]))
        return read(Opened(inner, batch.notes), batch)


def read(opened: Opened, batch: Batch) -> Iterator[Record]:
    cassis = optional("cassis", "uima", "reading UIMA CAS")
    text, root = checked_xml(opened.text, batch, "uima")
    return _draft(lambda: cassis.load_cas_from_xmi(text, _types_in(root, cassis)), opened.file.stem, batch)


def read_json(objects: Objects, sample: Sequence[Object], batch: Batch) -> Iterator[Record]:
    cassis = optional("cassis", "uima", "reading UIMA CAS")
    if len(sample) > 1:
        raise InputError(
            "it holds several documents. Keep a file for each, as INCEpTION exports them.", batch.file.name
        )
    return _draft(lambda: cassis.load_cas_from_json(json.dumps(sample[0])), batch.file.stem, batch)


def _types_in(root: Element, cassis: Any) -> Any:
    """A type system that takes every feature for text, so that a file can be read without the one that made it."""
    types = cassis.TypeSystem()
    for tag, names in _features_in(root).items():
        name = tag.partition(":///")[2].replace("/", ".").replace("ecore}", "").removeprefix("uima.noNamespace.")
        if not types.contains_type(name, True):
            own = types.create_type(name, "uima.tcas.Annotation" if "end" in names else "uima.cas.TOP")
            for feature, is_listed in names.items():
                if feature not in _PLACE or "end" not in names:
                    types.create_feature(own, feature, "uima.cas.StringArray" if is_listed else "uima.cas.String")
    return types


def _features_in(root: Element) -> dict[str, dict[str, bool]]:
    """By tag: the names of its features, and whether each is a list."""
    found: dict[str, dict[str, bool]] = defaultdict(dict)
    for element in root:
        if "uima/cas.ecore" not in element.tag:
            given = dict.fromkeys((name for name in element.attrib if "}" not in name), False)
            found[element.tag] = given | found[element.tag] | dict.fromkeys((child.tag for child in element), True)
    return found


def _draft(load: Callable[[], Any], stem: str, batch: Batch) -> Iterator[Record]:
    name, layers = batch.file.name, defaultdict(list)
    try:
        with warnings.catch_warnings(action="ignore"):
            cas = load()
            for each in cas.select("uima.tcas.Annotation"):
                layers[each.type.name].append(each)
    except Exception as error:  # cassis lets the errors of its parsers through
        raise InputError(f"it is no valid UIMA CAS ({error!r}). Export it again.", name) from None
    if not isinstance(text := cas.sofa_string, str) or not text.strip():
        batch.strays.document("the document has no text. Export it again.", name)
        return iter(())
    is_bare = all(layer.startswith("uima.") for layer in layers)
    tokens = [text[token.begin : token.end] for token in sorted(layers[_TOKEN], key=lambda token: token.begin)]
    record = batch.record(
        batch.file.stem, name, text, [token for token in tokens if token.strip()] if spell(tokens, text) else None
    )
    if is_bare:  # it has not even tokens, so no tool has opened it
        batch.document = True
        return iter([record])
    edges, solid = sorted({0, *(sentence.begin for sentence in layers[_SENTENCE])}), [0]
    for start, end in pairwise(edges):
        solid.append(solid[-1] + len("".join(text[start:end].split())))
    remember(record, "sentences", starts=solid)
    features, placer = projects.Uses(), batch.placer(CODE_POINTS)
    for layer, spans in layers.items():
        names = {feature.name for feature in spans[0].type.all_features} - {*_PLACE} if spans else set()
        if spans and not _BOOKKEEPING.search(layer) and not names >= _ENDS_OF_A_RELATION:
            valued = [key for key in sorted(names) if any(_values(span, key) for span in spans)]
            features |= {(layer, key): (True, bool(key)) for key in valued or [""]}

    def labels(chosen: projects.Feature) -> Labels:
        layer, key = chosen
        found = ((span, _values(span, key) if key else [layer.rpartition(".")[2]]) for span in layers[layer])
        spans = [drawn(span.begin, span.end, label) for span, own in found for label in own or [""]]
        placer.learn([(text, spans)])
        return placer.labels(text, spans, name)

    return projects.draft(batch, record, features, labels, stem)


def _values(span: Any, feature: str) -> list[str]:
    """Flags and the numbers of other annotations are no labels."""
    value = getattr(span, feature, None)
    values = getattr(value, "elements", None) or [value]
    no_label = r"true|false|" if feature.lower().rstrip("_") in projects.LABEL_FEATURES else r"true|false|[\d. ]*"
    return [each for each in values if isinstance(each, str) and not re.fullmatch(no_label, each)]


def write(items: Sequence[Outgoing], folder: Path, notes: Notes) -> None:
    """A document for each record, in the layer that the input had or else in that of named entities."""
    cassis = optional("cassis", "uima", "writing UIMA CAS XMI")
    known = (tuple(remembered(item.record, projects.NAME, key, str) for key in ("layer", "feature")) for item in items)
    layer, feature = next((own for own in known if all(own) and "." in own[0]), (_NAMES, "value"))
    types = cassis.TypeSystem()
    token, sentence, entity = (types.create_type(name) for name in (_TOKEN, _SENTENCE, layer))
    with warnings.catch_warnings(action="ignore"):  # of a feature named "type"
        types.create_feature(entity, feature.removesuffix("_"), "uima.cas.String")
    (key,) = (each.name for each in entity.features)
    for item, source, path in document_paths(items, folder, notes):
        cas, spans = cassis.Cas(types), item.whole_spans(source, notes) if source in item.answers else []
        cas.sofa_string, replaced = _NOT_IN_XML.subn(" ", item.text)
        notes.repair(lost("control characters", "written as spaces"), item.record.where, replaced)
        if source in item.answers:
            starts, ends = (edges.tolist() for edges in item.record.offsets())
            breaks = (k for k in item.sentence_starts() if k < len(starts))
            edges = sorted({0, *(k for k in breaks if not any(a < starts[k] < b for a, b, _ in spans)), len(starts)})
            cas.add_all(token(begin=start, end=end) for start, end in zip(starts, ends, strict=True))
            cas.add_all(sentence(begin=starts[a], end=ends[b - 1]) for a, b in pairwise(edges))
            cas.add_all(entity(begin=a, end=b, **{key: _NOT_IN_XML.sub(" ", label)}) for a, b, label in spans)
        cas.sofa_mime = "text"
        cas.to_xmi(Path(f"{path}.xmi"))
    types.to_xml(folder / "TypeSystem.xml")


FORMAT = Format(
    binary=Reader(is_packed, read_packed),
    text=Reader(lambda head: _ROOT.match(head) is not None, read),
    objects=Reader(lambda data: "%FEATURE_STRUCTURES" in data, read_json),
    is_furniture=lambda file: file.parts[-1].lower() == "typesystem.xml" or projects.is_furniture(file),
    settle=projects.settle,
    to_folder=write,
)
