"""Telling the format of any file from its content, by trying every format in turn."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from bayesseq.formats import strangers, tables
from bayesseq.formats.batch import Batch
from bayesseq.formats.files import ZIP_MARK
from bayesseq.formats.format import Format, format_among, format_of, readers
from bayesseq.formats.of_objects import SAMPLE, from_json, from_objects, no_records, read_as, retyped
from bayesseq.formats.text import Opened
from bayesseq.formats.tools import table
from bayesseq.formats.values import first_item
from bayesseq.support.errors import InputError, quote

_JSON_START = re.compile(
    r"""^[\s\ufeff\[]{0,999}(?:\{\s*["'\u201c]|\[\s*"(?:[^"\\\n]|\\.)*+"\s*,\s*[\[{])""", re.MULTILINE
)
_PROSE = (".text", ".md", ".markdown", ".rst")


def from_file(opened: Opened | None, batch: Batch, plain_text: bool) -> bool:
    """`detection.recognise`. The file may be `opened` already."""
    file, forced = batch.file, batch.choices.from_
    named = format_of(forced) if forced else Format()
    for name, reader in readers("files").items():
        if forced in (None, name) and reader.recognises(file, plain_text and not forced):
            return read_as(batch, name, reader.read(batch))
    opened = opened or Opened(file, batch.notes, batch.choices.encoding)
    for name, reader in readers("binary").items():
        if reader.recognises(opened.first_bytes) or (forced == name and not (named.objects or file.depth)):
            batch.format = name  # its reader may find that it holds another's records
            batch.records = reader.read(opened.data(), batch)
            return True
    if opened.first_bytes.startswith(ZIP_MARK) and (not file.depth or file.suffix == ".xlsx"):
        is_header = table.header_test(batch)
        return _from_rows(
            tables.workbook_rows(opened.data(), file.name, batch.choices.layer, is_header, batch.notes), batch
        )
    is_text = not opened.is_binary or file.suffix in (".json", ".jsonl")
    found = _kind_of_text(opened, batch, plain_text) if is_text else None
    is_prose = _is_prose(batch) or (batch.choices.is_raw and is_text and forced == "text")
    if file.depth and found is None and not ((plain_text or forced == "text") and is_prose):
        return False
    kind = (found or (forced if named.text else "json")) if named.objects else forced or found
    if kind is None and plain_text and not opened.is_binary:
        kind = "text"
    if kind == "json":
        return from_json(opened, batch, plain_text)
    if kind == "table":
        commonest = max(tables.SEPARATORS, key=opened.head[:4096].count)  # for the message, which lists the columns
        separator = tables.separator_of(opened.head, table.header_test(batch)) or commonest
        return _from_rows(tables.split_rows(opened.text, separator, file.name), batch)
    if kind and (of_text := format_of(kind).text or format_of(kind).loose_text):
        return read_as(batch, kind, of_text.read(opened, batch))
    if kind and named.files:
        return read_as(batch, kind, named.files.read(batch))
    if opened.is_binary or opened.head.strip():
        raise InputError(
            strangers.of_bytes(opened.first_bytes) if opened.is_binary else strangers.of_text(opened.head), file.name
        )
    raise no_records(batch)


def _is_prose(batch: Batch) -> bool:
    """By its name."""
    file = batch.file
    return file.suffix == ".txt" or (
        batch.choices.is_raw and (file.suffix in _PROSE or (file.depth > 0 and not file.suffix))
    )


def _kind_of_text(opened: Opened, batch: Batch, plain_text: bool) -> str | None:
    head, suffix = opened.head[: 2**16].replace("\r", "\n"), opened.file.suffix
    for name, reader in readers("text").items():
        if reader.recognises(head):
            return name
    if _JSON_START.match(head) or (len(head) == 2**16 and head.isspace()) or suffix in (".json", ".jsonl", ".ndjson"):
        return "json"
    is_table = suffix in (".csv", ".tsv")
    if not is_table and not (plain_text and _is_prose(batch)) and _JSON_START.search(head):
        return "json"
    is_named = batch.choices.is_raw and not opened.file.depth
    is_table = is_table or (is_named and "text" in batch.choices.columns)
    # Any text is a valid input where `plain_text` is, so there it takes more to be anything else.
    separator = tables.separator_of(head, table.header_test(batch)) if is_table or not plain_text else None
    if separator and (suffix != ".txt" or separator in head):
        return "table"
    loose = (name for name, reader in readers("loose_text").items() if reader.recognises(head, plain_text))
    return next(loose, "table" if is_named and is_table else None)


def _from_rows(rows: Iterator[tables.Row], batch: Batch) -> bool:
    """A table is bayesseq's own kind, or else JSON objects that a tool or a data frame laid out in rows."""
    found = tables.table_of(rows, batch.file.name, table.header_test(batch), batch.notes)
    first = list(islice(found.rows, SAMPLE))
    whole = tables.Table(found.name, found.header, chain(first, found.rows))
    forced = batch.choices.from_
    if forced != "table":
        sample = [data for data, _ in tables.Table(found.name, found.header, iter(first)).objects()]
        tagged = any(
            isinstance(data.get(key), list | dict) for data in sample for key in ("tags", "annotations", "counts")
        )
        tagged = tagged or any(isinstance(first_item(data.get(batch.choices.layer or "")), dict) for data in sample)
        are_objects = forced or tagged or format_among(sample)
        if not are_objects and (key := strangers.unread_field(sample)):
            batch.notes.warn(f"the column {quote(key)} may hold labels; --layer {quote(key)} reads them", found.name)
        if are_objects or retyped(sample):
            return from_objects(whole.objects(), batch)
    return read_as(batch, "table", table.read(whole, batch))
