"""spaCy's DocBin, with a span group for each source as skweak has them."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from bayesseq.core.records import Record
from bayesseq.core.spans import flatten, merge_ranges
from bayesseq.core.tags import BARE_LABEL, clean_label
from bayesseq.formats.batch import UNNAMED, Batch
from bayesseq.formats.files import too_expansive
from bayesseq.formats.format import Format, Reader
from bayesseq.formats.offsets import CODE_POINTS, Drawn
from bayesseq.formats.outgoing import CONSENSUS, Outgoing, lost, sources_of
from bayesseq.support import limits
from bayesseq.support.errors import InputError, optional, quote, quote_some
from bayesseq.support.json_lines import plain_json
from bayesseq.support.notes import Notes

_ENTS, _SPAN_CATEGORIZER = "ents", "sc"
_READ = "read_whole"
"""In a group's attrs: its source read the document, so that an empty group means that it found nothing."""


def is_docbin(head: bytes) -> bool:
    """It is a msgpack map, compressed by zlib."""
    try:
        start = zlib.decompressobj().decompress(head, 200) if head.startswith(b"x") else b""
    except zlib.error:
        return False
    return start[:1] >= b"\x80" and b"attrs" in start


def read(data: bytes, batch: Batch) -> Iterator[Record]:
    name, placer = batch.file.name, batch.placer(CODE_POINTS)
    docs = _docs(data, name)
    used = [(key, group) for doc in docs for key, group in doc.spans.items() if group or group.attrs.get(_READ)]
    groups = dict.fromkeys(key for key, group in used if not _is_derived(group))
    if chosen := batch.choices.layer:
        every = {_ENTS, *(key for doc in docs for key in doc.spans)}
        if chosen not in every:
            raise InputError(f"--layer is {quote(chosen)}, but it has {quote_some(sorted(every), 10)}.", name)
        groups = {chosen: None}
    if not groups:
        groups = dict.fromkeys(key for key, _ in used) or {_ENTS: None}
        groups = {_SPAN_CATEGORIZER: None} if _SPAN_CATEGORIZER in groups else groups
        batch.notes.tell(f"{name} has no span groups of sources, so {quote_some(list(groups))} is read as one")
    alone = len(groups) == 1 and next(iter(groups)) in (_ENTS, _SPAN_CATEGORIZER)
    empty_votes = batch.choices.empty == "nothing" or (alone and batch.choices.empty == "auto")
    batch.listed.update(() if alone else groups)

    for number, doc in enumerate(docs, 1):
        own = {key: value for key, value in doc.user_data.items() if isinstance(key, str)}
        where, words = f"{name}, document {number}", [token.text for token in doc if not token.is_space]
        words = [word for word in words if word.strip()]
        own_id = own.get("id") if isinstance(own.get("id"), str | int) else None
        record = batch.record(own_id, where, doc.text, words, plain_json(own), ["id"])

        def labels(spans: Any, text: str = doc.text, where: str = where) -> Any:
            found = [Drawn(span.start_char, span.end_char, clean_label(span.label_) or BARE_LABEL) for span in spans]
            return placer.labels(text, found, where)

        has_ents = doc.has_annotation("ENT_IOB")
        missing = merge_ranges((t.idx, t.idx + len(t.text_with_ws)) for t in doc if has_ents and not t.ent_iob)
        for key in groups:
            if key in doc.spans and (doc.spans[key] or empty_votes or doc.spans[key].attrs.get(_READ)):
                source = CONSENSUS if _is_derived(doc.spans[key]) and not chosen else UNNAMED if alone else key
                record.annotations[clean_label(source)] = labels(doc.spans[key])
            elif key == _ENTS and has_ents:
                record.annotations[UNNAMED] = replace(labels(doc.ents), gaps=missing)
        if has_ents and not alone:
            record.labels = replace(labels(doc.ents), gaps=missing)
        yield record


def _is_derived(group: Any) -> bool:
    return bool(group.attrs.get("aggregated") or group.attrs.get("avoid_in_aggregation"))


def _docs(data: bytes, name: str) -> list[Any]:
    spacy = optional("spacy", "spacy", "reading a DocBin")
    unpacker, size, rest = zlib.decompressobj(), 0, data
    try:
        while rest and not unpacker.eof:
            size, rest = size + len(unpacker.decompress(rest, 2**24)), unpacker.unconsumed_tail
            if size > limits.ARCHIVE_EXPANSION * len(data):
                raise too_expansive(name)
        return list(spacy.tokens.DocBin(store_user_data=True).from_bytes(data).get_docs(spacy.vocab.Vocab()))
    except InputError:
        raise
    except Exception as error:  # spaCy lets the errors of zlib, msgpack and numpy through
        raise InputError(f"it is no DocBin, or a damaged one ({error}). Save it again.", name) from None


def to_bytes(items: Sequence[Outgoing], name: str, notes: Notes) -> Iterable[bytes]:
    """One answer goes into `ents` and the group "sc"; several go into a group each."""
    spacy = optional("spacy", "spacy", "writing a DocBin")
    vocabulary, several = spacy.vocab.Vocab(), len(sources_of(items)) > 1
    docs = spacy.tokens.DocBin(store_user_data=True)
    for item in items:
        text = item.text.encode(errors="replace").decode()
        words, spaces = _words(text, item)
        doc = spacy.tokens.Doc(
            vocabulary, words, spaces, user_data=plain_json({"id": item.record.id, **item.metadata(["id"])})
        )
        for source in item.answers:
            spans = item.whole_spans(source, notes)
            placed = {span: doc.char_span(*span[:2], label=span[2], alignment_mode="expand") for span in spans}
            key = source if several else _SPAN_CATEGORIZER
            attrs: dict[str, Any] = {_READ: True}
            if source == CONSENSUS and not several:
                attrs |= {"aggregated": True, "sources": [], "probs": _token_probabilities(item, placed)}
            doc.spans[key] = spacy.tokens.SpanGroup(doc, name=key, attrs=attrs, spans=list(placed.values()))
            if not several:
                flat = flatten(spans)
                doc.set_ents([placed[span] for span in flat], default="outside")
                loss = lost("overlaps in doc.ents", 'kept in the group "sc" alone')
                notes.repair(loss, item.record.where, len(spans) - len(flat))
        docs.add(doc)
    return [docs.to_bytes()]


def _words(text: str, item: Outgoing) -> tuple[list[str], list[bool]]:
    """spaCy keeps one space after a token, and any other spacing as a token of its own."""
    words: list[str] = []
    spaces: list[bool] = []
    position = 0
    starts, ends = (offsets.tolist() for offsets in item.record.offsets())
    for start, end in [*zip(starts, ends, strict=True), (len(text), len(text))]:
        between = text[position:start]
        if words and between.startswith(" ") and not spaces[-1]:
            spaces[-1], between = True, between[1:]
        words += (new := [piece for piece in (between, text[start:end]) if piece])
        spaces += [False] * len(new)
        position = end
    return words, spaces


def _token_probabilities(item: Outgoing, placed: dict[Any, Any]) -> dict[int, dict[str, float]]:
    result: dict[int, dict[str, float]] = {}
    for span, found in placed.items():
        for token in range(found.start, found.end):
            tag = f"{'I' if token > found.start else 'B'}-{span[2]}"
            result.setdefault(token, {})[tag] = item.scores.get(span, 1.0)
    return result


FORMAT = Format(binary=Reader(is_docbin, read), to_bytes=to_bytes, holds_all=lambda name: True)
