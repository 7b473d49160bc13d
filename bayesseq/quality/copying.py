"""Finding sources that copy another. Two good sources agree too, so the sign is that they make the same mistakes."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from bayesseq.core.arrays import OPEN, Ints, span_ids
from bayesseq.dataset.corpus import Corpus
from bayesseq.inference.auto.trust import Trust
from bayesseq.quality.agreement import PairAgreement

_ALIKE, _FEWEST_SPANS, _MOST_PAIRS = 0.8, 40, 300
_SHARED, _FEWEST_SHARED = 0.7, 6
_FLAWLESS = 0.01
_TOO_MANY_TO_AGREE_ON = 300
"""Careful people differ somewhere in this many spans. Two that never do, with nobody to vouch for them, are one."""


def originals(corpus: Corpus, trust: Trust, pairs: Sequence[PairAgreement]) -> Ints:
    """[source]: the source that it copies, or -1.

    `auto` calls a twin that makes mistakes a copy. Here one that the others show to be flawless is cleared, and a
    source that shares most of another's mistakes, of both kinds, is added.
    """
    names, result, heard = corpus.schema.sources, trust.original.copy(), trust.is_witness
    number, compare = {name: index for index, name in enumerate(names)}, _Comparer(corpus, heard)
    answers = corpus.census.answers
    for copy in np.flatnonzero(result != OPEN)[:_MOST_PAIRS].tolist():
        misses, _ = compare(copy, result[copy])
        flawless = misses.chances >= _FEWEST_SPANS and misses.both <= _FLAWLESS * misses.chances
        if flawless or 2 * (compare.source == copy).sum() < _FEWEST_SPANS:
            result[copy] = OPEN
    alike = [pair for pair in pairs if pair.spans >= _FEWEST_SPANS and (pair.f1 or 0) >= _ALIKE]
    for pair in sorted(alike, key=lambda pair: -(pair.f1 or 0))[:_MOST_PAIRS]:
        one, other = number[pair.one], number[pair.other]
        if heard[one] and heard[other] and result[one] == result[other] == OPEN:
            misses, extras = compare(one, other)
            is_double = pair.f1 == 1 and pair.spans >= _TOO_MANY_TO_AGREE_ON and misses.chances < _FEWEST_SPANS
            if is_double or (misses.are_shared and extras.are_shared):
                # The copy is the one that did less, or else the one that added mistakes.
                first = (answers[one], -misses.one - extras.one) < (answers[other], -misses.other - extras.other)
                result[one if first else other] = other if first else one
    return result


class _Mistakes(NamedTuple):
    """How many of one kind each of two sources made, and both did."""

    chances: int
    one: int
    other: int
    both: int

    @classmethod
    def of(cls, among: np.ndarray, one: np.ndarray, other: np.ndarray) -> Self:
        return cls(*(int((among & each).sum()) for each in (among, one, other, one & other)))

    @property
    def are_shared(self) -> bool:
        return self.both >= max(_FEWEST_SHARED, _SHARED * (self.one + self.other - self.both))


class _Comparer:
    def __init__(self, corpus: Corpus, heard: np.ndarray) -> None:
        self.corpus, self.heard, spans = corpus, heard, corpus.spans
        self.ids, size = span_ids(spans.start, spans.end, spans.label)
        self.source, self.record = corpus.pair_source[spans.pair], np.zeros(size, dtype=np.int64)
        self.record[self.ids] = corpus.pair_record[spans.pair]
        self.votes = np.bincount(self.ids, heard[self.source], size)
        self.present = np.bincount(corpus.pair_record, heard[corpus.pair_source], corpus.n_records)[self.record]

    def __call__(self, one: int, other: int) -> tuple[_Mistakes, _Mistakes]:
        """In the records of both: the lack of a span that most third parties marked, and a span that none did."""
        corpus, heard = self.corpus, self.heard.astype(np.int64)
        has = [np.bincount(self.ids[self.source == k], minlength=len(self.record)) > 0 for k in (one, other)]
        two = np.bincount(corpus.pair_record[np.isin(corpus.pair_source, [one, other])], minlength=corpus.n_records)
        third = np.where(two[self.record] == 2, self.present - heard[one] - heard[other], 0)
        votes = self.votes - has[0] * heard[one] - has[1] * heard[other]
        sure = (third >= 2) & (2 * votes > third)
        return _Mistakes.of(sure, ~has[0], ~has[1]), _Mistakes.of((third >= 1) & (votes == 0), *has)


def families(original: Ints) -> Ints:
    """[source]: one number for an original and all its copies, and their copies."""
    root = np.where(original == OPEN, np.arange(len(original)), original)
    for _ in range(len(root).bit_length()):
        root = root[root]
    return root
