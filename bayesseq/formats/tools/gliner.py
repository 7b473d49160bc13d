"""GLiNER's training data: tokens, and spans that name their first token and their last."""

from collections.abc import Iterator, Sequence

from bayesseq.core.records import Record
from bayesseq.core.spans import Labels
from bayesseq.formats.batch import UNNAMED, Batch, Objects
from bayesseq.formats.format import Format, Reader
from bayesseq.formats.offsets import drawn
from bayesseq.formats.strays import NOT_UNDERSTOOD, Stray
from bayesseq.formats.values import Object, maybe
from bayesseq.support.errors import InputError, quote

KEYS = ("id", "tokenized_text", "ner")


def read(objects: Objects, sample: Sequence[Object], batch: Batch) -> Iterator[Record]:
    def parse(data: Object, where: str) -> Record:
        tokens, given = maybe(data, "tokenized_text", list), maybe(data, "ner", list)
        if not tokens:
            raise Stray('"tokenized_text" is empty. Add the tokens.')
        if not all(isinstance(token, str) for token in tokens):
            raise InputError('"tokenized_text" must be a list of strings.')
        record, spans = batch.record(data.get("id"), where, tokens=tokens, fields=data, used=KEYS), set()
        for item in given or ():
            first, last, label, *_ = span = (
                drawn(*item[:3]) if isinstance(item, list) and len(item) > 2 else drawn(None, None, None)
            )
            batch.strays.spans += 1
            if span.fault or last >= len(tokens):
                batch.strays.span(
                    f"{quote(item)} is no span of {len(tokens):,} tokens. Give the first, the last and a label.", where
                )
            else:
                spans.add((first, last + 1, label))
        if given is not None:
            record.annotations[UNNAMED] = NOT_UNDERSTOOD if given and not spans else Labels(sorted(spans))
        return record

    return batch.each(objects, parse)


FORMAT = Format(
    objects=Reader(lambda data: "tokenized_text" in data and "ner" in data, read),
    keys=KEYS,
    headings=["tokenized_text"],
)
