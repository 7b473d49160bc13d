"""The one way in: files, or plain lists and dicts, become joined records."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

from bayesseq.errors import InputError
from bayesseq.formats.join import join
from bayesseq.formats.json_stream import read_objects
from bayesseq.formats.native import parse_record
from bayesseq.formats.text import display_name, read_text
from bayesseq.notes import Notes
from bayesseq.records import Record
from bayesseq.tags import check_type_count

FilePath: TypeAlias = str | os.PathLike[str]
Inputs: TypeAlias = FilePath | Mapping[str, Any] | Iterable[FilePath | Mapping[str, Any]]
"""A file, a record as a dict, or any number of either."""


def read_records(
    inputs: Inputs,
    notes: Notes,
    *,
    encoding: str | None = None,
    read_file: Callable[[str], Iterator[Record]] | None = None,
) -> list[Record]:
    """Read and check `inputs`, and join their records by id. `read_file` replaces the usual reader of files."""

    def read_json(path: str) -> Iterator[Record]:
        return json_records(read_text(path, notes, encoding), display_name(path), notes)

    records = join(_within_type_limit(_parsed(inputs, notes, read_file or read_json)), notes)
    if not records:
        raise InputError("there are no records. Give a file, or a list of records.")
    return records


def files_in(*inputs: Inputs | None) -> list[str]:
    """The files that `inputs` name. An iterator is not looked into, since that would use it up."""
    groups = [given if isinstance(given, list | tuple) else [given] for given in inputs]
    return [os.fspath(item) for group in groups for item in group if isinstance(item, str | os.PathLike)]


def _parsed(inputs: Inputs, notes: Notes, read_file: Callable[[str], Iterator[Record]]) -> Iterator[Record]:
    single = isinstance(inputs, str | os.PathLike | Mapping) or not isinstance(inputs, Iterable)
    items: Any = [inputs] if single else inputs
    number = 0
    for item in items:
        if isinstance(item, str | os.PathLike):
            yield from read_file(os.fspath(item))
        else:
            number += 1
            yield parse_record(item, number, f"record {number}", notes)


def json_records(pieces: Iterator[str], name: str, notes: Notes) -> Iterator[Record]:
    """The records in the text of the file `name`."""
    number = 0
    for data, where in read_objects(pieces, name, notes):
        number += 1
        yield parse_record(data, number, where, notes)
    if not number:
        raise InputError("it holds no records. Write one JSON object a line.", name)


def _within_type_limit(records: Iterable[Record]) -> Iterator[Record]:
    seen: set[str] = set()
    for record in records:
        for labels in (*record.annotations.values(), record.labels):
            for _, _, label in labels.spans if labels else ():
                seen.add(label)
        for counts in (*record.source_counts.values(), record.counts):
            seen.update(counts.by_type if counts else ())
        check_type_count(seen, record.where)
        yield record
