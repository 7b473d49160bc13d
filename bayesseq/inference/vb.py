"""Variational Bayes: coordinate ascent on the ELBO."""

from __future__ import annotations

import logging
from dataclasses import dataclass, field, replace

from bayesseq.dataset.blocks import Fittable
from bayesseq.dataset.corpus import Whole
from bayesseq.inference.assembly import Assembly
from bayesseq.inference.auto.parts import gold_leads
from bayesseq.inference.settings import Settings, make_settings
from bayesseq.support import progress

logger = logging.getLogger(__name__)

_ROUNDING = 1e-10
_VOTE_BESIDE_GOLD = 0.02


@dataclass
class History:
    """The course of a fit."""

    elbo: list[float] = field(default_factory=list)
    """After each iteration: log Z minus the tables' KL terms."""
    stopped: str = "iteration limit"
    """"converged", "iteration limit", "bound fell", or "nothing to fit" for a vote."""

    @property
    def iterations(self) -> int:
        return len(self.elbo)

    def record(self, elbo: float, least_gain: float, *, exact: bool = True) -> bool:
        """Add an iteration's ELBO, and say whether to go on. A `least_gain` of zero never converges.

        Unless the steps are `exact`, a fall only shows that no more can be gained.
        """
        self.elbo.append(elbo)
        gain = elbo - self.elbo[-2] if len(self.elbo) > 1 else float("inf")
        if not gain >= -_ROUNDING * (1e4 + abs(elbo)) and least_gain and exact:
            logger.warning("the ELBO fell by %g at iteration %d", -gain, len(self.elbo))
            self.stopped = "bound fell"
        elif least_gain and gain < least_gain:
            self.stopped = "converged"
        return self.stopped == "iteration limit"


def fit(layout: Fittable, settings: Settings) -> tuple[Assembly, History]:
    """Fit a model, starting from a vote and, where its recipe says so, some iterations of IBCC."""
    if settings.model == "auto":
        with progress.task("Fitting auto", settings.max_iterations) as advance:
            assembly = Assembly(layout, settings)
            assembly.anchor(_doubt(layout.corpus))
            assembly.collect()
            return assembly, iterate(assembly, advance)
    start = Assembly(layout, make_settings("mv"))
    if settings.annotator is None:
        return start, History([start.collect()], "nothing to fit")
    n_start, doubt = settings.recipe.start_iterations, _doubt(layout.corpus)
    with progress.task(f"Fitting {settings.model}", n_start + settings.max_iterations) as advance:
        if n_start:
            ibcc = Assembly(layout, replace(make_settings("ibcc"), priors=settings.priors))
            for _ in range(n_start):
                ibcc.collect(start, doubt)
                ibcc.update()
                start = ibcc
                advance(1)
        assembly = Assembly(layout, settings)
        assembly.collect(start, doubt)
        return assembly, iterate(assembly, advance)


def _doubt(corpus: Whole) -> float:
    """How much a token that is not gold counts in the start."""
    if not gold_leads(corpus):
        return 1.0
    n_gold = corpus.census.gold_tokens
    return min(1.0, _VOTE_BESIDE_GOLD * n_gold / max(1, corpus.census.tokens - n_gold))


def iterate(assembly: Assembly, advance: progress.Advance) -> History:
    """Go on from the counts that `assembly` last collected, until its settings say to stop."""
    history, settings = History(), assembly.settings
    least_gain = settings.tolerance * max(1, assembly.layout.corpus.census.tokens)
    for _ in range(settings.max_iterations):
        assembly.update()
        going_on = history.record(assembly.collect() - assembly.kl(), least_gain, exact=not assembly.sources.sparse)
        advance(1)
        if not going_on:
            break
    return history
