"""What the learners from rewards share: batches of records, and the rewards of their taggings."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bayesseq.core.arrays import Floats, Ints, offsets_of
from bayesseq.counts import rewards
from bayesseq.counts.data import CountData, is_whole
from bayesseq.counts.rewards import COUNT_REWARDS, Scheme
from bayesseq.counts.rounds import Trainer
from bayesseq.kernels.lattice import UNCOUNTED
from bayesseq.support.errors import InputError, quote
from bayesseq.taggers.neural import NeuralTagger


@dataclass(frozen=True)
class Update:
    """One batch of records, in round `round`, counted from 0."""

    records: Ints
    offsets: Ints
    round: int
    generator: np.random.Generator
    figures: dict[str, float]


class RewardLearner(Trainer):
    """Each update tags a batch once or several times, and learns from what those episodes earn."""

    batch_records: int

    def __init__(
        self,
        tagger: NeuralTagger,
        data: CountData,
        reward: str,
        scheme: Scheme,
        rounds: int | None,
        updates: int | None,
    ) -> None:
        check_needs(data, reward, scheme)
        super().__init__(tagger, data)
        self.reward, self.scheme = reward, scheme
        self.plan(rounds, updates, self.batch_records * self.lengths.mean())

    def run_round(self, number: int, generator: np.random.Generator) -> Iterator[dict[str, float]]:
        size = self.scheme.group * math.ceil(self.batch_records * self.widening / self.scheme.group)
        for _ in range(self.updates):
            records = generator.integers(len(self.items), size=size)
            update = Update(records, offsets_of(self.lengths[records]), number, generator, {})
            self.update(records, partial(self._with_fixed_steps, update))
            yield update.figures

    def _with_fixed_steps(self, update: Update, scores: Floats, steps: Floats) -> tuple[Floats, Floats]:
        return self.gradient(update, scores, steps), np.zeros_like(steps)

    def gradient(self, update: Update, scores: Floats, steps: Floats) -> Floats:
        """[token, tag]"""
        raise NotImplementedError

    def gold(self, update: Update) -> Ints:
        """[token], or nothing if the reward and the scheme may see only counts."""
        labels = [] if needs_only_counts(self.reward, self.scheme) else [self.data.labels[k] for k in update.records]
        return np.concatenate([np.zeros(0, dtype=np.int64), *labels])

    def earned(self, update: Update, chosen: Ints) -> Floats:
        """[episode, token]"""
        reports = self.data.reports[update.records]
        earned = rewards.targets(self.reward, self.scheme, reports, update.offsets, self.gold(update), chosen)
        update.figures["reward"] = float(earned.mean())
        return earned


def summed_by_action(weights: Floats, chosen: Ints, n_tags: int) -> Floats:
    """[token, tag]: the sum of the `weights`, [episode, token], of the episodes that chose it."""
    n_tokens = chosen.shape[1]
    cells = np.arange(n_tokens) * n_tags + chosen
    totals: Any = np.bincount(cells.ravel(), weights.ravel(), n_tokens * n_tags)
    return totals.reshape(n_tokens, n_tags)


def needs_only_counts(reward: str, scheme: Scheme) -> bool:
    return reward in COUNT_REWARDS and not scheme.part


def check_needs(data: CountData, reward: str, scheme: Scheme) -> None:
    """Refuse data that lacks what this reward and scheme look at."""
    without_runs = np.flatnonzero(data.reports[:, -1] == UNCOUNTED)
    would_work = "counts or counts_p" if len(without_runs) else ", ".join(COUNT_REWARDS)
    for record, tags, report in zip(data.records, data.labels, data.reports, strict=True):
        if not needs_only_counts(reward, scheme) and not is_whole(tags):
            need = f"--scheme by-{scheme.part}" if reward in COUNT_REWARDS else f"--reward {reward}"
            raise InputError(
                f"{need} needs a tag for every token, and record {quote(record.id)} lacks some. With counts alone, use "
                f"--reward {would_work} with a K-grouped scheme, or no --reward.",
                record.where,
            )
        if (report == UNCOUNTED).all():
            raise InputError(
                f"record {quote(record.id)} has no counts to reward. Add them, or use no --reward.", record.where
            )
    if reward in ("counts_o", "counts_op") and len(without_runs):
        record = data.records[without_runs[0]]
        raise InputError(
            f'--reward {reward} needs "outside_runs", and record {quote(record.id)} has none. '
            f"Use --reward {would_work}, "
            "or no --reward.",
            record.where,
        )
