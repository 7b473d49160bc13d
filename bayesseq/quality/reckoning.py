"""From a source's tallies to its precision, recall and F1, each with an interval. docs/review.md gives the method."""

from collections.abc import Callable

import numpy as np

from bayesseq.core.arrays import Floats, expit, logit
from bayesseq.metrics.intervals import Z
from bayesseq.quality.referee import Tallies

_SHARED = 0.1
"""In log odds: about how much too high the references are, through mistakes that the sources share."""
_MARGINS = np.array([0.7, 0.3])
"""In log odds: how far below and above the references the truth may lie."""
_PRIOR_SPANS = 4
"""Each estimate starts from this many spans at the rate of all sources, so that two lucky spans do not top the list."""
_FEWEST_GOLD = 5
"""Where other sources show nothing, it takes this many spans with gold to give a figure."""
_CLUSTERING = 1.5
"""Spans of one record err together, so this many count as one."""
_UNLIKE = 0.35
"""In log odds: how much worse the rest may be than chosen gold shows, as shared mistakes look easy to a queue."""
_POOLING = 100
"""With this many marks in gold records, half of what the references are off for all sources is applied to each."""
_TAILS = 4
"""The degrees of freedom of the prior that gold updates. Its heavy tails let gold overrule the references."""
_REACH = 2.7764451051977934
"""95% of that distribution lies within this."""
_STEPS = np.linspace(-3, 3, 121)

Chances = Callable[[Floats, Floats, Floats], Floats]
"""What a source's hits are divided by, from those, its spans and the true spans."""


def figures(tallies: Tallies, is_gold_random: bool) -> Floats:
    """[(precision, recall, F1), (value, low, high), source, column]. A value that cannot be told is NaN."""
    precision = _reckoned(tallies, is_gold_random, lambda hits, marked, true: marked)
    recall = _reckoned(tallies, is_gold_random, lambda hits, marked, true: true)
    jaccard = _reckoned(tallies, is_gold_random, lambda hits, marked, true: marked + true - hits)
    f1 = 2 * jaccard / (1 + jaccard)
    both = 2 * precision[0] * recall[0] / np.maximum(precision[0] + recall[0], 1e-300)
    f1[0] = np.where(np.isnan(both + f1[0]), f1[0], both)  # each was drawn toward the mean on its own
    return np.array([precision, recall, [f1[0], np.fmin(f1[1], f1[0]), np.fmax(f1[2], f1[0])]])


def _reckoned(t: Tallies, is_gold_random: bool, chances_of: Chances) -> Floats:
    def counts(hits: Floats, true: Floats) -> Floats:
        return np.array([hits, chances_of(hits, t.marked, np.maximum(true, hits))])

    # Each is [(hits, chances), has gold, has a witness, source, column].
    stern = counts(t.hits_by_others, t.true_by_others)
    kind = counts(t.hits_by_consensus + t.unchecked, t.true_by_consensus + t.unchecked - t.unchecked_kept)
    hits = (t.hits_by_others + t.hits_by_consensus) / 2 + t.unchecked_kept
    middle = counts(hits, (t.true_by_others + t.true_by_consensus) / 2)
    gold = counts(t.hits_by_gold, t.true_by_gold)[:, 1].sum(axis=1)

    # The records without gold give the rate, unless all that have a witness also have gold.
    share = np.array([np.ones_like(gold[0]), middle[1, 0, 1] == 0])
    stern_seen, kind_seen, seen = ((each[:, :, 1] * share).sum(axis=1) for each in (stern, kind, middle))
    is_shown = (seen[1] >= 0.5) & (2 * t.unchecked[:, 1].sum(axis=0) <= t.marked[:, 1].sum(axis=0))
    usual = (seen[0].sum(axis=0) + 1) / (seen[1].sum(axis=0) + 2)
    centre = logit(np.where(is_shown, (seen[0] + _PRIOR_SPANS * usual) / (seen[1] + _PRIOR_SPANS), 0.5)) - _SHARED
    ends = np.sort([_odds(*stern_seen), _odds(*kind_seen)], axis=0)
    doubt = np.maximum([centre - ends[0] + _MARGINS[0], ends[1] - centre + _MARGINS[1]], _MARGINS[1])
    chance = Z * np.sqrt(_CLUSTERING * (1 / (seen[0] + 0.5) + 1 / (seen[1] - seen[0] + 0.5)))
    reach = np.where(is_shown, np.hypot(doubt, chance), logit(0.99))
    shifts = np.array([np.zeros_like(centre), -reach[0], reach[1]])

    # Gold shows how far off the references are. It may be the hardest records, so its own rate would mislead.
    told = gold[1] > 0
    foreseen = middle[:, 1, 1] + middle[1, 1, 0] * np.array([expit(centre), np.ones_like(centre)])
    expected = np.where(is_shown, _odds(*foreseen) - _SHARED, centre)
    all_gold, all_foreseen = ((each * is_shown).sum(axis=1) for each in (gold, foreseen))
    common = is_shown * (_odds(*all_gold) - _odds(*all_foreseen) + _SHARED) * all_gold[1] / (all_gold[1] + _POOLING)
    centre, expected = centre + common, expected + common
    shifts[:, told] = _shifts(reach[:, told], expected[told], *gold[:, told] / _CLUSTERING)
    if not is_gold_random:
        shifts[1] = shifts[0] - np.hypot(shifts[0] - shifts[1], _UNLIKE * told)
        shifts[2, ~is_shown] = np.inf  # nothing tells hard records from easy ones, so the rest may be flawless
    rest = middle[1, 0].sum(axis=0)
    rates = (gold[0] + rest * expit(centre + shifts)) / np.maximum(gold[1] + rest, 1e-300)
    # No error that was seen, or no hit, leaves that end open.
    rates[1] *= seen[0] + gold[0] > 0
    rates[2, (seen[0] == seen[1]) & (gold[0] == gold[1])] = 1
    is_known = is_shown & (gold[1] + rest > 0) | (gold[1] >= _FEWEST_GOLD)
    return np.where(is_known, rates, np.array([np.nan, 0, 1])[:, None, None])


def _odds(hits: Floats, chances: Floats) -> Floats:
    return logit((hits + 0.5) / (chances + 1))


def _shifts(reach: Floats, expected: Floats, hits: Floats, chances: Floats) -> Floats:
    """[(median, low, high), cell]: the posterior of the error in log odds, whose prior has 95% within `reach`."""
    shift = np.where(_STEPS < 0, reach[0][:, None], reach[1][:, None]) * _STEPS
    odds = expected[:, None] + shift
    logs = hits[:, None] * odds - chances[:, None] * np.logaddexp(0, odds)
    logs -= (_TAILS + 1) / 2 * np.log1p((_STEPS * _REACH) ** 2 / _TAILS)
    below = np.exp(logs - logs.max(axis=1, keepdims=True)).cumsum(axis=1)
    places = [(below < level * below[:, -1:]).sum(axis=1) for level in (0.5, 0.025, 0.975)]
    return shift[np.arange(len(shift)), np.clip(places + np.array([[0], [-1], [1]]), 0, len(_STEPS) - 1)]
