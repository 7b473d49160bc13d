"""Telling a file's format from its content, and handing it to that format's reader."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from bayesseq.core.records import Record
from bayesseq.formats import raw_text, strangers
from bayesseq.formats.batch import Batch, Objects
from bayesseq.formats.files import ZIP_MARK
from bayesseq.formats.format import Format, format_among, format_of, readers
from bayesseq.formats.json_quickly import quick_object
from bayesseq.formats.json_stream import read_objects
from bayesseq.formats.registry import FORMATS, OWN
from bayesseq.formats.text import Opened
from bayesseq.formats.tools import jsonl
from bayesseq.formats.values import Object, first_item, plain_name
from bayesseq.support.errors import InputError, quote

if TYPE_CHECKING:
    from bayesseq.formats.tables import Row

_DECISIVE = ("annotation_id", "annotator", "annotations", "answer", "spans", "label", "entities")
"""Keys that, in another case, show that all of a file's keys were retyped."""
_SAMPLE, _RETYPED_SAMPLE = 1000, 50
_JSON_START = re.compile(
    r"""^[\s\ufeff\[]{0,999}(?:\{\s*["'\u201c]|\[\s*"(?:[^"\\\n]|\\.)*+"\s*,\s*[\[{])""", re.MULTILINE
)
_PROSE = (".text", ".md", ".markdown", ".rst")
_COMPANIONS = {"state.json", "dataset_info.json", "dataset_dict.json", "meta.json", "manifest.json"}


def recognise(batch: Batch, *, plain_text: bool = False) -> bool:
    """Set the batch's format and records. False for a file in a folder or archive that is in no known format.

    With `plain_text`, any other text is one record a line.
    """
    file, forced = batch.file, batch.choices.from_
    named = format_of(forced) if forced else Format()
    opened = Opened(file, batch.notes, batch.choices.encoding) if file.suffix == FORMATS[OWN].suffix else None
    if (
        opened
        and forced in (None, OWN)
        and jsonl.looks_like(quick_object(opened.first_bytes.partition(b"\n")[0]) or {})
    ):
        return _from_json(opened, batch, plain_text)  # without loading every other format
    from bayesseq.formats import tables
    from bayesseq.formats.tools import table

    for name, reader in readers("files").items():
        if forced in (None, name) and reader.recognises(file, plain_text and not forced):
            return _set(batch, name, reader.read(batch))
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
        return _from_json(opened, batch, plain_text)
    if kind == "table":
        commonest = max(tables.SEPARATORS, key=opened.head[:4096].count)  # for the message, which lists the columns
        separator = tables.separator_of(opened.head, table.header_test(batch)) or commonest
        return _from_rows(tables.split_rows(opened.text, separator, file.name), batch)
    if kind and (of_text := format_of(kind).text or format_of(kind).loose_text):
        return _set(batch, kind, of_text.read(opened, batch))
    if kind and named.files:
        return _set(batch, kind, named.files.read(batch))
    if opened.is_binary or opened.head.strip():
        raise InputError(
            strangers.of_bytes(opened.first_bytes) if opened.is_binary else strangers.of_text(opened.head), file.name
        )
    raise _no_records(batch)


def is_companion(batch: Batch) -> bool:
    """Whether a file in a folder only describes the others."""
    file = batch.file
    return file.depth > 0 and (
        file.parts[-1] in _COMPANIONS or file.suffix == ".conf" or any(format_of(n).is_furniture(file) for n in FORMATS)
    )


def _set(batch: Batch, name: str, records: Iterator[Record]) -> bool:
    batch.format, batch.records = name, records
    return True


def _no_records(batch: Batch) -> InputError:
    return InputError("it holds no records. Write one JSON object a line, or export it again.", batch.file.name)


def _is_prose(batch: Batch) -> bool:
    """By its name."""
    file = batch.file
    return file.suffix == ".txt" or (
        batch.choices.is_raw and (file.suffix in _PROSE or (file.depth > 0 and not file.suffix))
    )


def _kind_of_text(opened: Opened, batch: Batch, plain_text: bool) -> str | None:
    from bayesseq.formats import tables
    from bayesseq.formats.tools import table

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


def _from_rows(rows: Iterator["Row"], batch: Batch) -> bool:
    """A table is bayesseq's own kind, or else JSON objects that a tool or a data frame laid out in rows."""
    from bayesseq.formats import tables
    from bayesseq.formats.tools import table

    found = tables.table_of(rows, batch.file.name, table.header_test(batch), batch.notes)
    first = list(islice(found.rows, _SAMPLE))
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
        if are_objects or _retyped(sample):
            return _from_objects(whole.objects(), batch)
    return _set(batch, "table", table.read(whole, batch))


def _from_json(opened: Opened, batch: Batch, plain_text: bool) -> bool:
    objects = read_objects(opened.pieces(), batch.file.name, batch.notes, lambda: batch.skim)
    return _from_objects(objects, batch, plain_text=plain_text)


def _from_objects(objects: Objects, batch: Batch, *, plain_text: bool = False) -> bool:
    stream = iter(objects)
    if not (first := list(islice(stream, 1))):
        if batch.file.depth:
            return False
        raise _no_records(batch)
    if batch.choices.is_raw or batch.choices.from_ not in (None, OWN) or not jsonl.looks_like(first[0][0]):
        first += islice(stream, _SAMPLE - 1)  # one record of bayesseq's own would settle it
    sample, objects = [data for data, _ in first], chain(first, stream)
    name = format_among(sample)
    recased = any(key not in _DECISIVE and plain_name(key) in map(plain_name, _DECISIVE) for key in sample[0])
    found = _retyped(sample) if name != OWN and (recased or name in (None, "llm")) else None
    if found and (recased or found[0] != name):
        name, keys = found
        sample, objects = _folded(sample, keys), ((_folded(data, keys), where) for data, where in objects)
    if plain_text and name == "llm" and {"text", "tokens"} & sample[0].keys():
        from bayesseq.formats.tools.llm import is_certain

        name = name if any(map(is_certain, sample)) else None  # texts to be labelled, with fields of the user's own
    name = batch.choices.from_ or name or ("huggingface" if batch.choices.tag_names and "tokens" in sample[0] else None)
    name = name or ("llm" if batch.choices.layer in sample[0] and batch.choices.layer != "spans" else None)
    if batch.choices.is_raw and name in (None, OWN) and (not batch.file.depth or _has_text(sample[0], batch)):
        roles = raw_text.roles_among(sample, batch.choices.columns, first[0][1])
        sample, objects = [raw_text.as_record(data, roles) for data in sample], raw_text.as_records(objects, roles)
    if name is None and not _has_words(sample[0]):
        if batch.file.depth:
            return False
        if not any(map(_has_words, sample)):
            raise InputError(
                (raw_text.without_text if batch.choices.is_raw else strangers.of_objects)(sample), first[0][1]
            )
    if name is None and not plain_text and (key := strangers.unread_field(sample)):
        batch.notes.warn(
            f"the field {quote(key)} may hold labels, and is not read: {strangers.advice(sample)}", first[0][1]
        )
    reader = format_of(name or OWN).objects
    assert reader, "only a format of objects is tried on them"
    return _set(batch, name or OWN, reader.read(objects, sample, batch))


def _has_words(data: Object) -> bool:
    return not {"text", "tokens"}.isdisjoint(map(plain_name, data))


def _has_text(data: Object, batch: Batch) -> bool:
    return _has_words(data) or plain_name(batch.choices.columns.get("text", "text")) in map(plain_name, data)


def _retyped(sample: Sequence[Object]) -> tuple[str, dict[str, str]] | None:
    """A format that knows these objects once their keys have its spelling, and those keys by their plain names."""
    for name, reader in readers("objects").items():
        keys = {plain_name(key): key for key in format_of(name).keys}
        if keys and any(reader.recognises(_folded(data, keys)) for data in sample[:_RETYPED_SAMPLE]):
            return name, keys
    return None


def _folded(value: Any, keys: dict[str, str]) -> Any:
    """`value` with "Start Offset" and the like under their usual names."""
    if isinstance(value, list):
        return [_folded(item, keys) for item in value]
    if not isinstance(value, dict):
        return value
    usual = ((keys.get(plain_name(key), key), key, item) for key, item in value.items())
    return {key if name in value else name: _folded(item, keys) for name, key, item in usual}
