"""From the audited records to the rest: a survey's regression estimator, with what the probabilities foresee."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import stdtrit

from bayesseq.core.arrays import Floats, Ints
from bayesseq.metrics.intervals import UNKNOWN, Estimate, Z, share
from bayesseq.quality.held_out import GIVEN, RIGHT, TRUE

_CLUSTERING = 1.5
"""A record's errors vary with this power of its spans: 1 would be for independent ones, and 2 for all or none."""
_UNFORESEEN = 0.2
"""The share of those spans that goes by its length, since a long record can hide what nobody marked."""
_DOUBTS = np.array([1e-9, 15, 15, 15, 15, 100])
"""For each covariate, the audited records, or spans if those are fewer, with which it gets half its say."""
_RIGHT_AND_MISSED = np.array([[1.0, 0, 1], [0, 0, 1]])
"""What a right span and a missed one add to the right, the given and the true spans."""


@dataclass(frozen=True, eq=False)
class Extrapolation:
    """The last axis of the first three counts the right, the given and the true spans."""

    found: Floats
    """[3]: in the audit."""
    rest: Floats
    """[3]: the estimate for the other records."""
    deviations: Floats
    """[2 x audited record, 3]: independent parts of the error of `rest`."""

    @classmethod
    def of(cls, found: Floats, expected: Floats, tokens: Ints) -> Self:
        """`found` is [audited record, 3]. The other two cover those records and then the rest."""
        n, given, missed = len(found), expected[:, GIVEN], np.maximum(expected[:, TRUE] - expected[:, RIGHT], 0)
        spans = given + missed
        variance = (spans + _UNFORESEEN * (tokens * spans.sum() / max(tokens.sum(), 1) - spans) + 1) ** _CLUSTERING
        # With the variance among the covariates, a large audit is unbiased whatever the others are worth.
        others = [given - expected[:, RIGHT], missed, np.ones(len(given)), tokens, variance]
        doubts = _DOUBTS / np.clip(spans.mean(), 1e-3, 1)
        totals, residuals, weights = np.zeros(2), np.zeros((n, 2)), np.zeros((n, 2))
        seen = found[:, RIGHT], found[:, TRUE] - found[:, RIGHT]
        for k, size in enumerate((given, spans + spans.mean() + 1e-9)):
            weights[:, k], residuals[:, k] = _regressed(seen[k], np.column_stack([size, *others]), variance, doubts)
            plain = seen[k].sum() * size[n:].sum() / max(size[:n].sum(), 1e-300)
            totals[k] = _eased(plain, float(weights[:, k] @ seen[k]), np.inf if k else given[n:].sum())
        # The rest is itself a sample, so its score varies around what even a large audit would show.
        by_itself = residuals * np.sqrt(variance[n:].sum() / variance[:n].sum())
        rest = totals @ _RIGHT_AND_MISSED + given[n:].sum() * (np.arange(3) == GIVEN)
        return cls(found.sum(axis=0), rest, np.vstack([weights * residuals, by_itself]) @ _RIGHT_AND_MISSED)

    def rate(self, bottom: Floats) -> Estimate:
        """The right spans of the rest, as a share of those that the weights `bottom` count."""
        chances, total = float(self.found @ bottom), float(self.rest @ bottom)
        if chances <= 0 or total < 0.5:
            return UNKNOWN
        value, inflation = min(1.0, float(self.rest[RIGHT]) / total), 1 + min(chances / total, len(self.deviations))
        errors = (self.deviations[:, RIGHT] - value * self.deviations @ bottom) * chances / total
        student = float(stdtrit(len(self.deviations) / 2, 0.975)) / Z
        return share(value, chances, float(errors @ errors) / inflation, inflation * student**2)


def _eased(plain: float, regressed: float, most: float) -> float:
    """`regressed`, but slowing on its way from `plain`, so that it never reaches 0 or `most`."""
    room = most - plain if regressed > plain else -plain
    return regressed if np.isinf(room) else plain + room * np.tanh((regressed - plain) / room) if room else plain


def _regressed(seen: Floats, covariates: Floats, variance: Floats, doubts: Floats) -> tuple[Floats, Floats]:
    """[audited record]: the weights that give the rest's total, and the residuals of a ridge regression."""
    n, scale = len(seen), np.sqrt(variance)
    table = covariates / scale[:, None]
    first = table[:, :1]
    table[:, 1:] -= first * (first.T @ table[:, 1:]) / max((first**2).sum(), 1e-300)
    table /= np.sqrt((table**2).mean(axis=0)) + 1e-6
    solver = np.linalg.solve(table[:n].T @ table[:n] + np.diag(doubts), table[:n].T)
    # A record with much of the sample draws the fit toward itself, so its residual is too small.
    leverage = np.minimum(np.einsum("rc,cr->r", table[:n], solver), 0.9)
    residuals = seen - scale[:n] * (table[:n] @ (solver @ (seen / scale[:n])))
    return scale[n:] @ table[n:] @ solver / scale[:n], residuals / np.sqrt(1 - leverage)
