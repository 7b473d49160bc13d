"""Plain text as records: one a line."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from bayesseq import limits
from bayesseq.errors import InputError
from bayesseq.formats.reading import Inputs, json_records, read_records
from bayesseq.formats.text import display_name, read_text
from bayesseq.notes import Notes
from bayesseq.records import Record

_RECORD_START = re.compile(r'^[\s\ufeff\[]*\{\s*["\'\u201c]', re.MULTILINE)


def read_records_or_lines(inputs: Inputs, notes: Notes, encoding: str | None) -> list[Record]:
    """As `read_records`, but a file in which no line starts a JSON object is plain text.

    So is a .txt file that does not begin with one.
    """
    names: list[str] = []

    def read_file(path: str) -> Iterator[Record]:
        name, pieces = display_name(path), read_text(path, notes, encoding)
        head = next(pieces, "")
        pieces = chain([head], pieces)
        names.append(name)
        start = head.replace("\r", "\n")
        found = _RECORD_START.match(start) if path.lower().endswith(".txt") else _RECORD_START.search(start)
        if found or path.lower().endswith((".json", ".jsonl")):
            return json_records(pieces, name, notes)
        return _text_records(lines_of(pieces, name), name, "" if len(names) == 1 else f"{name}:")

    return read_records(inputs, notes, read_file=read_file)


def _text_records(lines: Iterable[str], name: str, prefix: str) -> Iterator[Record]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            yield Record(f"{prefix}{number}", f"{name}, line {number}", text=line)


def lines_of(pieces: Iterable[str], name: str) -> Iterator[str]:
    """The lines of a text that comes in pieces, whatever its line ends."""
    rest = ""
    for piece in pieces:
        text = rest + piece
        held = "\r" if text.endswith("\r") else ""
        *lines, rest = text.removesuffix(held).replace("\r\n", "\n").replace("\r", "\n").split("\n")
        rest += held
        if len(rest) > limits.RECORD_BYTES:
            raise InputError(
                f"a line is larger than {limits.RECORD_BYTES // 2**20} MiB, which is the limit. Split it.", name
            )
        yield from lines
    yield rest.removesuffix("\r")
