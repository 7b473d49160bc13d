"""Features from a frozen encoder: computed once, kept in memory for the run and on disk for the next."""

import hashlib
import json
import time
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch

from bayesseq.support import progress
from bayesseq.support.cache import Cache
from bayesseq.support.devices import low_precision
from bayesseq.taggers.encoder import Encoder, Origin, Sentence

_RECIPE = "mean of the upper half of the layers, 1"
_SECONDS_BETWEEN_SAVES = 5.0


def _upper_layers(output: Any) -> torch.Tensor:
    layers = output.hidden_states[1:]
    return torch.stack(layers[len(layers) // 2 :]).float().mean(0)


class FrozenFeatures:
    """For each word, the mean over its pieces and over the upper half of the encoder's layers, in float16."""

    def __init__(self, origin: Origin, device: torch.device) -> None:
        self.origin, self.device = origin, device
        self._held: dict[tuple[str, ...], np.ndarray] = {}

    def __deepcopy__(self, memo: object) -> Self:
        """Copies of a tagger share their features."""
        return self

    def __getstate__(self) -> dict[str, Any]:
        """Another process loads the encoder and finds the features by itself."""
        return {"origin": self.origin, "device": self.device, "_held": {}}

    def forget(self) -> None:
        """Free the features that are held. The cache on disk still has them."""
        self._held.clear()

    @cached_property
    def encoder(self) -> Encoder:
        return self.origin.load().to(self.device, low_precision(self.device) or torch.float32).eval()

    @cached_property
    def _identity(self) -> str:
        return f"{_RECIPE} {self.origin.identity()} {low_precision(self.device)}"

    def __call__(self, sentences: Sequence[Sentence]) -> list[np.ndarray]:
        """[word, width] for each sentence, none of which may be empty."""
        wanted = [tuple(sentence) for sentence in sentences]
        new = [sentence for sentence in dict.fromkeys(wanted) if sentence not in self._held]
        if new:
            cache = Cache("features")
            keys = {sentence: self._key(sentence) for sentence in new}
            stored = cache.get(list(keys.values()))
            for sentence, key in keys.items():
                if key in stored:
                    self._held[sentence] = np.frombuffer(stored[key], dtype="<f2").reshape(len(sentence), -1)
            self._encode({s: key for s, key in keys.items() if key not in stored}, cache)
        return [self._held[sentence] for sentence in wanted]

    def _recases(self, sentence: Sentence) -> bool:
        """A cased encoder breaks a headline in capitals into scraps, and a frozen one cannot learn to read those."""
        return self.origin.recases and "".join(sentence).isupper()

    def _key(self, sentence: Sentence) -> bytes:
        recipe = self._identity + (" recased" if self._recases(sentence) else "")
        return hashlib.sha256(json.dumps([recipe, sentence]).encode()).digest()

    def _encode(self, keys: dict[tuple[str, ...], bytes], cache: Cache) -> None:
        if not keys:
            return
        sentences, unsaved, saved_at = list(keys), {}, time.monotonic()
        spelled = [self.encoder.recased(each) if self._recases(each) else each for each in sentences]
        try:
            with progress.task("Encoding", sum(map(len, sentences))) as advance:
                for number, vectors in self.encoder.each_sentence(spelled, _upper_layers):
                    self._held[sentences[number]] = half = vectors.clip(-6e4, 6e4).astype("<f2")
                    unsaved[keys[sentences[number]]] = half.tobytes()
                    if time.monotonic() > saved_at + _SECONDS_BETWEEN_SAVES:
                        cache.put(unsaved)
                        unsaved, saved_at = {}, time.monotonic()
                    advance(len(vectors))
        finally:
            cache.put(unsaved)
