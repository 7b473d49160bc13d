"""BioC, as XML or JSON: documents of passages, with offsets that count from the start of the document."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import itemgetter

from bayesseq.core.records import Record
from bayesseq.core.spans import Labels, Span
from bayesseq.formats.batch import UNNAMED, Batch, Objects
from bayesseq.formats.format import Format, Reader
from bayesseq.formats.offsets import CODE_POINTS, Drawn, drawn
from bayesseq.formats.safe_xml import checked_xml
from bayesseq.formats.strays import NOT_UNDERSTOOD
from bayesseq.formats.text import Opened
from bayesseq.formats.values import Object, first_item, maybe, name_of, objects_at, whole
from bayesseq.support.errors import InputError, located, optional, quote

KEYS = (
    "documents",
    "id",
    "passages",
    "sentences",
    "offset",
    "text",
    "infons",
    "annotations",
    "locations",
    "length",
    "type",
)
_COLLECTION = re.compile(r"[^<{]*(?:<[?!][^>]*>[^<]*)*+<collection[\s>]|[^{]*<!DOCTYPE collection")
_LISTS = ("documents", "PubTator3")
_LABELS = ("type", "label", "category", "entity_type")
_WIDEST_GAP = 1000


def looks_like(data: Object) -> bool:
    documents = [data, *(first_item(data.get(key)) for key in _LISTS)]
    passages = (first_item(each.get("passages")) for each in documents if isinstance(each, dict))
    return any(isinstance(passage, dict) and "offset" in passage for passage in passages)


def read_xml(opened: Opened, batch: Batch) -> Iterator[Record]:
    xml, as_json = (optional(f"bioc.{name}", "bioc", "reading BioC XML") for name in ("biocxml", "biocjson"))
    text, _ = checked_xml(opened.text, batch, "bioc")
    try:
        collection = as_json.toJSON(xml.loads(text))
    except (SyntaxError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"it is not valid BioC ({error!r}). Export it again.", batch.file.name) from None
    return read([(collection, batch.file.name)], [], batch)


def read(objects: Objects, sample: Sequence[Object], batch: Batch) -> Iterator[Record]:
    records, placer = [], batch.placer(CODE_POINTS)
    for data, place in objects:
        with located(place):
            documents = [data] if "passages" in data else [each for key in _LISTS for each in objects_at(data, key)]
        for document in documents:
            with located(where := f"{place}, document {quote(document.get('id'))}"):
                text, parts = _laid_out(document)
                if not text.strip():
                    batch.strays.document("the document has no text. Export it with its passages.", where)
                    continue
                records.append(
                    record := batch.record(document.get("id"), where, text, fields=maybe(document, "infons", dict))
                )
                found: dict[str, list[Labels]] = defaultdict(list)
                for (start, end, offset), own in _by_part(document, parts, batch, where).items():
                    for source, spans in own.items():
                        moved = [span._replace(start=span.start - offset, end=span.end - offset) for span in spans]
                        labels = placer.labels(text[start:end], moved, where)
                        found[source].append(_shifted(labels, start))
                record.annotations = {source: _united(own) for source, own in found.items()}
    # A document without spans has no name in it, so it is a vote only where one source did all the work.
    if len(sources := {source for record in records for source in record.annotations}) == 1:
        for record in records:
            record.annotations.setdefault(next(iter(sources)), Labels())
    return iter(records)


def _holders(document: Object) -> list[Object]:
    passages = objects_at(document, "passages")
    return [each for passage in passages for each in (passage, *objects_at(passage, "sentences"))]


def _laid_out(document: Object) -> tuple[str, list[tuple[int, int, int]]]:
    """The text; and for each passage or sentence its start and end there, and the offset that it claims."""
    text, parts = "", []
    for passage in objects_at(document, "passages"):
        for part in [passage] if maybe(passage, "text", str) else objects_at(passage, "sentences"):
            offset = whole(part.get("offset")) or 0
            text += " " * min(max(offset - len(text), bool(text)), _WIDEST_GAP)
            start, text = len(text), text + (maybe(part, "text", str) or "")
            parts.append((start, len(text), offset))
    return text, sorted(parts, key=itemgetter(2))


def _by_part(
    document: Object, parts: list[tuple[int, int, int]], batch: Batch, where: str
) -> dict[tuple[int, int, int], dict[str, list[Drawn]]]:
    """Each passage's spans by annotator. Passages are placed one by one, since tools differ on their lengths."""
    found: dict[tuple[int, int, int], dict[str, list[Drawn]]] = defaultdict(lambda: defaultdict(list))
    for holder in (document, *_holders(document)):
        batch.notes.repair("relation left out", where, len(objects_at(holder, "relations")))
        for annotation in objects_at(holder, "annotations"):
            about, locations = maybe(annotation, "infons", dict) or {}, objects_at(annotation, "locations")
            if about.get("CompositeRole") == "IndividualMention":
                batch.notes.repair("part of a composite mention left out", where)
                continue
            is_layer = str(about.get("type")).count(".") > 1  # INCEpTION's, as in webanno.custom.Mention
            keys = (batch.choices.layer, *["value", "label"] * is_layer, *_LABELS)
            label = next((about[key] for key in keys if about.get(key)), None)
            batch.notes.repair("discontinuous span read as one span for each part", where, len(locations) > 1)
            for location in locations or [{}]:
                start, length = whole(location.get("offset")), whole(location.get("length"))
                end = None if start is None or length is None else start + length
                span = drawn(start, end, label, annotation.get("text") if len(locations) == 1 else None)
                part = parts[max(bisect_right(parts, span.start, key=itemgetter(2)) - 1, 0)]
                for annotator in name_of(about.get("annotator")).split(","):  # TeamTat lists those who agree
                    found[part][annotator.strip() or UNNAMED].append(span)
    return found


def _shifted(labels: Labels, by: int) -> Labels:
    spans: list[Span] = [(start + by, end + by, label) for start, end, label in labels.spans]
    return labels if labels is NOT_UNDERSTOOD else Labels(spans)


def _united(parts: list[Labels]) -> Labels:
    spans = sorted({span for own in parts for span in own.spans})
    return NOT_UNDERSTOOD if all(own is NOT_UNDERSTOOD for own in parts) else Labels(spans)


FORMAT = Format(
    text=Reader(lambda head: _COLLECTION.match(head) is not None, read_xml), objects=Reader(looks_like, read), keys=KEYS
)
