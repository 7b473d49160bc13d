"""bayesseq's own records as a format. `native.py` reads one, and `native_writer.py` writes one."""

from collections.abc import Iterator, Sequence

from bayesseq.core.records import Record
from bayesseq.formats.batch import Batch, Objects
from bayesseq.formats.format import Format, Reader
from bayesseq.formats.native import parse_record
from bayesseq.formats.values import Object, first_item


def looks_like(data: Object) -> bool:
    if "text" not in data and "tokens" not in data:
        return False
    if isinstance(data.get("annotations"), dict) or isinstance(data.get("counts"), dict):
        return True
    tokens, tags = data.get("tokens"), data.get("tags")
    if isinstance(first_item(tokens), dict):
        return False
    if isinstance(data.get("spans"), list):
        from bayesseq.formats.tools import llm, prodigy

        others = prodigy.looks_like(data) or llm.is_certain(data) or isinstance(first_item(data["spans"]), str)
        return tags is not None or not others
    return isinstance(tokens, list) and isinstance(tags, list) and not isinstance(first_item(tags), int)


def read(objects: Objects, sample: Sequence[Object], batch: Batch) -> Iterator[Record]:
    batch.objects = objects
    return (parse_record(data, number, where, batch.notes) for number, (data, where) in enumerate(objects, 1))


FORMAT = Format(objects=Reader(looks_like, read))
