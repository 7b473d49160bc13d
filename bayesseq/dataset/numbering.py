"""From records to numbers, in two steps, so that a shard needs no other.

A `Draft` numbers the words, sources and labels that one shard holds. Once the names of all are known, it becomes a
`Corpus` in the numbers of the whole.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bayesseq.core.alignment import answers_on_tokens, on_tokens
from bayesseq.core.arrays import OPEN, Ints, counter, expand, numbered, offsets_of
from bayesseq.core.records import Counts, Record, kinds_of, scopes_of
from bayesseq.core.schema import Schema
from bayesseq.core.spans import Labels
from bayesseq.core.tags import number_tags
from bayesseq.core.tokens import composed
from bayesseq.dataset.codec import storable
from bayesseq.dataset.corpus import Corpus, Marks, Reports
from bayesseq.dataset.sheets import Answers, Texts
from bayesseq.support import threads
from bayesseq.support.errors import InputError, quote
from bayesseq.support.notes import Notes


@storable
@dataclass
class Names:
    """What some records call things."""

    given: dict[str, set[str]] = field(default_factory=dict)
    """By source, the labels of its spans."""
    counted: dict[str, set[str]] = field(default_factory=dict)
    """By source, the labels that it counted at least once."""
    gold: set[str] = field(default_factory=set)
    words: dict[str, None] = field(default_factory=dict)
    """Of records with an answer, in the order in which they occur. A fit knows only these, so they come first."""
    other_words: dict[str, None] = field(default_factory=dict)
    scopes: dict[str, set[str]] = field(default_factory=dict)
    """By source, the labels that it is declared to have looked for."""
    kinds: dict[str, str] = field(default_factory=dict)

    def add(self, other: Self) -> None:
        for mine, theirs in ((self.given, other.given), (self.counted, other.counted), (self.scopes, other.scopes)):
            for source, labels in theirs.items():
                mine.setdefault(source, set()).update(labels)
        self.kinds |= other.kinds
        self.gold |= other.gold
        self.words |= other.words
        self.other_words |= other.other_words


@storable
class Draft(NamedTuple):
    """The arrays of a corpus, which index these lists."""

    sources: list[str]
    labels: list[str]
    vocabulary: list[str]
    arrays: dict[str, Any]
    counted: list[tuple[int, str, dict[str, Counts]]]
    """For each record that has counts: its number, its place in the input, and its sources' counts."""

    def corpus(self, schema: Schema, words: Mapping[str, int], notes: Notes, record: Callable[[int], Record]) -> Corpus:
        """`words` numbers the vocabulary. `record` gives a record by its number, for a note about it."""
        own, marks = self.arrays, self.arrays["marks"]
        pair_source = _numbers(self.sources, schema.sources)[own["pair_source"]]
        numbers = _numbers(self.labels, schema.labels)
        label, placed = numbers.take(marks.label), (numbers != OPEN).take(marks.label)
        if not schema.uses.all():
            placed[placed] = schema.uses[pair_source[marks.pair[placed]], label[placed]]
        lost = marks[~placed & (marks.label != OPEN)]
        _, firsts, sizes = np.unique(lost.label, return_index=True, return_counts=True)
        for first, n_spans in sorted(zip(firsts, sizes, strict=True)):
            is_outside = (name := self.labels[lost.label[first]]) in schema.outside
            fate = "is none of the target types, read as O" if is_outside else "the model cannot place, ignored"
            where = record(np.searchsorted(own["pair_offsets"], lost.pair[first], side="right") - 1).where
            notes.repair(f"span of {quote(name)}, which {fate}", where, int(n_spans))
        label[~placed] = OPEN
        outside = np.isin(marks.label, [k for k, name in enumerate(self.labels) if name in schema.outside])
        renumbered = {
            "words": numbered(self.vocabulary, words)[own["words"]],
            "pair_source": pair_source,
            "marks": replace(marks, label=label)[~outside if outside.any() else slice(None)],
            "gold": self._gold(schema, record),
            "counts": _number_counts(self.counted, schema, notes),
        }
        return Corpus((), schema, (), **own | renumbered)

    def _gold(self, schema: Schema, record: Callable[[int], Record]) -> NDArray[np.int16]:
        gold, types = self.arrays["gold"], _numbers(self.labels, schema.types)
        marked = np.flatnonzero(gold > 0)
        for token in marked[types[(gold[marked] - 1) // 2] == OPEN]:
            own = record(np.searchsorted(self.arrays["offsets"], token, side="right") - 1)
            raise InputError(
                f"the gold for record {quote(own.id)} has the type {quote(self.labels[(gold[token] - 1) // 2])}, "
                "which the model lacks. Fit a new model with it.",
                own.where,
            )
        return np.array([0, *(2 * k + edge for k in types[:-1] for edge in (1, 2)), OPEN], dtype=np.int16)[gold]


def _numbers(names: Sequence[str], among: Sequence[str]) -> Ints:
    """[name + 1]: its place `among` the others. That of a missing name, and the last, are `OPEN`."""
    number = {name: index for index, name in enumerate(among)}
    return np.array([*(number.get(name, OPEN) for name in names), OPEN], dtype=np.int64)


class Plain(NamedTuple):
    """The records of a shard that were only scanned, and the numbers of the others."""

    texts: list[tuple[Ints, Texts]]
    spellings: dict[str, int]
    """The `counter` that numbered their tokens."""
    answers: Answers
    others: Ints

    @classmethod
    def none_of(cls, n_records: int) -> Self:
        return cls([], counter(), Answers.of([]), np.arange(n_records))


def draft(
    records: Sequence[Record], gold: Mapping[str, Record], notes: Notes, *, split: bool, plain: Plain | None = None
) -> tuple[Draft, Names, Texts]:
    """`gold` holds, by record key, the records whose labels are held fixed. A record's own labels are never used.

    Without `split`, the tokens are taken to be final. `plain` has the shard's other records.
    """
    plain = plain or Plain.none_of(len(records))
    answers: list[dict[str, Labels]] = []
    fixed: dict[int, tuple[Labels, bool]] = {}
    counted: dict[str, set[str]] = defaultdict(set)
    reports = []
    for index, record in zip(plain.others.tolist(), records, strict=True):
        own = gold.get(record.key) if gold else None
        answers.append(answers_on_tokens(record, own.labels if own else None, notes, split=split))
        for name, counts in record.source_counts.items():
            counted[name].update(label for label, n in counts.by_type.items() if n)
        if record.source_counts:
            reports.append((index, record.where, record.source_counts))
        if own and own.labels is not None:
            fixed[index] = on_tokens(own.labels, record, notes), own.fields.get("whole_spans") is True

    texts = Texts.joined([*plain.texts, (plain.others, Texts.of(records, plain.spellings))])
    offsets, n_records = texts.offsets, len(texts.ids)
    parts = [(np.arange(n_records), plain.answers), (plain.others, Answers.of(answers))]
    every = Answers.joined(parts) if answers else plain.answers
    given, gold_types = every.labels_used(), {label for labels, _ in fixed.values() for _, _, label in labels.spans}
    sources, types = sorted(given), sorted(gold_types.union(*given.values()))
    is_answered = np.bincount(every.record, minlength=n_records) > 0
    is_answered[[*fixed, *(index for index, *_ in reports)]] = True
    (vocabulary, n_known, words), marks = threads.together(
        partial(_number_words, texts, is_answered), partial(_number_marks, every, offsets, sources, types)
    )
    held, closed = np.full(len(words), OPEN, dtype=np.int16), list[int]()
    for index, (labels, are_whole) in fixed.items():
        held[offsets[index] : offsets[index + 1]] = tags = number_tags(
            labels, offsets[index + 1] - offsets[index], types
        )
        if are_whole:
            closed += [offsets[index] + end for _, end, _ in labels.spans if end < len(tags) and tags[end] == OPEN]
    arrays = {"offsets": offsets, "words": words, "gold": held, "closed": np.array(closed, dtype=np.int64)}
    known, others = dict.fromkeys(vocabulary[:n_known]), dict.fromkeys(vocabulary[n_known:])
    declaring = [Record("", "", fields=own) for own in texts.fields if "scopes" in own or "kinds" in own]
    names = Names(given, dict(counted), gold_types, known, others, scopes_of(declaring), kinds_of(declaring))
    return (Draft(sources, types, vocabulary, arrays | marks, reports), names, texts)


def _number_words(texts: Texts, is_answered: np.ndarray) -> tuple[list[str], int, NDArray[np.int32]]:
    """The vocabulary, how much of it the answered records use, and each token's number."""
    size = len(texts.spelled)
    turn, first = np.arange(size, dtype=np.uint32), np.full(len(texts.spellings), 2 * size, np.uint32)
    if not is_answered.all():
        turn[np.repeat(~is_answered, np.diff(texts.offsets))] += size
    np.minimum.at(first, texts.spelled, turn)
    order, word = np.argsort(first)[: np.count_nonzero(first < 2 * size)], np.zeros(len(first), np.int32)
    vocabulary, word[order] = np.array(texts.spellings, object)[order].tolist(), np.arange(len(order))
    if not unicodedata.is_normalized("NFC", " ".join(vocabulary)):
        word[order] = numbered(map(composed, vocabulary), numbers := counter())
        vocabulary = list(numbers)
    return vocabulary, int(word[first < size].max(initial=-1)) + 1, word[texts.spelled]


def _number_marks(answers: Answers, offsets: Ints, sources: list[str], labels: list[str]) -> dict[str, Any]:
    """The pairs are put in the order of their records, and then of their sources."""
    source, marks = _numbers(answers.sources, sources)[answers.source], answers.marks
    order = np.argsort(answers.record * np.int64(len(sources)) + source, kind="stable")
    bounds = offsets_of(np.bincount(marks.pair, minlength=len(order)))
    sizes, taken = np.diff(bounds)[order], expand(bounds[order], bounds[order + 1])
    start = np.repeat(offsets[answers.record[order]], sizes)
    end = start + marks.end[taken]
    start += marks.start[taken]
    label = _numbers(answers.labels, labels)[marks.label[taken]]
    return {
        "pair_offsets": offsets_of(np.bincount(answers.record, minlength=len(offsets) - 1)),
        "pair_source": source[order],
        "marks": Marks(np.repeat(np.arange(len(order)), sizes), start, end, label, marks.score[taken]),
    }


def _number_counts(counted: Sequence[tuple[int, str, dict[str, Counts]]], schema: Schema, notes: Notes) -> Reports:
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
