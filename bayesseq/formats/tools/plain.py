"""Plain text as records: one for each line, for each paragraph or for the whole file. Line ends become newlines."""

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
_NUMBERS = "/"
"""Among the names that are taken, it stands for every number."""


def read(opened: Opened, batch: Batch) -> Iterator[Record]:
    file, each, taken = opened.file, batch.choices.each, batch.shared.setdefault(__name__, set())
    lines = enumerate(lines_of(opened.pieces(), file.name), 1)
    if each == "file" or (each == "auto" and file.depth and batch.choices.is_raw):
        if (text := _joined(lines, file.name)[1]).strip():
            yield Record(_name_of(batch, taken), file.name, text=text)
        else:
            batch.notes.repair("empty file skipped", file.name)
        return
    doc = None if each == "auto" else _name_of(batch, taken)
    prefix = f"{doc}:" if doc else "" if batch.is_first else f"{file.name}:"
    taken.update([] if prefix else [_NUMBERS])
    if each == "paragraph":
        runs = groupby(lines, lambda line: not line[1].strip())
        lines = (_joined(run, file.name) for _, run in runs)  # type: ignore[assignment]
    for number, text in lines:
        if text.strip():
            yield Record(f"{prefix}{number}", f"{file.name}, line {number}", text, fields={"doc": doc} if doc else {})


def _name_of(batch: Batch, taken: set[str]) -> str:
    """The file's path within the folder that was named, without its suffix; or its whole name, if that is taken."""
    file = batch.file
    name = "/".join([*file.parts[-max(file.depth, 1) : -1], file.stem])
    if name in taken or (name.isdecimal() and _NUMBERS in taken):
        name = file.name.replace(os.sep, "/")
    taken.add(name)
    return name


def _joined(lines: Iterator[Part], name: str) -> Part:
    held, size = list[Part](), 0
    for line in lines:
        held.append(line)
        if (size := size + len(line[1]) + 1) > limits.RECORD_BYTES:
            raise too_large("the text", f"{name}, line {held[0][0]}")
    return held[0][0], "\n".join(text for _, text in held)


FORMAT = Format(text=Reader(lambda head: False, read))
