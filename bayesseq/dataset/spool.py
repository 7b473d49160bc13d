"""Records as lines of JSON, copied end to end and joined by hashes. They are read from there a shard at a time."""

import json
from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, chain, pairwise, takewhile
from operator import not_
from typing import IO, Any, NamedTuple

import msgspec
import numpy as np

from bayesseq.core.arrays import Ints, offsets_of, runs_of
from bayesseq.core.records import Record, key_of
from bayesseq.core.tags import check_type_count, clean_label
from bayesseq.core.tokens import squeezed
from bayesseq.dataset.budget import LONG_RECORD, needed_for, shard_bytes
from bayesseq.dataset.codec import storable
from bayesseq.dataset.gathering import Gathered, Request, read_gold
from bayesseq.formats import editing
from bayesseq.formats.batch import Batch
from bayesseq.formats.choices import Choices
from bayesseq.formats.copies import text_key
from bayesseq.formats.join import SUFFIXED, Join, Lines, Twins, suffixes
from bayesseq.formats.json_stream import object_in
from bayesseq.formats.merging import merged
from bayesseq.formats.native import parse_record
from bayesseq.formats.reading import GIVEN, NO_RECORDS
from bayesseq.formats.registry import OWN
from bayesseq.formats.values import plain_name
from bayesseq.support import limits
from bayesseq.support.errors import InputError
from bayesseq.support.json_lines import plain_json
from bayesseq.support.notes import Notes

_RUN_BYTES = (2**20, 2**22)


class NotRecords(Exception):
    """A file is in another tool's format. Naming its sources takes all the input at once."""


class _Named(msgspec.Struct, gc=False):
    id: str | int


class _Contents(msgspec.Struct):
    text: str | None = None
    tokens: list[str] | None = None
    annotations: dict[str, msgspec.Raw] = {}


_named = msgspec.json.Decoder(_Named).decode
_contents = msgspec.json.Decoder(_Contents).decode
_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def _skimmed(lines: Sequence[str]) -> list[tuple[bytes, str | None]]:
    """A line that is a JSON object needs no parsing yet. Of the first such lines, the bytes and any key."""
    with suppress(ValueError, RecursionError):
        data = list(map(str.encode, lines))
        keys = [key_of(each.id) for each in map(_named, data)]
        if all(keys) and max(map(len, data)) <= limits.RECORD_BYTES:
            return list(zip(data, keys, strict=True))
    return list(takewhile(bool, map(_alone, lines)))


def _alone(line: str | bytes) -> Any:
    """The same for one line, or `None`."""
    with suppress(ValueError, RecursionError):
        if len(data := line.encode() if isinstance(line, str) else line) > limits.RECORD_BYTES:
            return None
        with suppress(msgspec.ValidationError):
            return (data, key) if (key := key_of(_named(data).id)) else None
        return None if "id" in map(plain_name, _members(data)) else (data, None)
    return None


@storable
class Extract(NamedTuple):
    """Some lines of the spool, with the copies of each record together."""

    files: dict[int, str]
    """Their names. That of the records that were given as dicts is empty."""
    rows: Ints
    """[line, (start, size, file, its number and its place there, the line that it joins, its id's suffix or 0)]"""
    gold: Sequence[Record] = ()
    more: Sequence[Record] = ()
    """The records of the gold that are in no line, and follow them."""
    notes: Notes | None = None
    """Those on reading the gold, which come after the input's. The last shard has them."""

    @property
    def sizes(self) -> Ints:
        return self.rows[:, 1]

    @property
    def numbers(self) -> Ints:
        return self.rows[:, 3]

    def wheres(self) -> list[str]:
        starts = {file: f"{name}, line " if name else "record " for file, name in self.files.items()}
        return [f"{starts[file]}{place}" for file, place in zip(*self.rows[:, [2, 4]].T.tolist(), strict=True)]

    def record_numbers(self) -> Ints:
        """[line]: which of the records it is a copy of."""
        return np.cumsum(np.diff(self.rows[:, 5], prepend=-1) != 0) - 1

    def lines(self, chosen: np.ndarray) -> "Extract":
        return self._replace(rows=self.rows[chosen])

    def data(self, spool: IO[bytes]) -> bytes:
        """The lines, end to end. Those that follow each other are read at once."""
        starts, ends, parts = self.rows[:, 0], self.rows[:, 0] + self.sizes, []
        for first, stop in pairwise([*np.flatnonzero(starts != np.append(-1, ends[:-1])).tolist(), len(starts)]):
            spool.seek(starts[first])
            parts.append(spool.read(ends[stop - 1] - starts[first]))
        return b"".join(parts)

    def single_runs(self, spool: IO[bytes]) -> Iterator[tuple[Ints, "Extract", bytes]]:
        """The records that are one line each, a few megabytes at a time: their numbers, lines and `data`."""
        numbers = self.record_numbers()
        single = np.flatnonzero((np.bincount(numbers)[numbers] == 1) & (self.rows[:, 6] == 0))
        ends = offsets_of(self.sizes[single])
        for first, stop in runs_of(ends, int(np.clip(ends[-1] // 32, *_RUN_BYTES))):
            own = self.lines(single[first:stop])
            yield numbers[single[first:stop]], own, own.data(spool)

    def records(self, spool: IO[bytes], editor: editing.Editor, notes: Notes) -> list[Record]:
        """The lines are parsed in the input's order, so that a note names the first place."""
        copies, labels = {}, set[str]()
        for (start, size, _, number, _, _, suffix), where in sorted(
            zip(self.rows.tolist(), self.wheres(), strict=True)
        ):
            spool.seek(start)
            copies[start] = record = parse_record(object_in(spool.read(size), where), number, where, notes)
            editor.edit_labels(record)
            labels |= editing.labels_in(record)
            check_type_count(labels, where)
            if suffix:
                record.id = f"{record.key}#{suffix}"
                notes.repair(SUFFIXED, where)
        records = list(merged([copies[start] for start in self.rows[:, 0].tolist()], self.rows[:, 5], notes))
        for record in records:
            editor.edit_sources(record)
        return records


class Spool:
    """It copies the input as it is made. Of each line it holds a few numbers."""

    def __init__(self, request: Request, batches: Iterable[Batch], stream: IO[bytes], notes: Notes) -> None:
        """`stream` takes the copy, and must stay open for reading while the spool is used."""
        self.request, self.stream, self.notes = request, stream, notes
        self.names: list[str] = []
        self.bounds, self.marked = [0], set[str]()
        self.ends, self.places = array("q", [0]), array("I")
        self.ids, self.local = array("q"), array("b")
        for batch in batches:
            self._copy(batch)
        if not self.ids:
            raise InputError(NO_RECORDS)
        self.suffix = np.zeros(len(self.ids), dtype=np.int32)

    def _copy(self, batch: Batch) -> None:
        if batch.format != OWN:
            raise NotRecords
        is_given, before = batch.file.name == GIVEN, len(self.ids)
        if not batch.choices.is_raw:  # whose objects are changed as they are read
            batch.skim = _skimmed
        for data, where in batch.objects:
            place = int(where.rpartition(" ")[2])
            number = place if is_given else len(self.ids) - before + 1
            if is_given or not all(found := data if isinstance(data, list) else [_alone(_encoded(data, quickly=True))]):
                record = parse_record(data, number, where, Notes())
                found = [(_encoded(data), None if record.local_id else record.key)]
            lines, keys = zip(*found, strict=True)
            self.stream.write(b"".join(lines))
            self.ends.extend(accumulate(map(len, lines), initial=self.ends.pop()))
            self.places.extend(range(place, place + len(lines)))
            if None in keys or "#" in "".join(keys):
                self.marked.update(key for key in keys if key and "#" in key)
                self.ids.extend(hash(str(k) if key is None else key) for k, key in enumerate(keys, number))
            else:
                self.ids.extend(map(hash, keys))
            self.local.extend(map(not_, keys))
        self.names.append(batch.file.name)
        self.bounds.append(len(self.ids))

    def _contents(self) -> tuple[Ints, list[set[str]]]:
        """[line]: the hash of its text; and [file]: its sources."""
        texts, sources = np.zeros(len(self.ids), np.int64), []
        for start, stop in pairwise(self.bounds):
            names = set[str]()
            for line in range(start, stop):
                self.stream.seek(self.ends[line])
                try:
                    found = _contents(self.stream.read(self.ends[line + 1] - self.ends[line]))
                except (ValueError, RecursionError):
                    found = _Contents()
                if text := squeezed("".join(found.tokens or ()) if found.text is None else found.text):
                    names.update(found.annotations)
                else:
                    text = text_key(record := self._record(np.array([line])))
                    names.update(record.annotations, record.source_counts)
                texts[line] = hash(text)
            sources.append(set(map(clean_label, names)))
        return texts, sources

    def _extract(self, lines: np.ndarray, first: np.ndarray) -> Extract:
        ends, file = np.frombuffer(self.ends, np.int64), np.searchsorted(self.bounds, lines, side="right") - 1
        names = {k: self.names[k] if self.names[k] != GIVEN else "" for k in set(file.tolist())}
        place = np.frombuffer(self.places, np.uint32)[lines].astype(np.int64)
        number = np.where(
            np.array([name != GIVEN for name in self.names])[file], lines - np.take(self.bounds, file) + 1, place
        )
        columns = ends[lines], ends[lines + 1] - ends[lines], file, number, place, first, self.suffix[lines]
        return Extract(names, np.column_stack(columns))

    def _record(self, lines: np.ndarray) -> Record:
        """The one that these lines make."""
        editor = editing.Editor(Choices(), Notes())
        return self._extract(lines, 0 * lines).records(self.stream, editor, Notes())[0]

    def shards(self, memory: int | None) -> tuple[Iterator[Extract | Gathered], int]:
        """The shards for a run with this much `memory`, or else one; and how many of the records are the input's."""
        ids, local = np.frombuffer(self.ids, "q"), np.frombuffer(self.local, "?")
        is_joined = len(self.names) > 1 or self.request.gold is not None or not np.diff(np.sort(ids)).all()
        texts, sources = self._contents() if is_joined else (ids, [set()])
        lines = Lines(self.bounds, ids, texts, local, lambda line: self._record(np.array([line])), sources)
        join = Join(lines, self.request.choices.join)
        join.report(self.names, self.notes)
        first, order = join.first, np.argsort(join.first, kind="stable").astype(np.int32)
        del join
        starts = np.flatnonzero(np.append(first[order] == order, True)).astype(np.int32)
        heads = order[starts[:-1]]
        self._make_ids_distinct(heads, lines)
        gold: list[Record] = []
        partners: list[int | None] = []
        on_gold = Notes()
        if self.request.gold is not None:
            columns = ids[heads], texts[heads], local[heads]
            known = Lines([0, len(heads)], *columns, lambda k: self._record(order[starts[k] : starts[k + 1]]), [set()])
            gold, partners = read_gold(self.request, known, on_gold)

        if memory is None:
            more = [record for record, partner in zip(gold, partners, strict=True) if partner is None]
            return iter([self._extract(order, first[order])._replace(gold=gold, more=more, notes=on_gold)]), len(heads)

        sizes, size = np.diff(np.frombuffer(self.ends, np.int64)), shard_bytes(memory)
        for line in np.flatnonzero(sizes > LONG_RECORD).tolist():
            if needed_for(sizes[line]) > memory:
                extract = self._extract(np.array([line]), first[[line]])
                advice = 'a record needs more than --memory by itself; split it into records that share a "doc"'
                self.notes.warn(advice, extract.wheres()[0])
        ends = sizes[order].cumsum()[starts[1:] - 1]
        cuts = np.unique([*np.searchsorted(ends, np.arange(0, ends[-1], size), side="right"), len(heads)]).tolist()
        by_shard: dict[int | None, list[Record]] = defaultdict(list)
        for record, partner in zip(gold, partners, strict=True):
            by_shard[None if partner is None else bisect_right(cuts, partner) - 1].append(record)
        parts = (order[starts[start] : starts[stop]] for start, stop in pairwise(cuts))
        extracts = (
            self._extract(own, first[own])._replace(gold=by_shard[k], notes=on_gold if k == len(cuts) - 2 else None)
            for k, own in enumerate(parts)
        )
        alone = Gathered(by_shard[None], {record.key: record for record in by_shard[None]})
        return chain(extracts, alone.in_shards(size)), len(heads)

    def _make_ids_distinct(self, heads: np.ndarray, lines: Lines) -> None:
        repeated = heads[Twins(lines.ids[heads]).earliest != np.arange(len(heads))]

        def key_at(line: int) -> str:
            file = bisect_right(self.bounds, line) - 1
            is_numbered = self.local[line] and self.names[file] != GIVEN
            return str(line - self.bounds[file] + 1) if is_numbered else lines.record(line).key

        numbers = suffixes(map(key_at, repeated.data), self.marked.__contains__)
        for line, (key, number) in zip(repeated.data, numbers, strict=True):
            self.suffix[line], lines.ids[line] = number, hash(f"{key}#{number}")


def _encoded(data: Any, *, quickly: bool = False) -> bytes:
    """No longer than it came, so that a record within the limit stays so. What came as JSON can be done `quickly`."""
    if quickly:
        with suppress(TypeError, ValueError, OverflowError):
            return msgspec.json.encode(data)
    text = json.dumps(data, default=plain_json, skipkeys=True, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace")
