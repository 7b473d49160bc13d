"""Plain text as records: one for each line, for each paragraph or for the whole file."""

import os
from collections.abc import Iterator
from itertools import groupby

from bayesseq.core.records import Record
from bayesseq.formats.batch import Batch
from bayesseq.formats.format import Format, Reader
from bayesseq.formats.text import Opened, lines_of, too_large
from bayesseq.support import limits

Part = tuple[int, str]
"""A text, after the number of its first line."""


def read(opened: Opened, batch: Batch) -> Iterator[Record]:
    file, each = opened.file, batch.choices.each
    if each == "file" or (each == "auto" and file.depth):
        if (text := _whole(opened.pieces(), "", file.name)).strip():
            yield Record(_name_of(batch), file.name, text=text)
        else:
            batch.notes.repair("empty file skipped", file.name)
        return
    lines = enumerate(lines_of(opened.pieces(), file.name), 1)
    doc = _name_of(batch) if each and (file.depth or each == "paragraph") else None
    prefix = f"{doc}:" if doc else "" if batch.is_first else f"{file.name}:"
    for number, text in _paragraphs(lines, file.name) if each == "paragraph" else lines:
        if text.strip():
            yield Record(f"{prefix}{number}", f"{file.name}, line {number}", text, fields={"doc": doc} if doc else {})


def _name_of(batch: Batch) -> str:
    """The file's path within the folder that was named, without its suffix; or its whole name, if that is taken."""
    file, taken = batch.file, batch.shared.setdefault(__name__, set())
    name = "/".join([*file.parts[-max(file.depth, 1) : -1], file.stem])
    name = file.name.replace(os.sep, "/") if name in taken else name
    taken.add(name)
    return name


def _paragraphs(lines: Iterator[Part], name: str) -> Iterator[Part]:
    for is_blank, run in groupby(lines, lambda line: not line[1].strip()):
        if not is_blank:
            number, first = next(run)
            rest = _whole((line for _, line in run), "\n", f"{name}, line {number}")
            yield number, f"{first}\n{rest}" if rest else first


def _whole(pieces: Iterator[str], between: str, where: str) -> str:
    held, size = [], 0
    for piece in pieces:
        if (size := size + len(piece)) > limits.RECORD_BYTES:
            raise too_large("the text", where)
        held.append(piece)
    return between.join(held)


FORMAT = Format(text=Reader(lambda head: False, read))
