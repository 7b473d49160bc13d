"""The body of a fine-tuned transformer tagger."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bayesseq.core.arrays import Floats, offsets_of
from bayesseq.support.devices import send
from bayesseq.taggers import hub
from bayesseq.taggers.encoder import Encoder, Window
from bayesseq.taggers.network import Body, Schedule, start_outside
from bayesseq.taggers.protocol import Sentences

_HEAD_RATE = 3e-3
"""Above the CRF's, since the head has no steps to tell it where a span begins."""


class TunedBody(Body):
    """The encoder itself: the mean of a word's pieces in its last layer.

    While it learns from labels, so does Hugging Face's own head for tagging pieces. That head is what is exported.
    """

    schedule = Schedule(4, 384, 100, 20_000, rate=1e-3, weight_decay=0.01, mixed_on_cpu=True)

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder, self.width = encoder, encoder.model.config.hidden_size

    @property
    def has_head(self) -> bool:
        return type(self.encoder.model).__name__.endswith("ForTokenClassification")

    @property
    def can_have_head(self) -> bool:
        """Not if it is half of a model such as T5, or of a kind for which transformers has no token classifier."""
        model, kind = self.encoder.model.base_model, type(self.encoder.model.config)
        with hub.quiet_transformers() as transformers:
            is_whole = isinstance(model, transformers.MODEL_MAPPING[kind])
            return is_whole and kind in transformers.MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING

    def expect(self, tags: Sequence[str]) -> None:
        model = self.encoder.model
        if not self.can_have_head or (self.has_head and model.config.id2label == dict(enumerate(tags))):
            return
        config = hub.name_labels(copy.deepcopy(model.config), tags)
        with hub.quiet_transformers() as transformers:
            headed = transformers.AutoModelForTokenClassification.from_config(config).float()
        headed.base_model.load_state_dict(model.base_model.state_dict(), strict=False)  # it has no pooler
        start_outside([layer for layer in headed.modules() if isinstance(layer, nn.Linear)][-1])
        self.encoder.model = headed.to(model.device)

    def parameter_groups(self) -> list[dict[str, Any]]:
        # A narrower encoder needs larger steps: 4e-5 for BERT-base, 8e-5 for MiniLM.
        inner = set(self.encoder.model.base_model.parameters())
        own, head = ([p for p in self.parameters() if (p in inner) == is_inner] for is_inner in (True, False))
        return [{"params": own, "lr": min(1e-3, 0.03 / self.width)}, {"params": head, "lr": _HEAD_RATE}]

    def forward(self, items: Sentences) -> Tensor:
        return self.taught(items, ())[0]

    def taught(self, items: Sentences, targets: Sequence[Floats]) -> tuple[Tensor, Tensor | float]:
        windows, model = self.encoder.windows(items), self.encoder.model
        parts: dict[Window, Tensor] = {}
        loss: Tensor | float = 0.0
        states: list[Tensor] = []
        with model.base_model.register_forward_hook(lambda module, given, output: states.append(output[0])):
            for batch in self.encoder.batches(windows):
                wanted = [_piece_targets(batch, targets)] if targets and self.has_head else []
                ids, mask, pieces, words, *rows = send(model.device, *self.encoder.arrays(batch), *wanted)
                output = model(input_ids=ids, attention_mask=mask)
                if rows:
                    loss = loss - (output.logits.flatten(0, 1)[pieces].float().log_softmax(-1) * rows[0]).sum()
                vectors = nn.functional.embedding_bag(pieces, states.pop().flatten(0, 1).float(), words, mode="mean")
                parts.update(zip(batch, vectors.split([window.stop - window.first for window in batch]), strict=True))
        return torch.cat([parts[window] for window in windows]), loss


def _piece_targets(windows: Sequence[Window], targets: Sequence[Floats]) -> np.ndarray:
    """[piece, tag]. A word's later pieces go on with its span, so that the pipeline joins them however it groups."""
    sizes = np.concatenate([np.diff(window.edges) for window in windows])
    firsts = np.concatenate([targets[window.sentence][window.first : window.stop] for window in windows])
    rows = np.repeat(firsts, sizes, axis=0).astype(np.float32)
    rows[:, 2::2] += rows[:, 1::2]
    rows[:, 1::2] = 0
    rows[offsets_of(sizes)[:-1]] = firsts
    return rows
