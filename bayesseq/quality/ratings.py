"""Every source's estimated precision, recall and F1. docs/review.md gives the method."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from bayesseq.core.arrays import OPEN, Ints, added
from bayesseq.core.labelling import Labelling
from bayesseq.dataset.blocks import Layout
from bayesseq.formats.notebook import table_html
from bayesseq.formats.tabular import Tabular
from bayesseq.inference.assembly import Assembly
from bayesseq.inference.auto.trust import KINDS, NOISE
from bayesseq.inference.auto.vote import trust_in
from bayesseq.inference.decode import Decoder
from bayesseq.inference.page import Found, Page
from bayesseq.inference.result import Result
from bayesseq.metrics.intervals import Estimate
from bayesseq.quality.agreement import Agreement
from bayesseq.quality.copying import families, originals
from bayesseq.quality.faults import Outcomes, name_faults
from bayesseq.quality.reckoning import figures
from bayesseq.quality.referee import NO_SPAN, OUTCOMES, Referee, Tallies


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


def _rates(layers: Sequence[Tallies], is_gold_random: bool) -> list[list[Rates]]:
    """[source][column]: over all types, and then for each."""
    by_type = np.concatenate(layers, axis=-1)
    tallies = Tallies(*np.concatenate([by_type.sum(axis=-1, keepdims=True), by_type], axis=-1))
    checked = (tallies.marked - tallies.unchecked)[0].sum(axis=0) + tallies.marked[1].sum(axis=0)

    def rates(cell: list[list[float]], checked: float) -> Rates:
        precision, recall, f1 = (Estimate(None if math.isnan(v) else v, low, high) for v, low, high in cell)
        return Rates(precision, recall, f1, int(checked))

    rows = zip(np.moveaxis(figures(tallies, is_gold_random), (2, 3), (0, 1)).tolist(), checked.tolist(), strict=True)
    return [list(map(rates, cells, counts)) for cells, counts in rows]


def _held_out(referees: Sequence[Referee], decoders: Sequence[Decoder], touched: Sequence[Ints], page: Page) -> Any:
    """For each layer, the tallies and the outcomes."""
    layers = zip(referees, page.layers, decoders, touched, strict=True)
    return tuple(
        referee.hold_out(layer, _blind(layer, decoder.on(page.shard)), own) for referee, layer, decoder, own in layers
    )


def _blind(layer: Found, decoder: Decoder) -> Labelling:
    """The spans that `decoder` would give without gold."""
    if decoder is layer.decoder and layer.threshold is None and not decoder.data.census.gold_tokens:
        return layer.labelling
    layout = Layout(layer.corpus.blind(), layer.layout.cells, [block.blind() for block in layer.layout.blocks])
    return (decoder.before_gold() or decoder).decode(layout)[0]


def rate_sources(
    result: Result, assemblies: Sequence[Assembly], decoders: Sequence[Decoder], agreement: Agreement
) -> Ratings:
    """`assemblies` and `decoders` are each layer's, of a fit of `auto`."""
    names, trust, layers = result.data.schema.sources, trust_in(assemblies[0]), [each.data for _, each in result.layers]
    original = originals(result, trust, agreement.pairs)
    referees = [Referee(assembly, families(original)) for assembly in assemblies]

    def touched_on(page: Page) -> tuple[Ints, ...]:
        return tuple(referee.touched(layer.corpus) for referee, layer in zip(referees, page.layers, strict=True))

    touched = reduce(added, result.map(touched_on, "Finding the checked spans"))
    held = reduce(added, result.map(partial(_held_out, referees, decoders, touched), "Rating the sources"))
    rates = _rates([tallies for tallies, _ in held], result.is_gold_random)

    outcomes: dict[int, Counter[tuple[str, str | None, str | None]]] = defaultdict(Counter)
    for data, (_, each) in zip(layers, held, strict=True):
        types: dict[int, str | None] = {NO_SPAN: None} | dict(enumerate(data.schema.types))
        for (source, outcome, true, given), count in sorted(each.items()):
            outcomes[source][OUTCOMES[outcome], types[true], types[given]] += count
    answers, spans = result.data.census.answers, np.sum([data.census.spans.sum(axis=1) for data in layers], axis=0)

    def faults(source: int, own: Outcomes) -> list[str]:
        if trust.kind[source] == NOISE and rates[source][0].precision.value is not None:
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
            types=dict(zip(result.types, rates[k][1:], strict=True)),
            confusions=[Confusion(*key, count) for key, count in outcomes[k].items()],
        )
        for k in np.flatnonzero(answers).tolist()
    ]
    return Ratings(ratings, result.input_files)
