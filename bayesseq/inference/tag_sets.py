"""A first reading of the labels that are not target types, from where they fall.

It lets the vote count such labels, and so starts the learned models, which refine it.
"""

from __future__ import annotations

import numpy as np

from bayesseq.corpus import OPEN, Corpus, Floats, expand

_GOLD_WEIGHT = 10.0
_POOLING = 2.0


def meanings(corpus: Corpus) -> Floats:
    """[source, label that is no target type, O or type]: what a token with that label is taken to be.

    The share of a type is how often the other sources that know the type by name, and the gold, give it to
    the same tokens. The rest is O. A label with nothing to go by gets zeros, and so no vote.
    """
    schema = corpus.schema
    n_sources, n_types = len(schema.sources), len(schema.types)
    n_foreign = len(schema.labels) - n_types
    result = np.zeros((n_sources, n_foreign, 1 + n_types))
    if not n_foreign:
        return result
    hits, chances = (part.reshape(n_sources, n_foreign, n_types) for part in _co_occurrence(corpus))
    pooled = hits.sum(axis=0) / np.maximum(chances.sum(axis=0), 1)
    result[..., 1:] = (hits + _POOLING * pooled) / (chances + _POOLING)
    result[..., 0] = np.maximum(0, 1 - result.sum(axis=2)) * chances.any(axis=(0, 2))
    named = schema.namesakes[n_types:]
    result[:, named.any(axis=1)] = np.pad(named, ((0, 0), (1, 0)))[named.any(axis=1)]
    return result / np.maximum(result.sum(axis=2, keepdims=True), 1)


def _co_occurrence(corpus: Corpus) -> tuple[Floats, Floats]:
    """Two arrays [(source, foreign label), type]: how often others gave the type, and how often they could have."""
    from scipy.sparse import csr_array

    def ones(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> csr_array:
        return csr_array((np.ones(len(rows)), (rows, columns)), shape=shape)

    schema, spans, n_tokens = corpus.schema, corpus.spans, corpus.n_tokens
    n_sources, n_types, n_labels = len(schema.sources), len(schema.types), len(schema.labels)
    n_foreign = n_labels - n_types
    token = expand(spans.start, spans.end)
    source, label = (np.repeat(part, spans.end - spans.start) for part in (corpus.pair_source[spans.pair], spans.label))
    foreign = label >= n_types
    row = source[foreign] * n_foreign + label[foreign] - n_types
    marked = ones(row, token[foreign], (n_sources * n_foreign, n_tokens))

    namesakes = schema.namesakes.astype(np.float64)
    hits = (marked @ ones(token, label, (n_tokens, n_labels))) @ namesakes
    knows = (ones(source, label, (n_sources, n_labels)) @ namesakes > 0).astype(np.float64)
    in_records = ones(row, corpus.record_of(token[foreign]), (n_sources * n_foreign, corpus.n_records))
    present = ones(corpus.pair_record, corpus.pair_source, (corpus.n_records, n_sources))
    gaps = corpus.gaps
    gap_source = np.repeat(corpus.pair_source[gaps.pair], gaps.end - gaps.start)
    absent = ones(expand(gaps.start, gaps.end), gap_source, (n_tokens, n_sources))
    own = marked.sum(axis=1)[:, None] * np.repeat(knows, n_foreign, axis=0)
    chances = in_records @ (present @ knows) - (marked @ absent) @ knows - own

    known = np.flatnonzero(corpus.gold != OPEN)
    gold = (marked @ ones(known, (corpus.gold[known] + 1) // 2, (n_tokens, 1 + n_types))).toarray()
    return hits + _GOLD_WEIGHT * gold[:, 1:], chances + _GOLD_WEIGHT * gold.sum(axis=1, keepdims=True)
