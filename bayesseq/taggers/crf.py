"""A linear-chain CRF on word features. It needs no download and no torch."""

import os
from collections import defaultdict
from collections.abc import Sequence
from copy import copy
from functools import lru_cache
from itertools import chain, count, islice
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bayesseq.core.arrays import Floats, expand, offsets_of
from bayesseq.core.tags import only_legal
from bayesseq.core.tokens import composed, shape_of, short_shape_of
from bayesseq.support import progress
from bayesseq.support.compiling import kernel
from bayesseq.support.folders import require
from bayesseq.taggers import store
from bayesseq.taggers.protocol import ChainTagger, Sentences, shared_tags
from bayesseq.taggers.targets import Examples, chain_gradient, random_batches

# Each feature is one attribute of the word at an offset. Saved taggers depend on these names.
_ATTRIBUTES = ("word", "lower", "shape", "full shape", "p1", "p2", "p3", "s1", "s2", "s3", "s4")
_TEMPLATES = (
    *((attribute, 0) for attribute in _ATTRIBUTES),
    *((attribute, offset) for attribute in ("lower", "shape") for offset in (-2, -1, 1, 2)),
    *(("s3", offset) for offset in (-1, 1)),
    *(("lower", offset) for offset in (-3, 3)),
)
_BATCH_TOKENS, _RATE, _DROPOUT = 512, 0.15, 0.25


@lru_cache(maxsize=2**17)
def _attributes(word: str) -> tuple[str, ...]:
    word = composed(word)
    lower = word.lower()
    shape, short = shape_of(word), short_shape_of(word)
    return word, lower, short, shape[:8], word[:1], lower[:2], lower[:3], lower[-1:], lower[-2:], lower[-3:], lower[-4:]


class CrfTagger(ChainTagger):
    """Trained by AdaGrad with feature dropout. A second `fit` goes on from the first."""

    kind = "crf"

    def __init__(self, *, epochs: float | None = None, seed: int = 0) -> None:
        self.epochs, self.seed = epochs, seed
        self.features: dict[str, int] = {"unseen": 0}
        self.weights = np.zeros((1, 0), dtype=np.float32)
        self.steps = np.zeros((0, 0))

    def _number_features(self, sentences: Sentences, *, adding: bool) -> NDArray[np.int32]:
        """[token, template]: each feature's row of the weights."""
        numbers: dict[str, int] = defaultdict(count(1).__next__)
        lengths = np.array([len(sentence) for sentence in sentences], dtype=np.int64)
        words = np.fromiter(map(numbers.__getitem__, chain.from_iterable(sentences)), np.int32, lengths.sum())
        position = np.arange(len(words)) - np.repeat(offsets_of(lengths)[:-1], lengths)
        length = np.repeat(lengths, lengths)
        values = list(zip(("",) * len(_ATTRIBUTES), *map(_attributes, numbers), strict=True))
        known = self.features
        rows = np.empty((len(words), len(_TEMPLATES)), dtype=np.int32)
        for column, (attribute, offset) in enumerate(_TEMPLATES):
            given, prefix = values[_ATTRIBUTES.index(attribute)], f"{attribute}{offset:+}="
            row_of = {
                value: known.setdefault(prefix + value, len(known)) if adding else known.get(prefix + value, 0)
                for value in dict.fromkeys(given)
            }
            neighbour = np.roll(words, -offset) * ((position + offset >= 0) & (position + offset < length))
            rows[:, column] = np.fromiter(map(row_of.__getitem__, given), np.int32, len(given))[neighbour]
        return rows

    def fit(self, sentences: Sentences, targets: Sequence[Floats], tags: Sequence[str]) -> Self:
        examples = Examples.of(sentences, targets, len(tags))
        rows = self._number_features(sentences, adding=True)
        old, new = shared_tags(self.tags, tags)
        weights, steps = np.zeros((len(self.features), len(tags)), dtype=np.float32), np.zeros((len(tags),) * 2)
        weights[: len(self.weights), new], steps[np.ix_(new, new)] = self.weights[:, old], self.steps[np.ix_(old, old)]
        totals, squares, step_squares = np.zeros_like(weights), np.full_like(weights, 0.1), np.full_like(steps, 0.1)

        generator = np.random.default_rng(self.seed)
        first = offsets_of([len(sentence) for sentence in sentences])[examples.sentence] + examples.start
        bounds = (1, 2**62) if self.epochs else (100, 12_000)
        n_steps = examples.steps_for(self.epochs or 10, _BATCH_TOKENS, *bounds)
        batches = islice(random_batches(examples.lengths, _BATCH_TOKENS, generator, alike=False), n_steps)
        for batch in progress.track(batches, "Training the CRF", n_steps):
            active = rows[expand(first[batch], first[batch] + examples.lengths[batch])]
            active *= generator.random(active.shape, dtype=np.float32) >= _DROPOUT
            scores = _scores(weights, active) / (1 - _DROPOUT)
            by_score, by_step = chain_gradient(scores, steps, [examples.targets[index] for index in batch])
            _descend(weights, squares, totals, active, by_score)
            step_squares += by_step**2
            steps -= _RATE * by_step / np.sqrt(step_squares)
        self.tags, self.weights, self.steps = list(tags), weights, steps
        return self

    def chain(self, sentences: Sentences) -> tuple[Floats, Floats]:
        self.require_fitted()
        return _scores(self.weights, self._number_features(sentences, adding=False)), only_legal(self.steps)

    def between(self, earlier: Self, share: float) -> Self:
        mean = copy(self)
        mean.weights, mean.steps = share * self.weights, share * self.steps + (1 - share) * earlier.steps
        mean.weights[: len(earlier.weights)] += (1 - share) * earlier.weights
        return mean

    def save(self, folder: str | os.PathLike[str]) -> None:
        arrays: dict[str, np.ndarray] = {"weights": self.weights, "steps": self.steps}
        store.save(self, folder, {"features": list(self.features)}, arrays)

    @classmethod
    def load(cls, folder: str | os.PathLike[str], **options: Any) -> Self:
        tagger = cls(**options)
        with store.opened(folder, cls.kind) as (tagger.tags, manifest, arrays):
            tagger.features = {name: row for row, name in enumerate(manifest["features"])}
            tagger.weights, tagger.steps, n_tags = arrays["weights"], arrays["steps"], len(tagger.tags)
            shapes = (len(manifest["features"]), n_tags), (n_tags, n_tags)
            require((tagger.weights.shape, tagger.steps.shape) == shapes, "the names do not fit the arrays")
        return tagger


@kernel
def _scores(weights: np.ndarray, rows: np.ndarray) -> Floats:
    scores = np.zeros((len(rows), weights.shape[1]))
    for token in range(len(rows)):
        for column in range(rows.shape[1]):
            for tag in range(weights.shape[1]):
                scores[token, tag] += weights[rows[token, column], tag]
    return scores


@kernel
def _descend(weights: np.ndarray, squares: np.ndarray, totals: np.ndarray, rows: np.ndarray, gradient: Floats) -> None:
    """One AdaGrad step on the rows that occur. `totals` is scratch space, zero before and after.

    Row 0 stands for a feature that is absent, and stays zero.
    """
    for token in range(len(rows)):
        for column in range(rows.shape[1]):
            for tag in range(weights.shape[1]):
                totals[rows[token, column], tag] += gradient[token, tag]
    totals[0] = 0
    for row in rows.ravel():
        for tag in range(weights.shape[1]):
            total = totals[row, tag]
            if total != 0:
                squares[row, tag] += total * total
                weights[row, tag] -= _RATE * total / np.sqrt(squares[row, tag])
                totals[row, tag] = 0
