"""A chain and its factors, put together for one dataset."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from bayesseq.core.arrays import Floats
from bayesseq.inference.factors.base import Factor, Setup, saved
from bayesseq.inference.sweep import Sweep
from bayesseq.inference.transitions import Markov, Uniform


class Assembly:
    def __init__(self, setup: Setup, transitions: Uniform, evidence: list[Factor]) -> None:
        self.data, self.settings, self.n_words = setup.data, setup.settings, setup.n_words
        self.transitions, self.evidence = transitions, evidence
        if transitions.table is not None and setup.learned:
            transitions.table.set_counts(saved(setup.learned, "transitions.counts", *transitions.table.prior.shape))

    @property
    def temperature(self) -> float:
        return math.prod(factor.temperature for factor in self.evidence)

    def tables(self) -> dict[str, Any]:
        own = {} if self.transitions.table is None else {"transitions": self.transitions.table}
        return own | {name: table for factor in self.evidence for name, table in factor.tables().items()}

    def collect(self, start: Self | None = None, doubt: float = 1.0, *, is_last: bool = False) -> float:
        """Collect expected counts under this model's posterior, or under `start`'s. Returns log Z.

        If it `is_last`, no `update` may follow, and only that is worked out.
        """
        origin = start or self
        needs_legal_paths = isinstance(self.transitions, Markov)
        steps = origin.transitions.legal_steps() if needs_legal_paths else origin.transitions.steps()
        if is_last:
            return self.data.sweep(Sweep(steps, origin.evidence, (), counts_steps=False))[0]
        return self.collect_under(steps, origin.evidence, doubt)

    def collect_under(self, steps: Floats, evidence: Sequence[Factor], doubt: float) -> float:
        log_z, self._step_counts, *self._totals = self.data.sweep(Sweep(steps, evidence, self.evidence, doubt))
        return log_z

    def update(self) -> None:
        """Refit every table to the counts last collected, which uses those up."""
        self.transitions.update(self._step_counts)
        for factor in self.evidence:
            factor.update(self._totals.pop(0))

    def kl(self) -> float:
        return sum(table.kl() for table in self.tables().values()) + sum(each.penalty() for each in self.evidence)

    def learned(self) -> dict[str, np.ndarray]:
        """The arrays from which an equal assembly can be made, for this dataset or another."""
        arrays = {name: array for factor in self.evidence for name, array in factor.arrays().items()}
        for name, table in self.tables().items():
            arrays[f"{name}.counts"] = table.counts
            if table.anchor is not None:
                arrays[f"{name}.anchor"] = table.anchor
            if hasattr(table, "rows"):
                arrays[f"{name}.rows"] = table.rows
        return arrays
