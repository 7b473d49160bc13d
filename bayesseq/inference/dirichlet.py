"""Dirichlet posteriors that store only the outcomes that occur."""

from typing import Any

import numpy as np

from bayesseq.core.arrays import Floats, Ints, sparse
from bayesseq.kernels.gamma import digamma_and_log_gamma
from bayesseq.kernels.jit import width_of
from bayesseq.kernels.rows import add_rows
from bayesseq.support.compiling import kernel


def sum_by(index: Ints, values: Any, size: int) -> Floats:
    """[size, column]: the rows of `values`, which may be a sparse array, added up by `index`."""
    totals = np.zeros((size, values.shape[1]))
    if isinstance(values, np.ndarray):
        values = np.ascontiguousarray(values, dtype=np.float64)
        taken = np.arange(len(index), dtype=np.int32)
        add_rows(width_of(values.shape[1]), values, taken, index.astype(np.int32), totals)
    else:
        totals = (sparse(1, index, np.arange(len(index)), (size, len(index))) @ values).toarray()
    return totals


class Dirichlets:
    """A Dirichlet for each group and column, with concentration = prior + counts.

    `prior` and `counts` are [outcome, column], and `group` gives each outcome's group. An outcome that
    never occurs need not be stored: its count stays zero, so it matters only through `prior_total`,
    [group, column], the prior summed over every possible outcome. A prior of zero forbids an outcome.
    """

    def __init__(
        self, prior: Floats, group: Ints | None = None, prior_total: Floats | None = None, counts: Floats | None = None
    ) -> None:
        self.prior = prior
        self.group = np.zeros(len(prior), dtype=np.int64) if group is None else group
        n_groups = int(self.group.max(initial=0)) + 1
        self.prior_total = sum_by(self.group, prior, n_groups) if prior_total is None else prior_total
        self.anchor: Floats | None = None
        self._log_prior_norm: float | None = None
        self.set_counts(np.zeros(prior.shape) if counts is None else counts)

    def hold(self, anchor: Floats) -> None:
        """Add `anchor`, [outcome, column], to the prior. From then on it is part of `counts`, too."""
        self.anchor, self._log_prior_norm = anchor, None

    def _norm(self, counts: Floats) -> tuple[Floats, float]:
        """E[log p] = digamma(concentration) - digamma(its group's total), and the log of the normalising constant."""
        logs, parts = digamma_and_log_gamma(self.prior + counts, overwrite=True)
        totals, wholes = digamma_and_log_gamma(self.prior_total + sum_by(self.group, counts, len(self.prior_total)))
        _subtract(logs, totals, self.group)
        return logs, wholes - parts

    def set_counts(self, counts: Floats) -> None:
        self.counts = counts if self.anchor is None else counts + self.anchor
        self.expected_log: Floats = counts  # so that the old logs are freed before the new ones are made
        """[outcome, column]"""
        self.expected_log, self._log_norm = self._norm(self.counts)

    @property
    def concentration(self) -> Floats:
        return self.prior + self.counts

    def kl(self) -> float:
        """KL(posterior || prior), summed over all the Dirichlets."""
        if self._log_prior_norm is None:
            self._log_prior_norm = self._norm(np.zeros(self.prior.shape) if self.anchor is None else self.anchor)[1]
        gained = _dot(self.counts, self.expected_log)
        gained -= 0 if self.anchor is None else _dot(self.anchor, self.expected_log)
        return self._log_norm - self._log_prior_norm + gained


@kernel
def _subtract(logs: Floats, totals: Floats, group: Ints) -> None:
    for row in range(len(logs)):
        for column in range(logs.shape[1]):
            if logs[row, column] > -np.inf:
                logs[row, column] -= totals[group[row], column]


@kernel
def _dot(counts: Floats, logs: Floats) -> float:
    total = 0.0
    for row in range(len(logs)):
        part = 0.0
        for column in range(logs.shape[1]):
            if logs[row, column] > -np.inf:
                part += counts[row, column] * logs[row, column]
        total += part
    return total
