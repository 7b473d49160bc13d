"""The details of two sources' agreement: Cohen's kappa, F1 by type, and the intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from bayesseq.core.arrays import OPEN, Floats, Ints, added, expand, offsets_of, ranked, runs_of, sparse, spell
from bayesseq.core.labelling import spans_of
from bayesseq.dataset.corpus import Corpus
from bayesseq.inference.page import Page
from bayesseq.inference.result import Result
from bayesseq.metrics.intervals import f1_of, kappa_of
from bayesseq.quality.agreement import PairAgreement, TypeAgreement
from bayesseq.quality.documents import Documents
from bayesseq.support import threads

MOST_PAIRS = 5000
_MOST_ROWS = 2**19
"""Past this many units over all the pairs, each pair's are dealt out into its share of so many groups."""
_RUN_TOKENS = 2**20


def in_detail(pairs: Sequence[PairAgreement], result: Result, documents: Documents) -> list[PairAgreement]:
    """`pairs`, of which the first `MOST_PAIRS` now have their details."""
    if not (first := pairs[:MOST_PAIRS]):
        return []
    number = {name: k for k, name in enumerate(result.data.schema.sources)}
    labels = [name for _, decoder in result.layers for name in decoder.data.schema.labels]
    keys = np.array([number[pair.one] * len(number) + number[pair.other] for pair in first])
    n_groups = result.n_records if sum(pair.records for pair in first) <= _MOST_ROWS else _MOST_ROWS // len(first)
    tallier = _Tallier(documents, keys, n_groups, len(labels))
    table = reduce(added, result.map(tallier.on_page, "Comparing the pairs of sources"))
    rows = (slice(*table.indptr[k : k + 2]) for k in range(len(first)))
    found = (tallier.by_unit(table.indices[row], table.data[row]) for row in rows)
    return [*map(partial(_detailed, labels), first, found), *pairs[MOST_PAIRS:]]


@dataclass(frozen=True, eq=False)
class _Tallier:
    """It counts, for a pair and a unit: the tokens agreed on, each source's tags, the spans, and the matches."""

    documents: Documents
    keys: Ints
    """[pair of sources]: one * sources + other."""
    n_groups: int
    n_labels: int

    @property
    def _starts(self) -> Ints:
        """Where the columns of each of those five start."""
        return offsets_of([1, 2 * self.n_labels + 1, 2 * self.n_labels + 1, self.n_labels, self.n_labels])

    def by_unit(self, columns: Ints, counts: Floats) -> list[Floats]:
        """The five tables, [unit, column], from one pair's row of the sums."""
        unit, column = np.divmod(columns, self._starts[-1])
        units, unit = ranked(unit)
        table = np.zeros((len(units), self._starts[-1]))
        table[unit, column] = counts
        return np.split(table, self._starts[1:-1], axis=1)

    def on_page(self, page: Page) -> Any:
        """[pair of sources, (unit, column)], sparse."""
        corpus, unit = page.corpora[0], self.documents.units(page) % self.n_groups
        tags, offsets = _tags_of_answers(page.corpora)
        later = corpus.pair_offsets[corpus.pair_record + 1] - np.arange(len(corpus.pair_record)) - 1

        def on_run(run: tuple[int, int]) -> Any:
            answers = np.arange(*run)
            one, other = np.repeat(answers, later[answers]), expand(answers + 1, answers + 1 + later[answers])
            sources = np.sort([corpus.pair_source[one], corpus.pair_source[other]], axis=0)
            order, key = np.argsort(self.keys), sources[0] * len(corpus.schema.sources) + sources[1]
            pair = order.take(self.keys.searchsorted(key, sorter=order), mode="clip")
            one, other, pair = (each[self.keys[pair] == key] for each in (one, other, pair))
            mine, theirs = (tags[:, expand(offsets[k], offsets[k + 1])].ravel() for k in (one, other))
            row = np.tile(np.repeat(np.arange(len(one)), offsets[one + 1] - offsets[one]), len(tags))
            cells, cell = ranked(self._cells(mine.astype(np.int64), theirs.astype(np.int64), row))
            row, column = np.divmod(cells, self._starts[-1])
            column += unit[corpus.pair_record[one[row]]] * self._starts[-1]
            return sparse(np.bincount(cell), pair[row], column, (len(self.keys), self.n_groups * self._starts[-1]))

        runs = runs_of(offsets_of(later * np.diff(offsets)), _RUN_TOKENS)
        return reduce(added, threads.in_order(on_run, runs), on_run((0, 0)))

    def _cells(self, one: Ints, other: Ints, row: Ints) -> Ints:
        """One for each thing that is counted, from the two sources' tags and each token's `row`."""
        both, base, starts, keys = (one != OPEN) & (other != OPEN), row * self._starts[-1], self._starts, []
        cells = [base[both & (one == other)], (base + starts[1] + one)[both], (base + starts[2] + other)[both]]
        unshared = offsets_of(~both)
        for tags in (one, other):
            start, end, label = spans_of(np.maximum(tags, 0))
            seen = unshared[start] == unshared[end]
            cells.append((base[start] + starts[3] + label)[seen])
            keys.append(((start * (len(one) + 1) + end) * self.n_labels + label)[seen])
        edges, label = np.divmod(np.intersect1d(keys[0], keys[1], assume_unique=True), max(1, self.n_labels))
        return np.concatenate([*cells, base[edges // (len(one) + 1)] + starts[4] + label])


def _tags_of_answers(layers: Sequence[Corpus]) -> tuple[np.ndarray, Ints]:
    """[layer, token]: every answer's tags, end to end; and where each answer starts."""
    record, n_labels = layers[0].pair_record, 0
    offsets = offsets_of(layers[0].lengths[record])
    every = np.zeros((len(layers), offsets[-1]), dtype=np.int16)
    for tags, corpus in zip(every, layers, strict=True):
        marks = corpus.marks
        shift = (offsets[:-1] - corpus.offsets[record])[marks.pair]
        token, tag = spell(marks.start + shift, marks.end + shift, marks.label)
        tags[token] = np.where(tag > 0, tag + 2 * n_labels, OPEN)
        n_labels += len(corpus.schema.labels)
    return every, offsets


def _detailed(labels: Sequence[str], pair: PairAgreement, tables: Sequence[Floats]) -> PairAgreement:
    agreed, mine, theirs, spans, matches = tables
    kappa, f1 = kappa_of(agreed[:, 0], mine.sum(axis=1), mine, theirs), f1_of(matches.sum(axis=1), spans.sum(axis=1))
    types = {
        labels[k]: TypeAgreement.of(matches[:, k], spans[:, k]) for k in np.flatnonzero(spans.any(axis=0)).tolist()
    }
    return replace(
        pair, f1_low=f1.low, f1_high=f1.high, kappa=kappa.value, kappa_low=kappa.low, kappa_high=kappa.high, types=types
    )
