"""Records as flat arrays: what every engine fits."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, count

import numpy as np
from numpy.typing import NDArray

from bayesseq.alignment import on_tokens, split_tokens
from bayesseq.errors import InputError, quote
from bayesseq.notes import Notes
from bayesseq.records import Counts, Record
from bayesseq.schema import Schema, make_schema
from bayesseq.spans import Labels
from bayesseq.tokens import composed

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]

OPEN = -1
"""In place of a tag or a label: no judgement."""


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


@dataclass(frozen=True, eq=False)
class Corpus:
    """Ragged data stored flat. A judgement that is in no mark is O."""

    records: Sequence[Record]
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
            [self.records[index] for index in records],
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


def offsets_of(lengths: Sequence[int] | Ints) -> Ints:
    """Where each of these runs starts when they are laid end to end, and where the last ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]).astype(np.int64)


def expand(starts: Ints, ends: Ints) -> Ints:
    """Every position in the ranges [start, end), one range after another."""
    offsets = offsets_of(ends - starts)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], ends - starts)


def coverage(starts: Ints, ends: Ints, size: int) -> Ints:
    """[position]: how many of the ranges [start, end) hold it."""
    return np.cumsum(np.bincount(starts, minlength=size + 1) - np.bincount(ends, minlength=size + 1))[:size]


def spell(starts: Ints, ends: Ints, labels: Ints) -> tuple[Ints, Ints]:
    """The position and the IOB2 tag of every token in these spans."""
    tags = np.repeat(2 * labels + 2, ends - starts)
    tags[offsets_of(ends - starts)[:-1]] -= 1
    return expand(starts, ends), tags


def build_corpus(
    records: Sequence[Record],
    notes: Notes,
    *,
    gold: Mapping[str, Record] | None = None,
    types: Sequence[str] | None = None,
    schema: Schema | None = None,
    vocabulary: Sequence[str] = (),
    split: bool = True,
) -> Corpus:
    """Number the records' words, sources and tags.

    `gold` holds, by record key, the records whose labels are held fixed. A record's own labels are never
    used. `schema` and `vocabulary` keep the numbers of a fitted model; what it never saw is numbered after.
    Without `split`, the tokens are taken to be final.
    """
    answers: list[dict[str, Labels]] = []
    fixed: dict[int, Labels] = {}
    given: dict[str, set[str]] = defaultdict(set)
    for index, record in enumerate(records):
        exact = gold[record.key].labels if gold and record.key in gold else None
        if split:
            split_tokens(record, exact, notes)
        answers.append({name: on_tokens(labels, record, notes) for name, labels in record.annotations.items()})
        for name, labels in answers[-1].items():
            given[name].update([label for _, _, label in labels.spans])
        for name, counts in record.source_counts.items():
            given[name].update([label for label, n in counts.by_type.items() if n and not (types or schema)])
        if exact is not None:
            fixed[index] = on_tokens(exact, record, notes)

    if schema is None:
        gold_types = {label for labels in fixed.values() for _, _, label in labels.spans}
        schema = make_schema(given, gold_types, types, notes)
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
        _number_counts(records, schema, notes),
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
                    notes.repair(f"span of {quote(label)}, which is none of the target types, read as O", record.where)
                    continue
                number = label_number.get(label, OPEN)
                if number == OPEN or not uses[source][number]:
                    number = OPEN
                    notes.repair(f"span of {quote(label)}, which the model cannot place, ignored", record.where)
                rows += pair, base + start, base + end, number
            for start, end in answer[name].gaps:
                rows += pair, base + start, base + end, OPEN
    columns = np.array(rows, dtype=np.int64).reshape(-1, 4).T
    return np.array(pair_source, dtype=np.int64), Marks(*np.ascontiguousarray(columns))


def _number_counts(records: Sequence[Record], schema: Schema, notes: Notes) -> Reports:
    source_number = {name: index for index, name in enumerate(schema.sources)}
    rows = []
    for index, record in enumerate(records):
        for name, counts in sorted(record.source_counts.items()):
            if any(n and label not in schema.types for label, n in counts.by_type.items()):
                notes.repair("count of a label that is no target type ignored", record.where)
                counts = Counts({label: counts.by_type.get(label) for label in schema.types})
            rows.append([index, source_number[name], *counts.report(schema.types)])
    table = np.array(rows, dtype=np.int64).reshape(-1, len(schema.types) + 3)
    return Reports(table[:, 0], table[:, 1], table[:, 2:])


def number_tags(labels: Labels, record: Record, types: Sequence[str]) -> NDArray[np.int16]:
    """[token]: the numbers of the tags that flat `labels`, in token indices, give to `record`."""
    tags = np.zeros(len(record.words()), dtype=np.int16)
    for start, end in labels.gaps:
        tags[start:end] = OPEN
    continued = set(labels.continued)
    for start, end, label in labels.spans:
        if label not in types:
            raise InputError(
                f"the gold for record {quote(record.id)} has the type {quote(label)}, which the model lacks. "
                "Fit a new model with it.",
                record.where,
            )
        tags[start:end] = 2 * types.index(label) + 2
        if start not in continued:
            tags[start] -= 1
    return tags
