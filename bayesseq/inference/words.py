"""The words as evidence: each hidden tag has a distribution over the vocabulary."""

from __future__ import annotations

import numpy as np

from bayesseq.corpus import Floats
from bayesseq.inference.blocks import Block
from bayesseq.inference.dirichlet import Dirichlets
from bayesseq.inference.evidence import Evidence
from bayesseq.inference.jit import kernel


class Words(Evidence):
    """rho, [word, tag], over the first `n_known` words of a vocabulary. A later word says nothing."""

    def __init__(
        self, n_known: int, n_tags: int, prior: float, counts: Floats | None = None, power: float = 1.0
    ) -> None:
        self.table = Dirichlets(np.full((n_known, n_tags), prior))
        self.power = power
        self._counts = np.zeros((n_known, n_tags))
        if counts is not None:
            self.table.set_counts(counts)

    def add_scores(self, block: Block, scores: Floats) -> None:
        _look_up(self.table.expected_log, self.power, block.words, scores)

    def collect(self, block: Block, marginals: Floats) -> None:
        _count(marginals, block.words, self._counts)

    def update(self) -> None:
        self.table.set_counts(self.power * self._counts)
        self._counts = np.zeros_like(self._counts)

    def tables(self) -> dict[str, Dirichlets]:
        return {"words": self.table}


@kernel
def _look_up(table: Floats, power: float, words: np.ndarray, scores: Floats) -> None:
    for token in range(len(words)):
        word = words[token]
        if word < len(table):
            for tag in range(table.shape[1]):
                scores[token, tag] += power * table[word, tag]


@kernel
def _count(marginals: Floats, words: np.ndarray, counts: Floats) -> None:
    for token in range(len(words)):
        word = words[token]
        if word < len(counts):
            for tag in range(counts.shape[1]):
                counts[word, tag] += marginals[token, tag]
