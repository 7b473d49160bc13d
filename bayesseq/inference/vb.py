"""Variational Bayes: coordinate ascent on the ELBO."""

import logging
from dataclasses import dataclass, field

from bayesseq.dataset.dataset import Dataset
from bayesseq.inference.assembly import Assembly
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


def gold_leads(corpus: Dataset) -> bool:
    """Where most answers are in other tag sets a vote is a poor guide, and any gold should lead instead."""
    answers = corpus.census.answers
    return bool(2 * answers[corpus.schema.foreign].sum() > answers.sum() and corpus.census.gold_tokens)


def doubt_in(corpus: Dataset) -> float:
    """How much a token that is not gold counts in the start."""
    if not gold_leads(corpus):
        return 1.0
    n_gold = corpus.census.gold_tokens
    return min(1.0, _VOTE_BESIDE_GOLD * n_gold / max(1, corpus.census.tokens - n_gold))


def iterate(assembly: Assembly, advance: progress.Advance) -> History:
    """Go on from the counts that `assembly` last collected, until its settings say to stop."""
    history, settings = History(), assembly.settings
    least_gain = settings.tolerance * max(1, assembly.data.census.tokens)
    exact = all(factor.is_exact for factor in assembly.evidence)
    for left in reversed(range(settings.max_iterations)):
        assembly.update()
        going_on = history.record(assembly.collect(is_last=not left) - assembly.kl(), least_gain, exact=exact)
        advance(1)
        if not going_on:
            break
    return history
