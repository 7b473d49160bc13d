"""A first reading of the labels that are not target types, from what others say on the same tokens.

It lets the vote count such labels, and so starts the learned models, which refine it.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from bayesseq.core.arrays import OPEN, Floats, sparse
from bayesseq.dataset.corpus import Corpus
from bayesseq.dataset.dataset import Dataset

_GOLD_WEIGHT = 10.0
_POOLING = 2.0
_OUTSIDE_BELOW = 1 / 3
_DECISIVE = 0.6


def outside_labels(corpus: Dataset) -> list[str]:
    """The labels that stand for none of the target types, and so mean O.

    Left in, sources that agree on such a label would pull a target type toward it. A label is one of them
    if others confirm it as a target type less than a third as often as the best confirmed label or,
    with no others to ask, if its sources also use the name of every target type.
    """
    schema = corpus.schema
    n_types = len(schema.types)
    if len(schema.labels) == n_types:
        return []
    hits, chances = (part.sum(axis=0) for part in _co_occurrence(corpus))
    confirmed = (hits / np.maximum(chances, 1)).sum(axis=1)
    names_all = (schema.uses @ schema.namesakes).all(axis=1)
    unopposed = ~(schema.uses & ~np.reshape(names_all, (-1, 1))).any(axis=0)
    outside = np.where(hits.any(axis=1), confirmed < _OUTSIDE_BELOW * confirmed.max(), unopposed)
    outside |= chances.all(axis=1) & ~hits.any(axis=1)
    return [schema.labels[label] for label in np.flatnonzero(outside & ~schema.namesakes.any(axis=1))]


def meanings(corpus: Dataset) -> Floats:
    """[source, label that is no target type, type]: how the label's vote is divided.

    It follows how often others give each type to the same tokens; a type with 60% of that takes it all.
    A label with nothing to go by gets zeros, and so no vote.
    """
    schema = corpus.schema
    n_types = len(schema.types)
    if len(schema.labels) == n_types:
        return np.zeros((len(schema.sources), 0, n_types))
    hits, chances = (part[:, n_types:] for part in _co_occurrence(corpus))
    pooled = hits.sum(axis=0) / np.maximum(chances.sum(axis=0), 1)
    rates = (hits + _POOLING * pooled) / (chances + _POOLING)
    named = schema.namesakes[n_types:]
    rates[:, named.any(axis=1)] = named[named.any(axis=1)]
    shares = rates / np.maximum(rates.sum(axis=2, keepdims=True), 1e-300)
    decisive = shares >= _DECISIVE
    return np.where(decisive.any(axis=2, keepdims=True), decisive, shares)


def _co_occurrence(corpus: Dataset) -> tuple[Floats, Floats]:
    """Two arrays [source, label, type]: how often others gave the type to its tokens, and could have.

    The others are the gold and the sources that know the type by name. For a label that is no target
    type, sources that use it too are left out: they would only show that they tell the two apart.
    """
    return replace(corpus, is_blind=False).total(partial(_tallies, gave=corpus.census.spans > 0))


def _tallies(corpus: Corpus, gave: np.ndarray) -> tuple[Floats, Floats]:
    schema, spans, n_tokens, (present, absent) = corpus.schema, corpus.spans, corpus.n_tokens, corpus.presence()
    n_sources, n_types, n_labels = len(schema.sources), len(schema.types), len(schema.labels)
    token, source, label = spans.tokens(corpus.pair_source[spans.pair], spans.label)
    namesakes = schema.namesakes.astype(np.float64)
    knows = (gave @ namesakes > 0).astype(np.float64)
    known = np.flatnonzero(corpus.gold != OPEN)
    gold = sparse(1, known, (corpus.gold[known] + 1) // 2, (n_tokens, 1 + n_types))

    hits, chances = np.zeros((2, n_sources, n_labels, n_types))
    for number in range(n_labels):
        mine = label == number
        marked = sparse(1, source[mine], token[mine], (n_sources, n_tokens))
        others = np.ones(n_sources, dtype=np.bool_) if number < n_types else ~gave[:, number]
        theirs, askable = others[source], knows * others[:, None]
        own = marked.sum(axis=1)[:, None] * others[:, None]
        in_records = sparse(1, source[mine], corpus.record_of(token[mine]), (n_sources, corpus.n_records))
        by_gold = _GOLD_WEIGHT * (marked @ gold).toarray()
        hits[:, number] = (marked @ sparse(1, token[theirs], label[theirs], (n_tokens, n_labels))) @ namesakes
        hits[:, number] += by_gold[:, 1:] - own * namesakes[number]
        chances[:, number] = (in_records @ present - marked @ absent) @ askable
        chances[:, number] += by_gold.sum(axis=1, keepdims=True) - own * knows
    return hits, chances
