"""Sources that give counts, as evidence. Each has a learned tendency to miss spans and to add them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesseq.core.arrays import Floats, Ints, offsets_of
from bayesseq.dataset.blocks import Block
from bayesseq.dataset.dataset import Dataset
from bayesseq.inference.factors.base import Inferred, RecordFactor, Setup, saved
from bayesseq.kernels.chain import forward_backward, span_probabilities
from bayesseq.kernels.lattice import APPROXIMATED, UNCOUNTED, Axes, Counted, given_counts, tag_counts
from bayesseq.support.folders import require

_PRIOR_HITS, _PRIOR_MISSES = 8.0, 2.0
"""Each rate has the prior Beta(1 + misses, 1 + hits)."""
_UNDER, _OVER = 0, 1


@dataclass(frozen=True, eq=False)
class _Result:
    record: int
    tokens: slice
    source: Ints
    reports: Ints
    axes: Axes
    posterior: Counted


@dataclass(frozen=True, eq=False)
class _GivenCounts(Inferred):
    results: list[_Result]

    def conditioned(self) -> Iterator[slice]:
        return (result.tokens for result in self.results)

    def repairs(self) -> Iterator[tuple[str, int]]:
        return ((APPROXIMATED, result.record) for result in self.results if result.posterior.tilted)

    def revise(self, steps: Floats, spans: tuple[Ints, Ints, Ints], probabilities: Floats) -> None:
        """A span's probability is the share of Z that is left when the span is forced."""
        starts, ends, types = spans
        for result in self.results:
            first, stop = result.tokens.start, result.tokens.stop
            inside = slice(*np.searchsorted(starts, [first, stop]))
            if result.posterior.tilted:
                chain = forward_backward(*result.posterior.tilted, np.array([0, stop - first]), spans=True)
                probabilities[inside] = span_probabilities(
                    chain, starts[inside] - first, ends[inside] - first, types[inside]
                )
                continue
            for index in range(inside.start, inside.stop):
                start, end, tag = starts[index] - first, ends[index] - first, 2 * types[index] + 2
                forced = self.scores[result.tokens].copy()
                forced[start, np.arange(len(steps)) != tag - 1] = -np.inf
                forced[start + 1 : end, np.arange(len(steps)) != tag] = -np.inf
                forced[end : end + 1, tag] = -np.inf
                probabilities[index] = min(
                    1.0, np.exp(given_counts(forced, steps, result.axes).log_z - result.posterior.log_z)
                )


class CountSources(RecordFactor):
    """`rates` is [source, spans or runs of O, under or over]; see `lattice.log_noise`.

    The rates are fitted to their posterior mode, which keeps the ELBO rising.
    """

    def __init__(self, data: Dataset, known: Floats | None) -> None:
        self._counting, n_types = data.census.counted > 0, len(data.schema.types)
        self.rates = np.full((len(data.schema.sources), 2, 2), _PRIOR_MISSES / (_PRIOR_HITS + _PRIOR_MISSES))
        if known is not None:
            self.rates[:] = known.mean(axis=0)
            self.rates[: len(known)] = known
        self._kind = (np.arange(n_types + 1) == n_types).astype(np.int64)

    @classmethod
    def of(cls, setup: Setup) -> Self | None:
        data, known = setup.data, None
        if "count_rates" in setup.learned:  # a model that was fitted without counts may be given some
            known = saved(setup.learned, "count_rates", None, 2, 2)
            require(0 < len(known) <= len(data.schema.sources) and ((known > 0) & (known < 1)).all(), "bad count rates")
        return cls(data, known) if setup.settings.engine == "vb" and data.census.counted.any() else None

    def _each(self, block: Block, scores: Floats, steps: Floats) -> Iterator[_Result]:
        counts = block.counts
        bounds = np.searchsorted(counts.record, np.arange(len(block.offsets)))
        for row in np.flatnonzero((np.diff(bounds) > 0) & (np.diff(block.offsets) > 0)).tolist():
            given, tokens = slice(bounds[row], bounds[row + 1]), slice(block.offsets[row], block.offsets[row + 1])
            source, reports = counts.source[given], counts.reports[given]
            rates = self.rates[source][:, self._kind]
            axes = Axes.of(reports, rates[..., _UNDER], rates[..., _OVER])
            yield _Result(row, tokens, source, reports, axes, given_counts(scores[tokens], steps, axes))

    def condition(self, block: Block, scores: Floats, steps: Floats) -> Inferred:
        results = list(self._each(block, scores, steps))
        uncounted = np.ones(len(block.offsets) - 1)
        uncounted[[result.record for result in results]] = 0
        posterior = forward_backward(scores, steps, block.offsets, spans=True, counting=uncounted)
        for result in results:
            posterior.log_z[result.record] = result.posterior.log_z
            posterior.marginals[result.tokens] = result.posterior.marginals
            posterior.step_counts[:] += result.posterior.step_counts
        return _GivenCounts(block, scores, posterior, results)

    def new_counts(self) -> Floats:
        """[source, kind, (reports, reports above zero, spans missed, spans added)]"""
        return np.zeros((len(self.rates), 2, 4))

    def collect_conditioned(self, inferred: _GivenCounts, counts: Floats) -> None:
        for result in inferred.results:
            posterior, reports, firsts = result.posterior, result.reports, offsets_of(result.axes.sizes)[:-1]
            axis = np.repeat(np.arange(len(firsts)), result.axes.sizes)
            excess = np.maximum(0, reports[:, axis] - (np.arange(len(axis)) - firsts[axis]))
            added = np.add.reduceat(excess * posterior.counts, firsts, axis=1)
            missed = np.maximum(0, tag_counts(posterior.marginals, posterior.step_counts) - reports + added)
            tallies = (
                np.stack([np.ones_like(added), reports > 0, missed, added], axis=-1) * (reports != UNCOUNTED)[..., None]
            )
            counts[result.source, 0] += tallies[:, :-1].sum(axis=1)
            counts[result.source, 1] += tallies[:, -1]

    def update(self, totals: Floats) -> None:
        """Each rate in turn moves to its best value given the other, found by bisection."""
        reports, positive, missed, added = np.moveaxis(totals, -1, 0)
        for _ in range(3):
            for side, errors, stops in ((_UNDER, missed, positive), (_OVER, added, reports)):
                other, low, high = self.rates[..., 1 - side], np.zeros_like(reports), np.ones_like(reports)
                for _ in range(45):
                    rate = (low + high) / 2
                    own = (errors + _PRIOR_MISSES) / rate - (stops + _PRIOR_HITS) / (1 - rate)
                    slope = own + reports * other / (1 - rate * other)
                    low, high = np.where(slope > 0, rate, low), np.where(slope > 0, high, rate)
                self.rates[..., side] = (low + high) / 2

    def penalty(self) -> float:
        rates = self.rates[self._counting]
        return -float((_PRIOR_MISSES * np.log(rates) + _PRIOR_HITS * np.log1p(-rates)).sum())

    def arrays(self) -> dict[str, np.ndarray]:
        return {"count_rates": self.rates.copy()}
