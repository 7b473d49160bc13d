"""The flags that several commands share."""

from collections.abc import Iterable
from typing import Annotated, Any

from bayesseq.cli.signatures import Option
from bayesseq.formats.registry import described, writable
from bayesseq.support.errors import UsageError, quote
from bayesseq.taggers.kinds import KINDS

Text = str | None
Texts = list[str] | None


def flag(metavar: str, text: str, *names: str, **options: Any) -> Any:
    """An option that takes a value. Without `names` it is called after its parameter."""
    return Option(*names, metavar=metavar, help=text, **options)


TARGETS = f"{described(writable())}."
To = Annotated[Text, flag("FORMAT", f"Write for another tool: {TARGETS}")]
Device = Annotated[str, flag("NAME", "Where torch runs: auto, cpu, cuda or mps.")]
Threads = Annotated[int | None, flag("N", "Cores to use. Default: all.")]
Scheduler = Annotated[Text, flag("ADDRESS", "A Dask scheduler whose workers do the work.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Show only warnings and errors.")]
Seed = Annotated[int, flag("N", "Seed of everything random.")]
TAGGERS = ", ".join(KINDS)
EncoderName = Annotated[
    Text, flag("NAME", "The transformer's Hugging Face model or folder. Default: bert-base-cased.", "--encoder")
]
FineTune = Annotated[
    bool | None, Option("--fine-tune/--frozen", help="Whether the encoder learns too. Default: on a GPU it does.")
]
Vectors = Annotated[Text, flag("FILE|NAME", "For bilstm-crf: GloVe or fastText vectors, or a spaCy pipeline.")]
Epochs = Annotated[float | None, flag("N", "The tagger's passes over the data. Default: its own.")]
TaggerFolder = Annotated[str, flag("DIR", "Where to save the tagger.", "--output", "-o")]


def named_numbers(settings: Iterable[str], option: str, example: str) -> dict[str, float]:
    """The values of a flag that takes NAME=X, repeated or separated by commas."""
    numbers = {}
    for setting in (part for text in settings for part in text.split(",")):
        name, _, value = setting.partition("=")
        try:
            numbers[name.strip().lower()] = float(value)
        except ValueError:
            raise UsageError(f"{option} is {quote(setting)}. Write it as in {option} {example}.") from None
    return numbers
