"""AdamW on torch's own update. torch's class around that imports its compiler, which takes longer than a small fit."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.optim.adamw import adamw

_PARTS = ("exp_avg", "exp_avg_sq", "step")


class AdamW:
    """It has what a `GradScaler` asks of an optimiser."""

    def __init__(self, groups: Sequence[dict[str, Any]], rate: float, weight_decay: float, *, fused: bool) -> None:
        self.param_groups: list[dict[str, Any]] = [{"lr": rate, "weight_decay": weight_decay} | own for own in groups]
        self.fused = fused
        self.parameters: list[Tensor] = [each for group in self.param_groups for each in group["params"]]
        self.state: dict[Tensor, dict[str, Tensor]] = {}

    def zero_grad(self) -> None:
        for each in self.parameters:
            each.grad = None

    def state_of(self, parameter: Tensor) -> dict[str, Tensor]:
        if parameter not in self.state:
            step = torch.zeros((), device=parameter.device if self.fused else "cpu")
            parts = torch.zeros_like(parameter), torch.zeros_like(parameter), step
            self.state[parameter] = dict(zip(_PARTS, parts, strict=True))
        return self.state[parameter]

    @torch.no_grad()
    def step(self) -> None:
        for group in self.param_groups:
            own = [each for each in group["params"] if each.grad is not None]
            means, squares, steps = ([self.state_of(each)[part] for each in own] for part in _PARTS)
            usual = {"amsgrad": False, "beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "maximize": False}
            chosen = {"lr": group["lr"], "weight_decay": group["weight_decay"], "fused": self.fused}
            adamw(own, [each.grad for each in own], means, squares, [], steps, **usual | chosen)  # type: ignore[arg-type]
