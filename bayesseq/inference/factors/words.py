"""The words as evidence: each hidden tag has a distribution over the vocabulary."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from bayesseq.core.arrays import Floats
from bayesseq.core.tokens import short_shape_of
from bayesseq.dataset.blocks import Block
from bayesseq.inference.dirichlet import Dirichlets
from bayesseq.inference.evidence import Evidence
from bayesseq.kernels.jit import width_of
from bayesseq.kernels.rows import count_words, look_up


class Words(Evidence):
    """rho, [word, tag], over the first `n_known` words of a vocabulary. A later word says nothing."""

    name = "words"

    def __init__(
        self, n_known: int, n_tags: int, prior: float, counts: Floats | None = None, power: float = 1.0
    ) -> None:
        total = np.full((1, n_tags), prior * n_known)
        self.table = Dirichlets(np.broadcast_to(prior, (n_known, n_tags)), None, total, counts)
        self.power, self._width = float(power), width_of(n_tags)
        self.begin()

    def begin(self) -> None:
        self._counts = np.zeros(self.table.prior.shape)

    def collected(self) -> Floats:
        return self._counts

    def absorb(self, statistics: Floats) -> None:
        self._counts += statistics

    def _seen(self, block: Block) -> np.ndarray:
        return block.words

    def add_scores(self, block: Block, scores: Floats) -> None:
        look_up(self._width, self.table.expected_log, self.power, self._seen(block), scores)

    def collect(self, block: Block, marginals: Floats) -> None:
        count_words(self._width, marginals, self._seen(block), self._counts)

    def update(self) -> None:
        self._counts *= self.power
        self.table.set_counts(self._counts)
        self.begin()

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
        return self.classes.take(block.words)
