"""What each source really does, worked out from where its marks fall, before any fit and without gold."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesseq.corpus import OPEN, Corpus, Floats, Ints, expand
from bayesseq.inference.dirichlet import sum_by

KINDS = ("judge", "rule", "copy", "noise")
"""A judge's O is a judgement, and a rule's is mostly silence. A copy and noise are given no weight."""
JUDGE, RULE, COPY, NOISE = range(4)

_ENOUGH_MARKS = 30
_COPY_ABOVE = 0.97
_NOISE_PEERS, _NOISE_WORDS = 0.1, 0.06
_RULE_COVERAGE, _RULE_RECALL = 0.9, 0.6
_RECALL_PRIOR = 5.0


@dataclass(frozen=True, eq=False)
class Profiles:
    kind: Ints
    """[source]: index into `KINDS`."""
    weight: Floats
    """[source]: 1 for a source like no other, less for one of several alike."""
    recall: Floats
    """[source, type]: the share of the others' marks that it makes too. It is 0 for a type that it never gives."""
    original: Ints
    """[source]: the source that a copy copies, or -1."""
    span_length: Floats
    """[1]: the mean, in tokens, over the sources that have weight."""

    def arrays(self) -> dict[str, np.ndarray]:
        return {f"profile.{name}": value for name, value in vars(self).items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], n_sources: int) -> Profiles:
        """A source past the saved ones is taken to be like their average."""
        known = cls(*(arrays[f"profile.{name}"] for name in ("kind", "weight", "recall", "original", "span_length")))
        new, heard = n_sources - len(known.kind), known.weight > 0
        if not new:
            return known
        kind = RULE if 2 * (known.kind == RULE).sum() > heard.sum() else JUDGE
        return cls(
            np.append(known.kind, [kind] * new),
            np.append(known.weight, [known.weight[heard].mean() if heard.any() else 1.0] * new),
            np.vstack([known.recall, *[known.recall[heard].sum(axis=0) / max(1, heard.sum())] * new]),
            np.append(known.original, [OPEN] * new),
            known.span_length,
        )


@dataclass(frozen=True, eq=False)
class _Overlaps:
    """For each ordered pair (one, other) of sources that share a record, counts of tokens by type."""

    one: Ints
    other: Ints
    reverse: Ints
    """[pair]: the number of the pair (other, one)."""
    judged: Floats
    """[pair]: tokens that both judged."""
    both: Floats
    """[pair, type]: marked so by both."""
    seen: Floats
    """[pair, type]: marked so by one, and judged by the other."""
    marks: Floats
    """[source, type]"""
    tokens: Floats
    """[source]: tokens judged."""
    repeats: Floats
    """[source]: how much better than chance its marks on a word foretell its marks on that word elsewhere."""

    def sum(self, values: Floats) -> Floats:
        """[source]: `values`, [pair], added up for each one."""
        return np.bincount(self.one, values, len(self.tokens)).astype(np.float64)


def profile(corpus: Corpus, meanings: Floats, declared: Mapping[str, str]) -> Profiles:
    """`declared` gives some sources' kinds by name, and overrules the data."""
    overlaps, sources = _overlaps(corpus, meanings), corpus.schema.sources
    stated = np.array([KINDS.index(declared[name]) if name in declared else OPEN for name in sources], dtype=np.int64)
    noise = np.where(stated == OPEN, _is_noise(overlaps), stated == NOISE)
    original = _originals(overlaps, ~noise, stated == OPEN)
    heard = ~noise & (original == OPEN)
    weight = heard / (1 + overlaps.sum(_likeness(overlaps) * heard[overlaps.other]))
    recall, overall = _recall(overlaps, weight)
    answers = np.bincount(corpus.pair_source, minlength=len(sources))
    everywhere = answers >= _RULE_COVERAGE * len(np.unique(corpus.pair_record[heard[corpus.pair_source]]))
    narrow = 2 * (recall == 0).sum(axis=1) >= max(1, recall.shape[1])
    kind = np.where(stated == OPEN, np.where((everywhere | narrow) & (overall < _RULE_RECALL), RULE, JUDGE), stated)
    lengths = (corpus.spans.end - corpus.spans.start)[heard[corpus.pair_source[corpus.spans.pair]]]
    span_length = np.array([lengths.mean() if len(lengths) else 1.0])
    recall[(kind == RULE)[:, None] & (overlaps.marks == 0)] = 0
    return Profiles(np.select([noise, original != OPEN], [NOISE, COPY], kind), weight, recall, original, span_length)


def _is_noise(overlaps: _Overlaps) -> np.ndarray:
    """A source answers at random if its marks follow neither the other sources nor the words."""
    marks = overlaps.marks.sum(axis=1)
    by_chance = (overlaps.seen * overlaps.seen[overlaps.reverse]).sum(axis=1) / np.maximum(overlaps.judged, 1)
    with_peers = overlaps.sum(overlaps.both.sum(axis=1) - by_chance) / np.maximum(marks, 1)
    witnessed = overlaps.sum(overlaps.seen.sum(axis=1)) >= _ENOUGH_MARKS
    noise = witnessed & (marks >= _ENOUGH_MARKS) & (with_peers < _NOISE_PEERS) & (overlaps.repeats < _NOISE_WORDS)
    return noise if (~noise & (marks > 0)).any() else np.zeros_like(noise)


def _originals(overlaps: _Overlaps, usable: np.ndarray, may_copy: np.ndarray) -> Ints:
    """Of sources that give the same marks on the same records, the one that judged most stays, then the first."""
    one, other = overlaps.one, overlaps.other
    both, seen = overlaps.both.sum(axis=1), overlaps.seen.sum(axis=1)
    same = (both >= _COPY_ABOVE * (seen + seen[overlaps.reverse] - both)) & (both >= _ENOUGH_MARKS)
    marks = overlaps.marks.sum(axis=1)
    rank = np.argsort(np.lexsort((-marks, -overlaps.tokens, may_copy)))
    copies = same & (overlaps.judged >= _COPY_ABOVE * overlaps.tokens[one]) & (rank[other] < rank[one])
    original = np.full(len(rank), OPEN)
    pairs = np.flatnonzero(copies & usable[one] & usable[other] & may_copy[one])
    pairs = pairs[np.argsort(-rank[other[pairs]], kind="stable")]
    original[one[pairs]] = other[pairs]
    return original


def _likeness(overlaps: _Overlaps) -> Floats:
    """[pair]: for each type, the larger of Jaccard^4 and containment^12, weighted by one's marks."""
    both, seen = overlaps.both, overlaps.seen
    jaccard = both / (seen + seen[overlaps.reverse] - both + 1)
    alike = np.maximum(jaccard**4, (both / (seen + 1)) ** 12)
    return (alike * seen).sum(axis=1) / np.maximum(overlaps.marks.sum(axis=1), 1)[overlaps.one]


def _recall(overlaps: _Overlaps, weight: Floats) -> tuple[Floats, Floats]:
    """By type, and over all types."""
    trusted = weight[overlaps.other, None]
    made, chances = (
        sum_by(overlaps.one, part * trusted, len(weight)) for part in (overlaps.both, overlaps.seen[overlaps.reverse])
    )
    overall = (made.sum(axis=1) + 0.5) / (chances.sum(axis=1) + 1)
    recall = (made + _RECALL_PRIOR * overall[:, None]) / (chances + _RECALL_PRIOR)
    unknown = (overlaps.marks == 0) & (overlaps.marks.sum(axis=1, keepdims=True) >= _ENOUGH_MARKS)
    return np.where(unknown, 0, recall), overall


def _overlaps(corpus: Corpus, meanings: Floats) -> _Overlaps:
    from scipy.sparse import csr_array

    def table(values: Any, rows: Ints, columns: Ints, shape: tuple[int, int]) -> Any:
        return csr_array((np.broadcast_to(values, len(rows)).astype(np.float64), (rows, columns)), shape=shape)

    def at(matrix: Any, rows: Ints, columns: Ints) -> Floats:
        return np.asarray(matrix.tocsr()[rows, columns]).ravel() if len(rows) else np.zeros(0)

    schema, spans, gaps, n_tokens = corpus.schema, corpus.spans, corpus.gaps, corpus.n_tokens
    n_sources, n_types = len(schema.sources), len(schema.types)
    span_source, span_type = corpus.pair_source[spans.pair], spans.label.copy()
    if (foreign := span_type >= n_types).any():
        span_type[foreign] = meanings[span_source[foreign], span_type[foreign] - n_types].argmax(axis=1)
    present = table(1, corpus.pair_record, corpus.pair_source, (corpus.n_records, n_sources))
    shared = (present.T @ present.multiply(corpus.lengths[:, None])).tocoo()
    gap_token, gap_source = (
        expand(gaps.start, gaps.end),
        np.repeat(corpus.pair_source[gaps.pair], gaps.end - gaps.start),
    )
    keys = np.unique((shared.row.astype(np.int64) * n_sources + shared.col)[shared.row != shared.col])
    one, other = np.divmod(keys, n_sources)
    reverse = np.searchsorted(keys, other * n_sources + one)
    absent = table(1, gap_token, gap_source, (n_tokens, n_sources)) if len(gaps) else None

    def judged_by_other(token: Ints, source: Ints) -> Floats:
        """[pair]: how many of these tokens of one the other judged."""
        counts = table(1, source, corpus.record_of(token), (n_sources, corpus.n_records)) @ present
        if absent is not None:
            counts = counts - table(1, source, token, (n_sources, n_tokens)) @ absent
        return at(counts, one, other)

    judged = at(shared, one, other)
    if absent is not None:
        lost = judged_by_other(gap_token, gap_source)
        judged = judged - lost - lost[reverse] - at(absent.T @ absent, one, other)
    tokens: Any = np.bincount(corpus.pair_source, corpus.lengths[corpus.pair_record], n_sources) - np.bincount(
        gap_source, minlength=n_sources
    )

    both, seen, marks = np.zeros((len(keys), n_types)), np.zeros((len(keys), n_types)), np.zeros((n_sources, n_types))
    token, source, kind = (
        expand(spans.start, spans.end),
        *(np.repeat(x, spans.end - spans.start) for x in (span_source, span_type)),
    )
    for number in range(n_types):
        mine = kind == number
        marked = table(1, source[mine], token[mine], (n_sources, n_tokens))
        both[:, number], seen[:, number] = at(marked @ marked.T, one, other), judged_by_other(token[mine], source[mine])
        marks[:, number] = np.bincount(source[mine], minlength=n_sources)
    repeats = _repeats(corpus, token, source, kind, marks, tokens)
    return _Overlaps(one, other, reverse, judged, both, seen, marks, tokens, repeats)


def _repeats(corpus: Corpus, token: Ints, source: Ints, kind: Ints, marks: Floats, judged: Floats) -> Floats:
    """A word's other occurrences are taken to fall in a source's records as often as any token does."""
    n_sources, n_types = marks.shape
    n_words, n_types = max(1, len(corpus.vocabulary)), max(1, n_types)
    keys, given = np.unique((source * n_words + corpus.words[token]) * n_types + kind, return_counts=True)
    owner, word = np.divmod(keys // n_types, n_words)
    elsewhere = (np.bincount(corpus.words, minlength=n_words)[word] - 1) * (judged / max(1, corpus.n_tokens))[owner]
    informative = given * np.minimum(elsewhere, 1)
    rate = (marks / np.maximum(judged, 1)[:, None])[owner, keys % n_types]
    excess = (given - 1) / np.maximum(elsewhere, 1e-9) - rate
    # With few repeated words nothing is shown, and the source gets the benefit of the doubt.
    return (np.bincount(owner, informative * excess, n_sources) + 1) / (np.bincount(owner, informative, n_sources) + 1)
