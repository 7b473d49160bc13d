from collections import Counter
from itertools import product

import numpy as np
import pytest

from bayesseq.core.tags import only_legal
from bayesseq.kernels.sampling import draw_paths


@pytest.mark.parametrize("seed", range(3))
def test_paths_are_drawn_as_often_as_enumeration_says(seed):
    generator, offsets = np.random.default_rng(seed), np.array([0, 3, 3, 4, 6])
    scores, steps = generator.normal(size=(6, 3)), only_legal(generator.normal(size=(3, 3)))
    drawn = draw_paths(scores, steps, offsets, 40_000, generator)
    for start, end in ((0, 3), (3, 4), (4, 6)):
        paths = list(product(range(3), repeat=end - start))
        weights = np.exp([(scores[range(start, end), path] + steps[(0, *path[:-1]), path]).sum() for path in paths])
        seen = Counter(map(tuple, drawn[:, start:end].tolist()))
        assert [seen[path] / len(drawn) for path in paths] == pytest.approx(weights / weights.sum(), abs=0.01)
        assert not any(seen[path] for path, weight in zip(paths, weights, strict=True) if weight == 0)


def test_sharp_scores_on_a_long_record_still_give_valid_paths():
    scores, steps = np.tile([[0, -900, -900], [-900, -950, 0.0]], (500, 1)), only_legal(np.zeros((3, 3)))
    drawn = draw_paths(scores, steps, np.array([0, 1000]), 4, np.random.default_rng(0))
    assert np.isfinite(steps[drawn[:, :-1], drawn[:, 1:]]).all()
