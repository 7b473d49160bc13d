"""Records laid out in columns: their texts, and their answers. A `Record` is made only when one is asked for."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from bayesseq.core.arrays import OPEN, Ints, Small, counter, numbered, offsets_of
from bayesseq.core.records import Record, in_characters
from bayesseq.core.spans import Labels, Span
from bayesseq.dataset.codec import storable
from bayesseq.dataset.corpus import Marks
from bayesseq.support.json_lines import plain_json


@storable
class Texts(NamedTuple):
    """All that the output repeats of some records."""

    ids: list[str | int]
    """[record], as are the next three."""
    wheres: list[str]
    fields: list[dict[str, Any]]
    texts: list[str | None]
    offsets: Ints
    """[record + 1]: where each record's tokens start."""
    spellings: list[str]
    spelled: Small
    """[token]: index into `spellings`."""
    edges: Small
    """[(start, end), token]: its place in its record's text. It has no columns if no record has a text."""

    @classmethod
    def of(cls, records: Sequence[Record], spellings: dict[str, int]) -> Texts:
        """`spellings` is a `counter`."""
        offsets = offsets_of([len(record.words()) for record in records])
        spelled = numbered(chain.from_iterable(record.words() for record in records), spellings)
        placed = [k for k, record in enumerate(records) if record.text is not None]
        edges = np.zeros((2, len(spelled) * bool(placed)), np.int32)
        for k in placed:
            edges[:, offsets[k] : offsets[k + 1]] = records[k].offsets()
        columns: Any = ([getattr(each, name) for each in records] for name in ("id", "where", "fields", "text"))
        return cls(*columns, offsets, list(spellings), spelled, edges)  # type: ignore[call-arg]

    @classmethod
    def joined(cls, parts: Sequence[tuple[Ints, Texts]]) -> Texts:
        """Each part comes with the sorted numbers that its records have in the whole. The last has all spellings."""
        if len(parts) == 1:
            return parts[0][1]
        order = np.argsort(np.concatenate([numbers for numbers, _ in parts]))
        offsets = offsets_of(np.concatenate([np.diff(own.offsets) for _, own in parts])[order])
        spelled = np.empty(offsets[-1], np.int32)
        edges = np.zeros((2, len(spelled) * any(own.edges.size for _, own in parts)), np.int32)
        for numbers, own in parts:
            if len(numbers):
                records = np.arange(numbers[0], numbers[-1] + 1)
                is_own = np.repeat(np.isin(records, numbers), offsets[records + 1] - offsets[records])
                tokens = slice(offsets[numbers[0]], offsets[numbers[-1] + 1])
                spelled[tokens][is_own] = own.spelled
                for whole, part in zip(edges, own.edges, strict=True) if own.edges.size else ():
                    whole[tokens][is_own] = part
        columns: Any = (np.fromiter(chain(*(own[k] for _, own in parts)), object)[order].tolist() for k in range(4))
        return cls(*columns, offsets, parts[-1][1].spellings, spelled, edges)  # type: ignore[call-arg]

    def for_disk(self) -> Texts:
        return self._replace(fields=[plain_json(own) if own else own for own in self.fields])

    def words(self, index: int) -> list[str]:
        return list(
            map(self.spellings.__getitem__, self.spelled[self.offsets[index] : self.offsets[index + 1]].tolist())
        )

    def record(self, index: int) -> Record:
        """Without its answers."""
        tokens, words = slice(self.offsets[index], self.offsets[index + 1]), self.words(index)
        record = Record(self.ids[index], self.wheres[index], self.texts[index], words, fields=dict(self.fields[index]))
        if record.text is not None:
            record.starts, record.ends = self.edges[0, tokens], self.edges[1, tokens]
        return record


@storable
class Answers(NamedTuple):
    """What the sources said of some records, in token indices that count from each record's start."""

    sources: list[str]
    labels: list[str]
    record: Small
    """[pair of a record and a source], as is the next."""
    source: Small
    marks: Marks
    """In the order of their pairs."""

    @classmethod
    def of(cls, answers: Sequence[Mapping[str, Labels]]) -> Answers:
        """From each record's answers by source."""
        sources, labels, rows, scores = counter(), counter(), list[int](), dict[int, float]()
        for pair, own in enumerate(own for answer in answers for own in answer.values()):
            if own.scores:
                scores.update(enumerate((own.scores.get(span, 1.0) for span in own.spans), len(rows) // 4))
            for start, end, label in own.spans:
                rows += pair, start, end, labels[label]
            for start, end in own.gaps:
                rows += pair, start, end, OPEN
        score = np.ones(len(rows) // 4, dtype=np.float32)
        score[list(scores)] = list(scores.values())
        marks = Marks(*np.array(rows, dtype=np.int32).reshape(-1, 4).T, score)  # type: ignore[call-arg]
        source = numbered(chain.from_iterable(answers), sources)
        record = np.repeat(np.arange(len(answers), dtype=np.int32), list(map(len, answers)))
        return cls(list(sources), list(labels), record, source, marks)

    @classmethod
    def joined(cls, parts: Sequence[tuple[Ints, Answers]]) -> Answers:
        """As for `Texts`, but the parts' pairs stay in the order in which they come."""
        sources, labels, n_pairs, columns = counter(), counter(), 0, []
        for numbers, own in parts:
            label, marks = np.append(numbered(own.labels, labels), np.int32(OPEN))[own.marks.label], own.marks
            pairs = numbers.astype(np.int32)[own.record], numbered(own.sources, sources)[own.source]
            columns.append((*pairs, marks.pair + n_pairs, marks.start, marks.end, label, marks.score))
            n_pairs += len(own.record)
        record, source, *rest = map(np.concatenate, zip(*columns, strict=True))
        return cls(list(sources), list(labels), record, source, Marks(*rest))

    def only(self, is_wanted: Callable[[str], bool]) -> Answers:
        """With the spans of some labels alone. There must be no gaps."""
        return self._replace(marks=self.marks[np.array(list(map(is_wanted, self.labels)), np.bool_)[self.marks.label]])

    def labels_used(self) -> dict[str, set[str]]:
        """By source."""
        is_used = np.zeros((len(self.sources), len(self.labels) + 1), np.bool_)
        is_used[self.source[self.marks.pair], self.marks.label] = True
        used: dict[str, set[str]] = {self.sources[k]: set() for k in np.flatnonzero(np.bincount(self.source)).tolist()}
        for source, label in np.argwhere(is_used[:, :-1]).tolist():
            used[self.sources[source]].add(self.labels[label])
        return used

    def of_record(self, index: int) -> dict[str, Labels]:
        """The pairs must be in the order of the records, and have neither gaps nor scores."""
        first, stop = self.record.searchsorted(np.array([index, index + 1], np.int32)).tolist()
        marks, spans = self.marks, list[list[Span]]([] for _ in range(first, stop))
        own = slice(*marks.pair.searchsorted(np.array([first, stop], np.int32)).tolist())
        columns = (column[own].tolist() for column in (marks.pair, marks.start, marks.end, marks.label))
        for pair, start, end, label in zip(*columns, strict=True):
            spans[pair - first].append((start, end, self.labels[label]))
        return {self.sources[k]: Labels(each) for k, each in zip(self.source[first:stop].tolist(), spans, strict=True)}


@dataclass(frozen=True, eq=False, repr=False)
class Sheet(Sequence[Record]):
    """The records of a shard."""

    texts: Texts
    answers: Callable[[], tuple[Answers, Mapping[int, Record]]]
    """Those of the records that were only scanned, and the other records by their number. Few steps need them."""

    @cached_property
    def _answers(self) -> tuple[Answers, Mapping[int, Record]]:
        return self.answers()

    def __len__(self) -> int:
        return len(self.texts.ids)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index := range(len(self))[index], range):
            return [self[number] for number in index]
        scanned, others = self._answers
        if index in others:
            return others[index]
        record = self.texts.record(index)
        record.annotations = answers = scanned.of_record(index)
        if record.text is not None:
            record.annotations = {source: in_characters(own, *record.offsets()) for source, own in answers.items()}
        return record


def texts_of(records: Sequence[Record]) -> Texts:
    return records.texts if isinstance(records, Sheet) else Texts.of(records, counter())


def words_in(records: Sequence[Record]) -> Callable[[int], list[str]]:
    """Gives a record's tokens by its number, without making the record."""
    return records.texts.words if isinstance(records, Sheet) else lambda index: records[index].words()
