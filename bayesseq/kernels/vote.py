"""A weighted vote on spans, as scores of the chain's tags. docs/auto.md gives the formulas."""

import math
from typing import NamedTuple

import numpy as np

from bayesseq.core.arrays import Floats, InPlay, Ints
from bayesseq.kernels.elementary import log_in_place
from bayesseq.support.compiling import kernel


class Ballots(NamedTuple):
    """What the sources said on some records. A source is silent on each token of its records that is in no mark."""

    offsets: Ints
    """[record + 1]: where each record's tokens start."""
    pair_offsets: Ints
    """[record + 1]: where its sources start in `pair_source`."""
    pair_source: Ints
    mark_offsets: Ints
    """[record + 1]: where its marks start."""
    source: Ints
    """[mark], as are the rest."""
    start: np.ndarray
    end: np.ndarray
    type: np.ndarray
    """Below zero where the source left the tokens unjudged."""
    amount: np.ndarray
    """The share of a whole vote. For the rest of it the source counts as silent."""


@kernel
def add_vote(
    ballots: Ballots,
    in_play: InPlay,
    mark: Floats,
    silence: Floats,
    unseen: Floats,
    doubt: float,
    edge: float,
    power: float,
    scores: Floats,
) -> None:
    """Add `power` times the log weights of a walk that opens, continues and ends spans as the votes do.

    `mark` and `silence` are [source, type]: the votes for a span that the source gave, and against one that starts
    where it said O. Before any source speaks, `unseen`, [type], votes are for a span, `doubt` are against it, and
    `edge` are both for ending it and for going on. A span's scores add up to one term, however long it is.
    """
    longest = widest = 0
    for record in range(len(ballots.offsets) - 1):
        first, stop = ballots.offsets[record], ballots.offsets[record + 1]
        if first < stop:
            longest, widest = max(longest, stop - first), max(widest, in_play.stop[first] - in_play.first[first])
    votes, touched = np.zeros((longest + 1, widest, 4)), np.zeros(longest + 1, dtype=np.bool_)
    opening, going_on, speaking, away = 0, 1, 2, 3
    slot_of, present, odds = np.zeros(len(unseen), np.int64), np.empty(widest), np.empty(widest)
    weights = np.empty((longest + 1) * 2 * widest)  # of B and I by slot: at a plain token, and at each touched one

    for record in range(len(ballots.offsets) - 1):
        first, length = ballots.offsets[record], ballots.offsets[record + 1] - ballots.offsets[record]
        if ballots.pair_offsets[record] == ballots.pair_offsets[record + 1] or not length:
            continue
        types = in_play.types[in_play.first[first] : in_play.stop[first]]
        total, size = 1.0, 2 * len(types)
        for slot in range(len(types)):
            slot_of[types[slot]], present[slot] = slot, 0.0
            for pair in range(ballots.pair_offsets[record], ballots.pair_offsets[record + 1]):
                present[slot] += silence[ballots.pair_source[pair], types[slot]]
            weights[2 * slot] = unseen[types[slot]] / (doubt + present[slot]) / 2
            total += 2 * weights[2 * slot]
        for slot in range(len(types)):
            weights[2 * slot + 1] = total / 2

        for index in range(ballots.mark_offsets[record], ballots.mark_offsets[record + 1]):
            source, kind, amount = ballots.source[index], ballots.type[index], ballots.amount[index]
            start, end = np.uint64(ballots.start[index] - first), np.uint64(ballots.end[index] - first)
            touched[end], part = True, np.uint64(away if kind < 0 else speaking)
            for slot in range(len(types)):
                lost = amount * silence[np.uint64(source), np.uint64(types[slot])]
                for token in range(start, end):
                    votes[token, slot, part] += lost
            for token in range(start, end):
                touched[token] = True
            if kind >= 0:
                given, own = amount * mark[np.uint64(source), np.uint64(kind)], np.uint64(slot_of[np.uint64(kind)])
                for token in range(start, end):
                    votes[token, own, opening if token == start else going_on] += given

        for token in range(length):
            if not touched[token]:
                continue
            total = 1.0
            for slot in range(len(types)):
                silent = max(0.0, present[slot] - votes[token, slot, speaking] - votes[token, slot, away])
                odds[slot] = (unseen[np.uint64(types[slot])] + votes[token, slot, opening]) / (doubt + silent)
                total += odds[slot]
            for slot in range(len(types)):
                cover = votes[token, slot, opening] + votes[token, slot, going_on]
                ends, goes_on = 0.5, 1.0
                if cover:
                    ends = (edge + max(0.0, cover - votes[token + 1, slot, going_on])) / (cover + 2 * edge)
                if token and touched[token - 1]:
                    before = votes[token - 1, slot, opening] + votes[token - 1, slot, going_on]
                    staying = votes[token, slot, going_on]
                    if before:
                        goes_on = (edge + staying) / (edge + max(0.0, before - staying))
                    # A source that abstained where the span began, and now says O, is heard here.
                    returned = votes[token - 1, slot, away] - votes[token, slot, away]
                    if returned > 0.0:
                        silent = present[slot] - votes[token - 1, slot, speaking] - votes[token - 1, slot, away]
                        against = returned - max(0.0, votes[token, slot, speaking] - votes[token - 1, slot, speaking])
                        goes_on /= 1.0 + max(0.0, against) / (doubt + max(0.0, silent))
                weights[size], weights[size + 1] = odds[slot] * ends, goes_on * ends * total
                size += 2

        log_in_place(weights[:size])
        for slot in range(len(types)):
            begin, size = np.uint64(2 * types[slot] + 1), 2 * slot
            for token in range(np.uint64(length)):
                size += 2 * len(types) * touched[token]
                at, row = np.uint64(size if touched[token] else 2 * slot), np.uint64(first) + token
                scores[row, begin] += power * weights[at]
                scores[row, begin + np.uint64(1)] += power * weights[at + np.uint64(1)]
        for token in range(np.uint64(length)):
            if touched[token]:
                touched[token] = False
                for slot in range(len(types)):
                    for each in range(4):
                        votes[token, slot, each] = 0.0
        touched[length] = False


@kernel
def check_marks(ballots: Ballots, in_play: InPlay, marginals: Floats, tallies: Floats) -> None:
    """Add to `tallies`, [4, source, type], how each source fares under `marginals`.

    They are its marks, those of them whose edges are both right, the true spans that start on tokens that it judged,
    and those of them that start within a mark of its own of their type.
    """
    for record in range(len(ballots.offsets) - 1):
        first, stop = ballots.offsets[record], ballots.offsets[record + 1]
        types = in_play.types[in_play.first[first] : in_play.stop[first]] if first < stop else in_play.types[:0]
        for kind in types:
            begun = _begun(marginals, first, stop, kind)
            for pair in range(ballots.pair_offsets[record], ballots.pair_offsets[record + 1]):
                tallies[2, ballots.pair_source[pair], kind] += begun
        for index in range(ballots.mark_offsets[record], ballots.mark_offsets[record + 1]):
            source, kind, amount = ballots.source[index], ballots.type[index], ballots.amount[index]
            start, end = ballots.start[index], ballots.end[index]
            if kind < 0:
                for other in types:
                    tallies[2, source, other] -= _begun(marginals, start, end, other)
                continue
            ends = marginals[end - 1, 2 * kind + 1] + marginals[end - 1, 2 * kind + 2]
            if end < stop:
                ends -= marginals[end, 2 * kind + 2]
            tallies[0, source, kind] += amount
            tallies[1, source, kind] += amount * max(0.0, min(marginals[start, 2 * kind + 1], ends))
            tallies[3, source, kind] += amount * min(1.0, _begun(marginals, start, end, kind))


@kernel
def _begun(marginals: Floats, start: int, end: int, kind: int) -> float:
    """How many spans of a type are expected to start on these tokens."""
    total = 0.0
    for token in range(np.uint64(start), np.uint64(end)):
        total += marginals[token, np.uint64(2 * kind + 1)]
    return total


@kernel
def readers(ballots: Ballots, worth: Floats) -> Floats:
    """[token, type]: the sum of `worth`, [source, type], over the sources that judged the token."""
    totals = np.zeros((ballots.offsets[-1], worth.shape[1]))
    for record in range(len(ballots.offsets) - 1):
        first = ballots.offsets[record]
        for token in range(first, ballots.offsets[record + 1]):
            for kind in range(worth.shape[1]):
                if token > first:
                    totals[token, kind] = totals[first, kind]
                    continue
                for pair in range(ballots.pair_offsets[record], ballots.pair_offsets[record + 1]):
                    totals[token, kind] += worth[ballots.pair_source[pair], kind]
    for index in range(len(ballots.source)):
        if ballots.type[index] < 0:
            for token in range(ballots.start[index], ballots.end[index]):
                for kind in range(worth.shape[1]):
                    totals[token, kind] -= worth[ballots.source[index], kind]
    return totals


@kernel
def turnout(ballots: Ballots, mark: Floats, silence: Floats) -> Floats:
    """[token, type]: all the votes that bear on a span of the type there. They are any mark's, and each O's."""
    totals = readers(ballots, silence)
    for index in range(len(ballots.source)):
        source, kind, amount = ballots.source[index], ballots.type[index], ballots.amount[index]
        if kind >= 0:
            for token in range(ballots.start[index], ballots.end[index]):
                for other in range(silence.shape[1]):
                    totals[token, other] += amount * (mark[source, kind] - silence[source, other])
    return totals


@kernel
def largest(table: Floats, starts: Ints, ends: Ints, columns: Ints) -> Floats:
    """[range]: the largest entry of its column of `table`, in its rows."""
    result = np.empty(len(starts))
    for index in range(len(starts)):
        peak = -math.inf
        for row in range(starts[index], ends[index]):
            peak = max(peak, table[row, columns[index]])
        result[index] = peak
    return result
