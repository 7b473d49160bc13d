"""Forward-backward over (position, counts so far, tag): the chain of one record, given reported counts.

Axis t counts the spans of type t, and the last axis counts the runs of O. B-t adds one to its axis, and an O
that opens the record or follows a span adds one to the last. An axis stops at the largest report, and each step
past that pays a fixed weight, so the lattice has prod(largest report + 1) cells.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from bayesseq.core.arrays import Floats, Ints, offsets_of
from bayesseq.kernels.chain import forward_backward
from bayesseq.support.compiling import kernel

LARGEST_LATTICE = 2**22
"""Tokens x cells x tags. A larger record gets the tilted approximation."""
APPROXIMATED = "record whose counts are past the exact lattice's reach, met in expectation instead"
UNCOUNTED = -1
_LARGEST_TILT = 40.0
_TILT_EVALUATIONS = 40


@dataclass(frozen=True, eq=False)
class Axes:
    """The likelihood of some reports as a function of the true counts, one factor for each axis."""

    sizes: Ints
    """[axis]: the largest report + 1."""
    final: Floats
    """The log likelihood of each true count up to the largest report, the axes end to end."""
    overflow: Floats
    """[axis]: what each further count adds to that."""

    @classmethod
    def of(cls, reports: Ints, under: Floats | float = 0.0, over: Floats | float = 0.0) -> Self:
        """From `reports`, [report, axis] or `UNCOUNTED`, and each one's noise; see `log_noise`."""
        counted = reports != UNCOUNTED
        sizes = reports.max(axis=0, initial=0) + 1
        axis = np.repeat(np.arange(len(sizes)), sizes)
        true = np.arange(len(axis)) - offsets_of(sizes)[axis]
        under, over = (np.broadcast_to(rate, reports.shape) for rate in (under, over))
        final = log_noise(reports[:, axis], true, under[:, axis], over[:, axis])
        with np.errstate(divide="ignore"):
            return cls(
                sizes, np.where(counted[:, axis], final, 0).sum(axis=0), np.where(counted, np.log(under), 0).sum(axis=0)
            )


def log_noise(reported: Ints, true: Ints, under: Floats, over: Floats) -> Floats:
    """log P(reported | true). Each span missed multiplies it by `under`, and each one added by `over`.

    A report that would fall below zero is zero. With both rates zero, the report is exact.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        missed = true - reported
        error = np.where(missed == 0, 0, np.abs(missed) * np.log(np.where(missed > 0, under, over)))
    return error + np.log1p(-over) - np.log1p(-under * over) + (reported > 0) * np.log1p(-under)


class Counted(NamedTuple):
    """The posterior of one record, given its reports."""

    log_z: float
    """log of the sum over paths of their weight times the reports' likelihood."""
    marginals: Floats
    step_counts: Floats
    counts: Floats
    """Laid out as `Axes.final`: P(the true count, with those past the largest report counted as that)."""
    tilted: tuple[Floats, Floats] | None
    """The scores and steps of the chain that stands in, if the result is approximate."""


def tag_counts(marginals: Floats, step_counts: Floats) -> Floats:
    """[axis]: the expected counts of one record."""
    return np.append(marginals[:, 1::2].sum(axis=0), step_counts[1:, 0].sum() + marginals[:1, 0].sum())


def given_counts(scores: Floats, steps: Floats, axes: Axes) -> Counted:
    """The posterior under `scores`, [token, tag], `steps` and the reports: exact unless the lattice is too large."""
    possible = (axes.sizes[:-1] > 1) | (axes.overflow[:-1] > -np.inf)
    active = np.flatnonzero(np.append(True, np.repeat(possible, 2)))
    if not len(scores):
        first = offsets_of(axes.sizes)[:-1]
        return Counted(
            float(axes.final[first].sum()),
            scores,
            np.zeros_like(steps),
            np.bincount(first, minlength=len(axes.final)).astype(np.float64),
            None,
        )
    if len(scores) * len(active) * math.prod(axes.sizes.tolist()) <= LARGEST_LATTICE:
        marginals, step_counts, counts = np.zeros_like(scores), np.zeros_like(steps), np.zeros_like(axes.final)
        log_z = _lattice(scores, steps, active, axes.sizes, axes.final, axes.overflow, marginals, step_counts, counts)
        if math.isfinite(log_z):
            return Counted(log_z, marginals, step_counts, counts, None)
    return _tilted(np.where(np.isin(np.arange(len(steps)), active), scores, -np.inf), steps, axes)


def _tilted(scores: Floats, steps: Floats, axes: Axes) -> Counted:
    """The saddle-point approximation: a bonus for each span and run, set so that the expected counts are as reported.

    The bonus is held to what the noise would charge. The marginals become exact as the counts grow, and
    log Z is an upper bound whose gradient they are.
    """
    from scipy.optimize import minimize

    finals = np.split(axes.final, offsets_of(axes.sizes)[1:-1])
    wanted = np.array([final.argmax() for final in finals])
    bounds = [
        _slopes(final, int(peak), beyond) for final, peak, beyond in zip(finals, wanted, axes.overflow, strict=True)
    ]
    offsets = np.array([0, len(scores)])

    def chain(bonus: Floats) -> tuple[Floats, Floats]:
        moved, moved_steps = scores.copy(), steps.copy()
        moved[:, 1::2] += bonus[:-1]
        moved[0, 0] += bonus[-1]
        moved_steps[1:, 0] += bonus[-1]
        return moved, moved_steps

    def bound(bonus: Floats) -> tuple[float, Floats]:
        posterior = forward_backward(*chain(bonus), offsets)
        return posterior.log_z[0] - bonus @ wanted, tag_counts(posterior.marginals, posterior.step_counts) - wanted

    options = {"maxfun": _TILT_EVALUATIONS, "gtol": 1e-3}
    bonus = minimize(bound, np.zeros(len(wanted)), jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    posterior = forward_backward(*chain(bonus), offsets)
    log_z = posterior.log_z[0] - bonus @ wanted + sum(final.max() for final in finals)
    expected = np.minimum(tag_counts(posterior.marginals, posterior.step_counts), axes.sizes - 1)
    counts = [np.maximum(0, 1 - abs(np.arange(size) - mean)) for size, mean in zip(axes.sizes, expected, strict=True)]
    return Counted(float(log_z), posterior.marginals, posterior.step_counts, np.concatenate(counts), chain(bonus))


def _slopes(final: Floats, peak: int, beyond: float) -> tuple[float, float]:
    """How the log likelihood changes for one count more than at its peak, and for one less, negated."""
    above = final[peak + 1] - final[peak] if peak + 1 < len(final) else beyond
    below = final[peak] - final[peak - 1] if peak else max(0.0, above)
    return max(above, -_LARGEST_TILT), min(below, _LARGEST_TILT)


@kernel
def _moves(active: Ints, sizes: Ints, final: Floats, overflow: Floats) -> tuple[Ints, Floats, Floats, Ints]:
    """For each cell: where each tag leads when it counts, at what weight, the log weight of ending, and the digits."""
    n_cells = 1
    for size in sizes:
        n_cells *= size
    target = np.empty((n_cells, len(active)), dtype=np.int64)
    weight, ending = np.ones((n_cells, len(active))), np.zeros(n_cells)
    entry = np.empty((n_cells, len(sizes)), dtype=np.int64)
    for cell in range(n_cells):
        target[cell] = cell
        stride, first = 1, 0
        for axis in range(len(sizes)):
            count = cell // stride % sizes[axis]
            entry[cell, axis] = first + count
            ending[cell] += final[first + count]
            counting = 0 if axis == len(sizes) - 1 else 2 * axis + 1
            tag = np.searchsorted(active, counting)
            if tag < len(active) and active[tag] == counting:
                if count + 1 < sizes[axis]:
                    target[cell, tag] = cell + stride
                else:
                    weight[cell, tag] = math.exp(overflow[axis])
            stride *= sizes[axis]
            first += sizes[axis]
    return target, weight, ending, entry


@kernel
def _lattice(
    scores: Floats,
    log_steps: Floats,
    active: Ints,
    sizes: Ints,
    final: Floats,
    overflow: Floats,
    marginals: Floats,
    step_counts: Floats,
    counts: Floats,
) -> float:
    """Returns log Z, or NaN if scaled arithmetic cannot hold it. Only the `active` tags take part."""
    length, n_tags = len(scores), len(active)
    target, weight, ending, entry = _moves(active, sizes, final, overflow)
    n_cells = len(target)
    steps = np.exp(log_steps[active][:, active])
    emit = np.empty((length, n_tags))
    forward = np.zeros((length + 1, n_cells, n_tags))
    forward[0, 0, 0] = 1.0
    log_z = 0.0
    for token in range(length):
        peak = scores[token][active].max()
        for tag in range(n_tags):
            emit[token, tag] = math.exp(scores[token, active[tag]] - peak)
        for cell in range(n_cells):
            for previous in range(n_tags):
                mass = forward[token, cell, previous]
                if mass > 0.0:
                    stays = int(token > 0 and previous == 0)  # O after O opens no run
                    forward[token + 1, cell, 0] += stays * mass * steps[0, 0]
                    for tag in range(stays, n_tags):
                        forward[token + 1, target[cell, tag], tag] += mass * steps[previous, tag] * weight[cell, tag]
        total = 0.0
        for cell in range(n_cells):
            for tag in range(n_tags):
                total += forward[token + 1, cell, tag] * emit[token, tag]
        if not 1e-250 < total < 1e250:
            return math.nan
        log_z += peak + math.log(total)
        for tag in range(n_tags):
            emit[token, tag] /= total
        for cell in range(n_cells):
            for tag in range(n_tags):
                forward[token + 1, cell, tag] *= emit[token, tag]

    ends = np.exp(ending - ending.max())
    reached = forward[length].sum(axis=1) * ends
    total = reached.sum()
    if not total > 1e-250:
        return math.nan
    backward, earlier = np.empty((n_cells, n_tags)), np.empty((n_cells, n_tags))
    for cell in range(n_cells):
        backward[cell] = ends[cell] / total
        for axis in range(len(sizes)):
            counts[entry[cell, axis]] += reached[cell] / total
    ahead, pairs = np.empty(n_tags), np.zeros((n_tags, n_tags))
    for token in range(length - 1, -1, -1):
        for cell in range(n_cells):
            for tag in range(n_tags):
                marginals[token, active[tag]] += forward[token + 1, cell, tag] * backward[cell, tag]
                ahead[tag] = weight[cell, tag] * emit[token, tag] * backward[target[cell, tag], tag]
            for previous in range(n_tags):
                mass, future = forward[token, cell, previous], 0.0
                if mass > 0.0:
                    for tag in range(n_tags):
                        stays = tag == 0 and previous == 0 and token > 0
                        term = steps[previous, tag] * (emit[token, 0] * backward[cell, 0] if stays else ahead[tag])
                        future += term
                        pairs[previous, tag] += mass * term
                earlier[cell, previous] = future
        backward, earlier = earlier, backward
    for previous in range(n_tags):
        for tag in range(n_tags):
            step_counts[active[previous], active[tag]] = pairs[previous, tag]
    return log_z + ending.max() + math.log(total) if abs(backward[0, 0] - 1.0) < 1e-6 else math.nan
