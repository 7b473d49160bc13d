"""95% intervals for figures made of sums over records, whose spans and tokens are not independent."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesseq.core.arrays import Floats

Z = 1.96
_FEW_EVENTS = 5
"""With this many errors, or hits if those are rarer, their observed clustering counts half."""


@dataclass(frozen=True)
class Estimate:
    """A figure with its interval. With nothing to go by there is no value."""

    value: float | None
    low: float
    high: float


UNKNOWN = Estimate(None, 0.0, 1.0)


def share(value: float, chances: float, spread: float, inflation: float = 1.0) -> Estimate:
    """Wilson's interval for a share of so many `chances`, with fewer of them where they come in clusters.

    `spread` is the sum over the records of (hits - value x chances) squared. The variance is raised by `inflation`.
    """
    if chances <= 0:
        return UNKNOWN
    events = chances * min(value, 1 - value)
    effect = (spread / max(value, 1 - value) + _FEW_EVENTS) / (events + _FEW_EVENTS)
    pull = Z**2 * effect * inflation / chances
    middle, reach = value + pull / 2, np.sqrt(pull * (value * (1 - value) + pull / 4))
    low, high = (float(middle + sign * reach) / (1 + pull) for sign in (-1, 1))
    return Estimate(value, min(value, max(0.0, low)), max(value, min(1.0, high)))


def as_f1(jaccard: Estimate) -> Estimate:
    """F1 is 2J / (1 + J), where J is the share of the spans of either side that both have."""
    value, low, high = (each and 2 * each / (1 + each) for each in vars(jaccard).values())
    return Estimate(value, low, high)


def f1_of(matches: Floats, spans: Floats) -> Estimate:
    """From each record's spans that both sides have, and those of the two sides added up."""
    either = spans - matches
    value = float(matches.sum() / max(either.sum(), 1e-300))
    return as_f1(share(value, float(either.sum()), float(((matches - value * either) ** 2).sum())))


def kappa_of(agreed: Floats, tokens: Floats, one: Any, other: Any) -> Estimate:
    """Agreement beyond chance, with the delta method's interval.

    `agreed` and `tokens` are [record], and `one` and `other` each side's counts, [record, value], dense or sparse.
    """
    total = tokens.sum()
    mine, theirs = (np.asarray(each.sum(axis=0)) / max(total, 1) for each in (one, other))
    observed, chance = agreed.sum() / max(total, 1), mine @ theirs
    if not total or chance > 1 - 1e-12:
        return Estimate(None, -1.0, 1.0)
    kappa, size = float((observed - chance) / (1 - chance)), np.count_nonzero(tokens)
    if size < 2:
        return Estimate(kappa, -1.0, 1.0)
    influence = agreed - observed * tokens - (1 - kappa) * (one @ theirs + other @ mine - 2 * chance * tokens)
    reach = Z * float(np.sqrt(influence @ influence * size / (size - 1)) / (total * (1 - chance)))
    # Where the two never differ, the variance is 0. The rule of three bounds what may have gone unseen.
    reach = max(reach, 3 / (3 + total * (1 - chance)))
    return Estimate(kappa, max(-1.0, kappa - reach), min(1.0, kappa + reach))
