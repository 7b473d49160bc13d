"""Finding sources that copy another. Two good sources agree too, so the sign is that they make the same mistakes."""

from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from bayesseq.core.arrays import OPEN, Ints, expand, span_ids
from bayesseq.inference.auto.trust import Trust
from bayesseq.inference.page import Page
from bayesseq.inference.result import Result
from bayesseq.quality.agreement import PairAgreement

_ALIKE, _FEWEST_SPANS, _MOST_PAIRS = 0.8, 40, 300
_SHARED, _FEWEST_SHARED = 0.7, 6
_FLAWLESS = 0.01
_TOO_MANY_TO_AGREE_ON = 300
"""Careful people differ somewhere in this many spans. Two that never do, with nobody to vouch for them, are one."""


def originals(result: Result, trust: Trust, pairs: Sequence[PairAgreement]) -> Ints:
    """[source]: the source that it copies, or -1.

    `auto` calls a twin that makes mistakes a copy. Here one that the others show to be flawless is cleared, and a
    source that shares most of another's mistakes, of both kinds, is added.
    """
    census, found, heard = result.data.census, trust.original.copy(), trust.is_witness
    number = {name: index for index, name in enumerate(result.data.schema.sources)}
    twins = [(copy, int(found[copy])) for copy in np.flatnonzero(found != OPEN)[:_MOST_PAIRS].tolist()]
    alike = [pair for pair in pairs if pair.spans >= _FEWEST_SPANS and (pair.f1 or 0) >= _ALIKE]
    close = {(number[k.one], number[k.other]): k for k in sorted(alike, key=lambda pair: -(pair.f1 or 0))[:_MOST_PAIRS]}
    if not (twins or close):
        return found
    counts = sum(result.map(partial(_shared_mistakes, heard, [*twins, *close]), "Looking for copies"))
    mistakes = [[_Mistakes(*row) for row in own] for own in np.asarray(counts).tolist()]
    for (copy, _), (misses, _) in zip(twins, mistakes, strict=False):
        flawless = misses.chances >= _FEWEST_SPANS and misses.both <= _FLAWLESS * misses.chances
        if flawless or 2 * census.spans[copy].sum() < _FEWEST_SPANS:
            found[copy] = OPEN
    for ((one, other), pair), (misses, extras) in zip(close.items(), mistakes[len(twins) :], strict=True):
        if heard[one] and heard[other] and found[one] == found[other] == OPEN:
            is_double = pair.f1 == 1 and pair.spans >= _TOO_MANY_TO_AGREE_ON and misses.chances < _FEWEST_SPANS
            if is_double or (misses.are_shared and extras.are_shared):
                # The copy is the one that did less, or else the one that added mistakes.
                answers = census.answers
                first = (answers[one], -misses.one - extras.one) < (answers[other], -misses.other - extras.other)
                found[one if first else other] = other if first else one
    return found


class _Mistakes(NamedTuple):
    """How many of one kind each of two sources made, and both did."""

    chances: int
    one: int
    other: int
    both: int

    @property
    def are_shared(self) -> bool:
        return self.both >= max(_FEWEST_SHARED, _SHARED * (self.one + self.other - self.both))


def _shared_mistakes(heard: np.ndarray, pairs: Sequence[tuple[int, int]], page: Page) -> Ints:
    """[pair, kind, field of `_Mistakes`], in the records of both sources.

    The kinds are the lack of a span that most third parties marked, and a span that none did.
    """
    corpus, heard, spans = page.corpus, heard.astype(np.int64), page.corpus.spans
    ids, size = span_ids(spans.start, spans.end, spans.label)
    source, record = corpus.pair_source[spans.pair], np.zeros(size, dtype=np.int64)
    record[ids] = corpus.pair_record[spans.pair]
    bounds, all_votes = record.searchsorted(np.arange(corpus.n_records + 1)), np.bincount(ids, heard[source], size)
    present = np.bincount(corpus.pair_record, heard[corpus.pair_source], corpus.n_records)
    records_of = cache(lambda k: corpus.pair_record[corpus.pair_source == k])
    spans_of = cache(lambda k: np.append(np.sort(ids[source == k]), size))
    counts = np.zeros((len(pairs), 2, len(_Mistakes._fields)), np.int64)
    for row, (one, other) in zip(counts, pairs, strict=True):
        shared = np.intersect1d(records_of(one), records_of(other), assume_unique=True)
        own = expand(bounds[shared], bounds[shared + 1])
        mine, theirs = (spans_of(k)[spans_of(k).searchsorted(own)] == own for k in (one, other))
        third = present[record[own]] - heard[one] - heard[other]
        votes = all_votes[own] - mine * heard[one] - theirs * heard[other]
        kinds = ((third >= 2) & (2 * votes > third), ~mine, ~theirs), ((third >= 1) & (votes == 0), mine, theirs)
        row[:] = [[np.count_nonzero(among & each) for each in (among, a, b, a & b)] for among, a, b in kinds]
    return counts


def families(original: Ints) -> Ints:
    """[source]: one number for an original and all its copies, and their copies."""
    root = np.where(original == OPEN, np.arange(len(original)), original)
    for _ in range(len(root).bit_length()):
        root = root[root]
    return root
