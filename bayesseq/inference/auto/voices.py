"""How much of a voice of its own each source has: less for each source like it, and less if it marks at random."""

import numpy as np

from bayesseq.core.arrays import Floats, Ints, expit
from bayesseq.inference.auto.overlaps import Overlaps

_ONLY_TWINS = 100
"""The power of a Jaccard index that leaves only those within a percent or so of 1."""
_BY_CARE = 100
"""Two people who differ on one span in a hundred are identical for about this many spans."""
_RANDOM = 0.1
"""A source that closes this share of the gap between chance and a perfect match gets half a voice."""


def twins(overlaps: Overlaps) -> Floats:
    """[pair], up to 1: the share of one's marks on which the other is its double."""
    both, seen = overlaps.both.sum(axis=1), overlaps.seen.sum(axis=1)
    same = (both / np.maximum(seen + seen[overlaps.reverse] - both, 1)) ** _ONLY_TWINS
    return same * seen / np.maximum(overlaps.marks.sum(axis=1), 1)[overlaps.one]


def telling(overlaps: Overlaps, twins: Floats, spans: Floats) -> Floats:
    """[source], up to 1: how far its doubles are more alike than careful people would be, given its `spans`.

    More than three doubles always are, unless the only other readers are one or two who are far from them.
    """
    both, seen = overlaps.both.sum(axis=1), overlaps.seen.sum(axis=1)
    f1 = 2 * overlaps.sum((1 - twins) * both) / (overlaps.sum((1 - twins) * (seen + seen[overlaps.reverse])) + 1)
    others = overlaps.sum((1 - twins) * overlaps.judged) / np.maximum(overlaps.tokens, 1)
    are_many = (overlaps.sum(twins) - 2).clip(0, 1) * np.maximum(expit(40 * (f1 - 0.5)), (others - 2).clip(0, 1))
    return np.maximum(spans**4 / (spans**4 + _BY_CARE**4), are_many)


def suspicion(overlaps: Overlaps, twins: Floats, is_other: Floats) -> Floats:
    """[source], up to 1: how far its doubles are taken for copies before any fit. `is_other` is [pair].

    It takes two other readers to show that doubles share mistakes. With fewer, up to three doubles are believed.
    """
    others = overlaps.sum(is_other * overlaps.judged) / np.maximum(overlaps.tokens, 1)
    return np.maximum(others - 1, overlaps.sum(twins) - 2).clip(0, 1)


def likeness(overlaps: Overlaps, power: float) -> Floats:
    """[pair], up to 1: the mean, over one's marks, of the two sources' Jaccard index for that type to a `power`."""
    entries = overlaps.both.tocoo()
    pair, kind, both = entries.row, entries.col, entries.data
    if not len(pair):
        return np.zeros(len(overlaps.one))
    seen, theirs = overlaps.seen[pair, kind], overlaps.seen[overlaps.reverse[pair], kind]
    alike = np.bincount(pair, (both / (seen + theirs - both + 1)) ** power * seen, len(overlaps.one))
    return alike / np.maximum(overlaps.marks.sum(axis=1), 1)[overlaps.one]


def seniority(overlaps: Overlaps, may_copy: np.ndarray) -> Ints:
    """[source]: its rank. Of doubles, the original is one that may not copy, or else the one that did most."""
    keys = (-overlaps.repeatable.round(6), -overlaps.marks.sum(axis=1), -overlaps.tokens, may_copy)
    return np.argsort(np.lexsort(keys))


def purpose(overlaps: Overlaps, heard: np.ndarray, is_other: Floats) -> Floats:
    """[source], up to 1: how far its marks follow either the other sources or the words better than chance does.

    `is_other`, [pair], weighs each witness, as its own purpose then does. A source with little to go by gets the
    benefit of the doubt, and the best source always gets 1.
    """
    theirs, marking = overlaps.seen[overlaps.reverse], heard & overlaps.marks.any(axis=1)
    by_chance = overlaps.seen.multiply(theirs).sum(axis=1) / np.maximum(overlaps.judged, 1)
    beyond = overlaps.both.sum(axis=1) - by_chance
    possible = np.maximum(overlaps.seen.minimum(theirs).sum(axis=1) - by_chance, 0)
    with_words, share = (overlaps.repeated + 1) / (overlaps.repeatable + 1), np.ones(len(heard))
    for _ in range(3 * marking.any()):
        trusted = is_other * (heard * share)[overlaps.other]
        with_peers = (overlaps.sum(trusted * beyond) + 1) / (overlaps.sum(trusted * possible) + 1)
        share = 1 / (1 + (_RANDOM / np.maximum(np.maximum(with_peers, with_words), 1e-3)) ** 4)
        share = np.minimum(share / share[marking].max(), 1)
    return share
