"""Each source's precision, recall and scope: learned by degree, and drawn toward the others' where data is short."""

from typing import NamedTuple

import numpy as np

from bayesseq.core.arrays import Floats, expit, sparse
from bayesseq.inference.auto.overlaps import Overlaps
from bayesseq.inference.dirichlet import sum_by
from bayesseq.inference.factors.source_tables import scaled

CAREFUL = 0.8
"""A source that finds this share of the spans is careful. It defines the word, and was not tuned."""
_TINY = 1e-9


class Tallies(NamedTuple):
    """Each is [source, type], in spans."""

    marks: Floats
    right: Floats
    """Of its marks."""
    chances: Floats
    """The true spans where it judged."""
    found: Floats
    """Of those."""

    @property
    def errors(self) -> Floats:
        """[source]: its wrong marks, and its misses of the types that it marks."""
        return np.maximum(self.marks - self.right + (self.chances - self.found) * (self.marks > 0), 0).sum(axis=1)


def against_the_others(overlaps: Overlaps, weight: Floats, is_other: Floats, spans: Floats) -> Tallies:
    """The tallies before any fit, with the average other source in place of the truth. `spans` is [source, type]."""
    n_types, trusted = spans.shape[1], is_other * weight[overlaps.other]
    found, seen, chances = (
        sum_by(overlaps.one, scaled(part, trusted[:, None]), len(weight))[:, :n_types]
        for part in (overlaps.both, overlaps.seen, overlaps.seen[overlaps.reverse])
    )
    others = np.maximum(overlaps.sum(overlaps.judged * trusted) / np.maximum(overlaps.tokens, 1), 1)
    unit = (weight @ spans / np.maximum(weight @ overlaps.marks, _TINY)) / others[:, None]
    return Tallies(spans, spans * found / np.maximum(seen, _TINY), chances * unit, found * unit)


def checked(overlaps: Overlaps, peers: Tallies, weight: Floats, is_other: Floats) -> Floats:
    """[source, type], up to 1: how far it finds the others' spans, and its fellow readers are borne out by somebody."""
    entries, best = overlaps.both.tocoo(), np.zeros_like(peers.found)
    if entries.nnz:
        pair, kind = entries.row, entries.col
        f1 = 2 * entries.data / (overlaps.seen[pair, kind] + overlaps.seen[overlaps.reverse[pair], kind] + 1)
        np.maximum.at(best, (overlaps.one[pair], kind), f1 * is_other[pair])
    beside = overlaps.judged / np.maximum(overlaps.tokens, 1)[overlaps.one] * weight[overlaps.other]
    all_miss = sparse(beside, overlaps.one, overlaps.other, (len(weight),) * 2) @ np.log1p(-best)
    return expit(20 * (peers.found / (peers.chances + 1) - CAREFUL)) * -np.expm1(all_miss)


def shrunk(hits: Floats, chances: Floats, weight: Floats, strength: float, prior: Floats | None = None) -> Floats:
    """[source, type]: each rate drawn toward its source's, that toward the rate of all, and that toward care.

    Where `prior`, [source], is not NaN, it stands in for the rate of all.
    """
    pool = (weight @ hits.sum(axis=1) + strength * CAREFUL) / (weight @ chances.sum(axis=1) + strength)
    pool = pool if prior is None else np.where(np.isnan(prior), pool, prior)
    own = (hits.sum(axis=1) + strength * pool) / (chances.sum(axis=1) + strength)
    return np.clip((hits + strength * own[:, None]) / (chances + strength), _TINY, 1)


def in_scope(tallies: Tallies, weight: Floats, declared: np.ndarray) -> Floats:
    """[source, type]: the probability that the source looked for the type.

    One that never marked it may have been unlucky, which is the less likely the more chances it had. How common it is
    to have looked is learned by EM, apart for sources that mark some other type and for those that do not.
    """
    marked = tallies.marks > 0
    has_another = marked.sum(axis=1, keepdims=True) > marked
    rate = (weight @ tallies.found.sum(axis=1) + 0.5) / (weight @ (tallies.chances * marked).sum(axis=1) + 1)
    by_chance = (1 + rate * np.maximum(tallies.chances, 0) / 2) ** -2.0  # no hit, at a gamma-distributed rate
    telling = weight[:, None] * (1 - by_chance)
    scope = np.ones_like(by_chance)
    for group, usual, strength in ((has_another, 0.5, 1), (~has_another, CAREFUL, 4)):
        prior = usual
        for _ in range(10):
            unmarked = prior * by_chance[group] / (prior * by_chance[group] + 1 - prior)
            scope[group] = np.where(marked[group], 1, unmarked)
            prior = (telling[group] @ scope[group] + usual * strength) / (telling[group].sum() + strength)
    return np.where(marked | (declared == 0), scope, declared > 0)


def relative(precision: Floats, tallies: Tallies, weight: Floats) -> Floats:
    """[source, type]: `precision` over that of the sources which found the type's spans."""
    voice = tallies.right + _TINY * tallies.marks + _TINY**2
    return precision / np.maximum(weight @ (voice * precision) / np.maximum(weight @ voice, _TINY**3), _TINY)
