import itertools

import numpy as np
import pytest

from bayesseq.core.arrays import InPlay
from bayesseq.core.tags import only_legal
from bayesseq.kernels.chain import forward_backward, span_probabilities, viterbi
from tests import oracle


def problem(seed, sharpness):
    generator = np.random.default_rng(seed)
    n_tags = int(generator.choice([1, 3, 5]))
    offsets = np.cumsum([0, *generator.integers(0, 6 if n_tags < 5 else 5, size=3)])
    scores = sharpness * generator.normal(size=(offsets[-1], n_tags))
    steps = generator.normal(size=(n_tags, n_tags))
    for previous, tag in itertools.product(range(n_tags), repeat=2):
        if not oracle.is_legal(previous, tag):
            steps[previous, tag] = -np.inf
    if n_tags > 1:
        scores[generator.random(len(scores)) < 0.2, 0] = -np.inf
    return scores, steps, offsets


@pytest.mark.parametrize("sharpness", [1, 150, 2000])
@pytest.mark.parametrize("seed", range(20))
def test_the_chain_equals_enumeration(seed, sharpness):
    scores, steps, offsets = problem(seed, sharpness)
    n_tags = len(steps)
    found = forward_backward(scores, steps, offsets, spans=True)
    path = viterbi(scores, steps, offsets)
    counts = np.zeros_like(steps)
    for record, (first, stop) in enumerate(itertools.pairwise(offsets)):
        log_z, paths = oracle.posterior(scores[first:stop], steps)
        counts += oracle.step_counts(paths, n_tags)
        assert found.log_z[record] == pytest.approx(log_z, abs=1e-9)
        np.testing.assert_allclose(
            found.marginals[first:stop], oracle.marginals(paths, stop - first, n_tags), atol=1e-10
        )
        assert tuple(path[first:stop]) == max(paths, key=paths.get)
        for (start, end), kind in itertools.product(
            itertools.combinations(range(stop - first + 1), 2), range(n_tags // 2)
        ):
            expected = sum(p for tags, p in paths.items() if oracle.has_span(tags, start, end, kind))
            span = (np.array([value]) for value in (first + start, first + end, kind))
            assert span_probabilities(found, *span)[0] == pytest.approx(expected, abs=1e-10)
    np.testing.assert_allclose(found.step_counts, counts, atol=1e-10)


def test_a_path_that_underflows_and_then_wins_is_not_lost():
    scores = np.array([[0, -800, -800], *[[-210.0, -210, 0]] * 5, [-900, -900, 0]])
    scores[1:, 1] = -np.inf
    steps = np.array([[0, 0, -np.inf], [0, 0, 0], [0, 0, 0]])
    log_z, paths = oracle.posterior(scores, steps)
    found = forward_backward(scores, steps, np.array([0, 7]))
    assert found.log_z[0] == pytest.approx(log_z)
    np.testing.assert_allclose(found.marginals, oracle.marginals(paths, 7, 3), atol=1e-12)


def test_a_very_long_record_equals_its_independent_tokens():
    scores = np.random.default_rng(0).normal(size=(100_000, 3))
    found = forward_backward(scores, np.zeros((3, 3)), np.array([0, len(scores)]))
    totals = np.exp(scores).sum(axis=1, keepdims=True)
    assert found.log_z[0] == pytest.approx(np.log(totals).sum(), rel=1e-12)
    np.testing.assert_allclose(found.marginals, np.exp(scores) / totals, atol=1e-10)


@pytest.mark.parametrize("sharpness", [1, 2000])
@pytest.mark.parametrize("seed", range(12))
def test_a_chain_on_the_types_in_play_equals_enumeration_without_the_others(seed, sharpness):
    generator, n_types = np.random.default_rng(seed), 4
    lengths = generator.integers(0, 4, size=4)
    offsets, is_in = np.cumsum([0, *lengths]), generator.random((4, n_types)) < 0.5
    bounds = np.cumsum([0, *is_in.sum(axis=1)])
    in_play = InPlay(np.repeat(bounds[:-1], lengths), np.repeat(bounds[1:], lengths), is_in.nonzero()[1].copy())
    scores, steps = sharpness * generator.normal(size=(offsets[-1], 9)), only_legal(generator.normal(size=(9, 9)))
    found = forward_backward(scores, steps, offsets, spans=True, counting=np.arange(4.0), in_play=in_play)
    path, counts = viterbi(scores, steps, offsets, in_play), np.zeros_like(steps)
    scores[:, 1:][~is_in.repeat(lengths, axis=0).repeat(2, axis=1)] = -np.inf
    for record, (first, stop) in enumerate(itertools.pairwise(offsets)):
        log_z, paths = oracle.posterior(scores[first:stop], steps)
        counts += record * oracle.step_counts(paths, 9)
        assert found.log_z[record] == pytest.approx(log_z, abs=1e-9)
        np.testing.assert_allclose(found.marginals[first:stop], oracle.marginals(paths, stop - first, 9), atol=1e-10)
        assert tuple(path[first:stop]) == max(paths, key=paths.get)
        for edges, kind in itertools.product(itertools.combinations(range(stop - first + 1), 2), range(n_types)):
            expected = sum(p for tags, p in paths.items() if oracle.has_span(tags, *edges, kind))
            span = (np.array([value]) for value in (first + edges[0], first + edges[1], kind))
            assert span_probabilities(found, *span)[0] == pytest.approx(expected, abs=1e-10)
    np.testing.assert_allclose(found.step_counts, counts, atol=1e-10)
