"""The rewards and reward schemes of Geromel and Cimiano (2024), sections 2.4 to 2.6.

An episode is one tagging of a batch, whose records lie end to end. Tags are [episode, token].
"""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesseq.core.arrays import Floats, Ints
from bayesseq.kernels.lattice import UNCOUNTED
from bayesseq.support.errors import UsageError, quote

LABEL_REWARDS = ("exact_match", "accuracy", "f1", "cosine")
COUNT_REWARDS = ("counts", "counts_o", "counts_p", "counts_op")
BASELINE = "cross-entropy"
"""No reward: supervised training under the same procedure."""
REWARDS = (*LABEL_REWARDS, *COUNT_REWARDS, BASELINE)


@dataclass(frozen=True)
class Scheme:
    """Which actions share one reward: a part of a record ("action", "region", "entity"), or `group` whole records."""

    part: str | None
    group: int = 1

    @classmethod
    def named(cls, name: str) -> Self:
        match = re.fullmatch(
            r"by-(action|region|entity)|([1-9][0-9]{0,3})-grouped", str(name).strip().lower().replace("_", "-")
        )
        if not match:
            raise UsageError(
                f"there is no scheme {quote(name)}. "
                "Choose by-action, by-region, by-entity, or K-grouped as in 2-grouped."
            )
        return cls(match[1], int(match[2] or 1))

    def cuts(self, gold: Ints, offsets: Ints) -> Ints:
        """Where each piece of a batch starts, and where the last ends. A piece is a record, or a part of one."""
        if self.part is None:
            return offsets
        if self.part == "action":
            return np.arange(len(gold) + 1)
        opens, goes_on = _edges(gold, offsets)
        is_cut = (np.roll(gold, 1) > 0) & ~goes_on | opens & (self.part == "region")
        return np.union1d(offsets, np.flatnonzero(is_cut))

    def parts(self, gold: Ints, offsets: Ints) -> Ints:
        """Where each stretch that shares one reward starts."""
        return self.cuts(gold, offsets)[: -1 : self.group]


def _edges(tags: Ints, cuts: Ints) -> tuple[np.ndarray, np.ndarray]:
    """Whether each token opens a span, and whether it goes on with one. A stray I opens one, as in seqeval."""
    before = np.roll(tags, 1, axis=-1)
    before[..., cuts[:-1]] = 0
    goes_on = (tags > 0) & (tags == before + (before & 1))
    return (tags > 0) & ~goes_on, goes_on


def count_vectors(tags: Ints, cuts: Ints, n_types: int) -> Ints:
    """[episode, piece, axis]: the number of spans of each type, and then of runs of O."""
    is_after_span = np.roll(tags, 1, axis=1) > 0
    is_after_span[:, cuts[:-1]] = True
    episode, token = np.nonzero(_edges(tags, cuts)[0] | (tags == 0) & is_after_span)
    piece, shape = np.repeat(np.arange(len(cuts) - 1), np.diff(cuts)), (len(tags), len(cuts) - 1, n_types + 1)
    cells = np.ravel_multi_index((episode, piece[token], (tags[episode, token] - 1) // 2), shape, mode="wrap")
    return np.bincount(cells, minlength=np.prod(shape)).reshape(shape)


def similarity(product: Floats, square: Floats, other_square: Floats) -> Floats:
    """Equation 7, from two vectors' dot product and squared norms. Two zero vectors score 1.

    It is the cosine, times 1 - |difference of the norms| / (their sum).
    """
    norm, other = np.sqrt(square), np.sqrt(other_square)
    value = 2 * product / np.maximum(np.maximum(norm, other) * (norm + other), 1e-300)
    return np.where(norm + other == 0, 1.0, value)


def targets(reward: str, scheme: Scheme, reports: Ints, offsets: Ints, gold: Ints, chosen: Ints) -> Floats:
    """[episode, token]: what each action earns. A count reward under a grouped scheme never looks at `gold`.

    With discount 1, gated discounting (equations 9 and 10) gives every action of a part the part's reward.
    """
    cuts, n_types = scheme.cuts(gold, offsets), reports.shape[1] - 1
    firsts = np.arange(0, len(cuts) - 1, scheme.group)
    part = np.repeat(np.arange(len(cuts) - 1) // scheme.group, np.diff(cuts))
    if reward in LABEL_REWARDS:
        return _label_rewards(reward, gold, chosen, cuts, cuts[firsts])[:, part]
    reports = count_vectors(gold[None], cuts, n_types)[0] if scheme.part else reports
    is_used = reports != UNCOUNTED
    is_used[:, -1] &= reward in ("counts_o", "counts_op")
    true = np.add.reduceat(reports * is_used, firsts)
    found = np.add.reduceat(count_vectors(chosen, cuts, n_types) * is_used, firsts, axis=1)
    earned = similarity((true * found).sum(-1), (true**2).sum(-1), (found**2).sum(-1))[:, part]
    if reward.endswith("p"):  # the zero is that of its own token alone
        is_absent = np.logical_and.reduceat(reports == 0, firsts)
        earned[(chosen > 0) & is_absent[part, (chosen - 1) // 2]] = 0
    return earned


def _label_rewards(name: str, gold: Ints, chosen: Ints, cuts: Ints, starts: Ints) -> Floats:
    """[episode, part], for the parts that begin at `starts`. F1 is 1 where neither side has a span."""

    def total(values: np.ndarray) -> Floats:
        return np.add.reduceat(values, starts, axis=-1, dtype=np.float64)

    if name == "cosine":
        return similarity(total((gold + 1) * (chosen + 1)), total((gold + 1) ** 2), total((chosen + 1) ** 2))
    if name == "f1":
        true, found = _span_names(gold, cuts), _span_names(chosen, cuts)
        n_spans = total(true > 0) + total(found > 0)
        return np.where(n_spans > 0, 2 * total((true == found) & (true > 0)) / np.maximum(n_spans, 1), 1.0)
    right = total(gold == chosen) / total(np.ones(len(gold)))
    return right if name == "accuracy" else np.floor(right)


def _span_names(tags: Ints, cuts: Ints) -> Ints:
    """On the first token of a span, a number that tells its type and its end. Elsewhere 0."""
    (opens, goes_on), size = _edges(tags, cuts), tags.shape[-1]
    ends = np.where(np.roll(goes_on, -1, axis=-1), size, np.arange(size))
    return opens * ((tags + 1) // 2 * size + np.minimum.accumulate(ends[..., ::-1], axis=-1)[..., ::-1])
