"""Records as flat arrays: what every engine fits."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, count
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from bayesseq.core.alignment import answers_on_tokens, on_tokens
from bayesseq.core.arrays import OPEN, Ints, coverage, expand, offsets_of
from bayesseq.core.records import Counts, Record
from bayesseq.core.schema import Schema, make_schema
from bayesseq.core.spans import Labels
from bayesseq.core.tags import number_tags
from bayesseq.core.tokens import composed
from bayesseq.support.errors import quote
from bayesseq.support.memory import paused_collector
from bayesseq.support.notes import Notes

AS_OUTSIDE = "span of {}, which is none of the target types, read as O"
UNPLACED = "span of {}, which the model cannot place, ignored"
Counted = list[tuple[int, str, dict[str, Counts]]]
"""For each record that has counts: its number, its place in the input, and its sources' counts."""


@dataclass(frozen=True, eq=False)
class Marks:
    """Ranges of tokens that a source marked with a label, or left unjudged (label `OPEN`).

    Positions count from the start of the corpus. `pair` numbers the (record, source) pair.
    """

    pair: Ints
    start: Ints
    end: Ints
    label: Ints

    def __getitem__(self, index: NDArray[np.bool_] | Ints) -> Marks:
        return Marks(self.pair[index], self.start[index], self.end[index], self.label[index])

    def __len__(self) -> int:
        return len(self.pair)


@dataclass(frozen=True, eq=False)
class Reports:
    """The answers that sources gave as counts, in the order of the records."""

    record: Ints
    source: Ints
    reports: Ints
    """[answer, axis]: the count of each type and then of the runs of O, or `OPEN` where it was not counted."""


class Census(NamedTuple):
    """How much a corpus holds. The censuses of its parts add up to its own."""

    records: int
    tokens: int
    gold_tokens: int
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


class Whole(Protocol):
    """What a fit asks of a corpus, which may lie in shards."""

    @property
    def schema(self) -> Schema: ...

    @property
    def vocabulary(self) -> Sequence[str]: ...

    @property
    def n_words(self) -> int: ...

    @property
    def census(self) -> Census: ...

    def total(self, tally: Callable[[Corpus], Any]) -> Any:
        """The sum of `tally` over its parts. That gives a number, an array or a tuple of such, and can be pickled."""

    def labelled(self) -> Whole: ...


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
    """[pair]: the source, ascending within a record."""
    marks: Marks
    gold: NDArray[np.int16]
    """[token]: the tag that is held fixed, or `OPEN`."""
    counts: Reports
    closed: Ints = field(default_factory=lambda: np.zeros(0, dtype=np.int64))
    """The open tokens that follow a gold span which is known to end there."""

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
            np.bincount(self.pair_source, minlength=n_sources),
            np.bincount(self.counts.source, minlength=n_sources),
            np.bincount(source * n_labels + spans.label, minlength=n_sources * n_labels).reshape(n_sources, n_labels),
            np.bincount(source, spans.end - spans.start, n_sources).astype(np.int64),
            np.bincount(self.judges, minlength=n_sources + 1),
        )

    def total(self, tally: Callable[[Corpus], Any]) -> Any:
        return tally(self)

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    @cached_property
    def pair_record(self) -> Ints:
        return np.repeat(np.arange(self.n_records), np.diff(self.pair_offsets))

    @cached_property
    def spans(self) -> Marks:
        return self.marks[self.marks.label != OPEN]

    @cached_property
    def gaps(self) -> Marks:
        return self.marks[self.marks.label == OPEN]

    @cached_property
    def judges(self) -> Ints:
        """[token]: how many sources judged it."""
        present = np.repeat(np.diff(self.pair_offsets), self.lengths)
        return present - coverage(self.gaps.start, self.gaps.end, self.n_tokens) if len(self.gaps) else present

    def record_of(self, tokens: Ints) -> Ints:
        """The record that holds each of these tokens."""
        return np.searchsorted(self.offsets, tokens, side="right") - 1

    @cached_property
    def unlabelled(self) -> Ints:
        """The records about which neither a source nor the gold says anything."""
        if not len(self.gaps) and self.lengths.all() and np.diff(self.pair_offsets).all():
            return self.offsets[:0]
        said = np.concatenate([[0], np.cumsum((self.judges > 0) | (self.gold != OPEN))])[self.offsets]
        return np.setdiff1d(np.flatnonzero(np.diff(said) == 0), self.counts.record)

    def labelled(self) -> Corpus:
        """The corpus without its `unlabelled` records."""
        return self.select(np.delete(np.arange(self.n_records), self.unlabelled)) if len(self.unlabelled) else self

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
            Marks(new_pair[marks.pair], marks.start + shift, marks.end + shift, marks.label),
            self.gold[tokens],
            Reports(
                np.searchsorted(records, self.counts.record[told]), self.counts.source[told], self.counts.reports[told]
            ),
            np.searchsorted(tokens, np.intersect1d(self.closed, tokens)) if len(self.closed) else self.closed,
        )


@paused_collector()
def build_corpus(
    records: Sequence[Record],
    notes: Notes,
    *,
    gold: Mapping[str, Record] | None = None,
    types: Sequence[str] | None = None,
    schema: Schema | None = None,
    vocabulary: Sequence[str] = (),
    split: bool = True,
    warn: bool = True,
) -> Corpus:
    """Number the records' words, sources and tags.

    `gold` holds, by record key, the records whose labels are held fixed. A record's own labels are never
    used. `schema` and `vocabulary` keep the numbers of a fitted model; what it never saw is numbered after.
    Without `split`, the tokens are taken to be final. `warn` is about the schema.
    """
    answers: list[dict[str, Labels]] = []
    fixed: dict[int, Labels] = {}
    given: dict[str, set[str]] = defaultdict(set)
    for index, record in enumerate(records):
        exact = gold[record.key].labels if gold and record.key in gold else None
        answers.append(answers_on_tokens(record, exact, notes, split=split))
        for name, labels in answers[-1].items():
            used = given[name]
            for span in labels.spans:
                used.add(span[2])
        for name, counts in record.source_counts.items():
            given[name].update([label for label, n in counts.by_type.items() if n and not (types or schema)])
        if exact is not None:
            fixed[index] = on_tokens(exact, record, notes)

    if schema is None:
        gold_types = {label for labels in fixed.values() for _, _, label in labels.spans}
        schema = make_schema(given, gold_types, types, notes if warn else Notes())
    else:
        schema = schema.with_sources(given)
    offsets = offsets_of([len(record.words()) for record in records])
    labelled = [
        record for index, record in enumerate(records) if answers[index] or record.source_counts or index in fixed
    ]
    vocabulary, words = _number_words(records, int(offsets[-1]), vocabulary, labelled)
    pair_source, marks = _number_marks(records, answers, offsets, schema, notes)
    held = np.full(len(words), OPEN, dtype=np.int16)
    for index, labels in fixed.items():
        held[offsets[index] : offsets[index + 1]] = number_tags(labels, records[index], schema.types)
    closed = [
        offsets[index] + end
        for index, labels in fixed.items()
        if gold and gold[records[index].key].fields.get("whole_spans") is True
        for _, end, _ in labels.spans
        if offsets[index] + end < offsets[index + 1] and held[offsets[index] + end] == OPEN
    ]
    pair_offsets = offsets_of([len(answer) for answer in answers])
    return Corpus(
        records,
        schema,
        vocabulary,
        offsets,
        words,
        pair_offsets,
        pair_source,
        marks,
        held,
        number_counts(counted_in(records), schema, notes),
        np.array(closed, dtype=np.int64),
    )


def _number_words(
    records: Sequence[Record], n_tokens: int, known: Sequence[str], labelled: Sequence[Record]
) -> tuple[list[str], NDArray[np.int32]]:
    spellings: dict[str, int] = defaultdict(count().__next__)
    if len(labelled) < len(records):  # a fit knows only the words of labelled records, so they come first
        spellings.update({token: spellings[token] for record in labelled for token in record.words()})
    tokens = chain.from_iterable(record.words() for record in records)
    as_spelled = np.fromiter(map(spellings.__getitem__, tokens), np.int32, n_tokens)
    numbers = {word: index for index, word in enumerate(known)}
    merged = [numbers.setdefault(composed(spelling), len(numbers)) for spelling in spellings]
    return list(numbers), np.array(merged, dtype=np.int32)[as_spelled]


def _number_marks(
    records: Sequence[Record], answers: list[dict[str, Labels]], offsets: Ints, schema: Schema, notes: Notes
) -> tuple[Ints, Marks]:
    source_number = {name: index for index, name in enumerate(schema.sources)}
    label_number = {name: index for index, name in enumerate(schema.labels)}
    uses = schema.uses.tolist()
    pair_source: list[int] = []
    rows: list[int] = []
    for record, answer, base in zip(records, answers, offsets.tolist(), strict=False):
        for name in sorted(answer, key=source_number.__getitem__):
            pair, source = len(pair_source), source_number[name]
            pair_source.append(source)
            for start, end, label in answer[name].spans:
                if label in schema.outside:
                    notes.repair(AS_OUTSIDE.format(quote(label)), record.where)
                    continue
                number = label_number.get(label, OPEN)
                if number == OPEN or not uses[source][number]:
                    number = OPEN
                    notes.repair(UNPLACED.format(quote(label)), record.where)
                rows += pair, base + start, base + end, number
            for start, end in answer[name].gaps:
                rows += pair, base + start, base + end, OPEN
    columns = np.array(rows, dtype=np.int64).reshape(-1, 4).T
    return np.array(pair_source, dtype=np.int64), Marks(*np.ascontiguousarray(columns))


def counted_in(records: Sequence[Record]) -> Counted:
    return [(index, record.where, record.source_counts) for index, record in enumerate(records) if record.source_counts]


def number_counts(counted: Counted, schema: Schema, notes: Notes) -> Reports:
    source_number = {name: index for index, name in enumerate(schema.sources)}
    rows = []
    for index, where, answers in counted:
        for name, counts in sorted(answers.items()):
            if any(n and label not in schema.types for label, n in counts.by_type.items()):
                notes.repair("count of a label that is no target type ignored", where)
                counts = Counts({label: counts.by_type.get(label) for label in schema.types})
            rows.append([index, source_number[name], *counts.report(schema.types)])
    table = np.array(rows, dtype=np.int64).reshape(-1, len(schema.types) + 3)
    return Reports(table[:, 0], table[:, 1], table[:, 2:])
