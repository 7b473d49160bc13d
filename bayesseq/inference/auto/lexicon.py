"""What a word's spelling says about its tag, learned from the word's other mentions and from words of its shape."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Self

import numpy as np

from bayesseq.core.arrays import Floats
from bayesseq.core.tokens import short_shape_of
from bayesseq.dataset.blocks import Block
from bayesseq.dataset.sheets import counter, numbered
from bayesseq.inference.dirichlet import sum_by
from bayesseq.inference.factors.base import Factor, Learned, saved
from bayesseq.kernels.jit import width_of
from bayesseq.kernels.rows import count_words, look_up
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


def log_ratios(counts: Floats, strength: float) -> Floats:
    """[class, tag]: log P(tag | class) / P(tag). It is drawn toward 0 for a rare class, which mostly echoes itself."""
    mentions, overall = counts.sum(axis=1, keepdims=True), counts.sum(axis=0) + 1e-9
    others = np.maximum(mentions - 0.5, 0)
    ratio = counts / np.maximum(mentions, 1e-9) / (overall / overall.sum())
    return np.log1p(others / (others + strength) * (ratio - 1))


def recurrence(classes: Classes, counts: Floats) -> float:
    """The odds that another mention of a word in a span has the same tag. A word that has none counts against."""
    each, size = classes["lower"]
    counts = sum_by(each[: len(counts)], counts, size)
    tagged, others = counts[:, 1:], np.maximum(counts.sum(axis=1, keepdims=True) - 1, 1)
    again = (tagged * np.maximum(tagged - 1, 0) / others).sum()
    return float((again + 1) / (tagged.sum() - again + 1))


class Lexicon(Factor):
    """P(word | tag) is taken to be the word's frequency times a ratio for each view. A new class says nothing."""

    uses_words = True

    def __init__(self, classes: Classes, views: Mapping[str, Floats], frequency: Floats) -> None:
        """`views` holds the log ratios, [class, tag], and `frequency` is [known word], also as a log."""
        self.views, self.frequency = views, frequency
        lower, shape = (np.pad(views[k], ((0, 1), (0, 0))).take(classes[k][0], axis=0, mode="clip") for k in VIEWS)
        self.table: Floats = lower + shape
        """[word, tag]"""
        self.table[: len(frequency)] += frequency[:, None]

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
            ratios = log_ratios(sum_by(each[: len(counts)], counts, size), strength)
            ratios = ratios - ratios[:, :1]
            views[name] = power * ratios + against * (name == "shape") * np.minimum(ratios, 0)
        return cls(classes, views, np.log(mentions / max(1, mentions.sum())))

    def add_scores(self, block: Block, scores: Floats) -> None:
        look_up(width_of(scores.shape[1]), self.table, 1.0, block.words, scores)

    def arrays(self) -> dict[str, np.ndarray]:
        return {f"lexicon.{name}": view for name, view in self.views.items()} | {"lexicon.frequency": self.frequency}


class WordCount(Factor):
    """Collects what a `Lexicon` is made from, and is no evidence."""

    def __init__(self, n_words: int, n_tags: int) -> None:
        self.shape = n_words, n_tags

    def new_counts(self) -> Floats:
        return np.zeros(self.shape)

    def collect(self, block: Block, marginals: Floats, counts: Floats) -> None:
        count_words(width_of(self.shape[1]), marginals, block.words, counts)
