"""A tagger on any Hugging Face encoder, frozen or fine-tuned."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from bayesseq.core.arrays import offsets_of
from bayesseq.support.errors import InputError, quote
from bayesseq.taggers import hub, store
from bayesseq.taggers.encoder import Encoder, Window
from bayesseq.taggers.frozen import FrozenFeatures
from bayesseq.taggers.neural import Body, NeuralTagger, Schedule
from bayesseq.taggers.protocol import Sentences

DEFAULT_ENCODER = "google-bert/bert-base-cased"
_ENCODER_FOLDER = "encoder"
_SENTENCES_FOR_SCALE = 2000
_DROPOUT = 0.3
_HIDDEN, _SHARED = 256, 32
_CONTEXTS = ((-1, -1), (1, 1), (-5, -1), (1, 5), (-16, 16))


class FrozenBody(Body):
    """Frozen features, standardised, and one hidden layer, part of which each token also sees of its neighbours.

    Long spans need that context: an encoder's vector says little about the words around it.
    """

    width, pads = _HIDDEN + len(_CONTEXTS) * _SHARED, False
    schedule = Schedule(6, 512, 400, 2000, rate=3e-3, weight_decay=0.1, mixed_on_cpu=True)
    mean: Tensor
    scale: Tensor

    def __init__(self, features: FrozenFeatures, mean: np.ndarray, scale: np.ndarray) -> None:
        super().__init__()
        self.features = features
        self.register_buffer("mean", torch.tensor(mean, dtype=torch.float32))
        self.register_buffer("scale", torch.tensor(scale, dtype=torch.float32))
        self.hidden = nn.Linear(len(mean), _HIDDEN)

    def prepare(self, sentences: Sentences) -> list[np.ndarray]:
        found = self.features(sentences)
        if found and found[0].shape[1] != len(self.mean):
            raise InputError(f"the encoder {quote(self.features.name)} is not the one that the tagger was trained on.")
        return found

    def forward(self, items: Sequence[np.ndarray]) -> Tensor:
        vectors = torch.from_numpy(np.concatenate(items)).to(self.mean.device).float().sub_(self.mean).div_(self.scale)
        if self.training:
            # One mask for the whole batch would be too coarse, and one for each number too slow.
            groups = torch.rand((16, vectors.shape[1]), device=vectors.device) >= _DROPOUT
            vectors.mul_((groups / (1 - _DROPOUT))[torch.randint(16, (len(vectors),), device=vectors.device)])
        hidden = self.hidden(vectors).relu().float()
        return torch.cat([hidden, _contexts(hidden, np.array([len(item) for item in items]))], dim=1)


def _contexts(hidden: Tensor, lengths: np.ndarray) -> Tensor:
    """For each range of offsets in `_CONTEXTS`, the mean over those neighbours of its own slice of `hidden`."""
    offsets = offsets_of(lengths)
    first, stop, token = np.repeat(offsets[:-1], lengths), np.repeat(offsets[1:], lengths), np.arange(offsets[-1])
    shared = hidden[:, : len(_CONTEXTS) * _SHARED].reshape(len(hidden), len(_CONTEXTS), _SHARED)
    running = nn.functional.pad(shared.cumsum(0, dtype=_sum_type(hidden.device)), (0, 0, 0, 0, 1, 0)).flatten(0, 1)
    low, high = np.array(_CONTEXTS).T
    edges = np.clip(token[:, None] + np.stack([low, high + 1])[:, None], first[:, None], stop[:, None])
    rows = torch.as_tensor((edges * len(_CONTEXTS) + np.arange(len(_CONTEXTS))).ravel(), device=hidden.device)
    before, after = running.index_select(0, rows).reshape(2, *shared.shape)
    return ((after - before).float() / hidden.new_tensor(high + 1 - low)[:, None]).flatten(1)


def _sum_type(device: torch.device) -> torch.dtype:
    """Running sums over a long text need double precision, where there is any."""
    return torch.float32 if device.type == "mps" else torch.float64


class TunedBody(Body):
    """The encoder itself: the mean of a word's pieces in its last layer."""

    schedule = Schedule(4, 384, 100, 20_000, rate=1e-3, weight_decay=0.01, mixed_on_cpu=True)

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder, self.width = encoder, encoder.model.config.hidden_size

    def parameter_groups(self) -> list[dict[str, Any]]:
        # A narrower encoder needs larger steps: 4e-5 for BERT-base, 8e-5 for MiniLM.
        return [{"params": list(self.parameters()), "lr": min(1e-3, 0.03 / self.width)}]

    def forward(self, items: Sentences) -> Tensor:
        windows = self.encoder.windows(items)
        parts: dict[Window, Tensor] = {}
        for batch in self.encoder.batches(windows):
            vectors = self.encoder(batch, lambda output: output.last_hidden_state)
            parts.update(zip(batch, vectors.split([window.stop - window.first for window in batch]), strict=True))
        return torch.cat([parts[window] for window in windows])


class TransformerTagger(NeuralTagger):
    """`fine_tune` defaults to true on a GPU and false on a CPU."""

    kind = "transformer"

    def __init__(
        self, encoder: str | os.PathLike[str] | None = None, *, fine_tune: bool | None = None, **options: Any
    ) -> None:
        super().__init__(**options)
        self.encoder = os.fspath(encoder or DEFAULT_ENCODER)
        self.fine_tune = self.device.type != "cpu" if fine_tune is None else fine_tune
        self.features = FrozenFeatures(self.encoder, self.device)

    def new_body(self, sentences: Sentences) -> Body:
        if self.fine_tune:
            return TunedBody(Encoder(*hub.load(self.encoder)))
        found = self.features(sentences)
        rows = np.concatenate([part[:64] for part in found[:: 1 + len(found) // _SENTENCES_FOR_SCALE]])
        sample = torch.from_numpy(rows).float()
        spread = sample.std(0, correction=0)
        return FrozenBody(self.features, sample.mean(0).numpy(), (spread + 0.1 * spread.mean() + 1e-2).numpy())

    def save(self, folder: str | os.PathLike[str]) -> None:
        """The folder holds the encoder too, unless that is frozen and known by name."""
        inside = self.fine_tune or os.path.isdir(self.encoder)

        def add_encoder(draft: Path) -> None:
            body = self.network.body if self.network else None
            tuned = (body.encoder.tokenizer, body.encoder.model) if isinstance(body, TunedBody) else None
            with hub.quiet_transformers():
                for part in tuned or hub.load(self.encoder):
                    part.save_pretrained(draft / _ENCODER_FOLDER)

        content = {"encoder": None if inside else self.encoder, "fine_tuned": self.fine_tune}
        self._save(folder, content, add_encoder if inside else None)

    @classmethod
    def load(cls, folder: str | os.PathLike[str], **options: Any) -> Self:
        with store.opened(folder, cls.kind) as (tags, manifest, arrays):
            name = manifest["encoder"] or os.path.abspath(Path(folder) / _ENCODER_FOLDER)
            tagger = cls(name, fine_tune=manifest["fine_tuned"], **options)
            tagger.tags = tags
            if tagger.fine_tune:
                tagger._restore(tagger.new_body([]), arrays)
            else:
                tagger._restore(FrozenBody(tagger.features, arrays["body.mean"], arrays["body.scale"]), arrays)
        return tagger
