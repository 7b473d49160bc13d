"""A weighted vote on spans, as scores of the chain's tags. docs/auto.md gives the formulas."""

import math
from typing import NamedTuple

import numpy as np

from bayesseq.core.arrays import Floats, Ints
from bayesseq.support.compiling import kernel


class Ballots(NamedTuple):
    """What the sources said on some records. A source is silent on each token of its records that is in no mark."""

    offsets: Ints
    """[record + 1]: where each record's tokens start."""
    pair_offsets: Ints
    """[record + 1]: where its sources start in `pair_source`."""
    pair_source: Ints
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
    n_tokens, n_types = len(scores), len(unseen)
    votes = np.zeros((n_tokens + 1, 4, n_types))
    opening, going_on, speaking, away = 0, 1, 2, 3
    touched = np.zeros(n_tokens + 1, dtype=np.bool_)
    for index in range(len(ballots.source)):
        source, kind, amount = ballots.source[index], ballots.type[index], ballots.amount[index]
        start, end = ballots.start[index], ballots.end[index]
        touched[start : end + 1] = True
        for token in range(start, end):
            for other in range(n_types):
                votes[token, away if kind < 0 else speaking, other] += amount * silence[source, other]
            if kind >= 0:
                votes[token, opening if token == start else going_on, kind] += amount * mark[source, kind]

    present, odds, plain = np.empty(n_types), np.empty(n_types), np.empty(2 * n_types + 1)
    for record in range(len(ballots.offsets) - 1):
        first, stop = ballots.offsets[record], ballots.offsets[record + 1]
        if ballots.pair_offsets[record] == ballots.pair_offsets[record + 1]:
            continue
        present[:] = 0.0
        for pair in range(ballots.pair_offsets[record], ballots.pair_offsets[record + 1]):
            for kind in range(n_types):
                present[kind] += silence[ballots.pair_source[pair], kind]
        total = 1.0
        for kind in range(n_types):
            odds[kind] = unseen[kind] / (doubt + present[kind])
            total += odds[kind]
            plain[2 * kind + 1] = power * math.log(odds[kind] / 2)
        plain[2::2] = power * math.log(total / 2)
        for token in range(first, stop):
            if not touched[token]:
                for tag in range(1, len(plain)):
                    scores[token, tag] += plain[tag]
                continue
            total = 1.0
            for kind in range(n_types):
                silent = max(0.0, present[kind] - votes[token, speaking, kind] - votes[token, away, kind])
                odds[kind] = (unseen[kind] + votes[token, opening, kind]) / (doubt + silent)
                total += odds[kind]
            for kind in range(n_types):
                cover = votes[token, opening, kind] + votes[token, going_on, kind]
                ends = (edge + max(0.0, cover - votes[token + 1, going_on, kind])) / (cover + 2 * edge)
                scores[token, 2 * kind + 1] += power * math.log(odds[kind] * ends)
                goes_on = 1.0
                if token > first:
                    before = votes[token - 1, opening, kind] + votes[token - 1, going_on, kind]
                    staying = votes[token, going_on, kind]
                    goes_on = (edge + staying) / (edge + max(0.0, before - staying))
                    # A source that abstained where the span began, and now says O, is heard here.
                    returned = votes[token - 1, away, kind] - votes[token, away, kind]
                    if returned > 0.0:
                        silent = present[kind] - votes[token - 1, speaking, kind] - votes[token - 1, away, kind]
                        against = returned - max(0.0, votes[token, speaking, kind] - votes[token - 1, speaking, kind])
                        goes_on /= 1.0 + max(0.0, against) / (doubt + max(0.0, silent))
                scores[token, 2 * kind + 2] += power * math.log(goes_on * ends * total)


@kernel
def check_marks(ballots: Ballots, marginals: Floats, tallies: Floats) -> None:
    """Add to `tallies`, [4, source, type], how each source fares under `marginals`.

    They are its marks, those of them whose edges are both right, the true spans that start on tokens that it judged,
    and those of them that start within a mark of its own of their type.
    """
    n_tokens, n_types = len(marginals), tallies.shape[2]
    begun = np.zeros((n_tokens + 1, n_types))
    for token in range(n_tokens):
        for kind in range(n_types):
            begun[token + 1, kind] = begun[token, kind] + marginals[token, 2 * kind + 1]
    for record in range(len(ballots.offsets) - 1):
        first, stop = ballots.offsets[record], ballots.offsets[record + 1]
        for pair in range(ballots.pair_offsets[record], ballots.pair_offsets[record + 1]):
            for kind in range(n_types):
                tallies[2, ballots.pair_source[pair], kind] += begun[stop, kind] - begun[first, kind]
    for index in range(len(ballots.source)):
        source, kind, amount = ballots.source[index], ballots.type[index], ballots.amount[index]
        start, end = ballots.start[index], ballots.end[index]
        if kind < 0:
            for other in range(n_types):
                tallies[2, source, other] -= begun[end, other] - begun[start, other]
            continue
        ends = marginals[end - 1, 2 * kind + 1] + marginals[end - 1, 2 * kind + 2]
        if end < n_tokens:
            ends -= marginals[end, 2 * kind + 2]
        tallies[0, source, kind] += amount
        tallies[1, source, kind] += amount * max(0.0, min(marginals[start, 2 * kind + 1], ends))
        tallies[3, source, kind] += amount * min(1.0, begun[end, kind] - begun[start, kind])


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
