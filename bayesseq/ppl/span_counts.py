"""The counts of a chain's spans as a distribution that a Pyro program can observe."""

from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
import torch
from pyro.distributions import TorchDistribution, constraints
from torch import Tensor

from bayesseq.core.arrays import Ints, offsets_of
from bayesseq.kernels.lattice import Axes, given_counts
from bayesseq.ppl.tag_chain import TagChain
from bayesseq.support.devices import to_numpy


class _LogPartitionGivenCounts(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, scores: Tensor, steps: Tensor, offsets: Ints, axes: list[Axes]) -> Tensor:
        flat, table = to_numpy(scores), to_numpy(steps)
        ctx.parts = [given_counts(flat[a:b], table, each) for (a, b), each in zip(pairwise(offsets), axes, strict=True)]
        return scores.new_tensor([part.log_z for part in ctx.parts])

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, None, None]:
        weighted = list(zip(to_numpy(upstream), ctx.parts, strict=True))
        by_score = np.concatenate([weight * part.marginals for weight, part in weighted])
        by_step = np.sum([weight * part.step_counts for weight, part in weighted], axis=0)
        return upstream.new_tensor(by_score), upstream.new_tensor(by_step), None, None


class SpanCounts(TorchDistribution):
    """What someone reports on counting the spans of a draw from `chain`.

    A value is [record, axis]: the spans of each type, then the runs of O. An entry of -1 was not counted, and is
    summed out. Each span missed multiplies the probability by `under`, and each one added by `over`.
    """

    arg_constraints: ClassVar[dict[str, Any]] = {}
    support = constraints.independent(constraints.integer, 1)

    def __init__(self, chain: TagChain, under: float = 0.0, over: float = 0.0) -> None:
        if not (0 <= under < 1 and 0 <= over < 1):
            raise ValueError("under and over must be from 0 up to 1")
        self.chain, self.under, self.over = chain, under, over
        super().__init__(chain.batch_shape, torch.Size([len(chain.steps) // 2 + 1]), validate_args=False)

    def log_prob(self, value: Tensor) -> Tensor:
        if value.shape != self.batch_shape + self.event_shape or bool((value < -1).any()):
            raise ValueError(f"counts must have shape {tuple(self.batch_shape + self.event_shape)}, and be -1 or more")
        chain, reports = self.chain, value.cpu().numpy().astype(np.int64)
        lengths = chain.inside.sum(-1).tolist()
        axes = [Axes.of(report[None], self.under, self.over) for report in reports]
        given = _LogPartitionGivenCounts.apply(chain.scores[chain.inside], chain.steps, offsets_of(lengths), axes)
        return given - chain.log_partition

    def sample(self, sample_shape: Any = ()) -> Tensor:
        tags, inside = self.chain.sample(sample_shape), self.chain.inside
        spans = torch.nn.functional.one_hot(tags, len(self.chain.steps))[..., 1::2].sum(-2)
        runs = ((tags == 0) & inside & (torch.nn.functional.pad(tags, (1, 0), value=1)[..., :-1] != 0)).sum(-1)
        true = torch.cat([spans, runs[..., None]], dim=-1)
        # The difference of two geometric draws has the two-sided geometric law of the noise.
        missed, added = (
            (torch.rand(true.shape, device=true.device).log() / torch.tensor(rate).log()).floor().long()
            for rate in (self.under, self.over)
        )
        return (true - missed + added).clamp(min=0)
