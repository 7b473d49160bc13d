"""A policy gradient on the rewards of the 2024 paper."""

import numpy as np
from scipy.special import softmax

from bayesseq.core.arrays import Floats
from bayesseq.core.tags import only_legal
from bayesseq.counts.boundaries import EVEN
from bayesseq.counts.reinforcement import RewardLearner, Update, summed_by_action
from bayesseq.kernels.chain import forward_backward
from bayesseq.kernels.lattice import UNCOUNTED
from bayesseq.kernels.sampling import draw_paths

_EPISODES, _RATE = 64, 4e-3
_TOLERANCE = 0.02
"""An episode that earns this much less than another counts 1/e as much."""
_FEW = 0.02
"""Added to a count before a ratio is taken."""


class PolicyLearner(RewardLearner):
    """The policy is the tagger's CRF, and the objective is log E[exp(reward / tolerance)].

    The plain mean reward is as high for one way to earn it as for many, and settles on the first that it finds, which
    is often the word beside a name. This objective raises all the taggings that earn most, so it keeps its options.
    """

    default_rounds, default_updates, batch_records = 10, 200, 32

    def begin(self) -> None:
        EVEN.impose(self.new_network())
        self.new_optimiser(_RATE)

    def gradient(self, update: Update, scores: Floats, steps: Floats) -> Floats:
        """The policy's marginals, less the episodes' tags as weighted by their rewards.

        The episodes are drawn with a bonus, which their weights then take back.
        """
        steps = only_legal(steps)
        marginals = forward_backward(scores, steps, update.offsets).marginals
        bonus = self._toward_counts(update, marginals)
        chosen = draw_paths(scores + bonus, steps, update.offsets, _EPISODES, update.generator)
        starts = self.scheme.parts(self.gold(update), update.offsets)
        sizes = np.diff(starts, append=len(scores))
        earned = np.add.reduceat(self.earned(update, chosen), starts, axis=1) / sizes
        given = np.add.reduceat(bonus[np.arange(len(scores)), chosen], starts, axis=1)
        update.figures["loss"] = 1 - float(earned.mean())
        weights = np.repeat(softmax(earned / _TOLERANCE - given, axis=0), sizes, axis=1)
        return marginals - summed_by_action(weights, chosen, scores.shape[1])

    def _toward_counts(self, update: Update, marginals: Floats) -> Floats:
        """[token, tag]: a bonus for opening a span, which brings a group's expected counts near the reported ones.

        Without it, a rare type is seldom drawn where it belongs, and settles on whichever word it was first drawn on.
        """
        firsts, reports = np.arange(0, len(update.records), self.scheme.group), self.data.reports[update.records, :-1]
        counted = np.add.reduceat(reports, firsts)
        expected = np.add.reduceat(marginals[:, 1::2], update.offsets[firsts])
        is_known = np.logical_and.reduceat(reports != UNCOUNTED, firsts)
        ratios = np.where(is_known, (counted + _FEW) / (expected + _FEW), 1)
        bonus = np.zeros_like(marginals)
        bonus[:, 1::2] = np.repeat(np.log(ratios), np.diff(update.offsets[firsts], append=len(marginals)), axis=0)
        return bonus
