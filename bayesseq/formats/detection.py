"""Telling a file's format from its content, and handing it to that format's reader."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

from bayesseq.core.records import Record
from bayesseq.formats import tables
from bayesseq.formats.batch import Batch, Objects
from bayesseq.formats.choices import FORMATS
from bayesseq.formats.files import ZIP_MARK
from bayesseq.formats.json_stream import read_objects
from bayesseq.formats.native import parse_record
from bayesseq.formats.text import Opened
from bayesseq.formats.tools import (
    brat,
    conll,
    doccano,
    huggingface,
    label_studio,
    llm,
    plain,
    prodigy,
    spacy_docbin,
    table,
    webanno,
    wrench,
)
from bayesseq.formats.values import Object, first_item, plain_name
from bayesseq.support.errors import InputError

_OF_OBJECTS = {
    "label-studio": label_studio,
    "prodigy": prodigy,
    "doccano": doccano,
    "huggingface": huggingface,
    "llm": llm,
}
_OF_TEXT = {"webanno": webanno, "wrench": wrench}
_KEYS = {plain_name(key): key for module in _OF_OBJECTS.values() for key in module.KEYS}
_DECISIVE = ("annotation_id", "annotator", "annotations", "answer", "spans", "label")
"""Keys that, in another case, show that all of a file's keys were retyped."""
_SAMPLE = 1000
_JSON_START = re.compile(r"""^[\s\ufeff\[]{0,999}\{\s*["'\u201c]""", re.MULTILINE)
_COMPANIONS = {"state.json", "dataset_info.json", "dataset_dict.json", "meta.json", "manifest.json"}


def recognise(batch: Batch, *, plain_text: bool = False) -> bool:
    """Set the batch's format and records. False for a file in a folder or archive that is in no known format.

    With `plain_text`, any other text is one record a line.
    """
    file, forced = batch.file, batch.choices.from_
    if forced in (None, "brat") and brat.claims(file, plain_text and not forced):
        return _set(batch, "brat", brat.read(batch))
    opened = Opened(file, batch.notes, batch.choices.encoding)
    if huggingface.is_arrow(opened.first_bytes):
        return _set(batch, "huggingface", huggingface.read_arrow(opened.data(), batch))
    if spacy_docbin.is_docbin(opened.first_bytes) or (forced == "spacy" and not file.depth):
        return _set(batch, "spacy", spacy_docbin.read(opened.data(), batch))
    if opened.first_bytes.startswith(ZIP_MARK) and (not file.depth or file.suffix == ".xlsx"):
        return _from_rows(tables.workbook_rows(opened.data(), file.name, batch.choices.layer, batch.notes), batch)
    found = (
        None
        if opened.is_binary and file.suffix not in (".json", ".jsonl")
        else _kind_of_text(opened, batch, plain_text)
    )
    if file.depth and found is None and not ((plain_text or forced == "text") and file.suffix == ".txt"):
        return False
    kind = found if forced in (None, *_OF_OBJECTS, "jsonl") else forced
    if kind is None and forced:
        kind = "json"
    if kind == "json":
        return _from_objects(
            read_objects(opened.pieces(), file.name, batch.notes, lambda line: batch.skim(line)), batch
        )
    if kind == "table":
        separator = tables.separator_of(opened.head, table.header_test(batch)) or ","
        return _from_rows(tables.split_rows(opened.text, separator, file.name), batch)
    if kind in ("conll", *_OF_TEXT):
        return _set(batch, kind, {"conll": conll, **_OF_TEXT}[kind].read(opened, batch))
    if kind == "text" or (plain_text and not opened.is_binary and not forced):
        return _set(batch, "text", plain.read(opened))
    if kind == "brat":
        raise InputError("brat keeps a .ann file beside each .txt file. Name those, or their folder.", file.name)
    if opened.is_binary or opened.head.strip():
        raise InputError(
            f"its format is not recognised. If it is one of {', '.join(FORMATS)}, name that with --from "
            "to learn what is wrong. A table needs a header, and CoNLL a column of tags.",
            file.name,
        )
    raise _no_records(batch)


def is_companion(batch: Batch) -> bool:
    """Whether a file in a folder only describes the others."""
    file = batch.file
    return file.depth > 0 and (
        file.parts[-1] in _COMPANIONS or file.suffix == ".conf" or webanno.is_project_furniture(file)
    )


def _set(batch: Batch, name: str, records: Iterator[Record]) -> bool:
    batch.format, batch.records = name, records
    return True


def _no_records(batch: Batch) -> InputError:
    return InputError("it holds no records. Write one JSON object a line, or export it again.", batch.file.name)


def _kind_of_text(opened: Opened, batch: Batch, plain_text: bool) -> str | None:
    head, suffix = opened.head[: 2**16].replace("\r", "\n"), opened.file.suffix
    for name, module in _OF_TEXT.items():
        if module.looks_like(head):
            return name
    if _JSON_START.match(head) or (len(head) == 2**16 and head.isspace()) or suffix in (".json", ".jsonl", ".ndjson"):
        return "json"
    is_table = suffix in (".csv", ".tsv")
    if not is_table and not (plain_text and suffix == ".txt") and _JSON_START.search(head):
        return "json"
    # Any text is a valid input where `plain_text` is, so there it takes more to be anything else.
    separator = tables.separator_of(head, table.header_test(batch)) if is_table or not plain_text else None
    if separator and (suffix != ".txt" or separator in head):
        return "table"
    return "conll" if conll.looks_like(head, surely=plain_text) else None


def _from_rows(rows: Iterator[tables.Row], batch: Batch) -> bool:
    """A table is bayesseq's own kind, or else JSON objects that a tool or a data frame laid out in rows."""
    found = tables.table_of(rows, batch.file.name, table.header_test(batch), batch.notes)
    first = list(islice(found.rows, _SAMPLE))
    whole = tables.Table(found.name, found.header, chain(first, found.rows))
    forced = batch.choices.from_
    if forced != "table":
        sample = [data for data, _ in tables.Table(found.name, found.header, iter(first)).objects()]
        tagged = any(
            isinstance(data.get(key), list | dict) for data in sample for key in ("tags", "annotations", "counts")
        )
        if forced or tagged or _format_of(sample) or _format_of([_folded(data) for data in sample]):
            return _from_objects(whole.objects(), batch)
    return _set(batch, "table", table.read(whole, batch))


def _from_objects(objects: Objects, batch: Batch) -> bool:
    stream = iter(objects)
    first = list(islice(stream, _SAMPLE))
    if not first:
        if batch.file.depth:
            return False
        raise _no_records(batch)
    sample, objects = [data for data, _ in first], chain(first, stream)
    name = _format_of(sample)
    recased = any(key not in _DECISIVE and _KEYS.get(plain_name(key)) in _DECISIVE for key in sample[0])
    if name != "jsonl" and (recased or not name) and (other := _format_of(folded := list(map(_folded, sample)))):
        name, sample, objects = other, folded, ((_folded(data), where) for data, where in objects)
    name = batch.choices.from_ or name or ("huggingface" if batch.choices.tag_names and "tokens" in sample[0] else None)
    if name in _OF_OBJECTS:
        return _set(batch, name, _OF_OBJECTS[name].read(objects, sample, batch))
    if name is None and batch.file.depth and not {"text", "tokens"} & set(map(plain_name, sample[0])):
        return False
    batch.objects = objects
    records = (parse_record(data, number, where, batch.notes) for number, (data, where) in enumerate(objects, 1))
    return _set(batch, "jsonl", records)


def _format_of(sample: Sequence[Object]) -> str | None:
    """bayesseq's own fields come first, since its records may carry any others."""
    if any(map(_is_own, sample)):
        return "jsonl"
    for name, module in _OF_OBJECTS.items():
        if any(map(module.looks_like, sample)):
            return name
    return None


def _is_own(data: Object) -> bool:
    if "text" not in data and "tokens" not in data:
        return False
    if isinstance(data.get("annotations"), dict) or isinstance(data.get("counts"), dict):
        return True
    tokens, tags = data.get("tokens"), data.get("tags")
    if isinstance(first_item(tokens), dict):
        return False
    if isinstance(data.get("spans"), list):
        others = prodigy.looks_like(data) or llm.looks_like(data) or isinstance(first_item(data["spans"]), str)
        return tags is not None or not others
    return isinstance(tokens, list) and isinstance(tags, list) and not isinstance(first_item(tags), int)


def _folded(value: Any) -> Any:
    """`value` with "Start Offset" and the like under their usual names."""
    if isinstance(value, list):
        return [_folded(item) for item in value]
    if not isinstance(value, dict):
        return value
    usual = ((_KEYS.get(plain_name(key), key), key, item) for key, item in value.items())
    return {key if name in value else name: _folded(item) for name, key, item in usual}
