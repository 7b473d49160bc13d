"""The list of formats. `--from`, `--to`, the help and the messages all come from it.

It imports no format, so that `--help` stays quick.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from bayesseq.support.errors import UsageError, quote
from bayesseq.support.options import choose


class Entry(NamedTuple):
    module: str | None
    """Its `FORMAT` says how the format is recognised, read and written. Any table that is no tool's needs none."""
    suffix: str | None = None
    """Of the output, if the format can be written. A folder's is ""."""
    other_names: tuple[str, ...] = ()
    extra: str | None = None
    """The extra of bayesseq that some or all of its files need."""


OWN = "jsonl"
_TOOLS = "bayesseq.formats.tools."
FORMATS = {
    "text": Entry(_TOOLS + "plain"),
    "table": Entry(None, None, ("csv", "tsv", "xlsx"), "excel"),
    "conll": Entry(_TOOLS + "conll", ".conll"),
    "llm": Entry(_TOOLS + "llm"),
    "wrench": Entry(_TOOLS + "wrench"),
    "spacy": Entry(_TOOLS + "spacy_docbin", ".spacy", ("docbin", "spacy-docbin", "skweak"), "spacy"),
    "huggingface": Entry(_TOOLS + "huggingface", ".jsonl", ("hf", "datasets", "hf-datasets"), "huggingface"),
    "webanno": Entry(_TOOLS + "webanno", None, ("inception", "webanno-tsv", "webanno-tsv3")),
    "brat": Entry(_TOOLS + "brat", ""),
    "doccano": Entry(_TOOLS + "doccano", ".jsonl"),
    "prodigy": Entry(_TOOLS + "prodigy", ".jsonl"),
    "label-studio": Entry(_TOOLS + "label_studio", ".json", ("labelstudio", "label-studio-json", "label-studio-csv")),
    "pubtator": Entry(_TOOLS + "pubtator"),
    "conllu": Entry(_TOOLS + "conllu", None, ("conll-u",), "conllu"),
    "bioc": Entry(_TOOLS + "bioc", None, ("bioc-xml", "bioc-json"), "bioc"),
    "xmi": Entry(_TOOLS + "xmi", "", ("uima", "cas", "uima-cas"), "uima"),
    "gliner": Entry(_TOOLS + "gliner"),
    "spacy-pairs": Entry(_TOOLS + "spacy_pairs", None, ("ner-annotator",)),
    "dataturks": Entry(_TOOLS + "dataturks"),
    "argilla": Entry(_TOOLS + "argilla"),
    "openai-batch": Entry(_TOOLS + "openai_batch"),
    "sagemaker": Entry(_TOOLS + "sagemaker", None, ("ground-truth",)),
    "mturk": Entry(_TOOLS + "mturk"),
    OWN: Entry(_TOOLS + "jsonl", ".jsonl", ("bayesseq", "native", "records")),
}
"""From the most general to the most particular. A format that stands later is asked earlier whether a file is its."""


def readable() -> list[str]:
    """The names, with bayesseq's own first: its records may carry any other format's fields."""
    return [OWN, *(name for name in reversed(FORMATS) if name != OWN)]


def writable() -> list[str]:
    return [name for name in readable() if FORMATS[name].suffix is not None]


def format_named(name: str, among: Sequence[str]) -> str:
    plain = str(name).strip().lower().replace("_", "-")
    known = next((key for key, entry in FORMATS.items() if plain in (key, *entry.other_names)), None)
    if known and known not in among:
        raise UsageError(f"the format {quote(name)} can be read, but not written. Choose from {', '.join(among)}.")
    return known or choose("format", name, among)


def described(names: Iterable[str]) -> str:
    """For the help."""
    return ", ".join(name + (f" [extra: {extra}]" if (extra := FORMATS[name].extra) else "") for name in names)
