import numpy as np
import pytest
import torch
from torch.distributions import Dirichlet, kl_divergence

from bayesseq.ppl import Row, Table, TagChain
from tests import oracle


@pytest.fixture
def chain():
    torch.manual_seed(0)
    steps = torch.randn(3, 3, dtype=torch.float64)
    steps[0, 2] = -torch.inf
    return TagChain(torch.randn(3, 4, 3, dtype=torch.float64), steps, torch.tensor([4, 0, 2]))


def test_the_chain_equals_enumeration(chain):
    draws = chain.sample([20_000])
    for record, length in enumerate([4, 0, 2]):
        log_z, paths = oracle.posterior(chain.scores[record, :length].numpy(), chain.steps.numpy())
        assert float(chain.log_partition[record]) == pytest.approx(log_z)
        assert tuple(chain.mode[record, :length].tolist()) == max(paths, key=paths.get)
        np.testing.assert_allclose(chain.marginals[record, :length], oracle.marginals(paths, length, 3), atol=1e-12)
        for path, probability in paths.items():
            value = torch.tensor([*path, 0, 0, 0, 0][:4])
            assert float(chain.log_prob(value.expand(3, 4))[record].exp()) == pytest.approx(probability)
            assert float((draws[:, record] == value).all(-1).double().mean()) == pytest.approx(probability, abs=0.012)


def test_the_chains_gradients_are_exact(chain):
    value = chain.mode

    def outputs(scores, steps):
        built = TagChain(scores, steps, torch.tensor([4, 0, 2]))
        return built.log_partition, built.log_partition.sum(), built.log_prob(value)

    assert torch.autograd.gradcheck(
        outputs, (chain.scores.requires_grad_(), chain.steps.clamp(min=-9).requires_grad_())
    )


def test_the_chain_checks_its_shapes(chain):
    with pytest.raises(ValueError, match="record, position, tag"):
        TagChain(chain.scores[0], chain.steps)
    with pytest.raises(ValueError, match="from 0 to 4"):
        TagChain(chain.scores, chain.steps, torch.tensor([5, 0, 0]))


def test_a_table_is_a_dirichlet_over_its_possible_outcomes():
    torch.manual_seed(0)
    one, other = (torch.tensor([[a, 0, 3.0]], dtype=torch.float64) for a in (2.0, 0.5))
    value = Table(one).sample()
    assert value[0, 1] == 0
    assert float(Table(one).log_prob(value)) == pytest.approx(float(Dirichlet(one[0, ::2]).log_prob(value[0, ::2])))
    expected = kl_divergence(Dirichlet(one[0, ::2]), Dirichlet(other[0, ::2]))
    assert float(kl_divergence(Table(one), Table(other))) == pytest.approx(float(expected))


def test_drawn_logs_are_right_at_small_concentrations():
    torch.manual_seed(0)
    table = Table(torch.tensor([0.01, 1.0], dtype=torch.float64))
    assert float(table.sample([20_000]).log().mean(0)[0]) == pytest.approx(float(table.expected_log()[0]), rel=0.03)


def test_a_row_draws_in_proportion():
    torch.manual_seed(0)
    table = torch.tensor([[0.2, 0, 0.8], [0, 1, 0]], dtype=torch.float64)
    shares = torch.nn.functional.one_hot(Row(table, torch.tensor([0, 1])).sample([10_000])).double().mean(0)
    np.testing.assert_allclose(shares, table, atol=0.015)
    assert (shares[table == 0] == 0).all()
