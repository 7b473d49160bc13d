"""`evaluate`: predictions scored against gold labels."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from bayesseq.api.mistakes import Mistakes
from bayesseq.core.arrays import Floats
from bayesseq.core.records import Record, documents_of, scopes_of
from bayesseq.core.schema import warn_of_new_types
from bayesseq.core.spans import Labels
from bayesseq.formats.choices import Choices, ReadOptions
from bayesseq.formats.gold import onto_gold, read_labelled, require_labels, with_probabilities
from bayesseq.formats.join import Lines, partners
from bayesseq.formats.reading import Inputs, files_in, load
from bayesseq.formats.tabular import Tabular
from bayesseq.metrics import bootstrap, cross_entropy, f1, seqeval_report
from bayesseq.metrics.by_source import Matched, by_source
from bayesseq.metrics.errors import matches_in
from bayesseq.metrics.pairs import Pair
from bayesseq.support import progress
from bayesseq.support.errors import InputError, UsageError, quote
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
    errors: Mistakes | None = None
    """Each wrong or missed span, if that was asked for. It has `write` and `to_frame`."""
    confusions: list[dict[str, Any]] | None = None
    """How many `spans` there are of each `gold` and `predicted` type, whatever their edges. `None` is no span."""
    sources: dict[str, Scores] | None = None
    """Each source's own, from the best F1 down."""

    def rows(self) -> list[dict[str, Any]]:
        """One for each type, and last one over all types, whose `type` is blank; or those of each source."""
        if self.sources:
            return [{"source": name} | row for name, own in self.sources.items() for row in own.rows()]
        keys = [each.name for each in fields(Rates)]
        return [
            {"type": name} | {key: getattr(r, key) for key in keys} for name, r in (*self.types.items(), ("", self))
        ]

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain JSON values."""
        plain = asdict(replace(self, errors=None, sources=None))
        figures = {key: value for key, value in plain.items() if value is not None and key != "notes"}
        sources = {"sources": {name: own.to_dict() for name, own in self.sources.items()}} if self.sources else {}
        return {"metric": self.metric, **figures, **sources}


def evaluate(
    predictions: Inputs,
    gold: Inputs,
    *,
    metric: str = "strict-f1",
    errors: bool = False,
    confusions: bool = False,
    sources: bool = False,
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
        errors: List the spans that differ from the gold.
        confusions: Count which types are taken for which.
        sources: Score each source of `predictions`, on what it judged. The main figures then pool their answers.
        resamples: For the bootstrap interval. 0 gives none.
        seed: Of the bootstrap.
        encoding: Of the files that have no byte-order mark, such as "gbk".
        reading: How to read the input; see `ReadOptions`.
    """
    metric = choose("metric", metric, METRICS)
    resamples, seed = whole_number("--resamples", resamples, 0), whole_number("--seed", seed, 0)
    if metric == "cross-entropy":
        if sources:
            raise UsageError("sources give no token probabilities. Drop --sources, or choose another --metric.")
        predictions = with_probabilities(predictions)
    notes, choices = Notes(), Choices.of(encoding, reading).beside_gold(files_in(gold) if sources else ())
    predicted = load(predictions, notes, choices, "sources" if sources else "predicted").records
    place = ", ".join("standard input" if name == "-" else name for name in files_in(predictions))
    matched = _match(read_labelled(gold, notes, choices.for_gold()), predicted, place, choices.join, notes)
    if not sources:
        _note_slips(matched, notes, are_files=bool(place))
    score = partial(_score, metric=metric, confusions=confusions, resamples=resamples, seed=seed)
    answers: Mapping[Any, Matched] = by_source(matched, scopes_of(predicted)) if sources else {None: matched}
    if not answers:
        raise InputError("no source labelled any of the gold's records. Drop --sources.", matched[0][1].where)
    scores = replace(score([both for own in answers.values() for both in own]), notes=list(notes))
    if sources:
        each = {name: score(own) for name, own in answers.items()}
        scores = replace(scores, records=len(matched), sources=dict(sorted(each.items(), key=lambda x: -x[1].f1)))
    if errors:
        pairs = ((name, _pair(*both)) for name, own in answers.items() for both in own)
        found = ((pair.record, name, match) for name, pair in pairs for match in matches_in(pair))
        scores = replace(scores, errors=Mistakes(found, files_in(predictions, gold)))
    return scores


_ITSELF = (
    "the predictions are the same labels of the same file as the gold, so it is scored against itself. "
    "If the gold is another of its columns, name that with --gold-source"
)


def _note_slips(matched: Matched, notes: Notes, *, are_files: bool) -> None:
    gold, given = ({span[2] for pair in matched for span in (pair[k].labels or Labels()).spans} for k in range(2))
    if given - gold:
        warn_of_new_types(gold, given, notes, "the predictions")
    if are_files and all(truth.where == guess.where and truth.labels == guess.labels for truth, guess in matched):
        notes.warn(_ITSELF, matched[0][0].where)
    if held := [record for _, record in matched if record.is_reviewed]:
        notes.warn(f"{len(held):,} of the scored records were decided by gold, which flatters the score", held[0].where)


def _pair(truth: Record, guess: Record) -> Pair:
    return Pair.of(truth, require_labels(guess, "score each source with --sources").spans)


def _confusions(pairs: Sequence[Pair]) -> list[dict[str, Any]]:
    matches = (match for pair in pairs for match in matches_in(pair))
    counts = Counter((match.gold and match.gold[2], match.predicted and match.predicted[2]) for match in matches)
    return [{"gold": gold, "predicted": given, "spans": count} for (gold, given), count in counts.most_common()]


def _score(matched: Matched, metric: str, confusions: bool, resamples: int, seed: int) -> Scores:
    pairs = [_pair(*both) for both in matched]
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
        confusions=_confusions(pairs) if confusions else None,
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


def _match(gold: Sequence[Record], predicted: Sequence[Record], place: str, join: str, notes: Notes) -> Matched:
    """Each gold record with its prediction, sorted by id so that no figure depends on the files' order."""
    lines = partners(gold, Lines.of(predicted), join)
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
    numbers: dict[str, int] = {}  # a record comes once for each source that is scored
    by_record, by_document = [numbers.setdefault(each.key, len(numbers)) for each in records], documents_of(records)
    return (by_document, "documents") if 0 < max(by_document) < max(by_record) else (by_record, "records")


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
