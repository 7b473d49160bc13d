"""Plain text as records: one a line."""

from __future__ import annotations

from collections.abc import Iterator

from bayesseq.core.records import Record
from bayesseq.formats.text import Opened, lines_of


def read(opened: Opened) -> Iterator[Record]:
    name = opened.file.name
    for number, line in enumerate(lines_of(opened.pieces(), name), 1):
        if line.strip():
            yield Record(str(number), f"{name}, line {number}", text=line)
