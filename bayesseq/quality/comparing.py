"""The sums behind the figures of agreement. Each shard gives its own, and those add up."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy

from bayesseq.core.arrays import Floats, Ints, added, ranked, span_ids, sparse, spell
from bayesseq.core.records import key_of
from bayesseq.dataset.corpus import Corpus
from bayesseq.dataset.sheets import texts_of
from bayesseq.inference.page import Page
from bayesseq.inference.result import Result
from bayesseq.metrics.intervals import f1_of, kappa_of
from bayesseq.quality.agreement import Agreement, DocumentAgreement, PairAgreement, TypeAgreement
from bayesseq.quality.documents import Documents

_GROUPS = 2**14
"""Past this many independent units, an interval deals them out into so many groups. Its width moves by under 1%."""


class _Sums(NamedTuple):
    """Of one layer. Spans have three tallies: exact matches, matches of boundaries, and chances of a match."""

    shared: Any
    """[source, source]: records. This and the next are sparse."""
    by_pair: tuple[Any, Any, Any]
    by_unit: tuple[Any, Any, Any]
    """Each is [unit, label]."""
    agreed: np.ndarray
    """[unit]: over the tokens, the share of the pairs of their judges that agree."""
    tokens: np.ndarray
    """[unit]: those that several sources judged."""
    shares: Any
    """[unit, tag but O]: over those tokens, the share of their judges that gave it."""
    differing: Floats
    """Krippendorff's observed disagreement, on tags and on types."""
    values: Floats
    """[tag]: how often it was given on such tokens."""


class Compared:
    """`agreement` has neither the documents nor the pairs' details."""

    def __init__(self, result: Result, documents: Documents) -> None:
        self._result = result
        totals: Any = ()
        scattered: Any = ()
        self._figures, self._first = np.empty((3, documents.count)), np.full(documents.count, result.n_records)
        """[(F1, that of boundaries, alpha), document], NaN where there is none; and each one's first record."""
        pages = filter(None, result.map(partial(_on_page, documents), "Comparing the sources"))
        for sums, numbers, firsts, figures, rest in pages:
            totals, scattered = added((totals, scattered), (sums, rest)) if totals else (sums, rest)
            self._figures[:, numbers], self._first[numbers] = figures, np.minimum(self._first[numbers], firsts)
        self._figures[:, documents.scattered] = _by_document(scattered)
        self.agreement = _overall([_Sums(*each) for each in totals], result)

    def documents(self, worst: int | None = None) -> list[DocumentAgreement]:
        """All of them, or the `worst` by alpha."""
        alpha = self._figures[2]
        chosen = np.arange(len(alpha))
        if worst is not None:
            chosen = np.argsort(alpha, kind="stable")[: min(worst, np.count_nonzero(~np.isnan(alpha)))]
        names = self._result.picked(self._first[chosen], _names_on, "Naming the documents")
        figures = self._figures[:, chosen]
        return list(map(DocumentAgreement, names, *np.where(np.isnan(figures), None, figures).tolist()))  # type: ignore[call-overload]


def _names_on(page: Page) -> Callable[[int], str]:
    texts = texts_of(page.corpus.records)
    return lambda k: key_of(texts.ids[k]) if (name := texts.fields[k].get("doc")) is None else str(name)


def _on_page(documents: Documents, page: Page) -> tuple[Any, ...] | None:
    """Each layer's `_Sums`; its documents, with their first records and figures; and the scattered ones' sums."""
    if not page.size:
        return None
    (numbers, firsts, document) = np.unique(documents.on(page), return_index=True, return_inverse=True)
    unit = documents.units(page) % _GROUPS
    sums, tables = zip(*(_tally(corpus, unit, document) for corpus in page.corpora), strict=True)
    own = np.flatnonzero(np.isin(numbers, documents.scattered))
    moving = sparse(1, documents.scattered.searchsorted(numbers[own]), own, (len(documents.scattered), len(numbers)))
    rest = tuple(tuple(moving @ table for table in layer) for layer in tables)
    return sums, numbers, page.start + firsts, _by_document(tables), rest


def _tally(corpus: Corpus, unit: Ints, document: Ints) -> tuple[_Sums, tuple[Floats, Any]]:
    """With, for each document, the three tallies and the observed disagreement; and how often each tag was given."""
    spans, (present, absent), schema = corpus.spans, corpus.presence(), corpus.schema
    source, record, n_sources = corpus.pair_source[spans.pair], corpus.pair_record[spans.pair], len(schema.sources)
    token, tag = spell(spans.start, spans.end, spans.label)
    number = np.repeat(np.arange(len(spans)), spans.end - spans.start)
    # [span, source]: the source left one of the span's tokens unjudged.
    blind = (sparse(1, number, token, (len(spans), corpus.n_tokens)) @ absent) > 0
    by_pair, by_span = [], []
    for columns in ((spans.start, spans.end, spans.label), (spans.start, spans.end)):
        ids, size = span_ids(*columns)
        marked = sparse(1, source, ids, (n_sources, size))
        by_pair.append(marked @ marked.T)
        by_span.append(np.bincount(ids)[ids] - 1)
    owner = sparse(1, source, np.arange(len(spans)), (n_sources, len(spans)))
    by_pair.append(sparse(1, source, record, (n_sources, corpus.n_records)) @ present - owner @ blind)
    by_span.append(np.diff(corpus.pair_offsets)[record] - 1 - blind.sum(axis=1))

    judges, width = np.where(corpus.judges > 1, corpus.judges, 0).astype(np.float64), schema.n_source_tags
    token, tag = token[judges[token] > 0], tag[judges[token] > 0]
    outside, part = judges - np.bincount(token, minlength=len(judges)), (judges > 0) / np.maximum(judges, 1)

    def differing(values: Ints) -> Floats:
        cells, cell = ranked(token * width + values)
        alike = outside**2 + np.bincount(cells // width, np.bincount(cell) ** 2.0, len(judges))
        return (judges**2 - alike) / np.maximum(judges - 1, 1)

    on_tags, n_documents = differing(tag), document.max() + 1
    units, documents = np.repeat(unit, corpus.lengths), np.repeat(document, corpus.lengths)
    counts = np.append(np.bincount(documents, outside, n_documents), np.ones(len(token)))
    places = np.append(np.arange(n_documents), documents[token]), np.append(np.zeros(n_documents, np.int64), tag)
    values = sparse(counts, *places, (n_documents, width))
    sums = _Sums(
        present.T @ present,
        tuple(by_pair),
        tuple(sparse(own, unit[record], spans.label, (_GROUPS, len(schema.labels))) for own in by_span),
        np.bincount(units, (judges - on_tags) * part, _GROUPS),
        np.bincount(units, judges > 0, _GROUPS),
        sparse(part[token], units[token], tag - 1, (_GROUPS, width - 1)),
        np.array([on_tags.sum(), differing((tag + 1) // 2).sum()]),
        values.sum(axis=0),
    )
    tallies = [np.bincount(document[record], own, n_documents) for own in by_span]
    return sums, (np.column_stack([*tallies, np.bincount(documents, on_tags, n_documents)]), values)


def _expected(values: Any) -> Any:
    """Krippendorff's expected disagreement, from the counts on the last axis."""
    total = values.sum(axis=-1)
    return (total**2 - (values * values).sum(axis=-1)) / np.maximum(total - 1, 1)


def _by_document(layers: Sequence[tuple[Floats, Any]]) -> Floats:
    (exact, edges, chances, observed) = np.sum([own for own, _ in layers], axis=0).T
    expected = np.sum([_expected(values) for _, values in layers], axis=0)
    chances, expected = (np.where(each > 0, each, np.nan) for each in (chances, expected))
    return np.array([exact / chances, edges / chances, 1 - observed / expected])


def _ratio(top: Any, bottom: Any) -> float | None:
    return float(top / bottom) if bottom > 0 else None


def _overall(layers: Sequence[_Sums], result: Result) -> Agreement:
    """Layers have the same records and sources, and share their O."""
    exact, edges, chances = (
        scipy.sparse.hstack(each, "csc") for each in zip(*(k.by_unit for k in layers), strict=True)
    )
    labels = [name for _, decoder in result.layers for name in decoder.data.schema.labels]
    types = {
        labels[k]: TypeAgreement.of(exact[:, [k]].toarray() / 2, chances[:, [k]].toarray())
        for k in np.flatnonzero(chances.sum(axis=0)).tolist()
    }
    agreed, tokens, differing = added(*((own.agreed, own.tokens, own.differing) for own in layers))
    marked = scipy.sparse.hstack([own.shares for own in layers], "csr")
    every = scipy.sparse.hstack([scipy.sparse.csr_array((tokens - marked.sum(axis=1))[:, None]), marked], "csr")
    f1, kappa = f1_of(exact.sum(axis=1) / 2, chances.sum(axis=1)), kappa_of(agreed, tokens, every, every)
    on_tags = sum(_expected(own.values) for own in layers)
    on_types = sum(_expected(np.append(own.values[0], own.values[1::2] + own.values[2::2])) for own in layers)
    return Agreement(
        _ratio(exact.sum(), chances.sum()),
        _ratio(edges.sum(), chances.sum()),
        _ratio(on_tags - differing[0], on_tags),
        _ratio(on_types - differing[1], on_types),
        _pairs(layers, result.data.schema.sources),
        [],
        result.input_files,
        f1.low,
        f1.high,
        kappa.value,
        kappa.low,
        kappa.high,
        types,
    )


def _pairs(layers: Sequence[_Sums], names: Sequence[str]) -> list[PairAgreement]:
    """Those that share most records come first."""
    shared = layers[0].shared.tocoo()
    order = np.lexsort((shared.col, shared.row, -shared.data))
    order = order[shared.row[order] < shared.col[order]]
    one, other = shared.row[order], shared.col[order]
    if not len(order):
        return []
    exact, edges, chances = ((own + own.T).tocsr()[one, other] for own in added(*(k.by_pair for k in layers)))
    columns = (np.asarray(column).tolist() for column in (one, other, shared.data[order], exact, edges, chances))
    return [
        PairAgreement(names[a], names[b], int(records), int(n), _ratio(same, n), _ratio(bounded, n))
        for a, b, records, same, bounded, n in zip(*columns, strict=True)
    ]
