"""The compiled forward-backward as a torch function and a distribution, with exact gradients."""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import torch
from pyro.distributions import TorchDistribution, constraints
from torch import Tensor

from bayesseq.core.arrays import Floats, Ints, offsets_of
from bayesseq.kernels.chain import forward_backward, viterbi
from bayesseq.support.devices import to_numpy


class _LogPartition(torch.autograd.Function):
    """The gradient of log Z is the marginals for the scores, and the expected counts for the steps."""

    @staticmethod
    def forward(ctx: Any, scores: Tensor, steps: Tensor, offsets: Ints) -> Tensor:
        ctx.save_for_backward(scores, steps)
        ctx.offsets, ctx.posterior = offsets, forward_backward(to_numpy(scores), to_numpy(steps), offsets)
        return scores.new_tensor(ctx.posterior.log_z)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, None]:
        scores, steps = ctx.saved_tensors
        weights, posterior = to_numpy(upstream), ctx.posterior
        if len(weights) and (weights == weights[0]).all():
            step_counts = weights[0] * posterior.step_counts
        else:
            step_counts = forward_backward(to_numpy(scores), to_numpy(steps), ctx.offsets, counting=weights).step_counts
        marginals = posterior.marginals * np.repeat(weights, np.diff(ctx.offsets))[:, None]
        return scores.new_tensor(marginals), steps.new_tensor(step_counts), None


def log_partition(scores: Tensor, steps: Tensor, offsets: Ints) -> Tensor:
    """[record]: log Z of flat `scores`, [token, tag], and `steps`, [previous tag, tag]. It runs on the CPU."""
    return _LogPartition.apply(scores, steps, offsets)


class TagChain(TorchDistribution):
    """A distribution over each record's tags, in proportion to exp(sum of scores + sum of steps).

    `scores` is [record, position, tag], `steps` is [previous tag, tag], and `lengths` is [record]. Each record
    starts as if after tag 0, nothing is renormalised, and values are [record, position], padded with 0.
    With log likelihoods and log transition probabilities, `log_partition` is the marginal likelihood.
    """

    arg_constraints: ClassVar[dict[str, Any]] = {}

    def __init__(self, scores: Tensor, steps: Tensor, lengths: Tensor | None = None) -> None:
        if scores.dim() != 3 or steps.shape != (scores.shape[-1],) * 2:
            raise ValueError(
                f"scores must be [record, position, tag] and steps [tag, tag], not {tuple(scores.shape)} "
                f"and {tuple(steps.shape)}"
            )
        n_records, longest, _ = scores.shape
        lengths = torch.full((n_records,), longest) if lengths is None else torch.as_tensor(lengths)
        if lengths.shape != (n_records,) or bool(((lengths < 0) | (lengths > longest)).any()):
            raise ValueError(f"lengths must hold {n_records} numbers from 0 to {longest}")
        self.scores, self.steps = scores, steps
        self.inside = torch.arange(longest, device=scores.device) < lengths.to(scores.device)[:, None]
        self._offsets = offsets_of(lengths.tolist())
        super().__init__(torch.Size([n_records]), torch.Size([longest]), validate_args=False)

    @property
    def support(self) -> Any:
        return constraints.independent(constraints.integer_interval(0, len(self.steps) - 1), 1)

    @cached_property
    def log_partition(self) -> Tensor:
        """[record]: log Z."""
        return log_partition(self.scores[self.inside], self.steps, self._offsets)

    @property
    def marginals(self) -> Tensor:
        """[record, position, tag], zero in the padding. It carries no gradient."""
        result = torch.zeros_like(self.scores)
        result[self.inside] = result.new_tensor(forward_backward(*self._arrays()).marginals)
        return result

    @property
    def mode(self) -> Tensor:
        result = torch.zeros_like(self.inside, dtype=torch.long)
        result[self.inside] = result.new_tensor(viterbi(*self._arrays()))
        return result

    def _arrays(self) -> tuple[Floats, Floats, Ints]:
        return to_numpy(self.scores[self.inside]), to_numpy(self.steps), self._offsets

    def log_prob(self, value: Tensor) -> Tensor:
        tags = value * self.inside
        previous = torch.nn.functional.pad(tags, (1, 0))[..., :-1]
        scores = self.scores.expand(*tags.shape, -1).gather(-1, tags[..., None])[..., 0]
        return torch.where(self.inside, scores + self.steps[previous, tags], 0.0).sum(-1) - self.log_partition

    def conditionals(self) -> Tensor:
        """[record, position, previous tag, tag]: P(tag | previous tag). It carries no gradient."""
        scores, steps = self.scores.detach(), self.steps.detach().clamp(min=-1e30)
        result = scores.new_empty((*scores.shape, len(steps)))
        future = scores.new_zeros((len(scores), len(steps)))
        for position in reversed(range(scores.shape[1])):
            inside = self.inside[:, position, None]
            weights = steps + torch.where(inside, scores[:, position].clamp(min=-1e30) + future, 0.0)[:, None]
            result[:, position] = weights.softmax(-1)
            future = weights.logsumexp(-1) * inside
        return result

    def sample(self, sample_shape: Any = ()) -> Tensor:
        conditionals = self.conditionals()
        tags = torch.zeros(self._extended_shape(torch.Size(sample_shape)), dtype=torch.long, device=self.scores.device)
        records = torch.arange(len(self.scores), device=tags.device)
        for position in range(tags.shape[-1]):
            previous = tags[..., position - 1] * (position > 0)
            tags[..., position] = torch.distributions.Categorical(conditionals[records, position, previous]).sample()
        return tags * self.inside
