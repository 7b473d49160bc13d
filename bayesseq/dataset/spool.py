"""Input that is too large to hold: copied into one file of lines, joined by hashes, and read a shard at a time."""

import json
from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from pathlib import Path
from typing import IO, Any, NamedTuple

import msgspec
import numpy as np

from bayesseq.core.arrays import Ints
from bayesseq.core.records import Record
from bayesseq.core.tags import check_type_count, clean_label
from bayesseq.core.tokens import composed, squeezed
from bayesseq.dataset.budget import LONG_RECORD, needed_for, shard_bytes
from bayesseq.dataset.codec import storable
from bayesseq.dataset.gathering import Gathered, Request, note_own_labels, read_gold
from bayesseq.formats import editing
from bayesseq.formats.batch import Batch
from bayesseq.formats.choices import Choices
from bayesseq.formats.copies import text_key
from bayesseq.formats.join import SUFFIXED, Join, Lines, Twins, suffixes
from bayesseq.formats.json_stream import object_in
from bayesseq.formats.merging import merged
from bayesseq.formats.native import parse_record
from bayesseq.formats.reading import GIVEN, NO_RECORDS, batches_of
from bayesseq.formats.registry import OWN
from bayesseq.support import limits
from bayesseq.support.errors import InputError
from bayesseq.support.json_lines import plain_json
from bayesseq.support.notes import Notes

SPOOL = "spool"


class NotRecords(Exception):
    """A file is in another tool's format. Naming its sources takes all the input at once."""


class _Skim(msgspec.Struct):
    id: str | int
    text: str | None = None
    tokens: list[str] | None = None
    annotations: dict[str, msgspec.Raw] = {}


_skim = msgspec.json.Decoder(_Skim).decode


def _skimmed(line: str) -> tuple[bytes, str, str, Iterable[str]] | None:
    """A line that is JSON with an id and a text needs no parsing yet: its bytes, key, text key and sources."""
    try:
        found = _skim(encoded := line.encode())
    except (ValueError, RecursionError):
        return None
    key = composed(str(found.id).strip())
    text = squeezed("".join(found.tokens or ()) if found.text is None else found.text)
    return (encoded, key, text, found.annotations) if key and text and len(encoded) <= limits.RECORD_BYTES else None


@storable
class Extract(NamedTuple):
    """Some lines of the spool, with the copies of each record together."""

    files: dict[int, str]
    """Their names. That of the records that were given as dicts is empty."""
    rows: Ints
    """[line, (start, size, file, its number and its place there, the line that it joins, its id's suffix or 0)]"""
    gold: Sequence[Record] = ()

    def where(self, file: int, place: int) -> str:
        return f"{self.files[file]}, line {place}" if self.files[file] else f"record {place}"

    def gathered(self, folder: Path, editor: editing.Editor, notes: Notes) -> Gathered:
        note_own_labels(records := self.records(folder, editor, notes), notes)
        return Gathered(records, {record.key: record for record in self.gold})

    def records(self, folder: Path, editor: editing.Editor, notes: Notes) -> list[Record]:
        copies, labels, rows = [], set[str](), self.rows.tolist()
        with open(folder / SPOOL, "rb") as stream:
            for start, size, file, number, place, _, suffix in rows:
                where = self.where(file, place)
                stream.seek(start)
                copies.append(record := parse_record(object_in(stream.read(size), where), number, where, notes))
                editor.edit_labels(record)
                labels |= editing.labels_in(record)
                check_type_count(labels, where)
                if suffix:
                    record.id = f"{record.key}#{suffix}"
                    notes.repair(SUFFIXED, where)
        records = merged(copies, self.rows[:, 5].tolist(), notes)
        for record in records:
            editor.edit_sources(record)
        return records


class Spool:
    """It copies the input as it is made. Of each line it holds a few numbers."""

    def __init__(self, request: Request, folder: Path, notes: Notes) -> None:
        self.request, self.folder, self.notes = request, folder, notes
        self.names: list[str] = []
        self.bounds, self.sources, self.marked = [0], list[set[str]](), set[str]()
        self.ends, self.places = array("q", [0]), array("I")
        self.ids, self.texts, self.local = array("q"), array("q"), array("b")
        with open(folder / SPOOL, "wb", buffering=2**20) as stream:
            for batch in batches_of(request.inputs, notes, request.choices, plain_text=request.choices.is_raw):
                self._copy(batch, stream)
        if not self.ids:
            raise InputError(NO_RECORDS)
        self.suffix = np.zeros(len(self.ids), dtype=np.int32)

    def _copy(self, batch: Batch, stream: IO[bytes]) -> None:
        if batch.format != OWN:
            raise NotRecords
        sources, end = set[str](), self.ends[-1]
        if not batch.choices.is_raw:  # whose objects are changed as they are read
            batch.skim = _skimmed
        for number, (data, where) in enumerate(batch.objects, 1):
            place, is_local = int(where.rpartition(" ")[2]), False
            if batch.file.name != GIVEN and isinstance(data, tuple):
                line, key, text, named = data
            else:
                record = parse_record(data, place if batch.file.name == GIVEN else number, where, Notes())
                key, text, is_local = record.key, text_key(record), record.local_id
                line, named = _encoded(data), (*record.annotations, *record.source_counts)
            sources.update(named)
            self.ends.append(end := end + stream.write(line))
            self.places.append(place)
            self.ids.append(hash(key))
            self.texts.append(hash(text))
            self.local.append(is_local)
            if "#" in key:
                self.marked.add(key)
        self.names.append(batch.file.name)
        self.bounds.append(len(self.ids))
        self.sources.append(set(map(clean_label, sources)))

    def _extract(self, lines: np.ndarray, first: np.ndarray) -> Extract:
        ends, file = np.frombuffer(self.ends, np.int64), np.searchsorted(self.bounds, lines, side="right") - 1
        names = {k: self.names[k] if self.names[k] != GIVEN else "" for k in set(file.tolist())}
        place = np.frombuffer(self.places, np.uint32)[lines].astype(np.int64)
        number = np.where([bool(names[k]) for k in file.tolist()], lines - np.take(self.bounds, file) + 1, place)
        columns = ends[lines], ends[lines + 1] - ends[lines], file, number, place, first, self.suffix[lines]
        return Extract(names, np.column_stack(columns))

    def _record(self, lines: np.ndarray) -> Record:
        """The one that these lines make."""
        editor = editing.Editor(Choices(), Notes())
        return self._extract(lines, 0 * lines).records(self.folder, editor, Notes())[0]

    def shards(self, memory: int) -> tuple[Iterator[Extract | Gathered], int]:
        """The shards for a run that has this much `memory`, and how many records in them are the input's."""
        ids, texts, local = (np.frombuffer(*each) for each in ((self.ids, "q"), (self.texts, "q"), (self.local, "?")))
        lines = Lines(self.bounds, ids, texts, local, lambda line: self._record(np.array([line])), self.sources)
        join = Join(lines, self.request.choices.join)
        join.report(self.names, self.notes)
        first, order = join.first, np.argsort(join.first, kind="stable").astype(np.int32)
        del join
        starts = np.flatnonzero(np.append(first[order] == order, True)).astype(np.int32)
        heads = order[starts[:-1]]
        self._make_ids_distinct(heads, lines)
        gold: list[Record] = []
        partners: list[int | None] = []
        if self.request.gold is not None:
            columns = ids[heads], texts[heads], local[heads]
            known = Lines([0, len(heads)], *columns, lambda k: self._record(order[starts[k] : starts[k + 1]]), [set()])
            gold, partners = read_gold(self.request, known, self.notes)

        sizes, size = np.diff(np.frombuffer(self.ends, np.int64)), shard_bytes(memory)
        for line in np.flatnonzero(sizes > LONG_RECORD).tolist():
            if needed_for(sizes[line]) > memory:
                extract = self._extract(np.array([line]), first[[line]])
                advice = 'a record needs more than --memory by itself; split it into records that share a "doc"'
                self.notes.warn(advice, extract.where(*extract.rows[0, [2, 4]].tolist()))
        ends = sizes[order].cumsum()[starts[1:] - 1]
        cuts = np.unique([*np.searchsorted(ends, np.arange(0, ends[-1], size), side="right"), len(heads)]).tolist()
        by_shard: dict[int | None, list[Record]] = defaultdict(list)
        for record, partner in zip(gold, partners, strict=True):
            by_shard[None if partner is None else bisect_right(cuts, partner) - 1].append(record)
        parts = (order[starts[start] : starts[stop]] for start, stop in pairwise(cuts))
        extracts = (self._extract(own, first[own])._replace(gold=by_shard[k]) for k, own in enumerate(parts))
        alone = Gathered(by_shard[None], {record.key: record for record in by_shard[None]})
        return chain(extracts, alone.in_shards(size)), len(heads)

    def _make_ids_distinct(self, heads: np.ndarray, lines: Lines) -> None:
        repeated = heads[Twins(lines.ids[heads]).earliest != np.arange(len(heads))]

        def key_of(line: int) -> str:
            file = bisect_right(self.bounds, line) - 1
            is_numbered = self.local[line] and self.names[file] != GIVEN
            return str(line - self.bounds[file] + 1) if is_numbered else lines.record(line).key

        numbers = suffixes(map(key_of, repeated.data), self.marked.__contains__)
        for line, (key, number) in zip(repeated.data, numbers, strict=True):
            self.suffix[line], lines.ids[line] = number, hash(f"{key}#{number}")


def _encoded(data: Any) -> bytes:
    """No longer than it came, so that a record within the limit stays so."""
    text = json.dumps(data, default=plain_json, skipkeys=True, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace")
