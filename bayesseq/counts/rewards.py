"""The rewards and reward schemes of Geromel and Cimiano (2024), sections 2.4 to 2.6."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from bayesseq.core.arrays import Floats
from bayesseq.kernels.lattice import UNCOUNTED
from bayesseq.support.errors import UsageError, quote

Tags = Sequence[int]

LABEL_REWARDS = ("exact_match", "accuracy", "f1", "cosine")
COUNT_REWARDS = ("counts", "counts_o", "counts_p", "counts_op")
BASELINE = "cross-entropy"
"""No reward: supervised training under the same procedure."""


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

    def cuts(self, gold: Tags) -> list[int]:
        """Where the parts of one record start, and where the last ends."""
        if self.part == "action":
            return list(range(len(gold) + 1))
        edges = (edge for start, end, _ in spans(gold) for edge in ((start, end) if self.part == "region" else (end,)))
        return sorted({0, *edges, len(gold)})


def spans(tags: Tags) -> list[tuple[int, int, int]]:
    """The start, end and type of each span. A stray I opens one, as in seqeval."""
    found: list[tuple[int, int, int]] = []
    for position, tag in enumerate(tags):
        if tag and tag % 2 == 0 and found and found[-1][1:] == (position, tag // 2 - 1):
            found[-1] = (found[-1][0], position + 1, tag // 2 - 1)
        elif tag:
            found.append((position, position + 1, (tag - 1) // 2))
    return found


def count_vector(tags: Tags, n_types: int) -> list[int]:
    """The number of spans of each type, and then of runs of O."""
    counts = [0] * n_types
    for _, _, kind in spans(tags):
        counts[kind] += 1
    return [*counts, sum(before != 0 and tag == 0 for before, tag in pairwise([1, *tags]))]


def similarity(one: Sequence[int], other: Sequence[int]) -> float:
    """Equation 7: the cosine, times 1 - |difference of the norms| / (their sum). Two zero vectors score 1."""
    norm, other_norm = math.hypot(*one), math.hypot(*other)
    if not (norm and other_norm):
        return float(norm == other_norm)
    cosine = sum(a * b for a, b in zip(one, other, strict=True)) / (norm * other_norm)
    return cosine * (1 - abs(norm - other_norm) / (norm + other_norm))


def label_reward(name: str, gold: Sequence[Tags], chosen: Sequence[Tags]) -> float:
    """A reward that compares tags, over one or more sequences together. F1 is 1 where neither side has a span."""
    if name == "f1":
        true, found = ({(k, span) for k, tags in enumerate(side) for span in spans(tags)} for side in (gold, chosen))
        return 2 * len(true & found) / (len(true) + len(found)) if true or found else 1.0
    wanted, given = ([tag + 1 for tags in side for tag in tags] for side in (gold, chosen))
    if name == "cosine":
        return similarity(wanted, given)
    right = sum(a == b for a, b in zip(wanted, given, strict=True))
    return right / len(wanted) if name == "accuracy" else float(right == len(wanted))


def count_targets(name: str, reports: Sequence[Sequence[int]], chosen: Sequence[Tags]) -> list[float]:
    """Each action's target under a count reward, for sequences that share one. What was not counted is left out.

    With discount 1, gated discounting (equations 9 and 10) gives every action the shared reward. The +P zero replaces
    the target of its own token alone.
    """
    n_types = len(reports[0]) - 1
    true, found = [0] * (n_types + 1), [0] * (n_types + 1)
    for report, tags in zip(reports, chosen, strict=True):
        for axis, (count, guess) in enumerate(zip(report, count_vector(tags, n_types), strict=True)):
            if count != UNCOUNTED:
                true[axis] += count
                found[axis] += guess
    used = n_types + (name in ("counts_o", "counts_op"))
    reward = similarity(true[:used], found[:used])
    absent = (
        {kind for kind in range(n_types) if not any(report[kind] for report in reports)} if name.endswith("p") else ()
    )
    return [0.0 if (tag - 1) // 2 in absent else reward for tags in chosen for tag in tags]


def targets(
    reward: str, scheme: Scheme, reports: Sequence[Sequence[int]], gold: Sequence[Tags], chosen: Sequence[Tags]
) -> Floats:
    """[action]: the targets of a batch's Q-values. A count reward under a grouped scheme never looks at `gold`."""
    values: list[float] = []

    def add(counts: Sequence[Sequence[int]], true: Sequence[Tags], given: Sequence[Tags]) -> None:
        if reward in COUNT_REWARDS:
            values.extend(count_targets(reward, counts, given))
        else:
            values.extend([label_reward(reward, true, given)] * sum(map(len, given)))

    if scheme.part is None:
        for first in range(0, len(chosen), scheme.group):
            group = slice(first, first + scheme.group)
            add(reports[group], gold[group], chosen[group])
    else:
        for true, given in zip(gold, chosen, strict=True):
            for start, end in pairwise(scheme.cuts(true)):
                add([count_vector(true[start:end], len(reports[0]) - 1)], [true[start:end]], [given[start:end]])
    return np.array(values)
