"""A policy gradient on the rewards of the 2024 paper."""

import numpy as np
from scipy.special import softmax

from bayesseq.core.arrays import Floats
from bayesseq.core.tags import only_legal
from bayesseq.counts.boundaries import MILD
from bayesseq.counts.reinforcement import RewardLearner, Update, summed_by_action
from bayesseq.kernels.sampling import draw_paths

_EPISODES, _RATE = 64, 4e-3
_TOLERANCE = 0.03
"""An episode that earns this much less than another counts 1/e as much."""


class PolicyLearner(RewardLearner):
    """The policy is the tagger's CRF, and the objective is log E[exp(reward / tolerance)].

    The plain mean reward is as high for one way to earn it as for many, and settles on the first that it finds, which
    is often the word beside a name. This objective raises all the taggings that earn most, so it keeps its options.
    """

    default_rounds, default_updates, batch_records = 10, 200, 32

    def begin(self) -> None:
        MILD.impose(self.new_network())
        self.new_optimiser(_RATE)

    def gradient(self, update: Update, scores: Floats, steps: Floats) -> Floats:
        """The tags of all the episodes, less those of the episodes as weighted by their rewards."""
        chosen = draw_paths(scores, only_legal(steps), update.offsets, _EPISODES, update.generator)
        earned, starts = self.earned(update, chosen), self.scheme.parts(self.gold(update), update.offsets)
        sizes = np.diff(starts, append=len(scores))
        by_part = np.add.reduceat(earned, starts, axis=1) / sizes
        update.figures["loss"] = 1 - float(by_part.mean())
        weights = 1 / _EPISODES - softmax(by_part / _TOLERANCE, axis=0)
        return summed_by_action(np.repeat(weights, sizes, axis=1), chosen, scores.shape[1])
