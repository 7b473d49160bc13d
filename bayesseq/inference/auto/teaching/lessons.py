"""A regression on sets of spans, fitted to the gold. Its offset is what `auto` says without gold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import scipy

from bayesseq.core.arrays import Floats, Ints, sparse
from bayesseq.core.labelling import Spans
from bayesseq.inference.auto.teaching.features import STRONG, features, untaught_scores
from bayesseq.inference.auto.teaching.proposals import Memory, Proposals
from bayesseq.inference.auto.teaching.sheet import Sheet
from bayesseq.inference.auto.teaching.spelling import Spelling
from bayesseq.inference.factors.base import Learned, saved
from bayesseq.kernels.span_sets import set_marginals
from bayesseq.kernels.thresholds import best_first
from bayesseq.support.folders import require

CUT = 0.36
"""The most that a new span needs. F1 is best at half its own value, so the cut is lower where that is low."""
LOYALTY = 1.35
"""The factor in favour of a span that was chosen before, since a little gold may mislead."""
_FOUND = 0.9
"""The share of the true spans that are among the proposals, in a typical input."""
_SETTLING = 20
"""With this many gold spans, the cut has gone half way from `CUT` to what the probabilities suggest."""
_FEW_RECORDS = 5
"""With this many gold records the weights count half. A record's mistakes are alike, so a few records mislead."""
_FORCED = 50.0


class Verdict(NamedTuple):
    """What the lessons make of a sheet. Each is [span]."""

    spans: Spans
    probability: Floats
    was_chosen: np.ndarray

    def chosen(self, cut: float, loyalty: float = LOYALTY) -> np.ndarray:
        """Those that reach `cut`, best first and without overlap."""
        merit = (self.probability * np.where(self.was_chosen, loyalty, 1)).round(9)
        return best_first(*self.spans[:2], merit, merit >= cut)

    def expectations(self) -> Floats:
        """How many of its choices are right, and how many spans the choices and the truth have together."""
        chosen = self.chosen(CUT, 1)
        return np.array([self.probability[chosen].sum(), chosen.sum() + self.probability.sum()])


@dataclass(frozen=True, eq=False)
class Lessons:
    memory: Memory
    keys: Ints
    """The features that the gold's records have, sorted."""
    weights: Floats
    cut: float = CUT

    @classmethod
    def fitted(cls, sheets: Sequence[Sheet], spelling: Spelling) -> Self:
        """The most probable weights. Where the gold leaves tokens open, every set that it allows counts as right."""
        memory, entries, rows = Memory.of(sheets, spelling), [], []
        first_row = first_token = first_record = 0
        for sheet in sheets:
            words = spelling.take(sheet.words)
            own = Proposals.of(sheet, words.lower, memory)
            entries += [(each.rows + first_row, each.keys, each.values) for each in features(sheet, own, words)]
            (start, end, _), (allowed, n_gold) = own.spans, sheet.against_gold(own.spans)
            record = np.where(own.spread(np.ones_like(sheet.is_chosen)), sheet.record_of(start) + first_record, -1)
            demand = np.where(allowed, _FORCED * n_gold, -np.inf)
            rows.append((start + first_token, end + first_token, untaught_scores(sheet, own), demand, record))
            first_row, first_token = first_row + len(start), first_token + len(sheet.words)
            first_record += len(sheet.readers)
        row, key, value = map(np.concatenate, zip(*entries, strict=True))
        start, end, offset, demand, record = map(np.concatenate, zip(*rows, strict=True))
        keys, column = np.unique(key, return_inverse=True)
        # Each record has a weight of its own, so that one odd record does not pass for a habit.
        given = np.flatnonzero(record >= 0)
        table = sparse(value, row, column, (first_row, len(keys)))
        table = scipy.sparse.hstack([table, sparse(STRONG, given, record[given], (first_row, first_record))], "csr")
        weights = _most_probable(table, start, end, offset, demand)[: len(keys)]
        return cls(memory, keys, weights * first_record / (first_record + _FEW_RECORDS))

    def verdict(self, sheet: Sheet, spelling: Spelling) -> Verdict:
        words = spelling.take(sheet.words)
        own = Proposals.of(sheet, words.lower, self.memory)
        scores = untaught_scores(sheet, own)
        for rows, keys, values in features(sheet, own, words) if len(self.keys) else ():
            place = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
            scores += np.bincount(rows, values * self.weights[place] * (self.keys[place] == keys), len(scores))
        return Verdict(own.spans, set_marginals(*own.spans[:2], scores)[1], own.spread(sheet.is_chosen))

    def with_cut(self, right: float, together: float) -> Self:
        """From the `expectations` of all the input. The gold's own F1 would mislead where a queue chose it."""
        n_gold = self.memory.names[:, 4].sum()
        suggested = min(CUT, _FOUND * (right + CUT) / (together + _FOUND))
        return replace(self, cut=CUT + (suggested - CUT) * n_gold / (n_gold + _SETTLING))

    def arrays(self) -> dict[str, np.ndarray]:
        own = self.memory._asdict() | {"keys": self.keys, "weights": self.weights, "cut": np.array([self.cut])}
        return {f"lessons.{name}": array for name, array in own.items()}

    @classmethod
    def read(cls, learned: Learned, n_types: int) -> Self:
        names = saved(learned, "lessons.names", None, 5, kind=np.int64, least=-np.inf)
        confusions = saved(learned, "lessons.confusions", None, 2, kind=np.int64)
        kinds, lengths = np.append(confusions, names[:, 3]), names[:, 1]
        require(((kinds >= 0) & (kinds < n_types)).all() and ((lengths > 0) & (lengths < 2**31)).all(), "bad lessons")
        keys = saved(learned, "lessons.keys", None, kind=np.int64, least=-np.inf)
        weights = saved(learned, "lessons.weights", len(keys), least=-np.inf)
        return cls(Memory(names, confusions), keys, weights, float(saved(learned, "lessons.cut", 1)[0]))


def _most_probable(table: scipy.sparse.csr_array, start: Ints, end: Ints, offset: Floats, demand: Floats) -> Floats:
    """The weights of the columns of `table`. The gold's sets are those that remain when `demand` joins the scores."""
    allowed, transposed = np.flatnonzero(np.isfinite(demand)), table.T.tocsr()
    constant = set_marginals(start[allowed], end[allowed], (offset + demand)[allowed])[0]

    def loss(weights: Floats) -> tuple[float, Floats]:
        scores = offset + table @ weights
        log_z, excess = set_marginals(start, end, scores)
        log_gold, right = set_marginals(start[allowed], end[allowed], (scores + demand)[allowed])
        excess[allowed] -= right
        return log_z - (log_gold - constant) + float(weights @ weights) / 2, transposed @ excess + weights

    found = scipy.optimize.minimize(loss, np.zeros(table.shape[1]), jac=True, method="L-BFGS-B", tol=1e-9)
    return found.x
