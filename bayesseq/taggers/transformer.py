"""A tagger on any Hugging Face encoder, frozen or fine-tuned."""

import os
from pathlib import Path
from typing import Any, Self

from bayesseq.taggers import hub, store
from bayesseq.taggers.encoder import Origin
from bayesseq.taggers.frozen import FrozenFeatures
from bayesseq.taggers.frozen_body import FrozenBody
from bayesseq.taggers.network import Body
from bayesseq.taggers.neural import NeuralTagger
from bayesseq.taggers.protocol import Sentences
from bayesseq.taggers.tuned import TunedBody

DEFAULT_ENCODER = "google-bert/bert-base-cased"
_ENCODER_FOLDER = "encoder"


class TransformerTagger(NeuralTagger):
    """`fine_tune` defaults to true on a GPU and false on a CPU."""

    kind, format_version = "transformer", 2

    def __init__(
        self, encoder: str | os.PathLike[str] | None = None, *, fine_tune: bool | None = None, **options: Any
    ) -> None:
        super().__init__(**options)
        self.encoder = os.fspath(encoder or DEFAULT_ENCODER)
        self.fine_tune = self.device.type != "cpu" if fine_tune is None else fine_tune
        self.features = FrozenFeatures(Origin(self.encoder), self.device)
        self.base = None if os.path.isdir(self.encoder) else self.encoder
        """The hub's name for the encoder that it began with."""

    def new_body(self, sentences: Sentences) -> Body:
        if self.fine_tune:
            return TunedBody(self.features.origin.load())
        return FrozenBody.for_sentences(self.features, sentences)

    def forget(self) -> None:
        self.features.forget()

    def save(self, folder: str | os.PathLike[str]) -> None:
        """The folder holds the encoder too, unless that is frozen and known by its name and revision."""
        self.require_fitted()
        origin, body = self.features.origin, self.network.body if self.network else None
        inside = self.fine_tune or os.path.isdir(self.encoder)

        def add_encoder(draft: Path) -> None:
            encoder = body.encoder if isinstance(body, TunedBody) else origin.load()
            hub.save(draft / _ENCODER_FOLDER, encoder.tokenizer, encoder.model)

        content = {
            "encoder": None if inside else self.encoder,
            "revision": None if inside else origin.revision(),
            "base": self.base,
            "spaced": origin.spaced,
            "recases": origin.recases,
            "fine_tuned": self.fine_tune,
            "head": isinstance(body, TunedBody) and body.has_head,
        }
        self._save(folder, content, add_encoder if inside else None)

    @classmethod
    def load(cls, folder: str | os.PathLike[str], **options: Any) -> Self:
        with store.opened(folder, cls.kind) as (tags, manifest, arrays):
            name = manifest["encoder"] or os.path.abspath(Path(folder) / _ENCODER_FOLDER)
            tagger = cls(name, fine_tune=manifest["fine_tuned"], **options)
            tagger.tags, tagger.base = tags, manifest.get("base", tagger.base)
            reading = {key: manifest.get(key, False) for key in ("spaced", "recases")}
            origin = tagger.features.origin = Origin(name, manifest.get("revision"), **reading)
            if tagger.fine_tune:
                tagger._restore(TunedBody(origin.load(classifier=manifest.get("head", False))), arrays)
            else:
                tagger._restore(FrozenBody(tagger.features, arrays["body.mean"], arrays["body.scale"]), arrays)
        return tagger
