"""A source's kind of error in plain words. A fault is named only when its rate is surely above a careful source's."""

import math
from collections import Counter
from collections.abc import Mapping

_FEWEST = 5
_RATES = {
    "missed": ("misses spans", 0.2),
    "invented": ("invents spans", 0.12),
    "too short": ("cuts spans short", 0.08),
    "too long": ("makes spans too long", 0.08),
}
_CONFUSED = 0.07

Outcomes = Mapping[tuple[str, str | None, str | None], int]
"""By (outcome, the true type, the source's type)."""


def _surely_above(count: int, total: int, rate: float) -> bool:
    return count >= _FEWEST and count > rate * total and chance_below(rate, count + 0.5, total - count + 0.5) < 0.025


def chance_below(x: float, a: float, b: float) -> float:
    """Under Beta(a, b), for an x that is about its mean or less. Importing scipy's takes as long as all the ratings."""
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    total, term, step = 0.0, math.exp(a * math.log(x) + b * math.log1p(-x) - log_beta) / a, 0
    while term > 1e-16 * total:
        total, term, step = total + term, term * (a + b + step) * x / (a + 1 + step), step + 1
    return total


def name_faults(outcomes: Outcomes) -> list[str]:
    """The commonest first."""
    totals, found, confused = Counter[str](), Counter[str | None](), Counter[tuple[str, ...]]()
    for (outcome, true, given), count in outcomes.items():
        totals[outcome] += count
        if true and given:
            found[true] += count
            confused[tuple(sorted([true, given]))] += count * (true != given)
    chances = dict.fromkeys(_RATES, found.total()) | {
        key: found.total() + totals[key] for key in ("missed", "invented")
    }
    faults = {
        words: totals[key] for key, (words, rate) in _RATES.items() if _surely_above(totals[key], chances[key], rate)
    }
    for (one, other), count in confused.most_common(1):
        if _surely_above(count, found[one] + found[other], _CONFUSED):
            faults[f"confuses {one} and {other}"] = count
    return sorted(faults, key=lambda words: -faults[words])
