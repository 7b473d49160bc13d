"""A bootstrap interval for a score made of sums."""

from collections.abc import Callable

import numpy as np

from bayesseq.core.arrays import Floats

CONFIDENCE = 0.95


def interval(sums: Floats, score: Callable[[Floats], Floats], resamples: int, seed: int) -> tuple[float, float]:
    """The percentile interval of `score`, from redrawing the rows of `sums`, [unit, column], with replacement."""
    generator = np.random.default_rng(seed)
    size = len(sums)
    totals = [np.bincount(generator.integers(size, size=size), minlength=size) @ sums for _ in range(resamples)]
    low, high = np.quantile(score(np.array(totals)), [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return float(low), float(high)
