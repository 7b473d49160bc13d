"""Where each two sources' marks fall on the same tokens, counted in sparse arrays that add up over shards."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bayesseq.core.arrays import Floats, Ints, ranked, sparse
from bayesseq.dataset.corpus import Corpus
from bayesseq.dataset.dataset import Dataset

_MOST_MARKS = 2**22
"""Past this many marked tokens, repeats are measured on every nth word of the vocabulary."""


@dataclass(frozen=True, eq=False)
class Overlaps:
    """For each ordered pair (one, other) of sources that share a record, counts of tokens by type."""

    one: Ints
    other: Ints
    reverse: Ints
    """[pair]: the number of the pair (other, one)."""
    judged: Floats
    """[pair]: tokens that both judged."""
    both: Any
    """[pair, type], sparse: marked so by both."""
    seen: Any
    """[pair, type], sparse: marked so by one, and judged by the other."""
    marks: Floats
    """[source, type]"""
    tokens: Floats
    """[source]: tokens judged."""
    answered: Floats
    """[source]: tokens in its records, judged or not."""
    repeatable: Floats
    """[source]: its marked tokens whose word it is likely to have met elsewhere too."""
    repeated: Floats
    """[source]: the sum, over those, of how much oftener than by chance it marked the word there."""
    steady: Floats
    """[source], up to 1: how often a word that it marked is marked so by it elsewhere, wherever the word occurs."""

    def sum(self, values: Floats) -> Floats:
        """[source]: `values`, [pair], added up for each one."""
        return np.bincount(self.one, values, len(self.tokens)).astype(np.float64)


def measure(corpus: Dataset, meanings: Floats) -> Overlaps:
    n_sources, n_types = len(corpus.schema.sources), max(1, len(corpus.schema.types))
    stride = 1 + int(corpus.census.marked_tokens.sum()) // _MOST_MARKS
    shared, lost, both, seen, marks, on_words, words = corpus.total(partial(_tallies, meanings=meanings, stride=stride))
    entries = shared.tocoo()
    keys = np.sort((entries.row.astype(np.int64) * n_sources + entries.col)[entries.row != entries.col])
    one, other = np.divmod(keys, n_sources)
    judged = (shared - lost).tocsr()

    def by_pair(table: Any) -> Any:
        entries = table.tocoo()
        source, kind = np.divmod(entries.row.astype(np.int64), n_types)
        kept = (source != entries.col) & (entries.data != 0)
        pair = np.searchsorted(keys, (source * n_sources + entries.col)[kept])
        return sparse(entries.data[kept], pair, kind[kept], (len(keys), n_types))

    marks, tokens = marks.reshape(n_sources, n_types), judged.diagonal()
    return Overlaps(
        one,
        other,
        np.searchsorted(keys, other * n_sources + one),
        np.asarray(judged[one, other]).ravel() if len(keys) else np.zeros(0),
        by_pair(both),
        by_pair(seen),
        marks[:, : len(corpus.schema.types)],
        tokens,
        shared.diagonal(),
        *_repeats(on_words.tocoo(), words, marks, tokens, corpus.census.tokens),
    )


def _tallies(corpus: Corpus, meanings: Floats, stride: int) -> tuple[Any, ...]:
    """A row that is a (source, type) has the number source * types + type."""
    spans, gaps, n_tokens = corpus.spans, corpus.gaps, corpus.n_tokens
    n_sources, n_types = len(corpus.schema.sources), max(1, len(corpus.schema.types))
    span_source, span_type, n_rows = corpus.pair_source[spans.pair], spans.label.copy(), n_sources * n_types
    if (foreign := span_type >= n_types).any():
        span_type[foreign] = meanings[span_source[foreign], span_type[foreign] - n_types].argmax(axis=1)
    lengths, span_row = spans.end - spans.start, span_source * n_types + span_type
    (token, row), (present, absent) = spans.tokens(span_row), corpus.presence()
    shared = present.T @ present.multiply(corpus.lengths[:, None])
    seen = sparse(lengths, span_row, corpus.pair_record[spans.pair], (n_rows, corpus.n_records)) @ present
    lost = sparse(1, row[:0], row[:0], shared.shape)
    if len(gaps):
        gap_source, sizes = corpus.pair_source[gaps.pair], gaps.end - gaps.start
        one_way = sparse(sizes, gap_source, corpus.pair_record[gaps.pair], (n_sources, corpus.n_records)) @ present
        lost = one_way + one_way.T - absent.T @ absent
        seen = seen - sparse(1, row, token, (n_rows, n_tokens)) @ absent

    places, place = ranked(token * n_types + row % n_types)
    both = sparse(1, row, place, (n_rows, len(places))) @ sparse(1, place, row // n_types, (len(places), n_sources))
    n_words, words = max(1, len(corpus.vocabulary)), corpus.words[token]
    cells = (row * n_words + words)[words % stride == 0].astype(np.int32 if n_rows * n_words < 2**31 else np.int64)
    cells, counts = np.unique(cells, return_counts=True)
    on_words = sparse(counts, *np.divmod(cells, n_words), (n_rows, n_words))
    marks = np.bincount(row, minlength=n_rows).astype(np.float64)
    return shared, lost, both, seen, marks, on_words, np.bincount(corpus.words, minlength=n_words)


def _repeats(on_words: Any, words: Ints, marks: Floats, judged: Floats, n_tokens: int) -> tuple[Floats, ...]:
    """A word's other occurrences are taken to fall in a source's records as often as any token does."""
    n_sources, n_types = marks.shape
    (owner, kind), given = np.divmod(on_words.row, n_types), on_words.data
    elsewhere = (words[on_words.col] - 1) * (judged / max(1, n_tokens))[owner]
    informative = given * np.minimum(elsewhere, 1)
    excess = (given - 1) / np.maximum(elsewhere, 1e-9) - (marks / np.maximum(judged, 1)[:, None])[owner, kind]
    recurring = given * (words[on_words.col] > 1)
    again = recurring * (given - 1) / np.maximum(words[on_words.col] - 1, 1)
    sums: Any = [np.bincount(owner, each, n_sources) for each in (informative, informative * excess, again, recurring)]
    return sums[0], sums[1], sums[2] / (sums[3] + 1)
