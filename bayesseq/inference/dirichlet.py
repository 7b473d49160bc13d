"""Dirichlet posteriors that store only the outcomes that occur."""

from __future__ import annotations

import numpy as np
from scipy.special import digamma, gammaln

from bayesseq.corpus import Floats, Ints


def sum_by(index: Ints, values: Floats, size: int) -> Floats:
    """[size, column]: the rows of `values` added up by `index`."""
    width = values.shape[1]
    flat = (index[:, None] * width + np.arange(width)).ravel()
    return np.bincount(flat, values.ravel(), size * width).astype(np.float64).reshape(size, width)


class Dirichlets:
    """A Dirichlet for each group and column, with concentration = prior + counts.

    `prior` and `counts` are [outcome, column], and `group` gives each outcome's group. An outcome that
    never occurs need not be stored: its count stays zero, so it matters only through `prior_total`,
    [group, column], the prior summed over every possible outcome. A prior of zero forbids an outcome.
    """

    def __init__(self, prior: Floats, group: Ints | None = None, prior_total: Floats | None = None) -> None:
        self.prior = prior
        self.group = np.zeros(len(prior), dtype=np.int64) if group is None else group
        n_groups = int(self.group.max(initial=0)) + 1
        self.prior_total = sum_by(self.group, prior, n_groups) if prior_total is None else prior_total
        self.possible = prior > 0
        self.anchor: Floats | None = None
        self._measure_prior(prior, self.prior_total)
        self.set_counts(np.zeros_like(prior))

    def hold(self, anchor: Floats) -> None:
        """Add `anchor`, [outcome, column], to the prior. From then on it is part of `counts`, too."""
        self.anchor = anchor
        self._measure_prior(self.prior + anchor, self.prior_total + sum_by(self.group, anchor, len(self.prior_total)))

    def _measure_prior(self, prior: Floats, total: Floats) -> None:
        self._log_prior_norm = gammaln(total[total > 0]).sum() - gammaln(prior[self.possible]).sum()

    def set_counts(self, counts: Floats) -> None:
        self.counts = counts = counts if self.anchor is None else counts + self.anchor
        self.concentration = self.prior + counts
        n_groups = len(self.prior_total)
        sums = counts.sum(axis=0, keepdims=True) if n_groups == 1 else sum_by(self.group, counts, n_groups)
        self.total = self.prior_total + sums
        self.expected_log: Floats = np.where(
            self.possible, digamma(self.concentration) - digamma(self.total)[self.group], -np.inf
        )
        """[outcome, column]: E[log p] = digamma(concentration) - digamma(its group's total)."""

    def mean(self) -> Floats:
        """[outcome, column]: E[p]."""
        return self.concentration / self.total[self.group]

    def kl(self) -> float:
        """KL(posterior || prior), summed over all the Dirichlets."""
        possible, gained = self.possible, self.counts if self.anchor is None else self.counts - self.anchor
        log_norm = gammaln(self.total[self.total > 0]).sum() - gammaln(self.concentration[possible]).sum()
        return float(log_norm - self._log_prior_norm + (gained[possible] * self.expected_log[possible]).sum())
