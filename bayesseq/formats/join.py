"""Finding the records that are about the same text. docs/tools.md gives the rules.

It works on hashes, and looks at a record only in a hard case. So the same code joins input that is in memory and input
that lies on disk.
"""

from array import array
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, groupby, islice, pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from bayesseq.core.arrays import Ints, offsets_of
from bayesseq.core.records import Record
from bayesseq.formats.copies import similar, text_key
from bayesseq.support.errors import InputError, quote, quote_some
from bayesseq.support.notes import Notes

SUFFIXED = 'id that a record with other text also has given a suffix such as "#2"'
_MOST_PASSED = 50
_EDITS = (0.2, 0.5)
"""The share of words in which copies may differ: if their id may be chance, and if it is known to be shared."""
_MIX = 0x3C6EF372FE94F82B


@dataclass(frozen=True, eq=False)
class Lines:
    """The records of some files, numbered in the order in which they were read. Each array is [line]."""

    bounds: Sequence[int]
    """[file + 1]: where each file's lines start."""
    ids: Ints
    """The hash of each record's `key`."""
    texts: Ints
    """That of its `text_key`."""
    local: NDArray[np.bool_]
    record: Callable[[int], Record]
    sources: Sequence[set[str]]
    """[file]: who answered in it. Text alone does not join two answers of one source."""
    imported: bool = False
    """Whether any record came from another tool, and so may be joined to a text that is only similar."""

    @classmethod
    def of(cls, records: Sequence[Record], sizes: Sequence[int] | None = None) -> Self:
        """`sizes` are those of their files, if they are several. It goes through the records once."""
        sizes, each, columns, sources = [len(records)] if sizes is None else sizes, iter(records), array("q"), []
        for size in sizes:
            names = set[str]()
            for record in islice(each, size):
                columns.extend((hash(record.key), hash(text_key(record)), record.local_id, record.imported))
                names.update(record.annotations)
            sources.append(names)
        ids, texts, local, imported = np.array(columns, np.int64).reshape(-1, 4).T.copy()
        return cls(
            offsets_of(sizes).tolist(), ids, texts, local > 0, records.__getitem__, sources, bool(imported.any())
        )

    def __len__(self) -> int:
        return len(self.ids)


class Twins:
    """For each line, the `earliest` with the same value, and the `following` one or else the number of lines."""

    def __init__(self, values: np.ndarray) -> None:
        order = np.argsort(values, kind="stable").astype(np.int32)
        repeats = np.zeros(len(order), dtype=np.bool_)
        repeats[1:] = values[order[1:]] == values[order[:-1]]
        self.earliest, self.following = np.empty_like(order), np.full_like(order, len(order))
        self.earliest[order] = order[np.maximum.accumulate(np.arange(len(order), dtype=np.int32) * ~repeats)]
        self.following[order[:-1][repeats[1:]]] = order[1:][repeats[1:]]

    def before(self, line: int, stop: int) -> Iterator[int]:
        """The lines with this one's value, up to `stop`."""
        twin, following = self.earliest.data[line], self.following.data
        while twin < stop:
            yield twin
            twin = following[twin]


class Join:
    """`first` is [line]: the first line about the same text. `how` is "auto", "id", "text" or "id and text"."""

    def __init__(self, lines: Lines, how: str) -> None:
        self.lines, self.how, self.joined_by_text = lines, how, 0
        self.first = self._within_files()
        self._similar: dict[int, list[int]] = defaultdict(list)
        if len(lines.bounds) > 2:
            self._ids, self._texts = Twins(lines.ids), Twins(lines.texts)
            self._joined_from = np.full(len(lines), -1, dtype=np.int32)  # by the start of the last file that did
            earlier: set[str] = set()
            for (start, stop), sources in zip(pairwise(lines.bounds), lines.sources, strict=True):
                if start and start < stop:
                    self._add_file(start, stop, not earlier.isdisjoint(sources))
                earlier |= sources

    def _within_files(self) -> NDArray[np.int32]:
        """There, records are one if they share their id and their text."""
        lines, numbers = self.lines, np.arange(len(self.lines), dtype=np.int32)
        ids = lines.ids * _MIX + np.repeat(lines.bounds[:-1], np.diff(lines.bounds))
        namesake = Twins(ids).earliest
        if (namesake == numbers).all():
            return numbers
        for line in np.flatnonzero(lines.texts != lines.texts[namesake]).data:
            one, other = lines.record(int(namesake[line])), lines.record(line)
            if not other.imported and one.key == other.key:
                raise _other_text(one, other)
        return Twins(ids * _MIX + lines.texts).earliest

    def _groups(self, twins: Twins, line: int, start: int) -> Iterator[int]:
        """The first lines, in earlier files, that share this one's id or text."""
        return (twin for twin in twins.before(line, start) if self.first.data[twin] == twin)

    def _claim(self, line: int, start: int, groups: Iterable[int]) -> bool:
        """Join the first of `groups` that no other record of this file has joined."""
        for group in groups:
            if self._joined_from.data[group] != start:
                self.first.data[line], self._joined_from.data[group] = group, start
                return True
        return False

    def _add_file(self, start: int, stop: int, has_known_sources: bool) -> None:
        """First come equal ids with equal text, then equal text, then equal ids with similar text."""
        lines, first, texts = self.lines, self.first, self.lines.texts.data
        new = start + np.flatnonzero(first[start:stop] == np.arange(start, stop))
        known, by_id = new[self._texts.earliest[new] < start], 0
        for line in known.data if self.how != "text" else ():
            namesakes = islice(self._groups(self._ids, line, start), _MOST_PASSED)
            by_id += self._claim(line, start, (group for group in namesakes if texts[group] == texts[line]))
        if self.how in ("auto", "text"):
            # Ids that users gave are trusted, unless none of them meets and most of the texts do.
            any_id = self.how == "text" or (not by_id and 2 * len(known) > len(new))
            left = known[first[known] == known]
            for _, same in groupby(left[np.argsort(lines.texts[left], kind="stable")].data, texts.__getitem__):
                self._join_by_text(list(same), start, any_id, has_known_sources)
        if self.how != "text":
            left = new[(first[new] == new) & (self._ids.earliest[new] < start)]
            for line in (left if lines.imported or self.how == "id" else left[~lines.local[left]]).data:
                self._join_if_similar(line, start, self.how == "id" or 2 * by_id >= len(new))
        first[start:stop] = first[first[start:stop]]

    def _join_by_text(self, same: list[int], start: int, any_id: bool, has_known_sources: bool) -> None:
        """A text that recurs is joined once for each copy."""
        local, record = self.lines.local.data, self.lines.record
        copies: dict[int, list[int]] = defaultdict(list)
        for twin in self._texts.before(same[0], start):
            copies[self.first.data[twin]].append(twin)
        queue = deque(sorted(group for group, own in copies.items() if own[0] == group))

        def answered(group: int, line: int) -> bool:
            sources, others = record(line).annotations.keys(), (*copies[group], *self._similar.get(group, ()))
            return any(not sources.isdisjoint(record(copy).annotations) for copy in others)

        for line in same:
            while queue and self._joined_from.data[queue[0]] == start:
                queue.popleft()
            allowed = (group for group in islice(queue, _MOST_PASSED) if any_id or local[line] or local[group])
            unanswered = (group for group in allowed if not (has_known_sources and answered(group, line)))
            self.joined_by_text += self._claim(line, start, unanswered)

    def _join_if_similar(self, line: int, start: int, ids_agree: bool) -> None:
        record = self.lines.record(line)
        is_named = record.doc == record.key
        for group in islice(self._groups(self._ids, line, start), _MOST_PASSED):
            known = self.lines.record(group)
            may_differ = (record.imported or known.imported) and (ids_agree or is_named)
            edits = _EDITS[self.how == "id" or is_named]
            if may_differ and similar(known, record, edits) and self._claim(line, start, [group]):
                self._similar[group].append(line)
                return
            if known.key == record.key and (self.how == "id" or not (record.local_id or known.local_id)):
                raise _other_text(known, record)

    def report(self, names: Sequence[str], notes: Notes) -> None:
        """Say how far the files, which have these `names`, overlap."""
        lines, first = self.lines, self.first
        if len(names) < 2:
            return
        shared = np.zeros(len(lines), dtype=np.bool_)
        shared[first[first < np.repeat(lines.bounds[:-1], np.diff(lines.bounds))]] = True
        by_text = f", {self.joined_by_text:,} of the joins by text alone" if self.joined_by_text else ""
        n_records = np.count_nonzero(first == np.arange(len(first)))
        notes.tell(f"{shared.sum():,} of {n_records:,} records are in more than one input{by_text}")
        uses = Counter(source for own in lines.sources for source in own)
        apart = [
            name
            for name, own, (start, stop) in zip(names, lines.sources, pairwise(lines.bounds), strict=True)
            if own and all(uses[source] == 1 for source in own) and not shared[first[start:stop]].any()
        ]
        if apart:
            notes.warn(
                f"no overlap: {quote_some(apart, 3)} share{'s' * (len(apart) == 1)} no record with the other inputs, "
                "by id or by text, so those sources cannot be compared; check that the texts and their splitting are "
                "the same"
            )


def partners(labelled: Sequence[Record], known: Lines, how: str) -> list[int | None]:
    """For each of `labelled`, the one of the joined records `known` that has its id or else its text."""
    own, size = Lines.of(labelled), len(known)
    both = Lines(
        [0, size, size + len(own)],
        np.concatenate([known.ids, own.ids]),
        np.concatenate([known.texts, own.texts]),
        np.concatenate([known.local, own.local]),
        lambda line: known.record(line) if line < size else labelled[line - size],
        [set(), set()],
        known.imported or own.imported,
    )
    return [line if line < size else None for line in Join(both, how).first[size:].tolist()]


def suffixes(repeated: Iterable[str], is_given: Callable[[str], bool]) -> Iterator[tuple[str, int]]:
    """Each id that an earlier record has too, with the next free one of the numbers 2, 3 and so on."""
    last: dict[str, int] = {}
    for key in repeated:
        last[key] = next(number for number in count(last.get(key, 1) + 1) if not is_given(f"{key}#{number}"))
        yield key, last[key]


def make_ids_distinct(records: Sequence[Record], notes: Notes, is_taken: Callable[[str], bool] | None = None) -> None:
    """An id that an earlier record has, or that `is_taken`, gets "#2", "#3" and so on."""
    keys, repeated, is_taken = set[str](), dict[int, str](), is_taken or frozenset[str]().__contains__
    for index, key in enumerate(record.key for record in records):
        if key in keys or is_taken(key):
            repeated[index] = key
        keys.add(key)
    numbers = suffixes(repeated.values(), lambda key: key in keys or is_taken(key))
    for index, record in enumerate(records if repeated else ()):
        if index in repeated:
            record.id = "{}#{}".format(*next(numbers))
            notes.repair(SUFFIXED, record.where)


def _other_text(first: Record, second: Record) -> InputError:
    here, there = (" ".join(r.words()) if r.text is None else r.text for r in (second, first))
    shared = next((i for i, (a, b) in enumerate(zip(here, there, strict=False)) if a != b), None)
    start = max(0, (min(len(here), len(there)) if shared is None else shared) - 10)
    return InputError(
        f"record {quote(second.id)} has other text than at {first.where}: {quote(here[start : start + 30])} against "
        f"{quote(there[start : start + 30])}. Records that share an id must hold the same text; --join text "
        "ignores ids.",
        second.where,
    )
