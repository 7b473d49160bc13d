"""How good the records that nobody reviewed are, from a random sample that somebody did."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from bayesseq.core.arrays import Floats
from bayesseq.formats.tabular import Tabular
from bayesseq.metrics.intervals import Estimate, as_f1, share
from bayesseq.quality.held_out import GIVEN, RIGHT, TRUE, Tallies

_BOTTOMS = np.array([[0, 1, 0], [0, 0, 1], [-1, 1, 1]])
"""What the right spans are divided by for precision, recall and Jaccard's index, in right, given and true spans."""


@dataclass(frozen=True)
class Audited:
    """Fractions with their 95% intervals. One that rests on no span is `None`, and its interval is 0 to 1."""

    precision: float | None
    recall: float | None
    f1: float | None
    interval: tuple[float, float]
    """That of `f1`."""
    precision_interval: tuple[float, float]
    recall_interval: tuple[float, float]
    gold: int
    """The true spans in the audited records."""

    @classmethod
    def of(cls, totals: Floats, residuals: Floats, gold: float, inflation: float) -> Self:
        """`totals` are the estimated counts for a sample of this size, and `residuals` each record's part in them."""
        totals = np.maximum(totals, 0)
        totals[RIGHT] = totals.min()

        def rate(bottom: Floats) -> Estimate:
            value = float(totals[RIGHT] / max(totals @ bottom, 1e-300))
            spread = len(residuals) * np.var(residuals[:, RIGHT] - value * residuals @ bottom)
            return share(value, float(totals @ bottom), float(spread), inflation)

        precision, recall, f1 = rate(_BOTTOMS[0]), rate(_BOTTOMS[1]), as_f1(rate(_BOTTOMS[2]))
        ends = (f1.low, f1.high), (precision.low, precision.high), (recall.low, recall.high)
        return cls(precision.value, recall.value, f1.value, *ends, gold=int(gold))


@dataclass(frozen=True)
class Quality(Audited, Tabular):
    """Strict span scores of the output records that nobody reviewed, if the audited ones were drawn at random."""

    types: dict[str, Audited]
    audited: int
    """How many records the estimate rests on."""
    unreviewed: int
    """How many it describes."""
    more_records: int | None
    """About how many more would halve `interval`. It is `None` if too few are left for that."""
    input_files: Sequence[str] = ()

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if key != "input_files"}

    def rows(self) -> list[dict[str, Any]]:
        """One for each type, and last one over all types, whose `type` is blank."""
        rows = []
        for name, own in (*self.types.items(), ("", self)):
            row: dict[str, Any] = {"type": name}
            ends = {"precision": own.precision_interval, "recall": own.recall_interval, "f1": own.interval}
            for key, (low, high) in ends.items():
                row |= {key: getattr(own, key), f"{key}_low": low, f"{key}_high": high}
            rows.append(row | {"gold": own.gold})
        return rows


def estimate_quality(
    layers: Sequence[Tallies], types: Sequence[str], n_unreviewed: int, input_files: Sequence[str]
) -> Quality:
    """The audit's counts, corrected by how much easier or harder the probabilities find its records than the rest."""
    found, expected, elsewhere = (
        np.concatenate([getattr(each, part) for each in layers], axis=-2) for part in ("found", "expected", "elsewhere")
    )
    size, weight = len(found), _weight(found.sum(axis=1), expected.sum(axis=1))
    residuals = found - weight * expected
    totals = residuals.sum(axis=0) + weight * size * elsewhere
    # The rest is itself a sample, so its score varies around what even a large audit would show.
    inflation, gold = 1 + size / n_unreviewed, found.sum(axis=0)
    by_type = {
        name: Audited.of(totals[k] * gold[k].any(), residuals[:, k], gold[k, TRUE], inflation)
        for k, name in enumerate(types)
    }
    overall = Audited.of(totals.sum(axis=0) * gold.any(), residuals.sum(axis=1), gold[:, TRUE].sum(), inflation)
    more = _to_halve(size, n_unreviewed)
    return Quality(
        **vars(overall),
        types=by_type,
        audited=size,
        unreviewed=n_unreviewed,
        more_records=more,
        input_files=input_files,
    )


def _weight(found: Floats, expected: Floats) -> float:
    """From 0 to 1: the slope of the records' errors on those that their probabilities foresee."""
    totals = found.sum(axis=0)
    f1 = 2 * totals[RIGHT] / max(1, totals[GIVEN] + totals[TRUE])
    real, foreseen = (each @ [2, -f1, -f1] for each in (found - found.mean(axis=0), expected - expected.mean(axis=0)))
    return float(np.clip(real @ foreseen / max(foreseen @ foreseen, 1e-9), 0, 1))


def _to_halve(size: int, rest: int) -> int | None:
    """The variance goes with 1 / size + 1 / rest, and each further record moves from the rest to the audit."""
    room = (size + rest) ** 2 - 16 * size * rest
    return math.ceil((size + rest - math.sqrt(room)) / 2) - size if room >= 0 and size < rest else None
