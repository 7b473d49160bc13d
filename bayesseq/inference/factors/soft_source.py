"""A tagger's probabilities as one more source: equation 4 of the 2020 paper."""

import numpy as np

from bayesseq.core.arrays import Floats, on_token_before
from bayesseq.dataset.blocks import Block
from bayesseq.inference.dirichlet import Dirichlets
from bayesseq.inference.factors.base import Factor, Learned, saved


class SoftSource(Factor):
    """A source with a flat prior whose labels are known only as `probabilities`, [token, label].

    score[tag] = sum over (m, l) of P(previous label = m) P(label = l) E[log pi(l | m, tag)]. Unless it is
    `sequential`, the previous label is left out.
    """

    def __init__(self, probabilities: Floats, learned: Learned, *, sequential: bool) -> None:
        self.probabilities, self.sequential = probabilities, sequential
        n_tags = probabilities.shape[1]
        n_rows = n_tags**2 if sequential else n_tags
        self.table = Dirichlets(np.ones((n_rows, n_tags)), np.arange(n_rows) // n_tags)
        if "tagger.counts" in learned:
            self.table.set_counts(saved(learned, "tagger.counts", n_rows, n_tags))

    def _rows(self, block: Block) -> Floats:
        labels = self.probabilities[block.tokens]
        if not self.sequential:
            return labels
        previous = on_token_before(labels, block.offsets, np.eye(1, labels.shape[1]))
        return (previous[:, :, None] * labels[:, None, :]).reshape(len(labels), len(self.table.prior))

    def add_scores(self, block: Block, scores: Floats) -> None:
        scores += self._rows(block) @ self.table.expected_log

    def new_counts(self) -> Floats:
        return np.zeros(self.table.prior.shape)

    def collect(self, block: Block, marginals: Floats, counts: Floats) -> None:
        counts += self._rows(block).T @ marginals

    def update(self, totals: Floats) -> None:
        self.table.set_counts(totals)

    def tables(self) -> dict[str, Dirichlets]:
        return {"tagger": self.table}
