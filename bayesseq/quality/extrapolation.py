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
_DOUBTS = np.array([1e-9, 15, 15, 15, 15, 100])
"""For each covariate, the number of audited records with which it gets half its say. The first is never doubted."""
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
        variance = (given + missed + 1) ** _CLUSTERING
        # With the variance among the covariates, a large audit is unbiased whatever the others are worth.
        others = [given - expected[:, RIGHT], missed, np.ones(len(given)), tokens, variance]
        totals, residuals, weights = np.zeros(2), np.zeros((n, 2)), np.zeros((n, 2))
        seen = found[:, RIGHT], found[:, TRUE] - found[:, RIGHT]
        for k, size in enumerate((given, given + missed + (given + missed).mean() + 1e-9)):
            weights[:, k], residuals[:, k] = _regressed(seen[k], np.column_stack([size, *others]), variance)
            totals[k] = max(float(weights[:, k] @ seen[k]), 0.0)
        totals[0] = min(totals[0], given[n:].sum())
        # The rest is itself a sample, so its score varies around what even a large audit would show.
        by_itself = residuals * np.sqrt(variance[n:].sum() / variance[:n].sum())
        rest = totals @ _RIGHT_AND_MISSED + given[n:].sum() * (np.arange(3) == GIVEN)
        return cls(found.sum(axis=0), rest, np.vstack([weights * residuals, by_itself]) @ _RIGHT_AND_MISSED)

    def rate(self, bottom: Floats) -> Estimate:
        """The right spans of the rest, as a share of those that the weights `bottom` count."""
        chances, total = float(self.found @ bottom), float(self.rest @ bottom)
        if chances <= 0 or total <= 0:
            return UNKNOWN
        value, inflation = min(1.0, float(self.rest[RIGHT]) / total), 1 + min(chances / total, len(self.deviations))
        errors = (self.deviations[:, RIGHT] - value * self.deviations @ bottom) * chances / total
        student = stdtrit(len(self.deviations) / 2, 0.975) / Z
        return share(value, chances, float(errors @ errors) / inflation, inflation * student**2)


def _regressed(seen: Floats, covariates: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """[audited record]: the weights that give the rest's total, and the residuals of a ridge regression."""
    n, scale = len(seen), np.sqrt(variance)
    table = covariates / scale[:, None]
    first = table[:, :1]
    table[:, 1:] -= first * (first.T @ table[:, 1:]) / max((first**2).sum(), 1e-300)
    table /= np.sqrt((table**2).mean(axis=0)) + 1e-6
    solver = np.linalg.solve(table[:n].T @ table[:n] + np.diag(_DOUBTS), table[:n].T)
    # A record with much of the sample draws the fit toward itself, so its residual is too small.
    leverage = np.minimum(np.einsum("rc,cr->r", table[:n], solver), 0.9)
    residuals = seen - scale[:n] * (table[:n] @ (solver @ (seen / scale[:n])))
    return scale[n:] @ table[n:] @ solver / scale[:n], residuals / np.sqrt(1 - leverage)
