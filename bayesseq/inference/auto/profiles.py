"""What each source really does, worked out from where its marks fall, before any fit and without gold."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from bayesseq.core.arrays import OPEN, Floats, Ints
from bayesseq.core.schema import Schema
from bayesseq.dataset.corpus import Corpus
from bayesseq.dataset.dataset import Dataset
from bayesseq.inference.auto.overlaps import Overlaps, measure
from bayesseq.inference.dirichlet import sum_by
from bayesseq.inference.factors.base import saved
from bayesseq.inference.factors.source_tables import scaled
from bayesseq.support.folders import require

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
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], schema: Schema) -> Self:
        """A source past the saved ones is taken to be like their average."""
        kind = saved(arrays, "profile.kind", None, kind=np.int64)
        known = cls(
            kind,
            saved(arrays, "profile.weight", len(kind)),
            saved(arrays, "profile.recall", len(kind), len(schema.types)),
            saved(arrays, "profile.original", len(kind), kind=np.int64, least=OPEN),
            saved(arrays, "profile.span_length", 1),
        )
        new, heard = len(schema.sources) - len(kind), known.weight > 0
        require(new >= 0 and (kind < len(KINDS)).all() and (known.original < len(kind)).all(), "bad profile")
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


def profile(corpus: Dataset, meanings: Floats, declared: Mapping[str, str]) -> Profiles:
    """`declared` gives some sources' kinds by name, and overrules the data."""
    overlaps, sources = measure(corpus, meanings), corpus.schema.sources
    stated = np.array([KINDS.index(declared[name]) if name in declared else OPEN for name in sources], dtype=np.int64)
    noise = np.where(stated == OPEN, _is_noise(overlaps), stated == NOISE)
    original = _originals(overlaps, ~noise, stated == OPEN)
    heard = ~noise & (original == OPEN)
    weight = heard / (1 + overlaps.sum(_likeness(overlaps) * heard[overlaps.other]))
    recall, overall = _recall(overlaps, weight)
    census = corpus.census
    everywhere = census.answers >= _RULE_COVERAGE * corpus.total(partial(_records_of, sources=heard))
    narrow = 2 * (recall == 0).sum(axis=1) >= max(1, recall.shape[1])
    kind = np.where(stated == OPEN, np.where((everywhere | narrow) & (overall < _RULE_RECALL), RULE, JUDGE), stated)
    n_spans = census.spans[heard].sum()
    span_length = np.array([census.marked_tokens[heard].sum() / n_spans if n_spans else 1.0])
    recall[(kind == RULE)[:, None] & (overlaps.marks == 0)] = 0
    return Profiles(np.select([noise, original != OPEN], [NOISE, COPY], kind), weight, recall, original, span_length)


def _records_of(corpus: Corpus, sources: np.ndarray) -> int:
    return int(np.count_nonzero(np.bincount(corpus.pair_record[sources[corpus.pair_source]])))


def _is_noise(overlaps: Overlaps) -> np.ndarray:
    """A source answers at random if its marks follow neither the other sources nor the words."""
    marks = overlaps.marks.sum(axis=1)
    by_chance = overlaps.seen.multiply(overlaps.seen[overlaps.reverse]).sum(axis=1) / np.maximum(overlaps.judged, 1)
    with_peers = overlaps.sum(overlaps.both.sum(axis=1) - by_chance) / np.maximum(marks, 1)
    witnessed = overlaps.sum(overlaps.seen.sum(axis=1)) >= _ENOUGH_MARKS
    noise = witnessed & (marks >= _ENOUGH_MARKS) & (with_peers < _NOISE_PEERS) & (overlaps.repeats < _NOISE_WORDS)
    return noise if (~noise & (marks > 0)).any() else np.zeros_like(noise)


def _originals(overlaps: Overlaps, usable: np.ndarray, may_copy: np.ndarray) -> Ints:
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


def _likeness(overlaps: Overlaps) -> Floats:
    """[pair]: for each type, the larger of Jaccard^4 and containment^12, weighted by one's marks."""
    entries = overlaps.both.tocoo()
    pair, kind, both = entries.row, entries.col, entries.data
    if not len(pair):
        return np.zeros(len(overlaps.one))
    seen, theirs = overlaps.seen[pair, kind], overlaps.seen[overlaps.reverse[pair], kind]
    alike = np.maximum((both / (seen + theirs - both + 1)) ** 4, (both / (seen + 1)) ** 12)
    return np.bincount(pair, alike * seen, len(overlaps.one)) / np.maximum(overlaps.marks.sum(axis=1), 1)[overlaps.one]


def _recall(overlaps: Overlaps, weight: Floats) -> tuple[Floats, Floats]:
    """By type, and over all types."""
    trusted = weight[overlaps.other, None]
    made, chances = (
        sum_by(overlaps.one, scaled(part, trusted), len(weight))[:, : overlaps.marks.shape[1]]
        for part in (overlaps.both, overlaps.seen[overlaps.reverse])
    )
    overall = (made.sum(axis=1) + 0.5) / (chances.sum(axis=1) + 1)
    recall = (made + _RECALL_PRIOR * overall[:, None]) / (chances + _RECALL_PRIOR)
    unknown = (overlaps.marks == 0) & (overlaps.marks.sum(axis=1, keepdims=True) >= _ENOUGH_MARKS)
    return np.where(unknown, 0, recall), overall
