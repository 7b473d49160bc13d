"""The functions that stand in for a library's, to save time, against that library's."""

import numpy as np
from scipy import special

from bayesseq.core.arrays import expit, logit
from bayesseq.kernels.elementary import exp_in_place, log_in_place
from bayesseq.quality import reckoning
from bayesseq.quality.faults import chance_below


def test_exp_and_log_are_right_to_the_last_digit_but_one():
    chance = np.random.default_rng(0)
    values = np.concatenate([chance.uniform(-700, 700, 9999), chance.normal(size=9999), [0, -np.inf, -800, np.nan]])
    exp_in_place(found := values.copy())
    np.testing.assert_allclose(found, np.exp(values), rtol=5e-16)
    log_in_place(logs := found[:-3].copy())
    np.testing.assert_allclose(logs, np.log(found[:-3]), rtol=6e-16)


def test_the_others_are_scipys():
    shares = np.array([0, 1e-9, 0.3, 0.5, 1 - 1e-9, 1])
    np.testing.assert_allclose(logit(shares), special.logit(shares))
    np.testing.assert_allclose(expit(odds := np.array([-np.inf, -800, -3, 0, 40, np.inf])), special.expit(odds))
    np.testing.assert_allclose(reckoning._REACH, special.stdtrit(reckoning._TAILS, 0.975))
    for a, b in ((5.5, 0.5), (5.5, 20.5), (230.5, 800.5), (2.01e5, 8e5)):
        np.testing.assert_allclose(chance_below(0.2, a, b), special.betainc(a, b, 0.2), rtol=1e-7)
