"""Training on P(counts | sentence), which the lattice gives exactly."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import islice, pairwise

import numpy as np

from bayesseq.core.arrays import OPEN, Floats, Ints, offsets_of
from bayesseq.core.tags import only_legal
from bayesseq.counts.boundaries import FIRM, MILD
from bayesseq.counts.data import CountData, is_whole
from bayesseq.counts.rounds import Trainer
from bayesseq.kernels.chain import forward_backward
from bayesseq.kernels.lattice import APPROXIMATED, UNCOUNTED, Axes, given_counts
from bayesseq.support.notes import Notes
from bayesseq.taggers.neural import NeuralTagger
from bayesseq.taggers.targets import random_batches

_BATCH_TOKENS, _FEWEST_UPDATES, _RATE = 512, 80, 4e-3
_SHAKE = 1.0
"""The spread of the noise on O's score, where runs are not counted. One sure word then cannot carry a whole name."""
_LABELLED_A_BATCH = 4
_LENGTH_COST, _ENOUGH_RECORDS = 0.4, 4000
_FORBIDDEN = -1e4
_SMALL_ROUND_TOKENS = 100_000
"""A small input is gone over repeatedly in a round, but long documents only up to about this many tokens."""


class LikelihoodTrainer(Trainer):
    """The loss is log Z - log Z(counts), and its gradient the free marginals minus those given the counts.

    A round is one pass over the data.
    """

    default_rounds = 5

    def __init__(
        self,
        tagger: NeuralTagger,
        data: CountData,
        notes: Notes,
        *,
        noise: float,
        rounds: int | None,
        updates: int | None,
    ) -> None:
        super().__init__(tagger, data)
        self.notes = notes
        fewest = int(np.clip(_SMALL_ROUND_TOKENS / self.lengths.mean(), 5, _FEWEST_UPDATES))
        self.default_updates = max(fewest, min(len(self.lengths), math.ceil(self.lengths.sum() / _BATCH_TOKENS)))
        self.plan(rounds, updates, _BATCH_TOKENS)
        self.lacks_runs = (data.reports[:, -1] == UNCOUNTED) & [tags is None for tags in data.labels]
        self.labelled = np.flatnonzero([tags is not None for tags in data.labels])
        # Labels on every token leave nothing for counts to add.
        reports = np.where([[is_whole(tags)] for tags in data.labels], UNCOUNTED, data.reports)
        distinct, kind = np.unique(reports, axis=0, return_inverse=True)
        axes = [Axes.of(report[None], noise / 2, noise / 2) for report in distinct]
        self.axes = [axes[number] for number in kind.ravel()]
        # With few records and no runs of O, nothing else stops a span from swallowing its sentence.
        self._length_cost = np.zeros(len(data.tags))
        self._length_cost[2::2] = _LENGTH_COST * max(0, 1 - len(self.lengths) / _ENOUGH_RECORDS)
        self._one_hot = np.eye(len(data.tags) + 1, len(data.tags))
        self._approximated: set[int] = set()

    def begin(self) -> None:
        (FIRM if self.lacks_runs.mean() > 0.5 else MILD).impose(network := self.new_network())
        # Only labels show where spans end, so only they may move the steps.
        network.steps.requires_grad_(len(self.labelled) > 0)
        self.new_optimiser(_RATE)

    def run_round(self, number: int, generator: np.random.Generator) -> Iterator[dict[str, float]]:
        batches = random_batches(self.lengths, _BATCH_TOKENS * self.widening, generator, alike=self.network.body.pads)
        for batch in islice(batches, self.updates):
            # A few labelled sentences would be drowned out, so every batch gets some.
            extra = generator.permutation(self.labelled)[: _LABELLED_A_BATCH * self.widening]
            records = np.concatenate([batch, extra])
            figures: dict[str, float] = {}
            self.update(records, partial(self._gradient, records, generator, figures))
            yield figures

    def _gradient(
        self, batch: Ints, generator: np.random.Generator, figures: dict[str, float], scores: Floats, steps: Floats
    ) -> tuple[Floats, Floats]:
        steps, offsets = only_legal(steps), offsets_of(self.lengths[batch])
        if (is_shaken := np.repeat(self.lacks_runs[batch], self.lengths[batch])).any():
            scores[:, 0] += _SHAKE * is_shaken * generator.standard_normal(len(scores))
        free = forward_backward(scores, steps, offsets)
        by_score, by_step, loss = free.marginals, free.step_counts, free.log_z
        for row, (record, (start, end)) in enumerate(zip(batch.tolist(), pairwise(offsets.tolist()), strict=True)):
            own = scores[start:end]
            if (tags := self.data.labels[record]) is not None:
                own = np.where((self._one_hot[tags] > 0) | (tags == OPEN)[:, None], own, own + _FORBIDDEN)
            elif self.lacks_runs[record]:
                own = own - self._length_cost
            given = given_counts(own, steps, self.axes[record])
            by_score[start:end] -= given.marginals
            by_step -= given.step_counts
            loss[row] -= given.log_z
            if given.tilted and record not in self._approximated:
                self._approximated.add(record)
                self.notes.repair(APPROXIMATED, self.data.records[record].where)
        figures["loss"] = float(loss.mean())
        return by_score, by_step
