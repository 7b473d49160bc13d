"""A training step. The network runs on its device, and the kernels work out the loss's gradient on the CPU."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bayesseq.core.arrays import Floats
from bayesseq.support.devices import fetch, low_precision, send
from bayesseq.support.errors import BayesseqError
from bayesseq.taggers.adamw import AdamW
from bayesseq.taggers.network import Network

Gradient = Callable[[Floats, Floats], tuple[Floats, Floats]]
"""From a batch's scores, [token, tag], and the steps, to the gradient of its loss for each."""

_ENOUGH_STEPS = 400
_BYTES_A_TOKEN = 2**22
"""About twice what fine-tuning BERT-base keeps of each word for the backward pass."""
_CPU_TOKENS, _GPU_TOKENS, _PIECE = 4096, 8192, 512


def room_on(device: torch.device) -> int:
    """How many tokens a batch should hold to keep `device` busy. A CPU is busy with any number."""
    if device.type == "cuda":
        return min(_GPU_TOKENS, torch.cuda.get_device_properties(device).total_memory // _BYTES_A_TOKEN)
    return _GPU_TOKENS // 4 if device.type == "mps" else 0


def widening(device: torch.device, batch_tokens: float, n_steps: int) -> int:
    """How many of a schedule's batches make one on `device`: as many as fit, while enough steps remain to learn in."""
    return max(1, min(int(room_on(device) // batch_tokens), n_steps // _ENOUGH_STEPS))


class Optimiser:
    """AdamW with a short warm-up and a linear decay. Its rates rise with the root of the batches' `widening`."""

    def __init__(
        self, network: Network, n_steps: int, *, widening: int = 1, constant: bool = False, **changed: float
    ) -> None:
        """A `rate` or `weight_decay` replaces the body's own. At a `constant` rate it is plain AdamW."""
        schedule, device = network.body.schedule._replace(**changed), network.steps.device  # type: ignore[arg-type]
        head = {"params": [*network.output.parameters()]}
        steps = {"params": [network.steps], "lr": 0.01, "weight_decay": 0.0}
        groups = [*network.body.parameter_groups(), head, steps]
        if constant:
            groups = [{"params": list(network.parameters())}]
        self.adam: Any = AdamW(groups, schedule.rate, schedule.weight_decay, fused=device.type != "mps")
        self.scaler = torch.amp.GradScaler(device.type, enabled=low_precision(device) == torch.float16)
        self.network, self.n_steps, self.constant, self.done = network, n_steps, constant, 0
        self.parameters = list(network.parameters())
        self.rates = [group["lr"] * math.sqrt(widening) for group in self.adam.param_groups]
        self.most_tokens = max(_CPU_TOKENS, 2 * room_on(device))

    def step(self, items: Sequence[Any], gradient: Gradient, targets: Sequence[Floats] | None = None) -> None:
        """Descend on a batch's loss a token. The host waits for the device once, to fetch the scores."""
        share = 1 if self.constant else min(1, (self.done + 1) / (0.05 * self.n_steps)) * (1 - self.done / self.n_steps)
        for group, rate in zip(self.adam.param_groups, self.rates, strict=True):
            group["lr"] = rate * share
        self.adam.zero_grad()
        n_tokens = sum(map(len, items))
        if n_tokens <= self.most_tokens or targets is not None:
            scores, own = self.network.taught(items, targets)
            values, steps = fetch(scores, self.network.steps)
            self.scaler.scale((own + self._stand_in(scores, *gradient(finite(values), steps))) / n_tokens).backward()
        else:
            for loss in self._piece_by_piece(items, gradient):
                self.scaler.scale(loss / n_tokens).backward()
        self.scaler.unscale_(self.adam)
        if not self.constant:
            nn.utils.clip_grad_norm_(self.parameters, 1.0, foreach=self.parameters[0].device.type != "mps")
        self.scaler.step(self.adam)
        self.scaler.update()
        self.done += 1

    def _stand_in(self, scores: Tensor, by_score: Floats, by_step: Floats) -> Tensor:
        """A loss whose gradients for `scores` and the steps are the given ones."""
        for_scores, for_steps = send(scores.device, by_score.astype(np.float32), by_step.astype(np.float32))
        return (scores * for_scores).sum() + (self.network.steps * for_steps).sum()

    def _piece_by_piece(self, items: Sequence[Any], gradient: Gradient) -> Iterator[Tensor]:
        """For a batch too long to keep every activation: score it all first, and then go through it again."""
        pieces = [item[start : start + _PIECE] for item in items for start in range(0, len(item), _PIECE)]
        with torch.no_grad():
            scores, steps = fetch(torch.cat([self.network([piece]) for piece in pieces]), self.network.steps)
        by_score, by_step = gradient(finite(scores), steps)
        for piece, part in zip(pieces, np.split(by_score, np.cumsum([len(piece) for piece in pieces])), strict=False):
            yield self._stand_in(self.network([piece]), part, by_step / len(pieces))

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """All that `restore` needs to go on from here, the network included: plain values, and arrays."""
        arrays = {f"network.{name}": value.cpu().numpy() for name, value in self.network.state_dict().items()}
        for index, state in enumerate(self.adam.state.get(each, {}) for each in self.adam.parameters):
            arrays |= {f"adam.{index}.{name}": value.cpu().numpy() for name, value in state.items()}
        return {"updates": self.done, "scaler": self.scaler.state_dict()}, arrays

    def restore(self, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        weights = {}
        for key, array in arrays.items():
            kind, _, name = key.partition(".")
            if kind == "network":
                weights[name] = torch.tensor(array)
            else:
                index, _, name = name.partition(".")
                own = self.adam.state_of(self.adam.parameters[int(index)])[name]
                own.copy_(torch.tensor(array).reshape(own.shape))
        self.network.load_state_dict(weights)
        if values["scaler"]:
            self.scaler.load_state_dict(values["scaler"])
        self.done = values["updates"]


def finite(scores: Floats) -> Floats:
    if not np.isfinite(scores).all():
        raise BayesseqError("the network's scores overflowed. Set BAYESSEQ_FLOAT32=1, or try another --seed.")
    return scores
