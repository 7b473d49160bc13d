"""A word for what each source is like. It is for the user to read, and plays no part in the fit."""

from dataclasses import replace

import numpy as np

from bayesseq.core.arrays import OPEN, Ints
from bayesseq.inference.auto.panel import Panel
from bayesseq.inference.auto.rates import CAREFUL, Tallies
from bayesseq.inference.auto.trust import COPY, JUDGE, NOISE, RULE, Trust

_SAME = 0.97
_FEWEST = 10
"""Mistakes to be shared by a copy, and words to be marked again by a rule."""
_STEADY = 0.6


def described(trust: Trust, panel: Panel, fared: Tallies) -> Trust:
    """`trust` with its `kind` and `original`. A rule misses much, and yet marks a word wherever it occurs."""
    overlaps = panel.overlaps
    is_noise = panel.purpose < 0.5
    original = _originals(
        panel, ~is_noise & (fared.errors >= np.maximum(_FEWEST, (1 - _SAME) * fared.marks.sum(axis=1)))
    )
    recall = fared.found.sum(axis=1) / np.maximum((fared.chances * (fared.marks > 0)).sum(axis=1), 1)
    is_steady = (overlaps.repeatable >= _FEWEST) & (overlaps.steady >= np.maximum(_STEADY, recall + 0.1))
    cases = [panel.stated != OPEN, is_noise, original != OPEN, is_steady & (recall < CAREFUL)]
    return replace(trust, kind=np.select(cases, [panel.stated, NOISE, COPY, RULE], JUDGE), original=original)


def _originals(panel: Panel, errs: np.ndarray) -> Ints:
    """Of erring sources that give the same marks on the same records, the one that judged most, then the first."""
    overlaps, rank, may_copy = panel.overlaps, panel.rank, panel.stated == OPEN
    one, other, both, seen = overlaps.one, overlaps.other, overlaps.both.sum(axis=1), overlaps.seen.sum(axis=1)
    same = (both >= _SAME * (seen + seen[overlaps.reverse] - both)) & (both >= _FEWEST)
    copies = same & (overlaps.judged >= _SAME * overlaps.tokens[one]) & (rank[other] < rank[one])
    pairs = np.flatnonzero(copies & errs[one] & errs[other] & may_copy[one])
    pairs = pairs[np.argsort(-rank[other[pairs]], kind="stable")]
    original = np.full(len(rank), OPEN)
    original[one[pairs]] = other[pairs]
    return original
