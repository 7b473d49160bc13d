"""A source's Dirichlets over the rows (source, context, outcome) that occur, with dense or with sparse counts."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy

from bayesseq.core.arrays import Floats, Ints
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
    entries = scipy.sparse.csr_array(values).tocoo()
    return scipy.sparse.csr_array(
        (entries.data, (index[entries.row].astype(np.int32), entries.col)), shape=(size, values.shape[1])
    )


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
        self._totals = np.broadcast_to(totals, self._prior.shape)
        self._group_kind = self._kind[np.unique(self.group, return_index=True)[1]]
        self._at_prior = tuple(digamma_and_log_gamma(each)[0] for each in (self._prior, self._totals))
        self.anchor: Any = None
        self._held = 0.0
        nothing = scipy.sparse.csr_array((len(self.rows), self._prior.shape[1]))
        self.set_counts(nothing if learned is None else sparse_sum_by(self._known, learned[1], len(self.rows)))

    def hold(self, anchor: Any) -> None:
        self.anchor, self._held = anchor, self._corrections(anchor)[2]

    def count(self, counts: Any) -> None:
        self.set_counts(sparse_sum_by(self.index, counts, len(self.rows)))

    def set_counts(self, counts: Any) -> None:
        self.counts = counts if self.anchor is None else counts + self.anchor
        self._by_row, self._by_group, self._log_norm = self._corrections(self.counts)

    def _corrections(self, counts: Any) -> tuple[Any, Any, float]:
        """To digamma for rows and for groups, and to the log of the normalising constant."""
        by_row, parts = _gains(counts, self._kind, self._prior, self._at_prior[0])
        totals = sparse_sum_by(self.group, counts, self.n_groups)
        by_group, wholes = _gains(totals, self._group_kind, self._totals, self._at_prior[1])
        return by_row, by_group, wholes - parts

    def terms(self) -> list[Term]:
        ones = np.ones(len(self.index))
        return [
            Term(self._at_prior[0] - self._at_prior[1], self._kind[self.index], ones),
            Term(self._by_row, self.index, ones),
            Term(self._by_group, self.group[self.index], -ones),
        ]

    def kl(self) -> float:
        gained = self.counts if self.anchor is None else self.counts - self.anchor
        by_kind = sum_by(self._kind, gained, len(self._prior))
        at_prior = by_kind[by_kind != 0] @ (self._at_prior[0] - self._at_prior[1])[by_kind != 0]
        by_group = sparse_sum_by(self.group, gained, self.n_groups).multiply(self._by_group).sum()
        return float(self._log_norm - self._held + at_prior + gained.multiply(self._by_row).sum() - by_group)


def _gains(counts: Any, kind: Ints, prior: Floats, at_prior: Floats) -> tuple[Any, float]:
    """What each count adds to digamma of its prior, and all of them to log gamma."""
    places = (np.repeat(kind, np.diff(counts.indptr)), counts.indices)
    digammas, after = digamma_and_log_gamma(prior[places] + counts.data)
    gains = type(counts)((digammas - at_prior[places], counts.indices, counts.indptr), shape=counts.shape)
    return gains, after - digamma_and_log_gamma(prior[places])[1]
