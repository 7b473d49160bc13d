"""The options of every command that trains a tagger."""

from __future__ import annotations

from typing import Annotated

from typer import Option

EncoderName = Annotated[
    str | None,
    Option(
        "--encoder", metavar="NAME", help="The transformer's Hugging Face model or folder. Default: bert-base-cased."
    ),
]
FineTune = Annotated[
    bool | None, Option("--fine-tune/--frozen", help="Whether the encoder learns too. Default: on a GPU it does.")
]
Vectors = Annotated[str | None, Option(metavar="FILE", help="GloVe or fastText vectors, for bilstm-crf.")]
Epochs = Annotated[float | None, Option(metavar="N", help="The tagger's passes over the data. Default: its own.")]
TaggerFolder = Annotated[str, Option("--output", "-o", metavar="DIR", help="Where to save the tagger.")]


def describe(tagger: object) -> str:
    kind, encoder = getattr(tagger, "kind", type(tagger).__name__), getattr(tagger, "encoder", None)
    if not isinstance(encoder, str):
        return kind
    return f"{kind} on {encoder}, {'fine-tuned' if getattr(tagger, 'fine_tune', False) else 'frozen'}"


def folders_among(tagger: str | None) -> list[str]:
    """The value of --tagger as an input that must not be overwritten, unless it is a built-in name."""
    return [] if tagger in (None, "crf", "bilstm-crf", "transformer") else [str(tagger)]
