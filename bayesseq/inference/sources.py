"""The sources' tags as evidence."""

from __future__ import annotations

import numpy as np

from bayesseq.corpus import Floats, Ints
from bayesseq.inference.annotators import ANNOTATORS, Annotator, Confusion, Learned
from bayesseq.inference.blocks import Block, Layout
from bayesseq.inference.dirichlet import Dirichlets, sum_by
from bayesseq.inference.evidence import Evidence
from bayesseq.inference.jit import kernel
from bayesseq.inference.priors import Priors, vote_scores, vote_shares


class CellScores(Evidence):
    """Evidence that gives every judgement the scores of its cell."""

    def __init__(self, layout: Layout) -> None:
        self.cells, self.schema = layout.cells, layout.corpus.schema
        self.n_sources = len(self.schema.sources)
        self._event_source = np.concatenate([self.cells.source, np.arange(self.n_sources)])
        self._event_counts = np.zeros((len(self._event_source), self.schema.n_tags))

    def set_scores(self, cell_scores: Floats) -> None:
        """Use `cell_scores`, [cell, true tag], from now on."""
        self.cell_scores = cell_scores
        self._baseline = np.ascontiguousarray(cell_scores[: self.n_sources])
        self._corrections = np.vstack([cell_scores, np.zeros_like(self._baseline)])
        self._corrections -= self._baseline[self._event_source]

    def add_scores(self, block: Block, scores: Floats) -> None:
        _add_baselines(self._baseline, block.offsets, block.pair_offsets, block.pair_source, scores)
        _add_rows(self._corrections, block.event_cell, block.event_token, scores)

    def collect(self, block: Block, marginals: Floats) -> None:
        _collect_baselines(marginals, block.offsets, block.pair_offsets, block.pair_source, self._event_counts)
        _add_rows(marginals, block.event_token, block.event_cell, self._event_counts)

    def take_counts(self) -> Floats:
        """[cell, true tag]: the counts collected since the last call."""
        counts, n = self._event_counts, self.n_sources
        counts[:n] = np.maximum(counts[:n] - sum_by(self._event_source[n:], counts[n:], n), 0)
        self._event_counts = np.zeros_like(counts)
        return counts[: len(self.cells)]


class Sources(CellScores):
    """Sources under a learned annotator model.

    `cv`, `acc` and `spam` need a right tag to exist, so a source with its own tag set gets `cm` there.
    """

    def __init__(
        self,
        layout: Layout,
        annotator: str,
        priors: Priors,
        learned: Learned | None = None,
        powers: Floats | None = None,
    ) -> None:
        """`powers` is [source]: the power to which each one's likelihood is raised."""
        super().__init__(layout)
        self._power = 1.0 if powers is None else powers[self.cells.source, None]
        chosen = ANNOTATORS[annotator]
        apart = self.schema.foreign[self.cells.source] & (not issubclass(chosen, Confusion))
        groups = [(np.flatnonzero(~apart), chosen)] + [(np.flatnonzero(apart), Confusion)] * bool(apart.any())
        self.parts: list[tuple[Ints, Annotator]] = [
            (index, kind(self.cells[index], self.schema, priors, learned)) for index, kind in groups
        ]
        self.refresh()

    def refresh(self) -> None:
        """Read the scores from the tables as they now are."""
        cell_scores = np.empty((len(self.cells), self.schema.n_tags))
        for index, annotator in self.parts:
            cell_scores[index] = annotator.expected_log()
        self.set_scores(self._power * cell_scores)

    def update(self) -> None:
        counts = self._power * self.take_counts()
        for index, annotator in self.parts:
            annotator.update(counts[index])
        self.refresh()

    def tables(self) -> dict[str, Dirichlets]:
        return {name: table for _, annotator in self.parts for name, table in annotator.tables.items()}


class Votes(CellScores):
    """Sources that all have one fixed accuracy. A token that nobody judged gets one vote for O."""

    def __init__(self, layout: Layout, meanings: Floats) -> None:
        """`meanings` is [source, label that is no target type, type]; see `tag_sets.meanings`."""
        super().__init__(layout)
        self._one_vote = vote_scores(np.eye(1, self.schema.n_tags))
        self.set_scores(vote_scores(vote_shares(self.cells.source, self.cells.tag, meanings)))

    def add_scores(self, block: Block, scores: Floats) -> None:
        super().add_scores(block, scores)
        scores[block.unjudged] += self._one_vote

    def collect(self, block: Block, marginals: Floats) -> None:
        """A vote learns nothing."""


@kernel
def _add_baselines(baseline: Floats, offsets: Ints, pair_offsets: Ints, pair_source: Ints, scores: Floats) -> None:
    n_tags = scores.shape[1]
    total = np.empty(n_tags)
    for record in range(len(offsets) - 1):
        for tag in range(n_tags):
            total[tag] = 0.0
        for pair in range(pair_offsets[record], pair_offsets[record + 1]):
            for tag in range(n_tags):
                total[tag] += baseline[pair_source[pair], tag]
        for token in range(offsets[record], offsets[record + 1]):
            for tag in range(n_tags):
                scores[token, tag] += total[tag]


@kernel
def _collect_baselines(marginals: Floats, offsets: Ints, pair_offsets: Ints, pair_source: Ints, counts: Floats) -> None:
    n_tags = marginals.shape[1]
    for record in range(len(offsets) - 1):
        for tag in range(n_tags):
            total = 0.0
            for token in range(offsets[record], offsets[record + 1]):
                total += marginals[token, tag]
            for pair in range(pair_offsets[record], pair_offsets[record + 1]):
                counts[pair_source[pair], tag] += total


@kernel
def _add_rows(values: Floats, taken: np.ndarray, placed: np.ndarray, totals: Floats) -> None:
    """totals[placed] += values[taken], with repeats."""
    for index in range(len(taken)):
        origin, target = taken[index], placed[index]
        for tag in range(values.shape[1]):
            totals[target, tag] += values[origin, tag]
