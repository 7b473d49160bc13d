"""Telling which format some JSON objects have, and handing them to its reader."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

from bayesseq.core.records import Record
from bayesseq.formats import raw_text, strangers
from bayesseq.formats.batch import Batch, Objects
from bayesseq.formats.format import format_among, format_of, readers
from bayesseq.formats.json_stream import read_objects
from bayesseq.formats.registry import OWN
from bayesseq.formats.text import Opened
from bayesseq.formats.tools import jsonl
from bayesseq.formats.values import Object, plain_name
from bayesseq.support.errors import InputError, quote

_DECISIVE = ("annotation_id", "annotator", "annotations", "answer", "spans", "label", "entities")
"""Keys that, in another case, show that all of a file's keys were retyped."""
SAMPLE, _RETYPED_SAMPLE = 1000, 50


def read_as(batch: Batch, name: str, records: Iterator[Record]) -> bool:
    batch.format, batch.records = name, records
    return True


def no_records(batch: Batch) -> InputError:
    return InputError("it holds no records. Write one JSON object a line, or export it again.", batch.file.name)


def from_json(opened: Opened, batch: Batch, plain_text: bool) -> bool:
    objects = read_objects(opened.pieces(), batch.file.name, batch.notes, lambda: batch.skim)
    return from_objects(objects, batch, plain_text=plain_text)


def from_objects(objects: Objects, batch: Batch, *, plain_text: bool = False) -> bool:
    stream = iter(objects)
    if not (first := list(islice(stream, 1))):
        if batch.file.depth:
            return False
        raise no_records(batch)
    if batch.choices.is_raw or batch.choices.from_ not in (None, OWN) or not jsonl.looks_like(first[0][0]):
        first += islice(stream, SAMPLE - 1)  # one record of bayesseq's own would settle it
    sample, objects = [data for data, _ in first], chain(first, stream)
    name = format_among(sample)
    recased = any(key not in _DECISIVE and plain_name(key) in map(plain_name, _DECISIVE) for key in sample[0])
    found = retyped(sample) if name != OWN and (recased or name in (None, "llm")) else None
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
    return read_as(batch, name or OWN, reader.read(objects, sample, batch))


def _has_words(data: Object) -> bool:
    return not {"text", "tokens"}.isdisjoint(map(plain_name, data))


def _has_text(data: Object, batch: Batch) -> bool:
    return _has_words(data) or plain_name(batch.choices.columns.get("text", "text")) in map(plain_name, data)


def retyped(sample: Sequence[Object]) -> tuple[str, dict[str, str]] | None:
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
