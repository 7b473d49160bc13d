from itertools import combinations, pairwise

import numpy as np
import pytest

from bayesseq.kernels.span_sets import set_marginals


@pytest.mark.parametrize("size", [0, 1, 2, 5, 9, 10])
def test_the_marginals_are_those_of_enumeration(size):
    generator = np.random.default_rng(size)
    starts = np.sort(generator.integers(8, size=size))
    ends, scores = starts + generator.integers(1, 4, size=size), 3 * generator.normal(size=size)
    subsets = (each for n in range(size + 1) for each in combinations(range(size), n))
    flat = [each for each in subsets if all(ends[a] <= starts[b] for a, b in pairwise(each))]
    weights = np.array([np.exp(scores[list(each)].sum()) for each in flat])
    log_z, marginals = set_marginals(starts, ends, scores)
    assert log_z == pytest.approx(np.log(weights.sum()))
    assert marginals == pytest.approx([np.average([k in each for each in flat], weights=weights) for k in range(size)])
