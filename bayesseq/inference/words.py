"""The words as evidence: each hidden tag has a distribution over the vocabulary."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from bayesseq.corpus import Floats
from bayesseq.inference.blocks import Block
from bayesseq.inference.dirichlet import Dirichlets
from bayesseq.inference.evidence import Evidence
from bayesseq.inference.jit import kernel
from bayesseq.tokens import short_shape_of


class Words(Evidence):
    """rho, [word, tag], over the first `n_known` words of a vocabulary. A later word says nothing."""

    name = "words"

    def __init__(
        self, n_known: int, n_tags: int, prior: float, counts: Floats | None = None, power: float = 1.0
    ) -> None:
        self.table = Dirichlets(np.full((n_known, n_tags), prior))
        self.power = power
        self._counts = np.zeros((n_known, n_tags))
        if counts is not None:
            self.table.set_counts(counts)

    def _seen(self, block: Block) -> np.ndarray:
        return block.words

    def add_scores(self, block: Block, scores: Floats) -> None:
        _look_up(self.table.expected_log, self.power, self._seen(block), scores)

    def collect(self, block: Block, marginals: Floats) -> None:
        _count(marginals, self._seen(block), self._counts)

    def update(self) -> None:
        self.table.set_counts(self.power * self._counts)
        self._counts = np.zeros_like(self._counts)

    def tables(self) -> dict[str, Dirichlets]:
        return {self.name: self.table}


VIEWS: dict[str, Callable[[str], str]] = {"lower": str.lower, "shape": short_shape_of}


def view_classes(name: str, vocabulary: Sequence[str], n_known: int) -> tuple[np.ndarray, int]:
    """[word]: its class in a view, and how many classes the first `n_known` words have. Those come first."""
    numbers: dict[str, int] = {}
    classes = np.array([numbers.setdefault(VIEWS[name](word), len(numbers)) for word in vocabulary], dtype=np.int32)
    return classes, int(classes[:n_known].max(initial=-1)) + 1


class WordView(Words):
    """The same evidence from a coarser view of each word, which pools what rare words have in common."""

    def __init__(
        self,
        name: str,
        vocabulary: Sequence[str],
        n_known: int,
        n_tags: int,
        prior: float,
        counts: Floats | None,
        power: float,
    ) -> None:
        self.name = name
        self.classes, n_classes = view_classes(name, vocabulary, n_known)
        super().__init__(n_classes, n_tags, prior, counts, power)

    def _seen(self, block: Block) -> np.ndarray:
        return self.classes[block.words]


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
