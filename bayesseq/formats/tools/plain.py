"""Plain text as records: one a line."""

from collections.abc import Iterator

from bayesseq.core.records import Record
from bayesseq.formats.batch import Batch
from bayesseq.formats.format import Format, Reader
from bayesseq.formats.text import Opened, lines_of


def read(opened: Opened, batch: Batch) -> Iterator[Record]:
    name = opened.file.name
    for number, line in enumerate(lines_of(opened.pieces(), name), 1):
        if line.strip():
            yield Record(str(number), f"{name}, line {number}", text=line)


FORMAT = Format(text=Reader(lambda head: False, read))
