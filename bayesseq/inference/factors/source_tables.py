"""A source's Dirichlets over the rows (source, context, outcome) that occur, with dense or with sparse counts."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from bayesseq.core.arrays import Floats, Ints, sparse
from bayesseq.inference.dirichlet import Dirichlets, sum_by
from bayesseq.kernels.gamma import digamma_and_log_gamma
from bayesseq.kernels.rows import Term

Prior = Callable[[Ints], tuple[Floats, Floats]]
"""Gives, for rows, each one's prior and its group's total."""


def distinct(rows: Ints) -> tuple[Ints, Ints]:
    """The sorted distinct rows, and where each given row is among them."""
    keys = np.ravel_multi_index(tuple(rows.T), tuple(rows.max(axis=0, initial=0) + 1))
    _, first, index = np.unique(keys, return_index=True, return_inverse=True)
    return rows[first], index


def scaled(counts: Any, factor: Floats | float) -> Any:
    """Dense or sparse `counts` times a number, or times a column of them."""
    if isinstance(counts, np.ndarray) or not np.ndim(factor):
        return counts * factor
    result = counts.copy()
    result.data *= np.repeat(np.ravel(factor), np.diff(result.indptr))
    return result


def sparse_sum_by(index: Ints, values: Any, size: int) -> Any:
    return sparse(1, index, np.arange(len(index)), (size, len(index))) @ scipy.sparse.csr_array(values)


class _Rows:
    """`index` finds each needed row, and each learned one follows in `_known`."""

    def _arrange(self, needed: Ints, learned: tuple[Ints, Any] | None) -> None:
        self.rows, index = distinct(needed if learned is None else np.vstack([needed, learned[0]]))
        self.index, self._known = index[: len(needed)], index[len(needed) :]
        self.group = distinct(self.rows[:, :2])[1]
        self.n_groups = int(self.group.max(initial=-1)) + 1


class SourceTable(Dirichlets, _Rows):
    """One group for each (source, context)."""

    def __init__(self, needed: Ints, prior: Prior, learned: tuple[Ints, Any] | None) -> None:
        self._arrange(needed, learned)
        values, totals = prior(self.rows)
        prior_total = np.zeros((self.n_groups, values.shape[1]))
        prior_total[self.group] = totals
        counts = None if learned is None else sum_by(self._known, learned[1], len(self.rows))
        super().__init__(values, self.group, prior_total, counts)

    def count(self, counts: Any) -> None:
        """Take `counts`, with one row for each needed row, as the table's expected counts."""
        self.set_counts(sum_by(self.index, counts, len(self.rows)))

    def terms(self) -> list[Term]:
        """The expected logs of the needed rows."""
        return [Term(self.expected_log, self.index, np.ones(len(self.index)))]


class SparseSourceTable(_Rows):
    """The same for very many sources and tags, where most expected counts are zero.

    An expected log is then that of the prior, which all sources of one tag set share, plus a correction for the
    entry's own count and one for its group's total. Only the corrections that are not zero are stored.
    """

    def __init__(self, needed: Ints, prior: Prior, learned: tuple[Ints, Any] | None, tag_set: Ints) -> None:
        """`tag_set` is [source]: sources with the same number have the same prior."""
        self._arrange(needed, learned)
        self._kind = distinct(np.column_stack([tag_set[self.rows[:, 0]], self.rows[:, 1:]]))[1]
        self._prior, totals = prior(self.rows[np.unique(self._kind, return_index=True)[1]])
        self._totals = np.ascontiguousarray(np.broadcast_to(totals, self._prior.shape))
        self._group_kind = self._kind[np.unique(self.group, return_index=True)[1]]
        self._at_prior = tuple(digamma_and_log_gamma(each)[0] for each in (self._prior, self._totals))
        self._members = sparse(1, self.group, np.arange(len(self.group)), (self.n_groups, len(self.group)))
        self.anchor: Any = None
        nothing = scipy.sparse.csr_array((len(self.rows), self._prior.shape[1]))
        self.set_counts(nothing if learned is None else sparse_sum_by(self._known, learned[1], len(self.rows)))

    def hold(self, anchor: Any) -> None:
        self.anchor = anchor
        vars(self).pop("_held", None)

    @cached_property
    def _held(self) -> float:
        return 0.0 if self.anchor is None else self._corrections(self.anchor)[2] + self._offset(self.anchor)

    def count(self, counts: Any) -> None:
        self.set_counts(sparse_sum_by(self.index, counts, len(self.rows)))

    def set_counts(self, counts: Any) -> None:
        self.counts = counts if self.anchor is None else counts + self.anchor
        vars(self).pop("_current", None)

    @cached_property
    def _current(self) -> tuple[Any, Any, float]:
        return self._corrections(self.counts)

    def _corrections(self, counts: Any) -> tuple[Any, Any, float]:
        """To digamma for rows and for groups; and the log of the normalising constant, but for its `_offset`."""
        by_row, parts = _gains(counts, self._kind, self._prior, self._at_prior[0])
        by_group, wholes = _gains(self._of_groups(counts), self._group_kind, self._totals, self._at_prior[1])
        return by_row, by_group, wholes - parts

    def _offset(self, counts: Any) -> float:
        """The same entries' log gammas at the prior."""
        parts = _log_gammas(counts, self._kind, self._prior)
        return parts - _log_gammas(self._of_groups(counts), self._group_kind, self._totals)

    def _of_groups(self, counts: Any) -> Any:
        return self._members @ counts

    def terms(self) -> list[Term]:
        ones, (by_row, by_group, _) = np.ones(len(self.index)), self._current
        return [
            Term(self._at_prior[0] - self._at_prior[1], self._kind[self.index], ones),
            Term(by_row, self.index, ones),
            Term(by_group, self.group[self.index], -ones),
        ]

    def kl(self) -> float:
        (by_row, by_group, log_norm), at_prior = self._current, self._at_prior[0] - self._at_prior[1]
        gained = self.counts if self.anchor is None else self.counts - self.anchor
        expected = gained.data @ at_prior[np.repeat(self._kind, np.diff(gained.indptr)), gained.indices]
        expected += gained.multiply(by_row).sum() - self._of_groups(gained).multiply(by_group).sum()
        return float(log_norm + self._offset(self.counts) - self._held + expected)


def _places(counts: Any, kind: Ints) -> Ints:
    """Where each entry lies in a flat table of [kind, tag]."""
    return np.repeat(kind * counts.shape[1], np.diff(counts.indptr)) + counts.indices


def _gains(counts: Any, kind: Ints, prior: Floats, at_prior: Floats) -> tuple[Any, float]:
    """What each count adds to digamma of its prior, and the sum of their log gammas."""
    places = _places(counts, kind)
    digammas, total = digamma_and_log_gamma(prior.take(places) + counts.data, overwrite=True)
    digammas -= at_prior.take(places)
    return type(counts)((digammas, counts.indices, counts.indptr), shape=counts.shape), total


def _log_gammas(counts: Any, kind: Ints, prior: Floats) -> float:
    return digamma_and_log_gamma(prior.take(_places(counts, kind)), overwrite=True)[1]
