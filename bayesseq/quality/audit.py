"""How good the records that nobody reviewed are, from a random sample that somebody did."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from bayesseq.formats.tabular import Tabular
from bayesseq.metrics.intervals import as_f1
from bayesseq.quality.extrapolation import Extrapolation
from bayesseq.quality.held_out import TRUE, Tallies

_GIVEN, _TRUE, _EITHER = np.array([[0.0, 1, 0], [0, 0, 1], [-1, 1, 1]])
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
    def of(cls, known: Extrapolation) -> Self:
        precision, recall, f1 = known.rate(_GIVEN), known.rate(_TRUE), as_f1(known.rate(_EITHER))
        ends = (f1.low, f1.high), (precision.low, precision.high), (recall.low, recall.high)
        return cls(precision.value, recall.value, f1.value, *ends, gold=int(known.found[TRUE]))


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
    """The layers' types stand side by side, in the order of `types`."""
    found, expected = (np.concatenate([getattr(own, name) for own in layers], axis=1) for name in ("found", "expected"))
    tokens, size, rest = layers[0].tokens, len(found), len(expected) - len(found)
    return Quality(
        **vars(Audited.of(Extrapolation.of(found.sum(axis=1), expected.sum(axis=1), tokens))),
        types={name: Audited.of(Extrapolation.of(found[:, k], expected[:, k], tokens)) for k, name in enumerate(types)},
        audited=size,
        unreviewed=rest,
        more_records=_to_halve(size, rest),
        input_files=input_files,
    )


def _to_halve(size: int, rest: int) -> int | None:
    """The variance goes with 1 / size + 1 / rest, and each further record moves from the rest to the audit."""
    room = (size + rest) ** 2 - 16 * size * rest
    return math.ceil((size + rest - math.sqrt(room)) / 2) - size if room >= 0 and size < rest else None
