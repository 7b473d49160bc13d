"""The sources' tags as evidence."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import scipy

from bayesseq.core.arrays import Floats, Ints
from bayesseq.dataset.blocks import Block
from bayesseq.dataset.dataset import Dataset
from bayesseq.inference.factors.annotators import ANNOTATORS, Annotator, Confusion
from bayesseq.inference.factors.base import Factor, Setup
from bayesseq.inference.factors.cell_counts import DenseCounts, SparseCounts
from bayesseq.inference.factors.source_tables import distinct, scaled
from bayesseq.kernels import rows
from bayesseq.kernels.jit import width_of
from bayesseq.kernels.rows import Term

DENSE_ENTRIES = 2**22
"""A table of cells by tags is spelled out up to this size. Past it, counts are sparse and scores are sums of terms."""
_SLICE = 2**19


class CellScores(Factor):
    """Evidence that gives every judgement the scores of its cell.

    Each answer gets the scores of "O after O" on all its tokens, and its events then correct those.
    """

    def __init__(self, data: Dataset, *, sparse: bool = False) -> None:
        self.cells, self.schema = data.cells, data.schema
        self.n_sources, self._width = len(self.schema.sources), width_of(self.schema.n_tags)
        self.sparse = sparse or len(self.cells) * self.schema.n_tags > DENSE_ENTRIES
        self._event_source = np.concatenate([self.cells.source, np.arange(self.n_sources)])

    def set_scores(self, terms: list[Term]) -> None:
        """Use the sum of `terms` from now on."""
        n_events, n_tags = len(self._event_source), self.schema.n_tags
        self._baseline = rows.spelled_out(terms, self.n_sources, n_tags)
        padding = (0, self.n_sources)  # an unjudged token has no score
        self._terms = [Term(term.table, np.pad(term.row, padding), np.pad(term.weight, padding)) for term in terms]
        self._terms.append(Term(self._baseline, self._event_source, np.full(n_events, -1.0)))
        self._corrections = None if self.sparse else rows.spelled_out(self._terms, n_events, n_tags)

    def set_votes(self, scores_of: Callable[[Ints, Ints], Floats]) -> None:
        """Use scores that depend on the source and its tag alone, and for a mark are one number at most true tags."""
        votes, vote = distinct(np.column_stack([self.cells.source, self.cells.tag]))
        ones = np.ones(len(vote))
        if not self.sparse:
            self.set_scores([Term(scores_of(*votes.T), vote, ones)])
            return
        parts, usual = [], []
        for some in np.array_split(votes, 1 + len(votes) * self.schema.n_tags // _SLICE):
            scores = scores_of(*some.T)
            usual.append(np.partition(scores, scores.shape[1] // 2, axis=1)[:, scores.shape[1] // 2].copy())
            parts.append(scipy.sparse.csr_array(scores - usual[-1][:, None]))
        everywhere = Term(np.ones((1, self.schema.n_tags)), 0 * vote, np.concatenate(usual)[vote])
        self.set_scores([Term(scipy.sparse.vstack(parts, format="csr"), vote, ones), everywhere])

    def add_scores(self, block: Block, scores: Floats) -> None:
        columns = block.in_play or self._width
        rows.add_by_record(columns, self._baseline, block.offsets, block.pair_offsets, block.pair_source, scores)
        if self._corrections is not None:
            rows.add_rows(columns, self._corrections, block.event_cell, block.event_token, scores)
        else:
            for term in self._terms:
                term.add(block.event_cell, block.event_token, scores, block.in_play)


class Sources(CellScores):
    """Sources under a learned annotator model.

    `cv`, `acc` and `spam` need a right tag to exist, so a source with its own tag set gets `cm` there.
    """

    def __init__(self, setup: Setup, powers: Floats | None = None) -> None:
        """`powers` is [source]: the power to which each one's likelihood is raised."""
        learned, priors = setup.learned, setup.settings.priors
        super().__init__(setup.data, sparse=not all(isinstance(each, np.ndarray) for each in learned.values()))
        self.is_exact = not self.sparse
        self._counts: Any = SparseCounts if self.sparse else DenseCounts
        self.powers = np.ones(self.n_sources) if powers is None else powers
        chosen = ANNOTATORS[str(setup.settings.annotator)]
        apart = self.schema.foreign[self.cells.source] & (not issubclass(chosen, Confusion))
        groups = [(np.flatnonzero(~apart), chosen)] + [(np.flatnonzero(apart), Confusion)] * bool(apart.any())
        self.parts: list[tuple[Ints, Annotator]] = [
            (index, kind(self.cells[index], self.schema, priors, learned, sparse=self.sparse)) for index, kind in groups
        ]
        self.refresh()

    @classmethod
    def of(cls, setup: Setup) -> Self:
        return cls(setup)

    def refresh(self) -> None:
        """Read the scores from the tables as they now are."""
        terms = []
        for index, annotator in self.parts:
            for term in annotator.terms():
                row, weight = np.zeros(len(self.cells), dtype=np.int64), np.zeros(len(self.cells))
                row[index], weight[index] = term.row, term.weight * self.powers[self.cells.source[index]]
                terms.append(Term(term.table, row, weight))
        self.set_scores(terms)

    def new_counts(self) -> Any:
        return self._counts(self._event_source, self.n_sources, self.schema.n_tags)

    def collect(self, block: Block, marginals: Floats, counts: Any) -> None:
        counts.collect(block, marginals)

    def totals(self, counts: Any) -> Any:
        return counts.totals()

    def update(self, totals: Any) -> None:
        self.count(totals)
        self.refresh()

    def count(self, totals: Any) -> None:
        """Refit the tables, and leave the scores as they are."""
        counts = self._counts.by_cell(totals, self._event_source, self.n_sources)
        counts = scaled(counts, self.powers[self.cells.source, None])
        for index, annotator in self.parts:
            annotator.update(counts if len(self.parts) == 1 else counts[index])

    def tables(self) -> dict[str, Any]:
        return {name: table for _, annotator in self.parts for name, table in annotator.tables.items()}
