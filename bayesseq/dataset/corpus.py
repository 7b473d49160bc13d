"""Records as flat arrays: what every engine fits."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesseq.core.arrays import OPEN, Ints, coverage, expand, offsets_of, runs_of, sparse
from bayesseq.core.records import Record
from bayesseq.core.schema import Schema
from bayesseq.dataset.codec import storable


@storable
@dataclass(frozen=True, eq=False)
class Marks:
    """Ranges of tokens that a source marked with a label, or left unjudged (label `OPEN`).

    Positions count from the start of the corpus. `pair` numbers the (record, source) pair.
    """

    pair: Ints
    start: Ints
    end: Ints
    label: Ints
    score: NDArray[np.float32]
    """How sure the source is; 1 unless it said otherwise."""

    def __getitem__(self, index: NDArray[np.bool_] | Ints | slice) -> Marks:
        return Marks(self.pair[index], self.start[index], self.end[index], self.label[index], self.score[index])

    def __len__(self) -> int:
        return len(self.pair)

    def tokens(self, *columns: Ints) -> tuple[Ints, ...]:
        """Every token in them, and each of these `columns`, [mark], for every token."""
        return expand(self.start, self.end), *(np.repeat(column, self.end - self.start) for column in columns)


@storable
@dataclass(frozen=True, eq=False)
class Reports:
    """The answers that sources gave as counts, in the order of the records."""

    record: Ints
    source: Ints
    reports: Ints
    """[answer, axis]: the count of each type and then of the runs of O, or `OPEN` where it was not counted."""


@storable
class Census(NamedTuple):
    """How much a corpus holds. The censuses of its parts add up to its own."""

    records: int
    tokens: int
    gold_tokens: int
    scored: int
    """Spans of which their source is less than sure."""
    answers: Ints
    """[source]: records answered with spans."""
    counted: Ints
    """[source]: records answered with counts."""
    spans: Ints
    """[source, label]"""
    marked_tokens: Ints
    """[source]"""
    judges: Ints
    """[n]: tokens that n sources judged."""


@dataclass(frozen=True, eq=False)
class Corpus:
    """Ragged data stored flat. A judgement that is in no mark is O."""

    records: Sequence[Record]
    """Empty where only the numbers are needed."""
    schema: Schema
    vocabulary: Sequence[str]
    offsets: Ints
    """[record + 1]: where each record's tokens start."""
    words: NDArray[np.int32]
    """[token]: index into `vocabulary`."""
    pair_offsets: Ints
    """[record + 1]: where each record's (record, source) pairs start."""
    pair_source: Ints
    """[pair]: the source."""
    marks: Marks
    gold: NDArray[np.int16]
    """[token]: the tag that is held fixed, or `OPEN`."""
    counts: Reports
    closed: Ints
    """The open tokens that follow a gold span which is known to end there."""

    def arrays(self) -> dict[str, Any]:
        """Its fields but for the records and the names."""
        return {each.name: getattr(self, each.name) for each in fields(self)[3:]}

    @property
    def n_records(self) -> int:
        return len(self.offsets) - 1

    @property
    def n_tokens(self) -> int:
        return len(self.words)

    @property
    def n_words(self) -> int:
        """How much of the vocabulary it uses."""
        return int(self.words.max(initial=-1)) + 1

    @cached_property
    def census(self) -> Census:
        n_sources, n_labels, spans = len(self.schema.sources), len(self.schema.labels), self.spans
        source = self.pair_source[spans.pair]
        return Census(
            self.n_records,
            self.n_tokens,
            int((self.gold != OPEN).sum()),
            int((spans.score < 1).sum()),
            np.bincount(self.pair_source, minlength=n_sources),
            np.bincount(self.counts.source, minlength=n_sources),
            np.bincount(source * n_labels + spans.label, minlength=n_sources * n_labels).reshape(n_sources, n_labels),
            np.bincount(source, spans.end - spans.start, n_sources).astype(np.int64),
            np.bincount(self.judges, minlength=n_sources + 1),
        )

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    @cached_property
    def pair_record(self) -> Ints:
        return np.repeat(np.arange(self.n_records), np.diff(self.pair_offsets))

    @cached_property
    def spans(self) -> Marks:
        return self.marks[self.marks.label != OPEN] if len(self.gaps) else self.marks

    @cached_property
    def gaps(self) -> Marks:
        return self.marks[self.marks.label == OPEN]

    @cached_property
    def judges(self) -> Ints:
        """[token]: how many sources judged it."""
        present = np.repeat(np.diff(self.pair_offsets), self.lengths)
        return present - coverage(self.gaps.start, self.gaps.end, self.n_tokens) if len(self.gaps) else present

    def presence(self) -> tuple[Any, Any]:
        """Two sparse tables of ones: [record, source] where it answered, and [token, source] where it left a gap."""
        n_sources, gaps = len(self.schema.sources), self.gaps.tokens(self.pair_source[self.gaps.pair])
        present = sparse(1, self.pair_record, self.pair_source, (self.n_records, n_sources))
        return present, sparse(1, gaps[0], gaps[1], (self.n_tokens, n_sources))

    def record_of(self, tokens: Ints) -> Ints:
        """The record that holds each of these tokens."""
        return np.searchsorted(self.offsets, tokens, side="right") - 1

    @cached_property
    def unlabelled(self) -> Ints:
        """The records about which neither a source nor the gold says anything."""
        if not len(self.gaps) and self.lengths.all() and np.diff(self.pair_offsets).all():
            return self.offsets[:0]
        said = offsets_of((self.judges > 0) | (self.gold != OPEN))[self.offsets]
        return np.setdiff1d(np.flatnonzero(np.diff(said) == 0), self.counts.record)

    @property
    def is_unlabelled(self) -> np.ndarray:
        """[token]: whether its record is one of those."""
        return np.repeat(np.isin(np.arange(self.n_records), self.unlabelled), self.lengths)

    def blind(self) -> Corpus:
        """The corpus without the gold on the tokens that some source judged."""
        return self._hiding(self.judges > 0)

    def without_gold(self, records: Ints) -> Corpus:
        return self._hiding(np.repeat(np.isin(np.arange(self.n_records), records), self.lengths))

    def _hiding(self, is_hidden: np.ndarray) -> Corpus:
        gold = np.where(is_hidden, OPEN, self.gold).astype(self.gold.dtype)
        return replace(self, gold=gold, closed=self.closed[~is_hidden[self.closed]])

    def gold_tokens(self) -> Ints:
        """[record]: how many of its tokens the gold decides."""
        return np.diff(np.flatnonzero(self.gold != OPEN).searchsorted(self.offsets))

    @cached_property
    def is_reviewed(self) -> np.ndarray:
        """[record]: whether the gold decides all of it."""
        return self.gold_tokens() == np.maximum(self.lengths, 1)

    def labelled(self) -> Corpus:
        """The corpus without its `unlabelled` records."""
        return self.select(np.delete(np.arange(self.n_records), self.unlabelled)) if len(self.unlabelled) else self

    def parts(self, size: int) -> Iterator[Corpus]:
        """Runs of whole records with about `size` tokens each. They have only the numbers."""
        for first, stop in runs_of(self.offsets, size):
            (base, end), pairs = self.offsets[[first, stop]], self.pair_offsets[[first, stop]]
            marks, told = self.marks[slice(*self.marks.pair.searchsorted(pairs))], self.counts
            own = slice(*told.record.searchsorted([first, stop]))
            yield Corpus(
                (),
                self.schema,
                self.vocabulary,
                self.offsets[first : stop + 1] - base,
                self.words[base:end],
                self.pair_offsets[first : stop + 1] - pairs[0],
                self.pair_source[slice(*pairs)],
                Marks(marks.pair - pairs[0], marks.start - base, marks.end - base, marks.label, marks.score),
                self.gold[base:end],
                Reports(told.record[own] - first, told.source[own], told.reports[own]),
                self.closed[slice(*self.closed.searchsorted([base, end]))] - base,
            )

    def select(self, records: Ints) -> Corpus:
        """The corpus of these records alone, in ascending order, with the same schema and vocabulary."""
        tokens = expand(self.offsets[records], self.offsets[records + 1])
        pairs = expand(self.pair_offsets[records], self.pair_offsets[records + 1])
        offsets = offsets_of(self.lengths[records])
        new_pair = np.full(len(self.pair_source), OPEN)
        new_pair[pairs] = np.arange(len(pairs))
        moved = np.zeros(self.n_records, dtype=np.int64)
        moved[records] = offsets[:-1] - self.offsets[records]
        marks = self.marks[new_pair[self.marks.pair] != OPEN]
        shift = moved[self.pair_record[marks.pair]]
        told = np.isin(self.counts.record, records)
        return Corpus(
            [self.records[index] for index in records] if self.records else (),
            self.schema,
            self.vocabulary,
            offsets,
            self.words[tokens],
            offsets_of(np.diff(self.pair_offsets)[records]),
            self.pair_source[pairs],
            Marks(new_pair[marks.pair], marks.start + shift, marks.end + shift, marks.label, marks.score),
            self.gold[tokens],
            Reports(
                np.searchsorted(records, self.counts.record[told]), self.counts.source[told], self.counts.reports[told]
            ),
            np.searchsorted(tokens, np.intersect1d(self.closed, tokens)) if len(self.closed) else self.closed,
        )
