"""`evaluate`: predictions scored against gold labels."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Unpack

import numpy as np

from bayesseq.core.arrays import Floats
from bayesseq.core.records import Record
from bayesseq.formats.choices import Choices, ReadOptions
from bayesseq.formats.gold import onto_gold, read_labelled, require_labels, with_probabilities
from bayesseq.formats.join import Lines, partners
from bayesseq.formats.reading import Inputs, files_in, load
from bayesseq.formats.tabular import Tabular
from bayesseq.metrics import bootstrap, cross_entropy, f1, seqeval_report
from bayesseq.metrics.pairs import Pair
from bayesseq.support import progress
from bayesseq.support.errors import InputError, quote
from bayesseq.support.notes import Note, Notes
from bayesseq.support.options import choose, whole_number

METRICS = ("strict-f1", "relaxed-f1", "cross-entropy", "seqeval")


@dataclass(frozen=True)
class Rates:
    """Precision, recall and F1 as fractions, with the numbers of spans behind them."""

    precision: float
    recall: float
    f1: float
    gold: int
    predicted: int

    @staticmethod
    def of(tally: Floats) -> Rates:
        precision, recall, both = map(float, f1.rates(tally))
        return Rates(precision, recall, both, int(tally[f1.GOLD]), int(tally[f1.PREDICTED]))


@dataclass(frozen=True)
class Scores(Rates, Tabular):
    """The figures over all types. The rates are relaxed for "relaxed-f1", and strict for every other metric."""

    metric: str
    records: int
    types: dict[str, Rates]
    interval: tuple[float, float] | None
    """95% bootstrap interval of the cross-entropy, if that is the metric, or else of the F1."""
    resampled: str
    """What the bootstrap redrew: "documents" or "records"."""
    cross_entropy: float | None = None
    cross_entropy_by_type: dict[str, float] | None = None
    report: str | None = None
    """seqeval's own."""
    notes: list[Note] = field(default_factory=list)

    def rows(self) -> list[dict[str, Any]]:
        """One for each type, and last one over all types, whose `type` is blank."""
        keys = [each.name for each in fields(Rates)]
        return [
            {"type": name} | {key: getattr(r, key) for key in keys} for name, r in (*self.types.items(), ("", self))
        ]

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain JSON values."""
        figures = {key: value for key, value in asdict(self).items() if value is not None and key != "notes"}
        return {"metric": self.metric, **figures}


def evaluate(
    predictions: Inputs,
    gold: Inputs,
    *,
    metric: str = "strict-f1",
    resamples: int = 1000,
    seed: int = 0,
    encoding: str | None = None,
    **reading: Unpack[ReadOptions],
) -> Scores:
    """Score the gold's records. Each must have a prediction with its text.

    Args:
        predictions: Files, records as dicts, or what `aggregate` returned.
        gold: Files, or records as dicts. Tokens that it leaves open are not scored.
        metric: "strict-f1", "relaxed-f1", "cross-entropy" or "seqeval".
        resamples: For the bootstrap interval. 0 gives none.
        seed: Of the bootstrap.
        encoding: Of the files that have no byte-order mark, such as "gbk".
        reading: How to read the input; see `ReadOptions`.
    """
    metric = choose("metric", metric, METRICS)
    resamples, seed = whole_number("--resamples", resamples, 0), whole_number("--seed", seed, 0)
    if metric == "cross-entropy":
        predictions = with_probabilities(predictions)
    notes, choices = Notes(), Choices.of(encoding, reading)
    predicted = load(predictions, notes, choices, "predicted").records
    place = ", ".join("standard input" if name == "-" else name for name in files_in(predictions))
    matched = _match(read_labelled(gold, notes, choices.for_gold()), predicted, place, choices.join, notes)
    pairs = [Pair.of(truth, require_labels(guess).spans) for truth, guess in matched]
    units, resampled = _units([truth for truth, _ in matched])

    def interval(sums: Floats, score: Callable[[Floats], Floats]) -> tuple[float, float] | None:
        return bootstrap.interval(sums, score, resamples, seed) if resamples and len(sums) > 1 else None

    tallies = [f1.tally(pair, metric == "relaxed-f1") for pair in progress.track(pairs, "Scoring", len(pairs))]
    by_unit, by_type = _add_up(tallies, units, 4)
    scores = Scores(
        **asdict(Rates.of(by_unit.sum(axis=0))),
        metric=metric,
        records=len(pairs),
        types={name: Rates.of(tally) for name, tally in by_type.items()},
        interval=interval(by_unit, lambda sums: f1.rates(sums)[2]),
        resampled=resampled,
        report=seqeval_report.report(pairs) if metric == "seqeval" else None,
        notes=list(notes),
    )
    if metric != "cross-entropy":
        return scores
    by_unit, by_type = _add_up([cross_entropy.tally(*both) for both in matched], units, 2)
    return replace(
        scores,
        cross_entropy=float(_mean(by_unit.sum(axis=0))),
        cross_entropy_by_type={name: float(_mean(tally)) for name, tally in by_type.items()},
        interval=interval(by_unit, _mean),
    )


def _mean(sums: Floats) -> Floats:
    return sums[..., 1] / np.maximum(sums[..., 0], 1)


def _match(
    gold: Sequence[Record], predicted: Sequence[Record], place: str, join: str, notes: Notes
) -> list[tuple[Record, Record]]:
    """Each gold record with its prediction, sorted by id so that no figure depends on the files' order."""
    lines = partners(gold, Lines.of([predicted]), join)
    found = [(record, None if line is None else predicted[line]) for record, line in zip(gold, lines, strict=True)]
    if missing := [record for record, partner in found if partner is None]:
        others = f", nor have {len(missing) - 1:,} others" if len(missing) > 1 else ""
        raise InputError(
            f"gold record {quote(missing[0].id)} has no prediction{place and ' in '}{place}{others}. "
            "Predict every gold record, under the same id or with the same text, or leave it out of the gold.",
            missing[0].where,
        )
    found.sort(key=lambda pair: pair[0].key)
    return [(record, onto_gold(record, partner, notes)) for record, partner in found if partner]


def _units(records: Sequence[Record]) -> tuple[list[int], str]:
    """The unit that the bootstrap draws each record in: its document, since those share their errors."""
    numbers: dict[object, int] = {}
    units = [numbers.setdefault(record if record.doc is None else record.doc, len(numbers)) for record in records]
    if 1 < len(numbers) < len(records):
        return units, "documents"
    return list(range(len(records))), "records"


def _add_up(
    tallies: Sequence[dict[str, list[float]]], units: list[int], width: int
) -> tuple[Floats, dict[str, Floats]]:
    by_unit = np.zeros((max(units) + 1, width))
    by_type: dict[str, Floats] = defaultdict(lambda: np.zeros(width))
    for unit, tally in zip(units, tallies, strict=True):
        for name, row in tally.items():
            by_unit[unit] += row
            by_type[name] += row
    return by_unit, dict(sorted(by_type.items()))
