"""How far the sources agree with each other. No model enters these figures."""

from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass, field
from typing import Any, Self

from bayesseq.core.arrays import Floats
from bayesseq.formats.tabular import Tabular
from bayesseq.metrics.intervals import f1_of


@dataclass(frozen=True)
class TypeAgreement:
    """Span F1 on one type, with its 95% interval."""

    spans: int
    f1: float | None
    f1_low: float
    f1_high: float

    @classmethod
    def of(cls, matches: Floats, spans: Floats) -> Self:
        """Both are [unit]. A span that two sources gave is one match, and two spans."""
        return cls(int(spans.sum()), *astuple(f1_of(matches, spans)))


@dataclass(frozen=True)
class PairAgreement:
    """Between two sources, on the tokens that both judged. A figure is `None` if neither marked any."""

    one: str
    other: str
    records: int
    spans: int
    """Of the two together."""
    f1: float | None
    boundary_f1: float | None
    """Without regard to the types."""
    f1_low: float | None = None
    f1_high: float | None = None
    kappa: float | None = None
    """Cohen's, on the tokens' IOB2 tags."""
    kappa_low: float | None = None
    kappa_high: float | None = None
    types: dict[str, TypeAgreement] = field(default_factory=dict)


@dataclass(frozen=True)
class DocumentAgreement:
    document: str
    """A record without a `doc` is a document of its own."""
    f1: float | None
    boundary_f1: float | None
    alpha: float | None


@dataclass(frozen=True, repr=False)
class Agreement(Tabular):
    """Overall figures pool the pairs' spans. Alpha is Krippendorff's, nominal, with tokens as the units.

    `f1_low` and `f1_high` are the ends of the 95% interval of `f1`, and likewise for `kappa`.
    """

    f1: float | None
    boundary_f1: float | None
    alpha: float | None
    """On IOB2 tags."""
    alpha_on_types: float | None
    """With B and I of a type as one value."""
    pairs: list[PairAgreement]
    documents: list[DocumentAgreement]
    input_files: Sequence[str] = ()
    f1_low: float = 0.0
    f1_high: float = 1.0
    kappa: float | None = None
    """Fleiss's, on the tokens' IOB2 tags."""
    kappa_low: float = -1.0
    kappa_high: float = 1.0
    types: dict[str, TypeAgreement] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<Agreement of {len(self.pairs):,} pairs: span F1 {self.f1}, alpha {self.alpha}>"

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if key != "input_files"}

    def rows(self) -> list[dict[str, Any]]:
        """One overall, then one for each pair and each document, each type, and each pair's types."""
        columns = "one other document records spans f1 boundary_f1 alpha alpha_on_types"
        blank = dict.fromkeys(f"{columns} type f1_low f1_high kappa kappa_low kappa_high".split())

        def by_type(own: Agreement | PairAgreement, **names: str) -> list[dict[str, Any]]:
            return [names | {"type": name} | vars(each) for name, each in own.types.items()]

        levels = {
            "overall": [vars(self)],
            "pair": list(map(vars, self.pairs)),
            "document": list(map(vars, self.documents)),
            "type": by_type(self),
            "pair and type": [row for pair in self.pairs for row in by_type(pair, one=pair.one, other=pair.other)],
        }
        return [{"level": k} | {key: row.get(key) for key in blank} for k, rows in levels.items() for row in rows]
