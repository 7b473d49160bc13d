"""What a lesson can be about, and the scores with which no lesson changes anything."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from bayesseq.core.arrays import Floats, Ints, coverage, expand, logit
from bayesseq.core.phrases import mixed
from bayesseq.inference.auto.teaching.proposals import Proposals
from bayesseq.inference.auto.teaching.sheet import Sheet
from bayesseq.inference.auto.teaching.spelling import Spelling, number_of
from bayesseq.inference.auto.unanimity import most
from bayesseq.kernels.span_sets import set_marginals

WEAK, STRONG = 0.55, 1.1
"""The standard deviations of the weights' priors, in log odds."""
KEPT, DROPPED = (0.41, 0.96), (0.005, 0.25)
"""Before any lesson, a span's probability is held in one of these ranges. So it takes evidence to change the choice."""
RECALLED = 0.06
"""The least probability of a string that is a gold span elsewhere."""
_FULL = 0.99


class Feature(NamedTuple):
    rows: Ints
    keys: Ints
    values: Floats
    """They are multiplied by the prior's deviation, so that every weight has a standard normal prior."""


def _feature(name: str, rows: Ints, *columns: Ints, value: Any = WEAK) -> Feature:
    keys = np.broadcast_to(mixed(number_of(name), *columns), len(rows))
    return Feature(rows, keys, np.broadcast_to(value, len(rows)))


def features(sheet: Sheet, own: Proposals, words: Spelling) -> Iterator[Feature]:
    """`words` is [token]. The names are part of the saved keys, so a feature that changes needs a new one."""
    yield from _of_votes(sheet, own)
    yield from _of_words(sheet, own, words)
    rows, move, token = own.moved
    yield _feature("moved over a word", rows, move, words.lower[token], value=STRONG)
    yield _feature("moved over a shape", rows, move, words.shape[token])
    yield _feature("retyped", own.retyped[0], own.retyped[1], own.spans[2][own.retyped[0]], value=STRONG)
    yield _feature("recalled", own.recalled, value=STRONG)


def _of_votes(sheet: Sheet, own: Proposals) -> Iterator[Feature]:
    rows, (start, _, kind), chosen = own.known[own.known >= 0], own.spans, own.spread(sheet.is_chosen)
    counts = own.known[sheet.voted_for] >= 0
    voted, voter, voice = own.known[sheet.voted_for[counts]], sheet.voter[counts], WEAK * sheet.voice[counts]
    share = np.bincount(voted, minlength=len(start))[rows] / sheet.readers[sheet.record_of(start[rows])]
    is_taken = most(coverage(start[chosen], own.spans[1][chosen], len(sheet.words)) > 0, own.spans)
    alone = rows[~is_taken[rows]]
    yield _feature("any", rows)
    yield _feature("share", rows, value=STRONG * (2 * share - 1))
    yield _feature("chain", rows, value=WEAK * (2 * own.spread(sheet.chain)[rows] - 1))
    yield _feature("given by nobody", rows[share == 0], value=STRONG)
    yield _feature("dropped with no rival", alone, kind[alone])
    yield _feature("source", voted, voter, value=voice)
    yield _feature("source and type", voted, voter, kind[voted], value=voice)


def _of_words(sheet: Sheet, own: Proposals, words: Spelling) -> Iterator[Feature]:
    (start, end, kind), (lower, shape, ending, mentions) = own.spans, words
    rows, record, last = np.arange(len(start)), sheet.record_of(start), end - 1
    is_first, is_last = start == sheet.offsets[record], end == sheet.offsets[record + 1]
    before, shape_before = (np.where(is_first, 0, view[start - 1]) for view in (lower, shape))
    after, shape_after = (np.where(is_last, 0, view.take(end, mode="clip")) for view in (lower, shape))
    row = np.repeat(rows, end - start)
    yield _feature("word", row, lower[expand(start, end)], kind[row], value=STRONG / np.sqrt(end - start)[row])
    known = own.known[own.known >= 0]
    yield _feature("common", known, value=WEAK * np.log1p(-most(-mentions, own.spans)[known]) / 2)
    for name, *columns in (
        ("several words", last > start, kind),
        ("last word", lower[last], kind),
        ("ending", ending[last], kind),
        ("word before", before),
        ("word before and type", before, kind),
        ("word after", after),
        ("first shape", shape[start]),
        ("last shape", shape[last]),
        ("last shape and type", shape[last], kind),
        ("shapes at the start", shape_before, shape[start]),
        ("shapes at the end", shape[last], shape_after),
    ):
        yield _feature(name, rows, *columns)


def untaught_scores(sheet: Sheet, own: Proposals) -> Floats:
    """[row]: scores under which each span has about the probability that the sheet gives it."""
    (start, end, _), size = own.spans, len(sheet.words)
    chosen, given = own.spread(sheet.is_chosen), own.spread(sheet.probability)
    given[own.recalled] = np.maximum(given[own.recalled], RECALLED)
    kept, dropped = chosen * given.clip(*KEPT), ~chosen * given.clip(*DROPPED)

    def load(probability: Floats) -> Floats:
        return most(np.bincount(expand(start, end), np.repeat(probability, end - start), size), own.spans)

    wanted = kept + dropped * np.minimum(1, (_FULL - load(kept)) / np.maximum(load(dropped), DROPPED[0]))
    scores = np.log(wanted / (1 - np.minimum(load(wanted), _FULL)))
    for _ in range(3):  # the first guess is exact where rivals share one token, and nearly so elsewhere
        scores += logit(wanted) - logit(set_marginals(start, end, scores)[1])
    return scores
