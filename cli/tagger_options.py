"""The options of every command that trains a tagger."""

from __future__ import annotations

from typing import Annotated

from typer import Option

from bayesseq.cli.common import flag
from bayesseq.cli.reading_options import Text

EncoderName = Annotated[
    Text,
    flag("NAME", "The transformer's Hugging Face model or folder. Default: bert-base-cased.", "--encoder"),
]
FineTune = Annotated[
    bool | None, Option("--fine-tune/--frozen", help="Whether the encoder learns too. Default: on a GPU it does.")
]
Vectors = Annotated[Text, flag("FILE", "GloVe or fastText vectors, for bilstm-crf.")]
Epochs = Annotated[float | None, flag("N", "The tagger's passes over the data. Default: its own.")]
TaggerFolder = Annotated[str, flag("DIR", "Where to save the tagger.", "--output", "-o")]


def describe(tagger: object) -> str:
    kind, encoder = getattr(tagger, "kind", type(tagger).__name__), getattr(tagger, "encoder", None)
    if not isinstance(encoder, str):
        return kind
    return f"{kind} on {encoder}, {'fine-tuned' if getattr(tagger, 'fine_tune', False) else 'frozen'}"


def folders_among(tagger: str | None) -> list[str]:
    """The value of --tagger as an input that must not be overwritten, unless it is a built-in name."""
    return [] if tagger in (None, "crf", "bilstm-crf", "transformer") else [str(tagger)]
