"""The network of a neural tagger: a body, a layer that scores tags, and the steps of a CRF."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from bayesseq.core.arrays import Floats
from bayesseq.support.devices import low_precision
from bayesseq.taggers.protocol import Sentences


class Schedule(NamedTuple):
    """How long and how fast a network trains, unless told its epochs."""

    epochs: float
    batch_tokens: int
    fewest_steps: int
    most_steps: int
    rate: float
    weight_decay: float
    mixed_on_cpu: bool = False
    brief: tuple[float, int] | None = None
    """The epochs and the fewest steps of one tagger of many, where `fewest_steps` would be more than `epochs`."""


class Body(nn.Module):
    """Words in, one vector a word out."""

    width: int
    schedule: Schedule
    pads = True
    """Whether a batch is cheaper when its sentences are of like length."""

    def expect(self, tags: Sequence[str]) -> None:
        """Get ready for `taught` to be given targets with these tags."""

    def prepare(self, sentences: Sentences) -> Sequence[Any]:
        """For each sentence, none of them empty, what `forward` takes. It must slice like the sentence."""
        return sentences

    def forward(self, items: Sequence[Any]) -> Tensor:
        """[token, width], the items end to end."""
        raise NotImplementedError

    def taught(self, items: Sequence[Any], targets: Sequence[Floats]) -> tuple[Tensor, Tensor | float]:
        """What `forward` gives, and a loss of the body's own on these labels, summed over the tokens."""
        return self(items), 0.0

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [{"params": list(self.parameters())}]


@torch.no_grad()
def start_outside(output: nn.Linear) -> None:
    """Make a layer that scores tags say O, so that the first steps are not spent on bending the body to say it."""
    output.weight.zero_()
    if output.bias is not None:
        output.bias.copy_(3 * torch.eye(1, output.out_features)[0])


class Network(nn.Module):
    """A body, a linear layer that scores each tag, and the CRF's steps.

    `mixing` lets tags share what they learn. `greedy` says that the scores are Q-values, read token by token.
    """

    mixing: Tensor
    greedy: Tensor

    def __init__(self, body: Body, n_tags: int) -> None:
        super().__init__()
        self.body, self.output = body, nn.Linear(body.width, n_tags)
        self.steps = nn.Parameter(torch.zeros(n_tags, n_tags))
        self.register_buffer("mixing", torch.eye(n_tags))
        self.register_buffer("greedy", torch.tensor([False]))
        start_outside(self.output)

    def share_within_types(self) -> None:
        """Make each B score as its I does, plus a part of its own that learns slowly."""
        begin = torch.arange(1, len(self.mixing), 2)
        self.mixing[begin + 1, begin], self.mixing[begin, begin] = 1, 0.15

    def forward(self, items: Sequence[Any]) -> Tensor:
        """[token, tag]"""
        return self.taught(items, None)[0]

    def taught(self, items: Sequence[Any], targets: Sequence[Floats] | None) -> tuple[Tensor, Tensor | float]:
        """The scores, and the body's own loss if there are `targets`."""
        device = self.steps.device
        precision = low_precision(device) if device.type != "cpu" or self.body.schedule.mixed_on_cpu else None
        with torch.autocast(device.type, precision) if precision else nullcontext():
            vectors, loss = (self.body(items), 0.0) if targets is None else self.body.taught(items, targets)
        return self.output(vectors.float()) @ self.mixing, loss
