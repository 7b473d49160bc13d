"""The body of a frozen transformer tagger: a small network on the encoder's features."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from bayesseq.core.arrays import offsets_of
from bayesseq.support.devices import send
from bayesseq.support.errors import InputError, quote
from bayesseq.taggers.frozen import FrozenFeatures
from bayesseq.taggers.network import Body, Schedule
from bayesseq.taggers.protocol import Sentences

_SENTENCES_FOR_SCALE = 2000
_DROPOUT = 0.3
_HIDDEN, _SHARED = 256, 32
_CONTEXTS = ((-1, -1), (1, 1), (-5, -1), (1, 5), (-16, 16))
_CONTEXT_SIZES = np.diff(_CONTEXTS).astype(np.float32) + 1


class FrozenBody(Body):
    """Frozen features, standardised, and one hidden layer, part of which each token also sees of its neighbours.

    Long spans need that context: an encoder's vector says little about the words around it.
    """

    width, pads = _HIDDEN + len(_CONTEXTS) * _SHARED, False
    schedule = Schedule(6, 512, 400, 5000, rate=1e-2, weight_decay=1.0, mixed_on_cpu=True, brief=(4, 40))
    """The strong decay keeps it from learning the mistakes of weak labels, and costs nothing on gold."""
    mean: Tensor
    scale: Tensor

    def __init__(self, features: FrozenFeatures, mean: np.ndarray, scale: np.ndarray) -> None:
        super().__init__()
        self.features = features
        self.register_buffer("mean", torch.tensor(mean, dtype=torch.float32))
        self.register_buffer("scale", torch.tensor(scale, dtype=torch.float32))
        self.hidden = nn.Linear(len(mean), _HIDDEN)

    @classmethod
    def for_sentences(cls, features: FrozenFeatures, sentences: Sentences) -> Self:
        found = features(sentences)
        rows = np.concatenate([part[:64] for part in found[:: 1 + len(found) // _SENTENCES_FOR_SCALE]])
        sample = torch.from_numpy(rows).float()
        spread = (sample - sample.mean(0)).square_().mean(0).sqrt_()
        return cls(features, sample.mean(0).numpy(), (spread + 0.1 * spread.mean() + 1e-2).numpy())

    def prepare(self, sentences: Sentences) -> list[np.ndarray]:
        found = self.features(sentences)
        if found and found[0].shape[1] != len(self.mean):
            raise InputError(
                f"the encoder {quote(self.features.origin.name)} is not the one that the tagger was trained on."
            )
        return found

    def forward(self, items: Sequence[np.ndarray]) -> Tensor:
        edges = _context_edges(np.array([len(item) for item in items]))
        features, rows, sizes = send(self.mean.device, np.concatenate(items), edges, _CONTEXT_SIZES)
        vectors = features.float().sub_(self.mean).div_(self.scale)
        if self.training:
            # One mask for the whole batch would be too coarse, and one for each number too slow.
            groups = torch.rand((16, vectors.shape[1]), device=vectors.device) >= _DROPOUT
            vectors.mul_((groups / (1 - _DROPOUT))[torch.randint(16, (len(vectors),), device=vectors.device)])
        hidden = self.hidden(vectors).relu().float()
        return torch.cat([hidden, _contexts(hidden, rows, sizes)], dim=1)


def _context_edges(lengths: np.ndarray) -> np.ndarray:
    """[start or end, token, context], flat: where each context begins and ends among the running sums."""
    offsets = offsets_of(lengths)
    first, stop, token = np.repeat(offsets[:-1], lengths), np.repeat(offsets[1:], lengths), np.arange(offsets[-1])
    low, high = np.array(_CONTEXTS).T
    edges = np.clip(token[:, None] + np.stack([low, high + 1])[:, None], first[:, None], stop[:, None])
    return (edges * len(_CONTEXTS) + np.arange(len(_CONTEXTS))).ravel()


def _contexts(hidden: Tensor, rows: Tensor, sizes: Tensor) -> Tensor:
    """For each range of offsets in `_CONTEXTS`, the mean over those neighbours of its own slice of `hidden`."""
    shared = hidden[:, : len(_CONTEXTS) * _SHARED].reshape(len(hidden), len(_CONTEXTS), _SHARED)
    running = nn.functional.pad(shared.cumsum(0, dtype=_sum_type(hidden.device)), (0, 0, 0, 0, 1, 0)).flatten(0, 1)
    before, after = running.index_select(0, rows).reshape(2, *shared.shape)
    return ((after - before).float() / sizes).flatten(1)


def _sum_type(device: torch.device) -> torch.dtype:
    """Running sums over a long text need double precision, where there is any."""
    return torch.float32 if device.type == "mps" else torch.float64
