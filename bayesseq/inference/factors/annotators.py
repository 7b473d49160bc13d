"""The five annotator models: how a source's tag depends on the true one.

Each supplies expected log likelihoods for its cells, a count update and its Dirichlet tables.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from bayesseq.core.arrays import Floats, Ints
from bayesseq.core.schema import Schema
from bayesseq.dataset.blocks import Cells
from bayesseq.inference import priors as prior_of
from bayesseq.inference.dirichlet import sum_by
from bayesseq.inference.factors.base import Learned, saved
from bayesseq.inference.factors.source_tables import SourceTable, SparseSourceTable
from bayesseq.inference.priors import Priors
from bayesseq.kernels.rows import Term
from bayesseq.support.folders import require

RIGHT, WRONG = 0, 1


def _rows(source: Ints, context: Ints | int, outcome: Ints | int) -> Ints:
    return np.stack(np.broadcast_arrays(source, context, outcome), axis=1).astype(np.int64)


class Annotator(ABC):
    """The tables of the sources in `cells`, starting from `learned` if that is given."""

    def __init__(
        self, cells: Cells, schema: Schema, priors: Priors, learned: Learned | None = None, *, sparse: bool = False
    ) -> None:
        self.cells, self.schema, self.priors, self.sparse = cells, schema, priors, sparse
        self.tables: dict[str, SourceTable | SparseSourceTable] = {}
        self._build(learned or {})

    @abstractmethod
    def _build(self, learned: Learned) -> None: ...

    @abstractmethod
    def terms(self) -> list[Term]:
        """Their sum is [cell, true tag]: E[log P(the cell's tag | the true tag, the cell's previous tag)]."""

    @abstractmethod
    def update(self, counts: Any) -> None:
        """Refit to `counts`, [cell, true tag], dense or sparse: how often each cell is expected with each true tag."""

    def _known(self, name: str, learned: Learned, columns: int) -> tuple[Ints, Any] | None:
        """A fitted table's rows, [row, (source, context, outcome)], and counts."""
        if (rows := saved(learned, f"{name}.rows", None, 3, kind=np.int64)) is None:
            return None
        size = self.schema.n_source_tags
        require((rows < [len(self.schema.sources), size, max(2, size)]).all(), f"bad index in {name}.rows")
        return rows, saved(learned, f"{name}.counts", len(rows), columns)


class Confusion(Annotator):
    """`cm`: a confusion matrix for each source."""

    name = "confusion"

    def _context(self) -> Ints | int:
        return 0

    def _build(self, learned: Learned) -> None:
        self._tag_sets, tag_set = np.unique(self.schema.uses, axis=0, return_inverse=True)
        self._tag_set = tag_set.ravel()
        known = self._known(self.name, learned, self.schema.n_tags)
        given = (_rows(self.cells.source, self._context(), self.cells.tag), self._prior, known)
        self.table = SparseSourceTable(*given, self._tag_set) if self.sparse else SourceTable(*given)
        self.tables[self.name] = self.table

    def _prior(self, rows: Ints) -> tuple[Floats, Floats]:
        values, totals = np.empty((2, len(rows), self.schema.n_tags))
        for number, uses in enumerate(self._tag_sets):
            chosen = self._tag_set[rows[:, 0]] == number
            confusion = prior_of.confusion_prior(self.priors, self.schema, uses)
            values[chosen] = self._pick(confusion, rows[chosen, 1], rows[chosen, 2])
            totals[chosen] = confusion.sum(axis=0)
        return values, totals

    def _pick(self, confusion: Floats, previous: Ints, tag: Ints) -> Floats:
        return confusion[tag]

    def terms(self) -> list[Term]:
        return self.table.terms()

    def update(self, counts: Any) -> None:
        self.table.count(counts)


class Sequential(Confusion):
    """`seq`: a confusion matrix for each source and each previous tag of its own (the paper's equation 1)."""

    name = "sequence"

    def _context(self) -> Ints | int:
        return self.cells.previous

    def _pick(self, confusion: Floats, previous: Ints, tag: Ints) -> Floats:
        return prior_of.sequence_prior(confusion, previous, tag)


class TagAccuracy(Annotator):
    """`cv`: one accuracy for each source and true tag, with errors spread evenly.

    A cell's scores are those of being wrong, with a bonus at the one true tag that would make it right.
    """

    def _width(self) -> int:
        return self.schema.n_tags

    def _build(self, learned: Learned) -> None:
        beta = prior_of.accuracy_prior(self.priors, self.schema.n_tags)[:, : self._width()]
        needed = np.vstack([_rows(self.cells.source, 0, RIGHT), _rows(self.cells.source, 0, WRONG)])
        self.accuracy = SourceTable(
            needed, lambda rows: (beta[rows[:, 2]], beta.sum(axis=0)), self._known("accuracy", learned, self._width())
        )
        self.tables["accuracy"] = self.accuracy
        self._right, self._wrong = np.split(self.accuracy.index, 2)
        self._column = np.minimum(self.cells.tag, self._width() - 1)

    def _spread(self) -> Floats:
        """[cell]: E[log P(its tag | it is not simply right)]."""
        return np.full(len(self.cells), -np.log(max(1, self.schema.n_tags - 1)))

    def _at_own_tag(self) -> tuple[Floats, Floats]:
        """[cell] twice: the logs of being right, and of going wrong to its tag, where its tag is the true one."""
        logs = self.accuracy.expected_log
        return logs[self._right, self._column], logs[self._wrong, self._column] + self._spread()

    def _bonus(self) -> Floats:
        return np.subtract(*self._at_own_tag())

    def terms(self) -> list[Term]:
        n_tags, logs = self.schema.n_tags, self.accuracy.expected_log
        return [
            Term(np.repeat(logs, n_tags // self._width(), axis=1), self._wrong, np.ones(len(self.cells))),
            Term(np.ones((1, n_tags)), 0 * self._wrong, self._spread()),
            Term(np.eye(n_tags), self.cells.tag, self._bonus()),
        ]

    def _on_own_tag(self, counts: Any) -> Floats:
        return counts[np.arange(len(self.cells)), self.cells.tag] if len(self.cells) else np.zeros(0)

    def _count_right(self, right: Floats, counts: Any) -> None:
        table = sum_by(self._wrong, counts, len(self.accuracy.rows))
        table = table if self._width() > 1 else table.sum(axis=1, keepdims=True)
        np.add.at(table, (self._right, self._column), right)
        np.subtract.at(table, (self._wrong, self._column), right)
        self.accuracy.set_counts(np.maximum(table, 0))

    def update(self, counts: Any) -> None:
        self._count_right(self._on_own_tag(counts), counts)


class Accuracy(TagAccuracy):
    """`acc`: one accuracy for each source."""

    def _width(self) -> int:
        return 1


class Spam(Accuracy):
    """`spam` (MACE): a source copies the truth, or else draws from a distribution of its own.

    Whether it copied is a hidden variable of each judgement, summed out given the true tag.
    """

    def _build(self, learned: Learned) -> None:
        super()._build(learned)
        each, total = prior_of.SPAM_PRIOR, prior_of.SPAM_PRIOR * self.schema.n_tags
        needed, known = _rows(self.cells.source, 0, self.cells.tag), self._known("habit", learned, 1)
        self.habit = SourceTable(needed, lambda rows: (np.full((len(rows), 1), each), np.array(total)), known)
        self.tables["habit"] = self.habit

    def _spread(self) -> Floats:
        return self.habit.expected_log[self.habit.index, 0]

    def _bonus(self) -> Floats:
        copied, drawn = self._at_own_tag()
        return np.logaddexp(copied, drawn) - drawn

    def update(self, counts: Any) -> None:
        copied = self._on_own_tag(counts) * -np.expm1(-self._bonus())
        self._count_right(copied, counts)
        self.habit.count(np.maximum(counts.sum(axis=1) - copied, 0)[:, None])


ANNOTATORS: dict[str, type[Annotator]] = {
    "seq": Sequential,
    "cm": Confusion,
    "cv": TagAccuracy,
    "acc": Accuracy,
    "spam": Spam,
}
