"""GLiNER's training data, and others like it: tokens, and spans that count those."""

from collections.abc import Iterator, Sequence
from typing import Any

from bayesseq.core.records import Record
from bayesseq.core.spans import Labels
from bayesseq.formats.batch import UNNAMED, Batch, Objects
from bayesseq.formats.format import Format, Reader
from bayesseq.formats.offsets import Drawn, drawn
from bayesseq.formats.strays import NOT_UNDERSTOOD, Stray
from bayesseq.formats.values import Object, first_item, maybe
from bayesseq.support.errors import quote

_TOKENS, _SPANS = ("tokenized_text", "tokens"), ("ner", "entities")


def looks_like(data: Object) -> bool:
    if "tokenized_text" in data:
        return "ner" in data
    has_tokens = isinstance(first_item(data.get("tokens")), str) and "text" not in data
    return has_tokens and any(not _span(first_item(data.get(key))).fault for key in _SPANS)


def _span(item: Any) -> Drawn:
    if isinstance(item, dict):
        return drawn(item.get("start"), item.get("end"), item.get("type", item.get("label")))
    return drawn(*item[:3]) if isinstance(item, list) and len(item) > 2 else drawn(item, None, None)


def _includes_end(sample: Sequence[Object], tokens: str, key: str, batch: Batch) -> bool:
    """A span of one token, or one that ends its record, shows how ends count. Otherwise lists are GLiNER's."""
    rows = [(data[tokens], data[key]) for data in sample if all(isinstance(data.get(k), list) for k in (tokens, key))]
    spans = [(len(words), item, span) for words, items in rows for item in items if not (span := _span(item)).fault]
    last, after = (sum(span.end == (size if k else span.start) for size, _, span in spans) for k in range(2))
    includes = last > after if last != after else not (spans and isinstance(spans[0][1], dict))
    if not (includes and tokens == "tokenized_text"):
        end = "its last token" if includes else "the token after it"
        batch.notes.tell(f"in {batch.file.name} a span's end is read as {end}")
    return includes


def read(objects: Objects, sample: Sequence[Object], batch: Batch) -> Iterator[Record]:
    words, key = (next((k for k in keys if any(k in data for data in sample)), keys[0]) for keys in (_TOKENS, _SPANS))
    includes_end = _includes_end(sample, words, key, batch)

    def parse(data: Object, where: str) -> Record:
        tokens, given, spans = maybe(data, words, list), maybe(data, key, list), set()
        if not tokens or not all(isinstance(token, str) for token in tokens):
            raise Stray(f"{quote(words)} is no list of strings. Give the tokens.")
        record = batch.record(data.get("id"), where, tokens=tokens, fields=data, used=("id", words, key))
        for item in given or ():
            batch.strays.spans += 1
            if not (span := _span(item)).fault and span.start < span.end + includes_end <= len(tokens):
                spans.add((span.start, span.end + includes_end, span.label))
            else:
                cause = f"{quote(item)} is no span of {len(tokens):,} tokens. Give the first, the last and a label."
                batch.strays.span(cause, where)
        if given is not None:
            record.annotations[UNNAMED] = NOT_UNDERSTOOD if given and not spans else Labels(sorted(spans))
        return record

    return batch.each(objects, parse)


FORMAT = Format(objects=Reader(looks_like, read), keys=("id", "tokenized_text", "ner"), headings=["tokenized_text"])
