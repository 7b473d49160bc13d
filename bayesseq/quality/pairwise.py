"""The details of two sources' agreement: Cohen's kappa, F1 by type, and the intervals."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayesseq.core.arrays import OPEN, Floats, Ints, expand, offsets_of, spell
from bayesseq.core.labelling import spans_of
from bayesseq.dataset.corpus import Corpus
from bayesseq.metrics.intervals import f1_of, kappa_of
from bayesseq.quality.agreement import PairAgreement, TypeAgreement, units_of
from bayesseq.support import progress

MOST_PAIRS = 5000


class _Answers:
    """Every answer's tags, end to end, with those of a further layer after them."""

    def __init__(self, layers: Sequence[Corpus]) -> None:
        first = layers[0]
        self.record, self.unit = first.pair_record, units_of(first)
        self.offsets = offsets_of(first.lengths[self.record])
        self.of_source = np.split(np.argsort(first.pair_source, kind="stable"), first.census.answers.cumsum())
        self.labels = [name for corpus in layers for name in corpus.schema.labels]
        self.tags, n_labels = np.zeros((len(layers), self.offsets[-1]), dtype=np.int16), 0
        for tags, corpus in zip(self.tags, layers, strict=True):
            marks = corpus.marks
            shift = (self.offsets[:-1] - corpus.offsets[self.record])[marks.pair]
            token, tag = spell(marks.start + shift, marks.end + shift, marks.label)
            tags[token] = np.where(tag > 0, tag + 2 * n_labels, OPEN)
            n_labels += len(corpus.schema.labels)

    def shared(self, one: int, other: int) -> tuple[Ints, Ints, Ints]:
        """The two sources' tags in the records that both answered, and each token's unit."""
        mine, theirs = self.of_source[one], self.of_source[other]
        records, a, b = np.intersect1d(self.record[mine], self.record[theirs], assume_unique=True, return_indices=True)
        first, second = (self.tags[:, expand(self.offsets[k], self.offsets[k + 1])] for k in (mine[a], theirs[b]))
        unit = np.unique(self.unit[records], return_inverse=True)[1]
        lengths = self.offsets[mine[a] + 1] - self.offsets[mine[a]]
        return first.ravel(), second.ravel(), np.tile(np.repeat(unit, lengths), len(self.tags))


def in_detail(pairs: Sequence[PairAgreement], layers: Sequence[Corpus]) -> list[PairAgreement]:
    """`pairs`, of which the first `MOST_PAIRS` now have their details."""
    answers, number = _Answers(layers), {name: k for k, name in enumerate(layers[0].schema.sources)}
    first = progress.track(pairs[:MOST_PAIRS], "Comparing the sources", len(pairs[:MOST_PAIRS]))
    detailed = [
        _detailed(each, *answers.shared(number[each.one], number[each.other]), answers.labels) for each in first
    ]
    return [*detailed, *pairs[MOST_PAIRS:]]


def _detailed(pair: PairAgreement, one: Ints, other: Ints, unit: Ints, labels: Sequence[str]) -> PairAgreement:
    size, both, width = int(unit.max(initial=0)) + 1, (one != OPEN) & (other != OPEN), 2 * len(labels) + 1

    def table(rows: Ints, columns: Ints, width: int) -> Floats:
        return np.bincount(rows * width + columns, minlength=size * width).reshape(size, width).astype(np.float64)

    mine, theirs = (table(unit[both], tags[both], width) for tags in (one, other))
    kappa = kappa_of(np.bincount(unit, both & (one == other), size).astype(np.float64), mine.sum(axis=1), mine, theirs)
    unshared, spans, keys = offsets_of(~both), np.zeros((size, len(labels))), []
    for tags in (one, other):
        start, end, label = spans_of(np.maximum(tags, 0).astype(np.int64))
        seen = unshared[start] == unshared[end]
        spans += table(unit[start[seen]], label[seen], len(labels))
        keys.append((start * len(one) + end)[seen] * len(labels) + label[seen])
    edges, label = np.divmod(np.intersect1d(*keys), max(1, len(labels)))
    matches = table(unit[(edges - 1) // max(1, len(one))], label, len(labels))
    f1 = f1_of(matches.sum(axis=1), spans.sum(axis=1))
    by_type = zip(labels, matches.T, spans.T, strict=True)
    types = {name: TypeAgreement.of(same, own) for name, same, own in by_type if own.any()}
    return replace(
        pair, f1_low=f1.low, f1_high=f1.high, kappa=kappa.value, kappa_low=kappa.low, kappa_high=kappa.high, types=types
    )
