"""The Q-learner of Geromel and Cimiano (2024): Algorithm 1, epsilon-greedy, without replay."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import softmax

from bayesseq.core.arrays import Floats, Ints, offsets_of
from bayesseq.counts import rewards
from bayesseq.counts.data import CountData, is_whole
from bayesseq.counts.rewards import BASELINE, COUNT_REWARDS, Scheme
from bayesseq.counts.rounds import Trainer
from bayesseq.kernels.lattice import UNCOUNTED
from bayesseq.support.errors import InputError, quote
from bayesseq.taggers.neural import NeuralTagger, Optimiser


class Recipe(NamedTuple):
    rounds: int
    updates: int
    batch: int
    rate: float
    constant: bool
    """Plain AdamW at a constant rate, with no warm-up, decay or clipping."""


PAPER = Recipe(rounds=400, updates=250, batch=8, rate=1e-5, constant=True)
QUICK = Recipe(rounds=20, updates=250, batch=40, rate=1e-3, constant=False)
_LEAST_EXPLORATION = 0.005


def exploration(round_number: int) -> float:
    """Epsilon in a round, counted from 1."""
    return max(_LEAST_EXPLORATION, 0.5 ** (round_number - 1))


def check_needs(data: CountData, reward: str, scheme: Scheme) -> None:
    """Refuse data that lacks what this reward and scheme look at."""
    without_runs = np.flatnonzero(data.reports[:, -1] == UNCOUNTED)
    would_work = "counts or counts_p" if len(without_runs) else ", ".join(COUNT_REWARDS)
    for record, tags, report in zip(data.records, data.labels, data.reports, strict=True):
        if (reward not in COUNT_REWARDS or scheme.part) and not is_whole(tags):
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


class QLearner(Trainer):
    """The network's scores are Q-values. Each update is a squared error on the chosen actions (equation 8)."""

    def __init__(
        self,
        tagger: NeuralTagger,
        data: CountData,
        reward: str,
        scheme: Scheme,
        recipe: Recipe,
        *,
        rounds: int | None,
        updates: int | None,
    ) -> None:
        check_needs(data, reward, scheme)
        super().__init__(tagger, data, rounds or recipe.rounds)
        self.reward, self.scheme, self.recipe, self.updates = reward, scheme, recipe, updates or recipe.updates
        self.batch_size = scheme.group * math.ceil(recipe.batch / scheme.group)
        sees_labels = reward not in COUNT_REWARDS or scheme.part
        self.gold: list[list[int]] = [tags.tolist() if sees_labels and tags is not None else [] for tags in data.labels]
        self.reports = data.reports.tolist()

    def begin(self) -> None:
        network = self.new_network()
        network.greedy.fill_(True)
        if self.recipe is PAPER:
            network.output.reset_parameters()  # uniform within 1 / sqrt(width)
        else:
            network.share_within_types()
            # Every action's value is O's plus an advantage, so those rarely tried do not fall behind as rewards rise.
            network.mixing[0] = 1
            with torch.no_grad():
                network.output.bias.zero_()
        n_steps = self.n_rounds * self.updates
        self.optimiser = Optimiser(network, n_steps, rate=self.recipe.rate, constant=self.recipe.constant)

    def run_round(self, number: int, generator: np.random.Generator) -> Iterator[dict[str, float]]:
        for _ in range(self.updates):
            batch = generator.integers(len(self.items), size=self.batch_size)
            figures: dict[str, float] = {}
            self.update(batch, partial(self._gradient, batch, exploration(number + 1), generator, figures))
            yield figures

    def _gradient(
        self, batch: Ints, epsilon: float, generator: np.random.Generator, figures: dict[str, float], values: Floats
    ) -> tuple[Floats, Floats]:
        n_tokens, n_tags = values.shape
        token, gold = np.arange(n_tokens), [self.gold[record] for record in batch]
        if self.reward == BASELINE:
            gradient, tags = softmax(values, axis=1), np.array([tag for each in gold for tag in each])
            figures["loss"] = float(-np.log(gradient[token, tags] + 1e-300).mean())
            gradient[token, tags] -= 1
            return gradient, np.zeros((n_tags, n_tags))
        actions = np.where(
            generator.random(n_tokens) < epsilon, generator.integers(n_tags, size=n_tokens), values.argmax(axis=1)
        )
        offsets, flat = offsets_of([len(self.items[record]) for record in batch]).tolist(), actions.tolist()
        chosen = [flat[start:end] for start, end in pairwise(offsets)]
        wanted = rewards.targets(self.reward, self.scheme, [self.reports[record] for record in batch], gold, chosen)
        error, gradient = values[token, actions] - wanted, np.zeros_like(values)
        gradient[token, actions] = 2 * error
        figures.update(loss=float((error**2).mean()), reward=float(wanted.mean()))
        return gradient, np.zeros((n_tags, n_tags))
