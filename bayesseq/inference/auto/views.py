"""Coarser views of a word, which pool what rare words have in common."""

from collections.abc import Callable, Sequence

import numpy as np

from bayesseq.core.tokens import short_shape_of
from bayesseq.dataset.blocks import Block
from bayesseq.inference.factors.base import Setup
from bayesseq.inference.factors.words import Words

VIEWS: dict[str, Callable[[str], str]] = {"lower": str.lower, "shape": short_shape_of}


def view_classes(name: str, vocabulary: Sequence[str], n_known: int) -> tuple[np.ndarray, int]:
    """[word]: its class in a view, and how many classes the first `n_known` words have. Those come first."""
    numbers: dict[str, int] = {}
    classes = np.array([numbers.setdefault(VIEWS[name](word), len(numbers)) for word in vocabulary], dtype=np.int32)
    return classes, int(classes[:n_known].max(initial=-1)) + 1


class WordView(Words):
    def __init__(self, name: str, setup: Setup, power: float) -> None:
        self.name = name
        self.classes, n_classes = view_classes(name, setup.data.vocabulary, setup.n_words)
        super().__init__(setup, n_classes, power)

    def _seen(self, block: Block) -> np.ndarray:
        return self.classes.take(block.words)
