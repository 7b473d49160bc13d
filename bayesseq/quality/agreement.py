"""How far the sources agree with each other. No model enters these figures."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from bayesseq.core.arrays import Floats, Ints, span_ids, sparse, spell
from bayesseq.dataset.corpus import Corpus
from bayesseq.formats.tabular import Tabular


@dataclass(frozen=True)
class PairAgreement:
    """Span F1 between two sources, on the tokens that both judged. `None` if neither marked any."""

    one: str
    other: str
    records: int
    spans: int
    """Of the two together."""
    f1: float | None
    boundary_f1: float | None
    """Without regard to the types."""


@dataclass(frozen=True)
class DocumentAgreement:
    document: str
    """A record without a `doc` is a document of its own."""
    f1: float | None
    boundary_f1: float | None
    alpha: float | None


@dataclass(frozen=True, repr=False)
class Agreement(Tabular):
    """Overall figures pool the pairs' spans. Alpha is Krippendorff's, nominal, with tokens as the units."""

    f1: float | None
    boundary_f1: float | None
    alpha: float | None
    """On IOB2 tags."""
    alpha_on_types: float | None
    """With B and I of a type as one value."""
    pairs: list[PairAgreement]
    documents: list[DocumentAgreement]
    input_files: Sequence[str] = ()

    def __repr__(self) -> str:
        return f"<Agreement of {len(self.pairs):,} pairs: span F1 {self.f1}, alpha {self.alpha}>"

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if key != "input_files"}

    def rows(self) -> list[dict[str, Any]]:
        """One overall, then one for each pair and each document."""
        overall = {key: getattr(self, key) for key in ("f1", "boundary_f1", "alpha", "alpha_on_types")}
        blank = dict.fromkeys(["one", "other", "document", "records", "spans", *overall])
        return [
            {"level": level} | blank | values
            for level, each in (
                ("overall", [overall]),
                ("pair", map(vars, self.pairs)),
                ("document", map(vars, self.documents)),
            )
            for values in each
        ]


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
        self.by_pair, self.by_record = [], []
        for columns in ((spans.start, spans.end, spans.label), (spans.start, spans.end)):
            ids, size = span_ids(*columns)
            marked = sparse(1, source, ids, (n_sources, size))
            self.by_pair.append(marked @ marked.T)
            self.by_record.append(np.bincount(record, np.bincount(ids)[ids] - 1, corpus.n_records))
        self.by_pair.append(sparse(1, source, record, (n_sources, corpus.n_records)) @ present - owner @ blind)
        witnesses = np.diff(corpus.pair_offsets)[record] - 1 - blind.sum(axis=1)
        self.by_record.append(np.bincount(record, witnesses, corpus.n_records))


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


def measure_agreement(layers: Sequence[Corpus], n_records: int, input_files: Sequence[str] = ()) -> Agreement:
    """Layers have the same records and sources, and their tallies are added."""
    layers = [c if c.n_records == n_records else c.select(np.arange(n_records)) for c in layers]
    first, tallies = layers[0], [_SpanTallies(corpus) for corpus in layers]
    numbers: dict[tuple[bool, str], int] = {}
    keys = ((record.doc is None, record.key if record.doc is None else record.doc) for record in first.records)
    group = np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=np.int64)

    def alphas(groups: Ints, *, on_types: bool = False) -> list[float | None]:
        parts = [_disagreements(corpus, groups, int(groups.max()) + 1, on_types=on_types) for corpus in layers]
        return [_alpha(*column) for column in np.sum(parts, axis=0).T.tolist()]

    by_record = np.sum([each.by_record for each in tallies], axis=0)
    exact, edges, chances = (np.bincount(group, row, len(numbers)) for row in by_record)
    documents = [
        DocumentAgreement(name, _ratio(exact[k], chances[k]), _ratio(edges[k], chances[k]), alpha)
        for k, ((_, name), alpha) in enumerate(zip(numbers, alphas(group), strict=True))
    ]
    return Agreement(
        _ratio(exact.sum(), chances.sum()),
        _ratio(edges.sum(), chances.sum()),
        alphas(0 * group)[0],
        alphas(0 * group, on_types=True)[0],
        _pairs(tallies, first.schema.sources),
        documents,
        input_files,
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
