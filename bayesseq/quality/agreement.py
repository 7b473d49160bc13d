"""How far the sources agree with each other. No model enters these figures."""

from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass, field
from typing import Any, Self

import numpy as np
import scipy

from bayesseq.core.arrays import Floats, Ints, span_ids, sparse, spell
from bayesseq.core.records import documents_of
from bayesseq.dataset.corpus import Corpus
from bayesseq.formats.tabular import Tabular
from bayesseq.metrics.intervals import Estimate, f1_of, kappa_of

_FEWEST_DOCUMENTS = 20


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


def _ratio(top: Any, bottom: Any) -> float | None:
    return float(top / bottom) if bottom > 0 else None


class _SpanTallies:
    """Of one layer: exact matches, matches of boundaries, and spans that the other could have matched."""

    def __init__(self, corpus: Corpus) -> None:
        spans, n_sources, (present, absent) = corpus.spans, len(corpus.schema.sources), corpus.presence()
        source, record = corpus.pair_source[spans.pair], corpus.pair_record[spans.pair]
        token, number = spans.tokens(np.arange(len(spans)))
        # [span, source]: the source left one of the span's tokens unjudged.
        blind = (sparse(1, number, token, (len(spans), corpus.n_tokens)) @ absent) > 0
        owner = sparse(1, source, np.arange(len(spans)), (n_sources, len(spans)))
        self.shared = present.T @ present
        self.by_pair, self.by_span, self.record, self.label = [], [], record, spans.label
        for columns in ((spans.start, spans.end, spans.label), (spans.start, spans.end)):
            ids, size = span_ids(*columns)
            marked = sparse(1, source, ids, (n_sources, size))
            self.by_pair.append(marked @ marked.T)
            self.by_span.append(np.bincount(ids)[ids] - 1)
        self.by_pair.append(sparse(1, source, record, (n_sources, corpus.n_records)) @ present - owner @ blind)
        self.by_span.append(np.diff(corpus.pair_offsets)[record] - 1 - blind.sum(axis=1))

    def by_group(self, group: Ints, label: int | None = None) -> Floats:
        """[3, group]: the three tallies, of all spans or of those with one `label`. `group` is [record]."""
        kept = slice(None) if label is None else self.label == label
        return np.array([np.bincount(group[self.record[kept]], own[kept], group.max() + 1) for own in self.by_span])


def _disagreements(corpus: Corpus, group: Ints, n_groups: int, *, on_types: bool) -> Floats:
    """[(observed, expected), group]: alpha is 1 - observed / expected. `group` is [record]."""
    token, value = spell(corpus.spans.start, corpus.spans.end, corpus.spans.label)
    value, width = (value + 1) // 2 if on_types else value, corpus.schema.n_source_tags
    judges = np.where(corpus.judges > 1, corpus.judges, 0).astype(np.float64)
    token, value = token[judges[token] > 0], value[judges[token] > 0]
    of_token = np.repeat(group, corpus.lengths)
    alike: Any
    cells, counts = np.unique(token * width + value, return_counts=True)
    outside = judges - np.bincount(token, minlength=len(judges))
    alike = outside**2 + np.bincount(cells // width, counts**2.0, len(judges))
    observed = np.bincount(of_token, (judges**2 - alike) / np.maximum(judges - 1, 1), n_groups)
    cells, counts = np.unique(of_token[token] * width + value, return_counts=True)
    total = np.bincount(of_token, judges, n_groups)
    alike = np.bincount(of_token, outside, n_groups) ** 2 + np.bincount(cells // width, counts**2.0, n_groups)
    return np.stack([observed, (total**2 - alike) / np.maximum(total - 1, 1)])


def _alpha(observed: float, expected: float) -> float | None:
    return float(1 - observed / expected) if expected > 0 else None


def _fleiss(layers: Sequence[Corpus], unit: Ints) -> Estimate:
    """Each token that several sources judged counts once, however many they are. The layers share their O."""
    size, shares = int(unit.max()) + 1, []
    agreed, tokens = np.zeros((2, size))
    for corpus in layers:
        token, tag = spell(corpus.spans.start, corpus.spans.end, corpus.spans.label)
        judges, own = corpus.judges, np.repeat(unit, corpus.lengths)
        votes = sparse(1, token, tag - 1, (corpus.n_tokens, corpus.schema.n_source_tags - 1))
        outside, part = judges - votes.sum(axis=1), (judges > 1) / np.maximum(judges, 1)
        alike = (outside**2 + votes.power(2).sum(axis=1) - judges) * part / np.maximum(judges - 1, 1)
        agreed, tokens = agreed + np.bincount(own, alike, size), tokens + np.bincount(own, judges > 1, size)
        shares.append(sparse(part[token], own[token], tag - 1, (size, votes.shape[1])))
    marked = scipy.sparse.hstack(shares, "csr")
    every = scipy.sparse.hstack([scipy.sparse.csr_array((tokens - marked.sum(axis=1))[:, None]), marked], "csr")
    return kappa_of(agreed, tokens, every, every)


def units_of(corpus: Corpus) -> Ints:
    """[record]: what an interval takes to be independent. That is its document, if there are enough of those."""
    units = np.array(documents_of(corpus.records))
    return units if units.max() + 1 >= _FEWEST_DOCUMENTS else np.arange(corpus.n_records)


def measure_agreement(layers: Sequence[Corpus], input_files: Sequence[str] = ()) -> Agreement:
    """Layers have the same records and sources, and their tallies are added. The pairs come without details."""
    first, tallies, unit = layers[0], [_SpanTallies(corpus) for corpus in layers], units_of(layers[0])
    group = np.array(documents_of(first.records))
    openers = [first.records[k] for k in np.unique(group, return_index=True)[1].tolist()]
    names = [record.key if record.doc is None else record.doc for record in openers]

    def alphas(groups: Ints, *, on_types: bool = False) -> list[float | None]:
        parts = [_disagreements(corpus, groups, int(groups.max()) + 1, on_types=on_types) for corpus in layers]
        return [_alpha(*column) for column in np.sum(parts, axis=0).T.tolist()]

    exact, edges, chances = np.sum([each.by_group(group) for each in tallies], axis=0)
    by_type = {
        name: each.by_group(unit, label)
        for corpus, each in zip(layers, tallies, strict=True)
        for label, name in enumerate(corpus.schema.labels)
    }
    pooled = np.sum([each.by_group(unit) for each in tallies], axis=0)
    f1, kappa = f1_of(pooled[0] / 2, pooled[2]), _fleiss(layers, unit)
    documents = [
        DocumentAgreement(name, _ratio(exact[k], chances[k]), _ratio(edges[k], chances[k]), alpha)
        for k, (name, alpha) in enumerate(zip(names, alphas(group), strict=True))
    ]
    return Agreement(
        _ratio(exact.sum(), chances.sum()),
        _ratio(edges.sum(), chances.sum()),
        alphas(0 * group)[0],
        alphas(0 * group, on_types=True)[0],
        _pairs(tallies, first.schema.sources),
        documents,
        input_files,
        f1.low,
        f1.high,
        kappa.value,
        kappa.low,
        kappa.high,
        types={name: TypeAgreement.of(own[0] / 2, own[2]) for name, own in by_type.items() if own[2].any()},
    )


def _pairs(tallies: Sequence[_SpanTallies], names: Sequence[str]) -> list[PairAgreement]:
    """Those that share most records come first."""
    shared = tallies[0].shared.tocoo()
    order = np.lexsort((shared.col, shared.row, -shared.data))
    order = order[shared.row[order] < shared.col[order]]
    one, other = shared.row[order], shared.col[order]
    if not len(order):
        return []
    exact, edges, chances = (
        sum(each.by_pair[k].tocsr()[one, other] + each.by_pair[k].tocsr()[other, one] for each in tallies)
        for k in range(3)
    )
    columns = (np.asarray(column).tolist() for column in (one, other, shared.data[order], exact, edges, chances))
    return [
        PairAgreement(names[a], names[b], int(records), int(n), _ratio(same, n), _ratio(bounded, n))
        for a, b, records, same, bounded, n in zip(*columns, strict=True)
    ]
