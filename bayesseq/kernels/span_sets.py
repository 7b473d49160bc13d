"""A distribution over the sets of some candidate spans in which no two overlap."""

import numpy as np

from bayesseq.core.arrays import Floats, Ints
from bayesseq.support.compiling import kernel


@kernel
def set_marginals(starts: Ints, ends: Ints, scores: Floats) -> tuple[float, Floats]:
    """log Z, and each span's probability, when a set's weight is exp(the sum of its `scores`). `starts` is sorted."""
    size = len(starts)
    following = np.searchsorted(starts, ends)
    # before[k]: the sets of spans that end by the start of span k, and after[k]: those of spans from k on.
    before, after = np.full(size + 1, -np.inf), np.zeros(size + 1)
    before[0] = 0.0
    for span in range(size):
        before[span + 1] = np.logaddexp(before[span + 1], before[span])
        before[following[span]] = np.logaddexp(before[following[span]], before[span] + scores[span])
    for span in range(size - 1, -1, -1):
        after[span] = np.logaddexp(after[span + 1], scores[span] + after[following[span]])
    return after[0], np.minimum(np.exp(before[:size] + scores + after[following] - after[0]), 1.0)
