"""What a word's spelling says about its tag, learned from the word's other mentions and from words of its shape."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Self

import numpy as np

from bayesseq.core.arrays import Floats, counter, numbered
from bayesseq.core.tokens import short_shape_of
from bayesseq.dataset.blocks import Block
from bayesseq.inference.dirichlet import sum_by
from bayesseq.inference.factors.base import Factor, Learned, saved
from bayesseq.kernels.jit import add_multiple, width_of
from bayesseq.kernels.rows import count_words, look_up
from bayesseq.support.compiling import kernel
from bayesseq.support.folders import require

VIEWS: dict[str, Callable[[str], str]] = {"lower": str.lower, "shape": short_shape_of}

Classes = Mapping[str, tuple[np.ndarray, int]]


@lru_cache(maxsize=len(VIEWS))
def _classes(name: str, vocabulary: tuple[str, ...]) -> np.ndarray:
    """A fit, its decoder and the ratings all ask for those of the same words."""
    return numbered(map(VIEWS[name], vocabulary), counter())


def view_classes(name: str, vocabulary: Sequence[str], n_known: int) -> tuple[np.ndarray, int]:
    """[word]: its class in a view, and how many classes the first `n_known` words have. Those come first."""
    classes = _classes(name, tuple(vocabulary))
    return classes, int(classes[:n_known].max(initial=-1)) + 1


def classes_in(vocabulary: Sequence[str], n_known: int) -> Classes:
    return {name: view_classes(name, vocabulary, n_known) for name in VIEWS}


def _weights(counts: Floats, strength: float, power: float, against: float) -> Floats:
    """[class, tag]: `power` times log P(tag | class) / P(tag), less that of O; and `against` times more if below 0.

    The ratio is drawn toward 1 for a rare class, which mostly echoes itself. `counts` is overwritten.
    """
    overall = counts.sum(axis=0) + 1e-9
    _weigh(counts, overall / overall.sum(), float(strength), float(power), float(against))
    return counts


@kernel
def _weigh(counts: Floats, overall: Floats, strength: float, power: float, against: float) -> None:
    for row in range(len(counts)):
        mentions = 0.0
        for tag in range(len(overall)):
            mentions += counts[row, tag]
        others = max(mentions - 0.5, 0.0)
        share, mentions = others / (others + strength), max(mentions, 1e-9)
        unseen, outside = math.log1p(-share), math.log1p(share * (counts[row, 0] / mentions / overall[0] - 1))
        for tag in range(len(overall)):
            count = counts[row, tag]
            ratio = (math.log1p(share * (count / mentions / overall[tag] - 1)) if count else unseen) - outside
            counts[row, tag] = power * ratio + against * min(ratio, 0.0)


@kernel
def _by_word(lower: Floats, shape: Floats, lowers: np.ndarray, shapes: np.ndarray, logs: Floats, table: Floats) -> None:
    for word in range(len(table)):
        for view, own in ((lower, lowers[word]), (shape, shapes[word])):
            if own < len(view):
                add_multiple(table.shape[1], table, word, 1.0, view, own)
        for tag in range(table.shape[1] if word < len(logs) else 0):
            table[word, tag] += logs[word]


def recurrence(classes: Classes, counts: Floats) -> float:
    """The odds that another mention of a word in a span has the same tag. A word that has none counts against."""
    each, size = classes["lower"]
    counts = sum_by(each[: len(counts)], counts, size)
    (word, tag), others = np.nonzero(counts[:, 1:] > 1), np.maximum(counts.sum(axis=1) - 1, 1)
    again = (counts[word, tag + 1] * (counts[word, tag + 1] - 1) / others[word]).sum()
    return float((again + 1) / (counts[:, 1:].sum() - again + 1))


class Lexicon(Factor):
    """P(word | tag) is taken to be the word's frequency times a ratio for each view. A new class says nothing."""

    uses_words = True

    def __init__(self, classes: Classes, views: Mapping[str, Floats], frequency: Floats) -> None:
        """`views` holds the log ratios, [class, tag], and `frequency` is [known word], also as a log."""
        self.views, self.frequency = views, frequency
        self.table: Floats = np.zeros((len(classes["lower"][0]), views["lower"].shape[1]))
        """[word, tag]"""
        lower, shape = (np.ascontiguousarray(views[name]) for name in VIEWS)
        _by_word(lower, shape, classes["lower"][0], classes["shape"][0], frequency, self.table)

    @classmethod
    def read(cls, learned: Learned, vocabulary: Sequence[str], n_tags: int) -> Self:
        """As a model saved it. `vocabulary` starts with the words that the model knows."""
        frequency = saved(learned, "lexicon.frequency", None, least=-np.inf)
        require(len(frequency) <= len(vocabulary), "bad shape of lexicon.frequency")
        classes = classes_in(vocabulary, len(frequency))
        views = {
            name: saved(learned, f"lexicon.{name}", size, n_tags, least=-np.inf) for name, (_, size) in classes.items()
        }
        return cls(classes, views, frequency)

    @classmethod
    def counted(cls, classes: Classes, counts: Floats, strength: float, power: float, against: float) -> Self:
        """From `counts`, [known word, tag]. Each ratio has a `power`, and more for a shape `against` a tag."""
        mentions, views = counts.sum(axis=1) + 1e-9, {}
        for name, (each, size) in classes.items():
            own = sum_by(each[: len(counts)], counts, size)
            views[name] = _weights(own, strength, power, against * (name == "shape"))
        return cls(classes, views, np.log(mentions / max(1, mentions.sum())))

    def add_scores(self, block: Block, scores: Floats) -> None:
        look_up(block.in_play or width_of(scores.shape[1]), self.table, 1.0, block.words, scores)

    def arrays(self) -> dict[str, np.ndarray]:
        return {f"lexicon.{name}": view for name, view in self.views.items()} | {"lexicon.frequency": self.frequency}


class WordCount(Factor):
    """Collects what a `Lexicon` is made from, and is no evidence."""

    def __init__(self, n_words: int, n_tags: int) -> None:
        self.shape = n_words, n_tags

    def new_counts(self) -> Floats:
        return np.zeros(self.shape)

    def collect(self, block: Block, marginals: Floats, counts: Floats) -> None:
        count_words(block.in_play or width_of(self.shape[1]), marginals, block.words, counts)
