"""The input as one file of lines, and a plan of which lines make each shard.

Records with one id may lie anywhere in the input. Only a hash of each id is held in memory, to bring them together.
"""

from __future__ import annotations

import json
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from bayesseq.core.arrays import Ints
from bayesseq.core.records import Record
from bayesseq.core.tokens import composed
from bayesseq.dataset.budget import is_stream
from bayesseq.dataset.workspace import save
from bayesseq.formats.batch import Batch
from bayesseq.formats.choices import Choices
from bayesseq.formats.copies import text_key
from bayesseq.formats.gold import read_labelled
from bayesseq.formats.native import parse_record
from bayesseq.formats.native_writer import as_object
from bayesseq.formats.reading import GIVEN, Inputs, batches_of, files_in, load
from bayesseq.support import limits
from bayesseq.support.errors import InputError
from bayesseq.support.json_lines import plain_json
from bayesseq.support.notes import Notes

SPOOL = "spool"


class _Id(msgspec.Struct):
    id: str | int


class _Skimmed(NamedTuple):
    line: bytes
    key: str


_id_of = msgspec.json.Decoder(_Id).decode


def _skimmed(line: str) -> _Skimmed | None:
    """A line that is JSON and has an id needs no parsing yet."""
    try:
        key = composed(str(_id_of(encoded := line.encode()).id).strip())
    except (ValueError, RecursionError):
        return None
    return _Skimmed(encoded, key) if key and len(encoded) <= limits.RECORD_BYTES else None


class Origin(NamedTuple):
    """A file whose records are the spool's lines from `first` on."""

    name: str
    first: int
    unit: str
    is_gold: bool


class Lines(NamedTuple):
    """Those of one shard, with the copies of each record together. Every field is [line]."""

    start: np.ndarray
    size: np.ndarray
    number: np.ndarray
    """In the spool."""
    place: np.ndarray
    """In its file."""
    record: np.ndarray
    suffix: np.ndarray
    """How many records with this one's number as their id, but other text, come up to and with it."""


@dataclass(frozen=True)
class Spooled:
    origins: list[Origin]
    n_shards: int
    n_written: int
    """The shards after these hold gold alone."""
    size: int
    notes: Notes


class NotRecords(Exception):
    """A file is in another tool's format. Naming its sources and joining it take all the input at once."""


def spool(inputs: Inputs, gold: Inputs | None, choices: Choices, folder: Path, shard_bytes: int) -> Spooled:
    notes = Notes()
    labelled = [] if gold is None else read_labelled(gold, notes, _unedited(choices).for_gold())
    with open(folder / SPOOL, "wb", buffering=2**20) as stream:
        writer = _Writer(stream, labelled)
        try:
            for batch in batches_of(inputs, writer.notes, choices):
                writer.add_batch(batch)
        except NotRecords:
            if isinstance(inputs, Iterator) or any(map(is_stream, files_in(inputs))):
                raise InputError("only records can be streamed. Turn other formats into them with convert.") from None
            writer = _Writer(stream, labelled)
            writer.notes.warn("other tools' formats are read whole first; convert --to jsonl, file by file, avoids it")
            writer.add_records(load(inputs, writer.notes, _unedited(choices)).records)
        writer.add_gold()
    writer.notes.add(notes)
    return writer.plan(folder, shard_bytes)


def _unedited(choices: Choices) -> Choices:
    """Labels and sources are renamed shard by shard, and must not be twice."""
    return replace(choices, rename_labels={}, drop_labels=(), rename_sources={}, drop_sources=())


class _Writer:
    def __init__(self, stream: Any, gold: Sequence[Record]) -> None:
        stream.seek(0)
        stream.truncate()
        self.stream, self.notes = stream, Notes()
        self.origins: list[Origin] = []
        self.gold = gold
        self._matched: dict[Record, tuple[str, int]] = {}
        self._taken: set[tuple[str, int]] = set()
        self._unmatched: dict[str, list[Record]] = {}
        for record in reversed([record for record in gold if record.local_id]):
            self._unmatched.setdefault(text_key(record), []).append(record)
        self.sizes, self.places, self.ids, self.texts = array("i"), array("I"), array("q"), array("q")

    def add_batch(self, batch: Batch) -> None:
        if batch.format != "jsonl":
            raise NotRecords
        name = "" if batch.file.name == GIVEN else batch.file.name
        self.origins.append(Origin(name, len(self.sizes), "line" if name else "record", False))
        batch.skim = batch.skim if self._unmatched else _skimmed
        for number, (data, where) in enumerate(batch.objects, 1):
            place = int(where.rpartition(" ")[2])
            if type(data) is _Skimmed:
                self._add(data.line, place, data.key, 0)
            else:
                record = parse_record(data, number if name else place, where, Notes())
                self._meet_gold(record, text := hash(text_key(record)) | 1 if record.local_id else 0)
                self._add(_encoded(data), place, record.key, text)

    def add_records(self, records: Sequence[Record]) -> None:
        self.origins.append(Origin("the input", len(self.sizes), "record", False))
        for number, record in enumerate(records, 1):
            self._meet_gold(record, 0)
            self._add(_encoded(as_object(record)), number, record.key, 0)

    def _meet_gold(self, record: Record, text: int) -> None:
        """Gold whose ids are only its own is matched by text, and takes the id of the record."""
        if (
            self._unmatched
            and (waiting := self._unmatched.get(text_key(record)))
            and (record.key, text) not in self._taken
        ):
            self._matched[waiting.pop()] = record.key, text
            self._taken.add((record.key, text))

    def add_gold(self) -> None:
        self.origins.append(Origin("the gold", len(self.sizes), "record", True))
        for number, record in enumerate(self.gold, 1):
            key, text = self._matched.get(record, (f"gold#{number}" if record.local_id else record.key, 0))
            own = replace(record, id=key, annotations={} if record.imported else record.annotations)
            self._add(_encoded(as_object(own)), number, key, text)

    def _add(self, line: bytes, place: int, key: str, text: int) -> None:
        self.stream.write(line)
        self.sizes.append(len(line))
        self.places.append(place)
        self.ids.append(hash(key))
        self.texts.append(text)

    def plan(self, folder: Path, shard_bytes: int) -> Spooled:
        sizes, places = np.frombuffer(self.sizes, np.int32), np.frombuffer(self.places, np.uint32)
        n_input = next((origin.first for origin in self.origins if origin.is_gold), len(sizes))
        if not n_input:
            raise InputError("there are no records. Give a file, or a list of records.")
        first, suffix = _first_copies(np.frombuffer(self.ids, np.int64), np.frombuffer(self.texts, np.int64))
        del self.ids, self.texts
        if (suffix > 1).any():
            self.notes.warn("in shards, records without ids are joined only at the same place in their files; give ids")
        order = np.argsort(first, kind="stable").astype(np.uint32)
        first = first[order]
        ends = np.cumsum(sizes[order], dtype=np.int64)
        total, n_shared = int(ends[-1]), int(np.searchsorted(first, n_input))
        targets = np.searchsorted(ends, np.arange(0, total, shard_bytes), side="right")
        cuts = np.unique([*np.searchsorted(first, first[targets]), n_shared, len(sizes)])
        ends = np.cumsum(sizes, dtype=np.int64, out=ends)
        for shard, (start, stop) in enumerate(pairwise(cuts.tolist())):
            own = order[start:stop]
            save(
                folder / f"lines-{shard}",
                Lines(ends[own] - sizes[own], sizes[own], own, places[own], first[start:stop], suffix[own]),
            )
        return Spooled(self.origins, len(cuts) - 1, int(np.searchsorted(cuts, n_shared)), total, self.notes)


def _first_copies(ids: Ints, texts: Ints) -> tuple[np.ndarray, np.ndarray]:
    """For each line, the first with its id; and its `Lines.suffix`. `texts` is 0 where the id was given.

    Records without ids have their numbers as ids, and so are one only if their texts agree too. Two ids that merely
    share a hash come into the same shard, and are told apart there.
    """
    ordered = np.sort(ids)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    del ordered
    first, suffix = np.arange(len(ids), dtype=np.uint32), np.ones(len(ids), dtype=np.int32)
    if len(repeated):
        order = np.argsort(ids, kind="stable").astype(np.uint32)
        starts = np.flatnonzero(np.diff(ids[order], prepend=ids[order[0]] - 1))
        lengths = np.diff(starts, append=len(ids))
        first[order] = np.repeat(order[starts], lengths)
        # An id that any copy was given is trusted, whatever the texts of the others.
        numbered = order[np.repeat(np.logical_and.reduceat(texts[order] != 0, starts) & (lengths > 1), lengths)]
        if len(numbered):
            _, earliest, kind = np.unique(texts[numbered] ^ ids[numbered], return_index=True, return_inverse=True)
            rank = np.cumsum(np.bincount(earliest, minlength=len(numbered)))
            base = np.maximum.accumulate(np.where(first[numbered] == numbered, rank, 0))
            first[numbered], suffix[numbered] = numbered[earliest][kind], (rank - base + 1)[earliest][kind]
    return first, suffix


def _encoded(data: Any) -> bytes:
    return json.dumps(data, default=plain_json, skipkeys=True).encode()


def where_in(origin: Origin, place: int) -> str:
    return f"{origin.name}{', ' * bool(origin.name)}{origin.unit} {place}"
