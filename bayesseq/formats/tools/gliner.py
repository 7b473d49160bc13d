"""GLiNER's training data, and others like it: tokens, and spans that count those."""

from collections.abc import Iterator, Sequence
from typing import Any

from bayesseq.core.records import Record
from bayesseq.core.spans import Labels
from bayesseq.formats.batch import UNNAMED, Batch, Objects
from bayesseq.formats.format import Format, Reader
from bayesseq.formats.offsets import Drawn, bare, drawn, drawn_as_list
from bayesseq.formats.strays import NOT_UNDERSTOOD, Stray, cuts_word
from bayesseq.formats.values import Object, first_item, maybe, name_of
from bayesseq.support.errors import quote

_TOKENS, _SPANS = ("tokenized_text", "tokens"), ("ner", "entities")


def looks_like(data: Object) -> bool:
    if "tokenized_text" in data:
        return "ner" in data
    tokens, text = data.get("tokens"), data.get("text")
    if not (isinstance(tokens, list) and isinstance(first_item(tokens), str)):
        return False
    spans = [span for key in _SPANS if not (span := _span(first_item(data.get(key)))).fault]
    if not isinstance(text, str):
        return bool(spans)
    return any(_fits(span, tokens, False) and cuts_word(text, span.start, span.end) for span in spans)


def _span(item: Any) -> Drawn:
    if isinstance(item, dict):
        return drawn(item.get("start"), item.get("end"), item.get("type", item.get("label")), item.get("text"))
    return drawn_as_list(item)


def _fits(span: Drawn, tokens: list[Any], includes_end: bool) -> bool:
    words = "".join(map(str, tokens[span.start : span.end + includes_end]))
    return span.start < span.end + includes_end <= len(tokens) and bare(span.covered or words) == bare(words)


def _includes_end(sample: Sequence[Object], tokens: str, key: str, batch: Batch) -> bool:
    """Whichever fits more spans. Where both do, lists are taken for GLiNER's and objects for SpERT's."""
    rows = [(data[tokens], data[key]) for data in sample if all(isinstance(data.get(k), list) for k in (tokens, key))]
    spans = [(words, item, span) for words, items in rows for item in items if not (span := _span(item)).fault]
    last, after = (sum(_fits(span, words, each) for words, _, span in spans) for each in (True, False))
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
        who = name_of(data.get("annotator")) or UNNAMED
        name = batch.number("\n".join(tokens), who) if data.get("id") is None else data["id"]
        record = batch.record(name, where, tokens=tokens, fields=data, used=("id", "annotator", words, key))
        for item in given or ():
            batch.strays.spans += 1
            if not (span := _span(item)).fault and _fits(span, tokens, includes_end):
                spans.add((span.start, span.end + includes_end, span.label))
            else:
                cause = f"{quote(item)} is no span of {len(tokens):,} tokens. Give the first, the last and a label."
                batch.strays.span(cause, where)
        if given is not None:
            record.annotations[who] = NOT_UNDERSTOOD if given and not spans else Labels(sorted(spans))
        return record

    return batch.each(objects, parse)


FORMAT = Format(objects=Reader(looks_like, read), keys=("id", "tokenized_text", "ner"), headings=["tokenized_text"])
