"""Choosing spans by their probability, to trade precision against recall."""

import numpy as np

from bayesseq.core.arrays import Floats, Ints
from bayesseq.kernels.chain import Posterior
from bayesseq.support.compiling import kernel

LOWEST = 0.01


def spans_above(posterior: Posterior, threshold: float) -> tuple[Ints, Ints, Ints, Floats]:
    """Start, end, type and probability of each span that reaches `threshold`. In an overlap the likelier stays."""
    starts, ends, types, probability = candidates_above(posterior, threshold)
    kept = np.flatnonzero(
        without_overlaps(starts, ends, np.argsort(-probability, kind="stable"), len(posterior.marginals))
    )
    return starts[kept], ends[kept], types[kept], probability[kept]


def candidates_above(posterior: Posterior, threshold: float) -> tuple[Ints, Ints, Ints, Floats]:
    """The same, by start, with the overlaps left in."""
    found = _candidates(posterior.marginals, posterior.extends, threshold)
    starts, ends, types = (np.ascontiguousarray(found[:, column].astype(np.int64)) for column in range(3))
    return starts, ends, types, np.minimum(found[:, 3], 1.0)


@kernel
def _candidates(marginals: Floats, extends: Floats, threshold: float) -> Floats:
    """[span, (start, end, type, probability)], by start. At most 1 / threshold of them share a token."""
    found = []
    for start in range(len(marginals)):
        for begin in range(1, marginals.shape[1], 2):
            reach, tag, token = marginals[start, begin], begin, start
            while reach >= threshold:
                if reach * (1.0 - extends[token, tag]) >= threshold:
                    found.append((float(start), token + 1.0, float(begin // 2), reach * (1.0 - extends[token, tag])))
                reach *= extends[token, tag]
                tag, token = begin + 1, token + 1
    result = np.empty((len(found), 4))
    for row, span in enumerate(found):
        result[row] = span
    return result


def best_first(starts: Ints, ends: Ints, merit: Floats, is_wanted: np.ndarray) -> np.ndarray:
    """[span]: the wanted ones, best first and without overlap. A tie goes to the longer, then to the first."""
    wanted = np.flatnonzero(is_wanted)
    order = wanted[np.lexsort(((starts - ends)[wanted], -merit[wanted].round(9)))]
    return without_overlaps(starts, ends, order, int(ends.max(initial=0)))


@kernel
def without_overlaps(starts: Ints, ends: Ints, order: Ints, n_tokens: int) -> np.ndarray:
    taken, kept = np.zeros(n_tokens, dtype=np.bool_), np.zeros(len(starts), dtype=np.bool_)
    for span in order:
        token = starts[span]
        while token < ends[span] and not taken[token]:
            token += 1
        if token == ends[span]:
            taken[starts[span] : ends[span]] = kept[span] = True
    return kept
