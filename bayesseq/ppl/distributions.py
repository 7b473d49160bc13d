"""Tables of probabilities as distributions, with impossible outcomes allowed."""

from __future__ import annotations

import copy
from typing import Any, ClassVar

import torch
from pyro.distributions import TorchDistribution, constraints
from torch import Tensor
from torch.distributions.kl import register_kl

IMPOSSIBLE = -1e9
"""Stands for log 0. Minus infinity would turn gradients into NaN."""


def safe_log(probabilities: Tensor) -> Tensor:
    tiny = torch.finfo(probabilities.dtype).tiny
    return torch.where(probabilities > 0, probabilities.clamp(min=tiny).log(), IMPOSSIBLE)


class Table(TorchDistribution):
    """A table whose every row, along the last axis, is Dirichlet. The whole table is one event.

    A concentration of zero makes its outcome impossible, which `Dirichlet` does not allow.
    """

    arg_constraints: ClassVar[dict[str, Any]] = {"concentration": constraints.nonnegative}
    has_rsample = True

    def __init__(self, concentration: Tensor) -> None:
        self.concentration = concentration
        self.possible = concentration > 0
        self._positive = torch.where(self.possible, concentration, 1.0)
        self._total = concentration.sum(-1, keepdim=True)
        super().__init__(torch.Size(), concentration.shape, validate_args=False)

    @property
    def support(self) -> Any:
        return constraints.independent(constraints.simplex, len(self.event_shape) - 1)

    @property
    def mean(self) -> Tensor:
        return self.concentration / self._total

    def expected_log(self) -> Tensor:
        """E[log p], `IMPOSSIBLE` where the concentration is zero."""
        return torch.where(self.possible, self._positive.digamma() - self._total.digamma(), IMPOSSIBLE)

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        # Gamma(a) = Gamma(a + 1) U^(1/a). In logs this holds for small a, where a direct draw rounds to zero.
        shape = self._positive.expand(self._extended_shape(torch.Size(sample_shape)))
        logs = torch.distributions.Gamma(shape + 1, 1.0, validate_args=False).rsample().log()
        logs = logs + torch.log1p(-torch.rand_like(shape)) / shape
        drawn = logs.masked_fill(~self.possible, -torch.inf).softmax(-1)
        return torch.where(self.possible, drawn.clamp(min=1e-300), 0.0)

    def _log_norm(self) -> Tensor:
        return self._total.lgamma().sum() - self._positive.lgamma().sum()

    def log_prob(self, value: Tensor) -> Tensor:
        terms = (self._positive - 1) * torch.where(self.possible, value, 1.0).log()
        return terms.flatten(-len(self.event_shape)).sum(-1) + self._log_norm()


@register_kl(Table, Table)
def _kl(posterior: Table, prior: Table) -> Tensor:
    gained = (posterior.concentration - prior.concentration) * posterior.expected_log()
    return posterior._log_norm() - prior._log_norm() + gained.sum()


class Row(TorchDistribution):
    """The categorical distribution `table[index]`, where the indices broadcast against each other.

    `Categorical(table[index])` would copy a whole row, a vocabulary long, for every token and tag.
    This looks up only the outcome that it scores. Rows are taken as they are, not normalised.
    """

    arg_constraints: ClassVar[dict[str, Any]] = {}
    has_enumerate_support = True
    power: Tensor | float = 1.0

    def __init__(self, table: Tensor, *index: Tensor) -> None:
        self.table = table.reshape(table.shape[-len(index) - 1 :])  # Predictive adds leading axes of size 1
        self.index = index
        super().__init__(torch.broadcast_shapes(*(part.shape for part in index)), validate_args=False)

    @property
    def support(self) -> Any:
        return constraints.integer_interval(0, self.table.shape[-1] - 1)

    def tempered(self, power: Tensor | float) -> Row:
        """This distribution with its log probability times `power`. It draws as before."""
        tempered = copy.copy(self)
        tempered.power = power
        return tempered

    def expand(self, batch_shape: Any, _instance: Any = None) -> Row:
        expanded = copy.copy(self)
        expanded._batch_shape = torch.Size(batch_shape)
        return expanded

    def log_prob(self, value: Tensor) -> Tensor:
        logs = self.power * safe_log(self.table[(*self.index, value)])
        return logs.expand(torch.broadcast_shapes(logs.shape, self.batch_shape))

    def sample(self, sample_shape: Any = ()) -> Tensor:
        width = self.table.shape[-1]
        rows = torch.arange(self.table.numel() // width, device=self.table.device)
        # Row r's cumulative probabilities are laid on [r, r + 1], so that one search serves all the rows.
        cumulative = self.table.detach().reshape(-1, width).cumsum(-1)
        cumulative = cumulative / cumulative[:, -1:].clamp(min=1e-300) + rows[:, None]
        row = rows.reshape(self.table.shape[:-1])[self.index].expand(self._extended_shape(torch.Size(sample_shape)))
        point = row + torch.empty(row.shape, dtype=cumulative.dtype, device=row.device).uniform_(1e-8, 1 - 1e-8)
        return torch.searchsorted(cumulative.flatten(), point) - row * width

    def enumerate_support(self, expand: bool = True) -> Tensor:
        values = torch.arange(self.table.shape[-1], device=self.table.device)
        values = values.reshape(-1, *(1,) * len(self.batch_shape))
        return values.expand(-1, *self.batch_shape) if expand else values
