"""The five annotator models: how a source's tag depends on the true one.

Each supplies expected log likelihoods for its cells, a count update and its Dirichlet tables.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping

import numpy as np

from bayesseq.corpus import Floats, Ints
from bayesseq.inference import priors as prior_of
from bayesseq.inference.blocks import Cells
from bayesseq.inference.dirichlet import Dirichlets, sum_by
from bayesseq.inference.priors import Priors
from bayesseq.schema import Schema

Learned = Mapping[str, np.ndarray]
"""Arrays by name: for a source table, "NAME.rows" ([row, 3]) and "NAME.counts" ([row, column])."""

RIGHT, WRONG = 0, 1


class SourceTable(Dirichlets):
    """Dirichlets with one group for each (source, context), over the rows (source, context, outcome)."""

    def __init__(
        self,
        needed: Ints,
        prior: Callable[[Ints], tuple[Floats, Floats]],
        learned: tuple[Ints, Floats] | None,
    ) -> None:
        """`prior` gives, for rows, each one's prior and its group's total. `index` finds each needed row."""
        rows = needed if learned is None else np.vstack([needed, learned[0]])
        self.rows, index = _distinct(rows)
        self.index = index[: len(needed)]
        groups, group = _distinct(self.rows[:, :2])
        values, totals = prior(self.rows)
        prior_total = np.zeros((len(groups), values.shape[1]))
        prior_total[group] = totals
        super().__init__(values, group, prior_total)
        if learned is not None:
            self.set_counts(sum_by(index[len(needed) :], learned[1], len(self.rows)))

    def count(self, counts: Floats) -> None:
        """Take `counts`, with one row for each needed row, as the table's expected counts."""
        self.set_counts(sum_by(self.index, counts, len(self.rows)))


def _distinct(rows: Ints) -> tuple[Ints, Ints]:
    """The sorted distinct rows, and where each given row is among them."""
    keys = np.ravel_multi_index(tuple(rows.T), tuple(rows.max(axis=0, initial=0) + 1))
    _, first, index = np.unique(keys, return_index=True, return_inverse=True)
    return rows[first], index


def _rows(source: Ints, context: Ints | int, outcome: Ints | int) -> Ints:
    return np.stack(np.broadcast_arrays(source, context, outcome), axis=1).astype(np.int64)


class Annotator(ABC):
    """The tables of the sources in `cells`, starting from `learned` if that is given."""

    def __init__(self, cells: Cells, schema: Schema, priors: Priors, learned: Learned | None = None) -> None:
        self.cells, self.schema, self.priors, self._learned = cells, schema, priors, learned or {}
        self.tables: dict[str, SourceTable] = {}
        self._build()

    def _table(self, name: str, needed: Ints, prior: Callable[[Ints], tuple[Floats, Floats]]) -> SourceTable:
        rows = self._learned.get(f"{name}.rows")
        learned = None if rows is None else (rows, self._learned[f"{name}.counts"])
        self.tables[name] = SourceTable(needed, prior, learned)
        return self.tables[name]

    @abstractmethod
    def _build(self) -> None: ...

    @abstractmethod
    def expected_log(self) -> Floats:
        """[cell, true tag]: E[log P(the cell's tag | the true tag, the cell's previous tag)]."""

    @abstractmethod
    def update(self, counts: Floats) -> None:
        """Refit to `counts`, [cell, true tag]: how often each cell is expected with each true tag."""


class Confusion(Annotator):
    """`cm`: a confusion matrix for each source."""

    def _build(self) -> None:
        self.table = self._table("confusion", _rows(self.cells.source, 0, self.cells.tag), self._prior)

    def _prior(self, rows: Ints) -> tuple[Floats, Floats]:
        values, totals = np.empty((2, len(rows), self.schema.n_tags))
        tag_sets, tag_set = np.unique(self.schema.uses, axis=0, return_inverse=True)
        for number, uses in enumerate(tag_sets):
            chosen = tag_set.ravel()[rows[:, 0]] == number
            confusion = prior_of.confusion_prior(self.priors, self.schema, uses)
            values[chosen] = self._pick(confusion, rows[chosen, 1], rows[chosen, 2])
            totals[chosen] = confusion.sum(axis=0)
        return values, totals

    def _pick(self, confusion: Floats, previous: Ints, tag: Ints) -> Floats:
        return confusion[tag]

    def expected_log(self) -> Floats:
        return self.table.expected_log[self.table.index]

    def update(self, counts: Floats) -> None:
        self.table.count(counts)


class Sequential(Confusion):
    """`seq`: a confusion matrix for each source and each previous tag of its own (the paper's equation 1)."""

    def _build(self) -> None:
        cells = self.cells
        self.table = self._table("sequence", _rows(cells.source, cells.previous, cells.tag), self._prior)

    def _pick(self, confusion: Floats, previous: Ints, tag: Ints) -> Floats:
        return prior_of.sequence_prior(confusion, previous, tag)


class TagAccuracy(Annotator):
    """`cv`: one accuracy for each source and true tag, with errors spread evenly."""

    def _width(self) -> int:
        return self.schema.n_tags

    def _build(self) -> None:
        beta = prior_of.accuracy_prior(self.priors, self.schema.n_tags)[:, : self._width()]
        needed = np.vstack([_rows(self.cells.source, 0, RIGHT), _rows(self.cells.source, 0, WRONG)])
        self.accuracy = self._table("accuracy", needed, lambda rows: (beta[rows[:, 2]], beta.sum(axis=0)))
        self.is_right = self.cells.tag[:, None] == np.arange(self.schema.n_tags)

    def _right_and_wrong(self) -> list[Floats]:
        return np.split(self.accuracy.expected_log[self.accuracy.index], 2)

    def _count_right(self, right: Floats, counts: Floats) -> None:
        both = np.vstack([right, counts - right])
        self.accuracy.count(both if self._width() > 1 else both.sum(axis=1, keepdims=True))

    def expected_log(self) -> Floats:
        right, wrong = self._right_and_wrong()
        return np.where(self.is_right, right, wrong - np.log(max(1, self.schema.n_tags - 1)))

    def update(self, counts: Floats) -> None:
        self._count_right(counts * self.is_right, counts)


class Accuracy(TagAccuracy):
    """`acc`: one accuracy for each source."""

    def _width(self) -> int:
        return 1


class Spam(Accuracy):
    """`spam` (MACE): a source copies the truth, or else draws from a distribution of its own.

    Whether it copied is a hidden variable of each judgement, summed out given the true tag.
    """

    def _build(self) -> None:
        super()._build()
        each, total = prior_of.SPAM_PRIOR, prior_of.SPAM_PRIOR * self.schema.n_tags
        needed = _rows(self.cells.source, 0, self.cells.tag)
        self.habit = self._table("habit", needed, lambda rows: (np.full((len(rows), 1), each), np.array(total)))

    def _copied_and_drawn(self) -> tuple[Floats, Floats]:
        copies, draws = self._right_and_wrong()
        return np.where(self.is_right, copies, -np.inf), draws + self.habit.expected_log[self.habit.index]

    def expected_log(self) -> Floats:
        return np.logaddexp(*self._copied_and_drawn())

    def update(self, counts: Floats) -> None:
        copied = counts * np.exp(self._copied_and_drawn()[0] - self.expected_log())
        self._count_right(copied, counts)
        self.habit.count((counts - copied).sum(axis=1, keepdims=True))


ANNOTATORS: dict[str, type[Annotator]] = {
    "seq": Sequential,
    "cm": Confusion,
    "cv": TagAccuracy,
    "acc": Accuracy,
    "spam": Spam,
}
