"""How good the records that nobody reviewed are, from a random sample that somebody did."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from scipy.special import stdtrit

from bayesseq.core.arrays import Floats
from bayesseq.formats.tabular import Tabular
from bayesseq.metrics.intervals import Estimate, Z, as_f1, share
from bayesseq.quality.held_out import RIGHT, TRUE, Tallies

_GIVEN, _TRUE, _EITHER = np.array([[0.0, 1, 0], [0, 0, 1], [-1, 1, 1]])
"""What the right spans are divided by for precision, recall and Jaccard's index, in right, given and true spans."""
_CLUSTERING = 1.5
"""A record's errors vary with this power of its spans: 1 would be for independent ones, and 2 for all or none."""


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
    def of(cls, found: Floats, expected: Floats, elsewhere: Floats, weight: float) -> Self:
        """The arrays are as in `Tallies`, for one type or for all. The probabilities have a say of this `weight`."""

        def value_of(bottom: Floats) -> float:
            is_foreseen = expected.sum(axis=0) @ bottom > 0 and elsewhere.sum(axis=0) @ bottom > 0
            shift = weight * (_rate(elsewhere, bottom) - _rate(expected, bottom)) * is_foreseen
            return float(np.clip(_rate(found, bottom) + shift, 0, 1))

        def estimate(value: float, bottom: Floats) -> Estimate:
            chances = float((found @ bottom).sum())
            # A record with much of the sample draws the rate toward its own, so its residual is too small.
            leverage = np.minimum(found @ bottom / max(chances, 1), 0.9)
            residuals = (_residuals(found, bottom) - weight * _residuals(expected, bottom)) * chances
            # The rest is itself a sample, so its score varies around what even a large audit would show.
            inflation = 1 + min(_unevenness(elsewhere) / _unevenness(expected), len(found))
            squares = residuals**2 / (1 - leverage)
            # Student's t, with as few degrees of freedom as there are records that make up the variance.
            freedom = min(len(found), 3 * (squares.sum() + 1) ** 2 / (squares @ squares + 1))
            return share(value, chances, float(squares.sum()), inflation * (stdtrit(freedom, 0.975) / Z) ** 2)

        p, r = value_of(_GIVEN), value_of(_TRUE)
        precision, recall = estimate(p, _GIVEN), estimate(r, _TRUE)
        f1 = as_f1(estimate(p * r / max(p + r - p * r, 1e-300), _EITHER))
        ends = (f1.low, f1.high), (precision.low, precision.high), (recall.low, recall.high)
        return cls(precision.value, recall.value, f1.value, *ends, gold=int(found[:, TRUE].sum()))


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


def estimate_quality(layers: Sequence[Tallies], types: Sequence[str], input_files: Sequence[str]) -> Quality:
    """The audit's rates, corrected by how much easier or harder the probabilities find its records than the rest."""
    parts = [
        np.concatenate([getattr(each, name) for each in layers], axis=1) for name in ("found", "expected", "elsewhere")
    ]
    found, expected, elsewhere = (part.sum(axis=1) for part in parts)
    real, foreseen = _residuals(found, _EITHER), _residuals(expected, _EITHER)
    weight = float(np.clip(real @ foreseen / np.maximum(foreseen @ foreseen, 1e-12), 0, 1))
    return Quality(
        **vars(Audited.of(found, expected, elsewhere, weight)),
        types={
            name: Audited.of(parts[0][:, k], parts[1][:, k], parts[2][:, k], weight) for k, name in enumerate(types)
        },
        audited=len(found),
        unreviewed=len(elsewhere),
        more_records=_to_halve(len(found), len(elsewhere)),
        input_files=input_files,
    )


def _rate(counts: Floats, bottom: Floats) -> float:
    return float(counts[:, RIGHT].sum() / np.maximum(counts.sum(axis=0) @ bottom, 1e-9))


def _residuals(counts: Floats, bottom: Floats) -> Floats:
    """[record]: by how much each raises the `_rate`."""
    return (counts[:, RIGHT] - _rate(counts, bottom) * counts @ bottom) / np.maximum(counts.sum(axis=0) @ bottom, 1e-9)


def _unevenness(counts: Floats) -> float:
    """What the variance of these records' rate goes with. It is large if a few of them hold most of the spans."""
    sizes = np.append(np.maximum(counts @ _EITHER, 0), 1)
    return float((sizes**_CLUSTERING).sum() / sizes.sum() ** 2)


def _to_halve(size: int, rest: int) -> int | None:
    """The variance goes with 1 / size + 1 / rest, and each further record moves from the rest to the audit."""
    room = (size + rest) ** 2 - 16 * size * rest
    return math.ceil((size + rest - math.sqrt(room)) / 2) - size if room >= 0 and size < rest else None
