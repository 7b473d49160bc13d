"""The Q-learner of Geromel and Cimiano (2024): as published, and in a form that learns on frozen features.

The network's scores are values, and each update is a squared error on the chosen actions (equation 8), with no replay.
"""

import numpy as np
import torch
from scipy.special import softmax

from bayesseq.core.arrays import Floats, Ints
from bayesseq.counts.reinforcement import RewardLearner, Update, summed_by_action
from bayesseq.counts.rewards import BASELINE
from bayesseq.kernels.sampling import draw_paths
from bayesseq.taggers.optimiser import Optimiser

_LEAST_EXPLORATION = 0.005
_EPISODES, _RATE = 16, 3e-3
_TEMPERATURE = 0.01
"""An action whose value is this much lower is tried 1/e as often."""
_UNIT = 3 * _TEMPERATURE
"""Of the head's output. In whole rewards one step of Adam would cross many temperatures, and end all exploration."""
_FIRST_DISADVANTAGE = 5 * _TEMPERATURE


def exploration(round_number: int) -> float:
    """The paper's epsilon in a round, counted from 1."""
    return max(_LEAST_EXPLORATION, 0.5 ** (round_number - 1))


class PaperLearner(RewardLearner):
    """Algorithm 1: one epsilon-greedy episode for each record, and plain AdamW at a constant rate."""

    default_rounds, default_updates, batch_records, rate = 400, 250, 8, 1e-5
    widens = False
    """Fewer updates would need larger steps, which cross the gaps between values and end all exploration."""

    def begin(self) -> None:
        network = self.new_network()
        network.greedy.fill_(True)
        network.output.reset_parameters()  # uniform within 1 / sqrt(width)
        self.optimiser = Optimiser(
            network, self.n_rounds * self.updates, constant=True, rate=self.rate, weight_decay=0.01
        )

    def gradient(self, update: Update, scores: Floats, steps: Floats) -> Floats:
        if self.reward == BASELINE:
            gradient, right = softmax(scores, axis=1), (np.arange(len(scores)), self.gold(update))
            update.figures["loss"] = float(-np.log(gradient[right] + 1e-300).mean())
            gradient[right] -= 1
            return gradient
        chosen = self.episodes(update, scores)
        errors = self.errors(scores[np.arange(len(scores)), chosen], self.earned(update, chosen))
        update.figures["loss"] = float((errors**2).mean())
        return summed_by_action(2 * errors / len(chosen), chosen, scores.shape[1])

    def episodes(self, update: Update, values: Floats) -> Ints:
        """[episode, token]"""
        n_tokens, n_tags = values.shape
        explores = update.generator.random(n_tokens) < exploration(update.round + 1)
        return np.where(explores, update.generator.integers(n_tags, size=n_tokens), values.argmax(axis=1))[None]

    def errors(self, values: Floats, earned: Floats) -> Floats:
        return values - earned


class QLearner(PaperLearner):
    """It departs from the paper in three ways, without any one of which it fails on frozen features.

    - It explores by value and not uniformly. Random tags spoil the counts, and it would learn to suit those.
    - It learns only how a token's values differ. Their level follows the rest of the record, and drowns that.
    - It keeps trying each type as often as that is counted. A type's first mistakes would otherwise be its last tries.
    """

    default_rounds, default_updates, batch_records = 20, 250, 24

    def begin(self) -> None:
        network = self.new_network()
        network.greedy.fill_(True)
        network.share_within_types()
        if self.reward != BASELINE:
            network.mixing[0] = 1  # each value is that of O plus an advantage
            network.mixing *= _UNIT
            with torch.no_grad():
                network.output.bias.zero_()[2::2] = -_FIRST_DISADVANTAGE / _UNIT
        self.new_optimiser(_RATE)

    def episodes(self, update: Update, values: Floats) -> Ints:
        odds, counted = values / _TEMPERATURE, np.maximum(self.data.reports[update.records, :-1], 0).sum(axis=0)
        for _ in range(3):
            tried = softmax(odds, axis=1)[:, 1:].sum(axis=0).reshape(-1, 2).sum(axis=1)
            odds[:, 1:] += np.repeat(np.log(np.maximum(1, counted / np.maximum(tried, 1e-300))), 2)
        return draw_paths(odds, np.zeros((odds.shape[1],) * 2), update.offsets, _EPISODES, update.generator)

    def errors(self, values: Floats, earned: Floats) -> Floats:
        errors = values - earned
        return errors - errors.mean(axis=0)
