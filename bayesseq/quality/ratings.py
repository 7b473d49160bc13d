"""Every source's estimated precision, recall and F1, without gold. docs/review.md gives the method."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaincinv

from bayesseq.core.arrays import OPEN, Floats
from bayesseq.formats.notebook import table_html
from bayesseq.formats.tabular import Tabular
from bayesseq.inference.assembly import Assembly
from bayesseq.inference.auto.trust import KINDS, NOISE
from bayesseq.inference.auto.vote import trust_in
from bayesseq.inference.page import Found
from bayesseq.quality.agreement import Agreement
from bayesseq.quality.copying import families, originals
from bayesseq.quality.faults import Outcomes, name_faults
from bayesseq.quality.referee import NO_SPAN, OUTCOMES, hold_out

_PRIOR_SPANS = 4
"""Each estimate starts from this many spans at the rate of all sources, so that two lucky spans do not top the list."""


@dataclass(frozen=True)
class Estimate:
    """A rate with its interval. With nothing to go by there is no value, and the interval is 0 to 1."""

    value: float | None
    low: float
    high: float


@dataclass(frozen=True)
class Rates:
    precision: Estimate
    recall: Estimate
    f1: Estimate
    checked: int
    """How many of the source's spans another source, or the gold, could bear on."""


class Confusion(NamedTuple):
    outcome: str
    """"right", "other type", "too short", "too long", "shifted", "invented" or "missed"."""
    true: str | None
    given: str | None
    spans: int


@dataclass(frozen=True)
class Rating(Rates):
    source: str
    kind: str
    """"judge", "rule", "copy" or "noise", as `auto` took it."""
    records: int
    spans: int
    faults: list[str]
    copies: str | None
    types: dict[str, Rates]
    confusions: list[Confusion]


class Ratings(Tabular, Mapping[str, Rating]):
    """By the source's name, from the best F1 down."""

    def __init__(self, ratings: Sequence[Rating], input_files: Sequence[str] = ()) -> None:
        ordered = sorted(ratings, key=lambda each: (each.f1.value is None, -(each.f1.value or 0), each.source))
        self._ratings, self.input_files = {each.source: each for each in ordered}, input_files

    def __getitem__(self, source: str) -> Rating:
        return self._ratings[source]

    def __iter__(self) -> Iterator[str]:
        return iter(self._ratings)

    def __len__(self) -> int:
        return len(self._ratings)

    def __repr__(self) -> str:
        return f"<Ratings of {len(self):,} sources>"

    def to_dict(self) -> dict[str, Any]:
        return {
            "sources": [
                {"source": name} | asdict(each) | {"confusions": [cell._asdict() for cell in each.confusions]}
                for name, each in self.items()
            ]
        }

    def rows(self) -> list[dict[str, Any]]:
        """For each source, one over all types, whose `type` is blank, and then one for each type."""
        return [_row(each, name, rates) for each in self.values() for name, rates in [("", each), *each.types.items()]]

    def _repr_html_(self) -> str:
        return table_html([{k: v for k, v in _row(each, "", each).items() if k != "type"} for each in self.values()])


def _row(rating: Rating, type_name: str, rates: Rates) -> dict[str, Any]:
    row: dict[str, Any] = {"source": rating.source, "type": type_name}
    for name in ("precision", "recall", "f1"):
        estimate = getattr(rates, name)
        row |= {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
    row |= {"checked": rates.checked, "records": rating.records, "kind": rating.kind}
    row["faults"] = "" if type_name else "; ".join(rating.faults)
    for outcome in OUTCOMES:
        cells = (c for c in rating.confusions if c.outcome == outcome and type_name in ("", c.true or c.given))
        row[outcome.replace(" ", "_")] = sum(cell.spans for cell in cells)
    return row


def _estimates(hits: Floats, chances: Floats) -> Floats:
    """[(value, low, high), ...] from the three posteriors. The interval runs from the lowest of their lower ends of
    95% to the highest upper end, so it holds both the sampling error and the doubt about the truth."""
    hits = np.minimum(hits, chances)
    low, high = (betaincinv(hits + 0.5, chances - hits + 0.5, level) for level in (0.025, 0.975))
    usual = hits[1].sum(axis=0) / np.maximum(chances[1].sum(axis=0), 1e-9)
    value = np.where(chances[1] >= 0.5, (hits[1] + _PRIOR_SPANS * usual) / (chances[1] + _PRIOR_SPANS), np.nan)
    ends = np.fmin(low.min(axis=0), value), np.fmax(high.max(axis=0), value)
    return np.stack([value, np.where(np.isnan(value), 0, ends[0]), np.where(np.isnan(value), 1, ends[1])])


def _rates(marked: Floats, matched: Floats, expected: Floats) -> list[list[Rates]]:
    """[source][column]. F1 is 2J / (1 + J), where J is the share of the union of both sets of spans that is shared."""
    union = _estimates(matched, marked + expected - matched)
    figures = np.stack(
        [_estimates(matched, marked + 0 * matched), _estimates(matched, expected), 2 * union / (1 + union)]
    )

    def rates(cell: list[list[float]], checked: float) -> Rates:
        precision, recall, f1 = (Estimate(None if v != v else v, low, high) for v, low, high in cell)
        if precision.value and recall.value:  # each was drawn toward the mean on its own
            value = 2 * precision.value * recall.value / (precision.value + recall.value)
            f1 = Estimate(value, min(f1.low, value), max(f1.high, value))
        return Rates(precision, recall, f1, int(checked))

    rows = zip(np.moveaxis(figures, (2, 3), (0, 1)).tolist(), marked.tolist(), strict=True)
    return [list(map(rates, cells, counts)) for cells, counts in rows]


def rate_sources(
    layers: Sequence[Found], referees: Sequence[Assembly], agreement: Agreement, input_files: Sequence[str]
) -> Ratings:
    corpus, trust = layers[0].corpus, trust_in(referees[0])
    names, original = corpus.schema.sources, originals(corpus, trust, agreement.pairs)
    kin, all_types = families(original), [name for layer in layers for name in layer.corpus.schema.types]
    tallies = [hold_out(layer.layout, own, kin, layer.labelling) for layer, own in zip(layers, referees, strict=True)]
    columns = [
        np.concatenate([getattr(each, part) for each in tallies], axis=-1) for part in ("marked", "matched", "expected")
    ]
    rates = _rates(*(np.concatenate([column.sum(axis=-1, keepdims=True), column], axis=-1) for column in columns))

    outcomes: dict[int, Counter[tuple[str, str | None, str | None]]] = defaultdict(Counter)
    for layer, each in zip(layers, tallies, strict=True):
        types: dict[int, str | None] = {NO_SPAN: None} | dict(enumerate(layer.corpus.schema.types))
        for (source, outcome, true, given), count in sorted(each.outcomes.items()):
            outcomes[source][OUTCOMES[outcome], types[true], types[given]] += count
    answers = corpus.census.answers
    spans = np.sum([layer.corpus.census.spans.sum(axis=1) for layer in layers], axis=0)

    def faults(source: int, own: Outcomes) -> list[str]:
        if trust.kind[source] == NOISE:
            return ["answers at random"]
        return [f"copies {names[original[source]]}"] * bool(original[source] != OPEN) + name_faults(own)

    ratings = [
        Rating(
            **vars(rates[k][0]),
            source=names[k],
            kind=KINDS[trust.kind[k]],
            records=int(answers[k]),
            spans=int(spans[k]),
            faults=faults(k, outcomes[k]),
            copies=None if original[k] == OPEN else names[original[k]],
            types=dict(zip(all_types, rates[k][1:], strict=True)),
            confusions=[Confusion(*key, count) for key, count in outcomes[k].items()],
        )
        for k in np.flatnonzero(answers).tolist()
    ]
    return Ratings(ratings, input_files)
