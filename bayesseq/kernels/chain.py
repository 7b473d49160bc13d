"""The chain: forward-backward, Viterbi and span probabilities over ragged records.

A path's log weight is the sum of `scores[token, tag]` and `steps[previous tag, tag]` along it, with
tag 0 (O) before each record. Neither needs to be normalised, and minus infinity forbids. Record r is the
tokens from `offsets[r]` to `offsets[r + 1]`. The kernels call each other, so they share this file:
numba's cache misses an edit to a callee elsewhere.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bayesseq.core.arrays import Floats, InPlay, Ints
from bayesseq.kernels.elementary import exp_in_place
from bayesseq.kernels.jit import Width, add_multiple, raise_to_sum, size, vector, width_of
from bayesseq.support.compiling import kernel

# Scaled messages lose what lies 1e-308 below their peak. Within these two bounds that loss is
# negligible; a record that leaves them is done again in logs.
_SMALLEST_SCALE = 1e-100
_LARGEST_MESSAGE = 1e150
_DRIFT = 1e-30
_LANES = 4


class Posterior(NamedTuple):
    """What forward-backward finds."""

    log_z: Floats
    """[record]: the log of the total weight of its paths."""
    marginals: Floats
    """[token, tag]: P(the token has this tag)."""
    step_counts: Floats
    """[previous tag, tag]: the expected number of such steps, each record's first step included."""
    extends: Floats
    """[token, tag]: P(the next token goes on with this span | this tag). No rows unless asked for."""


def forward_backward(
    scores: Floats,
    steps: Floats,
    offsets: Ints,
    *,
    spans: bool = False,
    counting: Floats | float = 1.0,
    in_play: InPlay | None = None,
) -> Posterior:
    """The posterior over paths, or over those that keep to the types `in_play`.

    `spans` adds what `span_probabilities` needs. `counting`, [record], weighs each record's step counts;
    0 spares the work of them.
    """
    counting = np.full(len(offsets) - 1, counting, np.float64)
    scores, steps = np.ascontiguousarray(scores), np.ascontiguousarray(steps)
    marginals, extends = (np.zeros if in_play else np.empty)(scores.shape), np.zeros((len(scores) * spans, len(steps)))
    result = Posterior(np.zeros(len(offsets) - 1), marginals, np.zeros(steps.shape), extends)
    if in_play:
        _narrow_pass(in_play, scores, steps, offsets, counting, *result)
    else:
        _pass(width_of(len(steps)), scores, steps, offsets, counting, *result)
    return result


def viterbi(scores: Floats, steps: Floats, offsets: Ints, in_play: InPlay | None = None) -> Ints:
    """[token]: the tags of each record's heaviest path."""
    path, scores = np.zeros(len(scores), dtype=np.int64), np.ascontiguousarray(scores)
    if in_play:
        _narrow_viterbi(in_play, scores, np.ascontiguousarray(steps), offsets, path)
    else:
        _viterbi(width_of(len(steps)), scores, np.ascontiguousarray(steps), offsets, path)
    return path


def span_probabilities(posterior: Posterior, starts: Ints, ends: Ints, types: Ints) -> Floats:
    """P(B at start, I up to end, and no I of that type at end), for each span."""
    result = np.empty(len(starts))
    _span_probabilities(posterior.marginals, posterior.extends, starts, ends, types, result)
    return result


@kernel
def _pass(
    width: Width,
    scores: Floats,
    steps: Floats,
    offsets: Ints,
    counting: Floats,
    log_z: Floats,
    marginals: Floats,
    step_counts: Floats,
    extends: Floats,
) -> None:
    weights, step_weights, solved = np.empty_like(scores), steps.copy(), np.zeros(len(log_z), np.bool_)
    _subtract_peaks(width, scores, offsets, weights, log_z)
    exp_in_place(weights.ravel())
    exp_in_place(step_weights.ravel())
    _scaled_pass(width, weights, step_weights, offsets, counting, solved, log_z, marginals, step_counts, extends)
    for record in range(len(log_z)):
        if not solved[record]:
            own = slice(offsets[record], offsets[record + 1])
            log_z[record] = _log_pass(scores[own], steps, counting[record], marginals[own], step_counts, extends[own])


@kernel
def _gather(in_play: InPlay, scores: Floats, steps: Floats, first: int, stop: int, multiple: int) -> tuple[Any, ...]:
    """A record's tags, and its scores and steps for those alone. Forbidden tags pad them to a `multiple`."""
    tags = np.zeros(1 + 2 * (in_play.stop[first] - in_play.first[first]), np.int64)
    for slot in range(1, len(tags)):
        tags[slot] = 2 * in_play.types[in_play.first[first] + (slot - 1) // 2] + 2 - slot % 2
    width = -(-len(tags) // multiple) * multiple
    own_scores, own_steps = np.full((stop - first, width), -math.inf), np.full((width, width), -math.inf)
    for token in range(first, stop):
        for slot in range(len(tags)):
            own_scores[token - first, slot] = scores[token, tags[slot]]
    for previous in range(len(tags)):
        for slot in range(len(tags)):
            own_steps[previous, slot] = steps[tags[previous], tags[slot]]
    return tags, own_scores, own_steps


@kernel
def _narrow_pass(
    in_play: InPlay,
    scores: Floats,
    steps: Floats,
    offsets: Ints,
    counting: Floats,
    log_z: Floats,
    marginals: Floats,
    step_counts: Floats,
    extends: Floats,
) -> None:
    bounds = np.zeros(2, np.int64)
    for record in range(len(offsets) - 1):
        first, stop = offsets[record], offsets[record + 1]
        if first == stop:
            continue
        tags, own, own_steps = _gather(in_play, scores, steps, first, stop, _LANES)
        shares, counts, goes_on = np.zeros(own.shape), np.zeros(own_steps.shape), np.zeros(own.shape)
        bounds[1], one, wanted = stop - first, slice(record, record + 1), goes_on[: len(extends)]
        _pass(len(own_steps), own, own_steps, bounds, counting[one], log_z[one], shares, counts, wanted)
        for token in range(first, stop):
            for slot in range(len(tags)):
                marginals[token, tags[slot]] = shares[token - first, slot]
                if len(extends):
                    extends[token, tags[slot]] = goes_on[token - first, slot]
        for previous in range(len(tags)):
            for slot in range(len(tags)):
                step_counts[tags[previous], tags[slot]] += counts[previous, slot]


@kernel
def _narrow_viterbi(in_play: InPlay, scores: Floats, steps: Floats, offsets: Ints, path: Ints) -> None:
    bounds = np.zeros(2, np.int64)
    for record in range(len(offsets) - 1):
        first, stop = offsets[record], offsets[record + 1]
        if first < stop:
            tags, own, own_steps = _gather(in_play, scores, steps, first, stop, 1)
            bounds[1] = stop - first
            _viterbi(len(tags), own, own_steps, bounds, path[first:stop])
            for token in range(first, stop):
                path[token] = tags[path[token]]


@kernel
def _subtract_peaks(width: Width, scores: Floats, offsets: Ints, shifted: Floats, log_z: Floats) -> None:
    for record in range(len(offsets) - 1):
        total = 0.0
        for token in range(np.uint64(offsets[record]), np.uint64(offsets[record + 1])):
            peak = scores[token, 0]
            for tag in range(1, size(width)):
                peak = scores[token, tag] if scores[token, tag] > peak else peak
            for tag in range(size(width)):
                shifted[token, tag] = scores[token, tag] - peak
            total += peak
        log_z[record] = total


@kernel
def _scaled_pass(
    width: Width,
    weights: Floats,
    steps: Floats,
    offsets: Ints,
    counting: Floats,
    solved: np.ndarray,
    log_z: Floats,
    marginals: Floats,
    step_counts: Floats,
    extends: Floats,
) -> None:
    """Every inner loop adds a multiple of one row to another, so that it is vectorised."""
    n_tags = size(width)
    rescale, pairs, steps_into = np.empty(len(weights)), np.empty((n_tags, n_tags)), steps.T.copy()
    message, ahead = vector(width), vector(width)
    for record in range(len(offsets) - 1):
        first, stop = offsets[record], offsets[record + 1]

        # Forward. `marginals` holds the messages until the backward pass reaches it. They are rescaled only when
        # they drift, and at the end: a division at every token would be most of the time.
        log_scale, safe = 0.0, True
        for tag in range(n_tags):
            ahead[tag] = steps[0, tag]
        for position in range(first, stop):
            token, total = np.uint64(position), 0.0
            for tag in range(n_tags):
                message[tag] = ahead[tag] * weights[token, tag]
                total += message[tag]
            rescale[token] = 1.0
            if not _DRIFT < total < 1 / _DRIFT or position == stop - 1:
                if not _SMALLEST_SCALE < total < 1 / _SMALLEST_SCALE:
                    safe = False
                    break
                rescale[token] = inverse = 1.0 / total
                log_scale += math.log(total)
                for tag in range(n_tags):
                    message[tag] *= inverse
            for tag in range(n_tags):
                marginals[token, tag] = message[tag]
                ahead[tag] = 0.0
            for previous in range(n_tags):
                add_multiple(width, ahead, 0, message[previous], steps, previous)
        if not safe:
            continue
        is_counted = counting[record] != 0.0

        # Backward. `message` is the scaled weight of all that follows a token, given its tag.
        for previous in range(n_tags):
            message[previous] = 1.0
            for tag in range(n_tags):
                pairs[previous, tag] = 0.0
        for position in range(stop - 1, first - 1, -1):
            token, earlier = np.uint64(position), np.uint64(position - 1)
            scale, total = rescale[token], 0.0
            for tag in range(n_tags):
                marginals[token, tag] *= message[tag]
                ahead[tag] = weights[token, tag] * scale * message[tag]
                total += message[tag]
            safe &= total < _LARGEST_MESSAGE
            if position == first:
                for tag in range(n_tags):
                    pairs[0, tag] += ahead[tag]
                break
            for previous in range(n_tags):
                message[previous] = 0.0
            for tag in range(n_tags):
                add_multiple(width, message, 0, ahead[tag], steps_into, tag)
            if is_counted:
                for previous in range(n_tags):
                    add_multiple(width, pairs, previous, marginals[earlier, previous], ahead, 0)
            if len(extends):
                for previous in range(1, n_tags):
                    inside = previous + previous % 2
                    if message[previous] > 0.0:
                        extends[earlier, previous] = steps[previous, inside] * ahead[inside] / message[previous]
        if safe:
            solved[record] = True
            log_z[record] += log_scale
            for previous in range(n_tags * is_counted):
                for tag in range(n_tags):
                    step_counts[previous, tag] += counting[record] * pairs[previous, tag] * steps[previous, tag]


@kernel
def _log_sum(left: Floats, right: Floats) -> float:
    """log sum exp(left + right)."""
    peak = -math.inf
    for index in range(len(left)):
        peak = max(peak, left[index] + right[index])
    if peak == -math.inf:
        return peak
    total = 0.0
    for index in range(len(left)):
        total += math.exp(left[index] + right[index] - peak)
    return peak + math.log(total)


@kernel
def _log_pass(
    scores: Floats, steps: Floats, counting: float, marginals: Floats, step_counts: Floats, extends: Floats
) -> float:
    """One record in logs: slower than the scaled pass, and exact however sharp the scores are."""
    length, n_tags = scores.shape
    forward = np.full((length + 1, n_tags), -math.inf)
    forward[0, 0] = 0.0
    scales, zeros = np.empty(length), np.zeros(n_tags)
    log_z = 0.0
    for token in range(length):
        for tag in range(n_tags):
            forward[token + 1, tag] = scores[token, tag] + _log_sum(forward[token], steps[:, tag])
        scales[token] = _log_sum(forward[token + 1], zeros)
        log_z += scales[token]
        if log_z == -math.inf:
            marginals[:] = 0.0
            return log_z
        for tag in range(n_tags):
            forward[token + 1, tag] -= scales[token]
    message, ahead = np.zeros(n_tags), np.empty(n_tags)
    for token in range(length - 1, -1, -1):
        for tag in range(n_tags):
            marginals[token, tag] = math.exp(forward[token + 1, tag] + message[tag])
            ahead[tag] = scores[token, tag] + message[tag] - scales[token]
        for previous in range(n_tags):
            message[previous] = _log_sum(steps[previous], ahead)
            for tag in range(n_tags):
                share = math.exp(forward[token, previous] + steps[previous, tag] + ahead[tag])
                step_counts[previous, tag] += counting * share
            if len(extends) and token and previous and message[previous] > -math.inf:  # never a tag that pads
                inside = previous + previous % 2
                extends[token - 1, previous] = math.exp(steps[previous, inside] + ahead[inside] - message[previous])
    return log_z


@kernel
def _viterbi(width: Width, scores: Floats, steps: Floats, offsets: Ints, path: Ints) -> None:
    """The forward pass keeps only weights, which is vectorised. The way back finds where each chosen tag came from."""
    n_tags, best, ahead = size(width), np.empty(scores.shape), vector(width)
    for record in range(len(offsets) - 1):
        first, stop = offsets[record], offsets[record + 1]
        for tag in range(n_tags):
            ahead[tag] = steps[0, tag]
        for token in range(np.uint64(first), np.uint64(stop)):
            peak = -math.inf
            for tag in range(n_tags):
                ahead[tag] += scores[token, tag]
                peak = ahead[tag] if ahead[tag] > peak else peak
            # Staying near zero keeps small differences exact however long the record is.
            for tag in range(n_tags):
                best[token, tag], ahead[tag] = ahead[tag] - peak, -math.inf
            for previous in range(n_tags):
                raise_to_sum(width, ahead, 0, best[token, previous], steps, previous)
        for position in range(stop - 1, first - 1, -1):
            row, choice, peak = np.uint64(position), 0, -math.inf
            following = np.uint64(path[position + 1] if position < stop - 1 else 0)
            for tag in range(n_tags):
                weight = best[row, tag] + (steps[tag, following] if position < stop - 1 else 0.0)
                if weight > peak:
                    choice, peak = tag, weight
            path[row] = choice


@kernel
def _span_probabilities(
    marginals: Floats, extends: Floats, starts: Ints, ends: Ints, types: Ints, result: Floats
) -> None:
    for span in range(len(starts)):
        tag = 2 * types[span] + 1
        probability = marginals[starts[span], tag]
        for token in range(starts[span], ends[span] - 1):
            probability *= extends[token, tag]
            tag = 2 * types[span] + 2
        result[span] = min(1.0, max(0.0, probability * (1.0 - extends[ends[span] - 1, tag])))
