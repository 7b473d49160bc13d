"""The words as evidence: each hidden tag has a distribution over the vocabulary."""

from typing import Self

import numpy as np

from bayesseq.core.arrays import Floats
from bayesseq.dataset.blocks import Block
from bayesseq.inference.dirichlet import Dirichlets
from bayesseq.inference.factors.base import Factor, Setup, saved
from bayesseq.kernels.jit import width_of
from bayesseq.kernels.rows import count_words, look_up


class Words(Factor):
    """rho, [word, tag], over the words that the model knows. Any other word says nothing."""

    name, uses_words = "words", True

    def __init__(self, setup: Setup, n_known: int, power: float = 1.0) -> None:
        n_tags, prior = setup.data.schema.n_tags, setup.settings.priors.words
        counts = saved(setup.learned, f"{self.name}.counts", n_known, n_tags)
        total = np.full((1, n_tags), prior * n_known)
        self.table = Dirichlets(np.broadcast_to(prior, (n_known, n_tags)), None, total, counts)
        self.power, self._width = float(power), width_of(n_tags)

    @classmethod
    def of(cls, setup: Setup) -> Self:
        return cls(setup, setup.n_words)

    def _seen(self, block: Block) -> np.ndarray:
        return block.words

    def add_scores(self, block: Block, scores: Floats) -> None:
        look_up(self._width, self.table.expected_log, self.power, self._seen(block), scores)

    def new_counts(self) -> Floats:
        return np.zeros(self.table.prior.shape)

    def collect(self, block: Block, marginals: Floats, counts: Floats) -> None:
        count_words(self._width, marginals, self._seen(block), counts)

    def update(self, totals: Floats) -> None:
        totals *= self.power
        self.table.set_counts(totals)

    def tables(self) -> dict[str, Dirichlets]:
        return {self.name: self.table}
