"""Drawing paths from the chain of `kernels.chain`."""

import numpy as np

from bayesseq.core.arrays import Floats, Ints
from bayesseq.support.compiling import kernel

_LEAST_SCORE = -200.0
"""Beside a token's best. It keeps some path's weight above zero, however sharp the scores are."""


def draw_paths(scores: Floats, steps: Floats, offsets: Ints, n_draws: int, generator: np.random.Generator) -> Ints:
    """[draw, token]: paths through every record, each with a chance in proportion to its weight."""
    weights = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), _LEAST_SCORE))
    paths = np.zeros((n_draws, len(scores)), dtype=np.int64)
    _draw(weights, np.exp(steps), offsets, generator.random(paths.shape), paths)
    return paths


@kernel
def _draw(weights: Floats, steps: Floats, offsets: Ints, uniforms: Floats, paths: Ints) -> None:
    """A backward pass multiplies each of the `weights` by that of all that may follow. The draws then go forward."""
    n_tags, totals = len(steps), np.empty(weights.shape)
    for record in range(len(offsets) - 1):
        first, stop = offsets[record], offsets[record + 1]
        for token in range(stop - 1, first - 1, -1):
            if token < stop - 1:
                weights[token] *= totals[token + 1] / totals[token + 1].max()
            for before in range(n_tags):
                total = 0.0
                for after in range(n_tags):
                    total += steps[before, after] * weights[token, after]
                totals[token, before] = total
        for draw in range(len(paths)):
            for token in range(first, stop):
                previous = paths[draw, token - 1] if token > first else 0
                left = uniforms[draw, token] * totals[token, previous]
                for tag in range(n_tags):
                    weight = steps[previous, tag] * weights[token, tag]
                    if weight > 0:  # whatever the rounding, the tag that is left is a possible one
                        paths[draw, token] = tag
                        left -= weight
                        if left < 0:
                            break
