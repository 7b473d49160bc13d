"""Sources that give counts, as evidence. Each has a learned tendency to miss spans and to add them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from bayesseq.core.arrays import Floats, Ints, offsets_of
from bayesseq.dataset.blocks import Block
from bayesseq.dataset.corpus import Whole
from bayesseq.inference.evidence import RecordEvidence
from bayesseq.kernels.chain import Posterior, forward_backward, span_probabilities
from bayesseq.kernels.lattice import UNCOUNTED, Axes, Counted, given_counts, tag_counts

_PRIOR_HITS, _PRIOR_MISSES = 8.0, 2.0
"""Each rate has the prior Beta(1 + misses, 1 + hits)."""
_UNDER, _OVER = 0, 1
COUNTS_UNUSED = "answer in counts not used (a vote and the Pyro engine take spans alone)"


@dataclass(frozen=True, eq=False)
class _Result:
    record: int
    tokens: slice
    source: Ints
    reports: Ints
    axes: Axes
    posterior: Counted


class CountSources(RecordEvidence):
    """`rates` is [source, spans or runs of O, under or over]; see `lattice.log_noise`.

    The rates are fitted to their posterior mode, which keeps the ELBO rising.
    """

    def __init__(self, corpus: Whole, learned: Mapping[str, np.ndarray]) -> None:
        self._counting = corpus.census.counted > 0
        self.rates = np.full((len(corpus.schema.sources), 2, 2), _PRIOR_MISSES / (_PRIOR_HITS + _PRIOR_MISSES))
        if (known := learned.get("count_rates")) is not None:
            self.rates[:] = known.mean(axis=0)
            self.rates[: len(known)] = known
        self._kind = (np.arange(len(corpus.schema.types) + 1) == len(corpus.schema.types)).astype(np.int64)
        self.begin()
        self.approximated: set[int] = set()
        """The records whose lattice was too large."""

    def begin(self) -> None:
        self._tallies = np.zeros((len(self.rates), 2, 4))
        self._last: list[_Result] = []

    def collected(self) -> Floats:
        return self._tallies

    def absorb(self, statistics: Floats) -> None:
        self._tallies += statistics

    def _each(self, block: Block, scores: Floats, steps: Floats) -> Iterator[_Result]:
        counts = block.counts
        bounds = np.searchsorted(counts.record, np.arange(len(block.offsets)))
        for row in np.flatnonzero((np.diff(bounds) > 0) & (np.diff(block.offsets) > 0)).tolist():
            given, tokens = slice(bounds[row], bounds[row + 1]), slice(block.offsets[row], block.offsets[row + 1])
            source, reports = counts.source[given], counts.reports[given]
            rates = self.rates[source][:, self._kind]
            axes = Axes.of(reports, rates[..., _UNDER], rates[..., _OVER])
            yield _Result(row, tokens, source, reports, axes, given_counts(scores[tokens], steps, axes))

    def condition(self, block: Block, scores: Floats, steps: Floats) -> Posterior:
        self._last = list(self._each(block, scores, steps))
        uncounted = np.ones(len(block.offsets) - 1)
        uncounted[[result.record for result in self._last]] = 0
        posterior = forward_backward(scores, steps, block.offsets, spans=True, counting=uncounted)
        for result in self._last:
            posterior.log_z[result.record] = result.posterior.log_z
            posterior.marginals[result.tokens] = result.posterior.marginals
            posterior.step_counts[:] += result.posterior.step_counts
            if result.posterior.tilted:
                self.approximated.add(block.records.start + result.record)
        return posterior

    def conditioned_tokens(self) -> Iterator[slice]:
        return (result.tokens for result in self._last)

    def revise(self, scores: Floats, steps: Floats, spans: tuple[Ints, Ints, Ints], probabilities: Floats) -> None:
        """A span's probability is the share of Z that is left when the span is forced."""
        starts, ends, types = spans
        for result in self._last:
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
                forced = scores[result.tokens].copy()
                forced[start, np.arange(len(steps)) != tag - 1] = -np.inf
                forced[start + 1 : end, np.arange(len(steps)) != tag] = -np.inf
                forced[end : end + 1, tag] = -np.inf
                probabilities[index] = min(
                    1.0, np.exp(given_counts(forced, steps, result.axes).log_z - result.posterior.log_z)
                )

    def collect(self, block: Block, marginals: Floats) -> None:
        """Tallies are [source, kind, (reports, reports above zero, spans missed, spans added)]."""
        results, self._last = self._last, []
        for result in results:
            posterior, reports, firsts = result.posterior, result.reports, offsets_of(result.axes.sizes)[:-1]
            axis = np.repeat(np.arange(len(firsts)), result.axes.sizes)
            excess = np.maximum(0, reports[:, axis] - (np.arange(len(axis)) - firsts[axis]))
            added = np.add.reduceat(excess * posterior.counts, firsts, axis=1)
            missed = np.maximum(0, tag_counts(posterior.marginals, posterior.step_counts) - reports + added)
            tallies = (
                np.stack([np.ones_like(added), reports > 0, missed, added], axis=-1) * (reports != UNCOUNTED)[..., None]
            )
            self._tallies[result.source, 0] += tallies[:, :-1].sum(axis=1)
            self._tallies[result.source, 1] += tallies[:, -1]

    def update(self) -> None:
        """Each rate in turn moves to its best value given the other, found by bisection."""
        reports, positive, missed, added = np.moveaxis(self._tallies, -1, 0)
        for _ in range(3):
            for side, errors, stops in ((_UNDER, missed, positive), (_OVER, added, reports)):
                other, low, high = self.rates[..., 1 - side], np.zeros_like(reports), np.ones_like(reports)
                for _ in range(45):
                    rate = (low + high) / 2
                    slope = (
                        (errors + _PRIOR_MISSES) / rate
                        - (stops + _PRIOR_HITS) / (1 - rate)
                        + reports * other / (1 - rate * other)
                    )
                    low, high = np.where(slope > 0, rate, low), np.where(slope > 0, high, rate)
                self.rates[..., side] = (low + high) / 2
        self.begin()

    def penalty(self) -> float:
        rates = self.rates[self._counting]
        return -float((_PRIOR_MISSES * np.log(rates) + _PRIOR_HITS * np.log1p(-rates)).sum())

    def arrays(self) -> dict[str, np.ndarray]:
        return {"count_rates": self.rates.copy()}
