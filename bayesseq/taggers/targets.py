"""Training a chain on hard, soft and partial labels."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesseq.core.arrays import Floats, Ints, expand, offsets_of, on_token_before
from bayesseq.core.tags import only_legal
from bayesseq.kernels.chain import forward_backward
from bayesseq.support.errors import InputError
from bayesseq.taggers.protocol import Sentences, safe_log

_LONGEST_PIECE = 200


@dataclass(frozen=True, eq=False)
class Examples:
    """Labelled pieces of sentences. A long sentence is cut, so that no batch is large."""

    sentence: Ints
    start: Ints
    end: Ints
    targets: list[Floats]

    @classmethod
    def of(cls, sentences: Sentences, targets: Sequence[Floats], n_tags: int) -> Self:
        rows, pieces = [], []
        for number, (sentence, given) in enumerate(zip(sentences, targets, strict=True)):
            target = np.asarray(given, dtype=np.float64)
            if len(sentence) and target.shape != (len(sentence), n_tags):
                raise InputError(f"the targets of sentence {number} must be [{len(sentence)} tokens, {n_tags} tags].")
            for start, end in _pieces(target):
                if target[start:end].any():
                    rows.append((number, start, end))
                    pieces.append(target[start:end])
        if not rows:
            raise InputError("there is no labelled token to train on. Give records with tags or spans.")
        return cls(*np.array(rows).T, pieces)  # type: ignore[call-arg]

    @property
    def lengths(self) -> Ints:
        return self.end - self.start

    def steps_for(self, epochs: float, batch_tokens: int, fewest: int, most: int) -> int:
        """The number of batches in `epochs` passes, kept within bounds."""
        return int(np.clip(math.ceil(epochs * self.lengths.sum() / batch_tokens), fewest, most))


def _pieces(target: Floats) -> Iterator[tuple[int, int]]:
    start = 0
    while len(target) - start > _LONGEST_PIECE:
        first = start + _LONGEST_PIECE // 2
        end = first + int(target[first : start + _LONGEST_PIECE, 2::2].sum(axis=1).argmin())
        yield start, end
        start = end
    yield start, len(target)


def random_batches(lengths: Ints, batch_tokens: int, generator: np.random.Generator, *, alike: bool) -> Iterator[Ints]:
    """Batches of about `batch_tokens`, pass after pass. With `alike`, a batch's members are of like length."""
    while True:
        order = generator.permutation(len(lengths))
        if alike:
            order = order[np.argsort(lengths[order] * generator.uniform(0.8, 1.2, len(order)))]
        batch_of = offsets_of(lengths[order])[:-1] // batch_tokens
        batches = np.split(order, np.flatnonzero(np.diff(batch_of)) + 1)
        for index in generator.permutation(len(batches)):
            yield batches[index]


def implied_steps(marginals: Floats, offsets: Ints) -> Floats:
    """[previous tag, tag]: the step counts of a valid chain that has these marginals.

    Each I takes its share of the same type's mass on the token before. The rest goes on independently.
    """
    n_tags = marginals.shape[1]
    before = on_token_before(marginals, offsets, np.eye(1, n_tags))
    going_on = np.minimum(1, marginals[:, 2::2] / np.maximum(before[:, 1::2] + before[:, 2::2], 1e-300))
    continued = before[:, 1:] * np.repeat(going_on, 2, axis=1)
    before[:, 1:] -= continued
    fresh = marginals.copy()
    fresh[:, 2::2] = 0
    counts = before.T @ (fresh / np.maximum(fresh.sum(axis=1, keepdims=True), 1e-300))
    tags = np.arange(1, n_tags)
    counts[tags, tags + tags % 2] = continued.sum(axis=0)
    return counts


def chain_gradient(scores: Floats, steps: Floats, targets: Sequence[Floats]) -> tuple[Floats, Floats]:
    """The gradient of the labels' negative log likelihood, for `scores` and for `steps`.

    It is the chain's own marginals and step counts minus the labels'. Open tokens are summed out.
    """
    steps = only_legal(steps)
    lengths = np.array([len(target) for target in targets])
    offsets, wanted = offsets_of(lengths), np.concatenate(targets)
    free = forward_backward(scores, steps, offsets)
    is_open = wanted.sum(axis=1) == 0
    partial = np.add.reduceat(is_open, offsets[:-1]) > 0
    whole = expand(offsets[:-1][~partial], offsets[1:][~partial])
    wanted_steps = implied_steps(wanted[whole], offsets_of(lengths[~partial]))
    if partial.any():
        tokens = expand(offsets[:-1][partial], offsets[1:][partial])
        allowed = np.where(is_open[tokens, None], 0, safe_log(wanted[tokens]))
        held = forward_backward(scores[tokens] + allowed, steps, offsets_of(lengths[partial]))
        wanted[tokens] = held.marginals
        wanted_steps += held.step_counts
    return free.marginals - wanted, free.step_counts - wanted_steps
