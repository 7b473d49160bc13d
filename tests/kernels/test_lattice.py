import itertools
import math

import numpy as np
import pyro
import pytest
import torch
from pyro.infer import SVI, Trace_ELBO
from pyro.infer.autoguide import AutoDelta

from bayesseq.core.tags import only_legal
from bayesseq.kernels import lattice
from bayesseq.kernels.lattice import Axes, given_counts, log_noise, tag_counts
from bayesseq.models.counted_spans import counted_spans
from bayesseq.ppl import SpanCounts, TagChain
from tests import oracle


def problem(seed, length, n_types=2):
    generator = np.random.default_rng(seed)
    size = 2 * n_types + 1
    return generator.normal(size=(length, size)), only_legal(generator.normal(size=(size, size))), generator


@pytest.mark.parametrize("seed", range(40))
def test_the_lattice_equals_enumeration(seed):
    scores, steps, generator = problem(seed, 1 + seed % 5)
    paths = oracle.log_weights(scores, steps)
    true = oracle.counts_of(list(paths)[generator.choice(np.flatnonzero(np.isfinite(list(paths.values()))))], 2)
    noisy = seed % 2
    reports = generator.integers(0, 3, size=(2, 3)) if noisy else np.array([true])
    reports[generator.random(reports.shape) < 0.25] = -1
    under, over = generator.uniform(0.05, 0.6, size=(2, *reports.shape)) * noisy
    for path in paths:
        for (k, axis), reported in np.ndenumerate(reports):
            if reported >= 0:
                chance = oracle.report_chance(reported, oracle.counts_of(path, 2)[axis], under[k, axis], over[k, axis])
                paths[path] += math.log(chance) if chance else -math.inf
    total = sum(map(math.exp, paths.values()))
    paths = {path: math.exp(weight) / total for path, weight in paths.items()}

    axes = Axes.of(reports, under, over)
    found = given_counts(scores, steps, axes)
    assert found.tilted is None
    assert found.log_z == pytest.approx(math.log(total))
    np.testing.assert_allclose(found.marginals, oracle.marginals(paths, *scores.shape), atol=1e-12)
    np.testing.assert_allclose(found.step_counts, oracle.step_counts(paths, 5), atol=1e-12)
    capped = [
        sum(p for path, p in paths.items() if min(oracle.counts_of(path, 2)[axis], size - 1) == n)
        for axis, size in enumerate(axes.sizes)
        for n in range(size)
    ]
    np.testing.assert_allclose(found.counts, capped, atol=1e-12)


@pytest.mark.parametrize("true", [0, 1, 5])
def test_the_noise_is_a_distribution(true):
    assert np.exp(log_noise(np.arange(200), true, np.array(0.3), np.array(0.5))).sum() == pytest.approx(1)


@pytest.mark.parametrize("noise", [0, 0.1])
def test_the_gradient_passes_gradcheck(noise):
    torch.manual_seed(0)
    counts = torch.tensor([[1, 1, 2], [2, -1, -1], [0, 0, 0], [0, 0, 1]])

    def log_prob(scores, steps):
        return SpanCounts(TagChain(scores, steps, torch.tensor([4, 3, 0, 2])), noise, noise).log_prob(counts)

    inputs = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in ((4, 4, 5), (5, 5))]
    assert torch.autograd.gradcheck(log_prob, inputs)


def test_the_distribution_sums_to_one_and_draws_as_it_scores():
    scores, steps, _ = problem(0, 3, n_types=1)
    counts = SpanCounts(TagChain(torch.tensor(scores[None]), torch.tensor(steps)), 0.2, 0.1)
    torch.manual_seed(0)
    draws = counts.sample([20_000])[:, 0]
    chances = {
        value: float(counts.log_prob(torch.tensor([value])).exp()) for value in itertools.product(range(12), repeat=2)
    }
    assert sum(chances.values()) == pytest.approx(1)
    for value, chance in chances.items():
        assert float((draws == torch.tensor(value)).all(-1).double().mean()) == pytest.approx(chance, abs=0.01)


def test_the_pyro_program_learns_tags_from_counts():
    torch.manual_seed(0)
    kinds = torch.multinomial(torch.tensor([0.6, 0.2, 0.2]), 400, replacement=True).reshape(80, 5)
    features, lengths = torch.nn.functional.one_hot(kinds).double(), torch.full((80,), 5)
    counts = torch.stack([(kinds == 1).sum(1), (kinds == 2).sum(1), torch.full((80,), -1)], dim=1)
    with pyro.get_param_store().scope():
        guide = AutoDelta(counted_spans, init_loc_fn=pyro.infer.autoguide.init_to_mean)
        svi = SVI(counted_spans, guide, pyro.optim.Adam({"lr": 0.2}), Trace_ELBO())
        for _ in range(60):
            svi.step(features, lengths, 2, counts)
        assert guide.median()["weights"][1:].argmax(1).tolist() == [1, 3]


def test_the_approximation_is_near_the_lattice_when_counts_are_large(monkeypatch):
    scores, steps, _ = problem(0, 200)
    axes = Axes.of(np.array([[20, 30, -1]]))
    exact = given_counts(scores, steps, axes)
    monkeypatch.setattr(lattice, "LARGEST_LATTICE", 0)
    tilted = given_counts(scores, steps, axes)
    assert (exact.tilted, bool(tilted.tilted)) == (None, True)
    assert abs(tilted.marginals - exact.marginals).max() < 0.02
    assert exact.log_z < tilted.log_z < exact.log_z + 6


def test_a_long_document_with_large_counts():
    scores, steps, _ = problem(0, 20_000, n_types=3)
    found = given_counts(scores, steps, Axes.of(np.array([[900, 0, 2500, 3000]])))
    np.testing.assert_allclose(tag_counts(found.marginals, found.step_counts), [900, 0, 2500, 3000], rtol=0.01)


def test_counts_that_the_scores_make_all_but_impossible_still_give_a_gradient():
    scores = np.tile([0.0, -30, -30], (40, 1))
    found = given_counts(scores, only_legal(np.zeros((3, 3))), Axes.of(np.array([[30, -1]])))
    assert found.marginals[:, 1].sum() == pytest.approx(30, abs=0.5)
