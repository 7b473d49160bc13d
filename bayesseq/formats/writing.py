"""The one way out to other tools: which formats can be written, and where."""

from __future__ import annotations

import io
import os
from collections.abc import Iterable, Sequence

from bayesseq.formats.choices import format_named
from bayesseq.formats.outgoing import Outgoing
from bayesseq.formats.tools import brat, conll, doccano, huggingface, label_studio, prodigy, spacy_docbin
from bayesseq.support.errors import OutputError, UsageError
from bayesseq.support.json_lines import json_line, write_jsonl
from bayesseq.support.notes import Notes
from bayesseq.support.options import as_path
from bayesseq.support.output import EXPORT, check_file, check_folder, new_file, new_folder

SUFFIXES = {
    "jsonl": ".jsonl",
    "label-studio": ".json",
    "doccano": ".jsonl",
    "prodigy": ".jsonl",
    "brat": "",
    "conll": ".conll",
    "huggingface": ".jsonl",
    "spacy": ".spacy",
}
AS_OBJECTS = {"label-studio": label_studio, "doccano": doccano, "prodigy": prodigy, "huggingface": huggingface}


def target_named(name: str | None) -> str:
    return format_named(name or "jsonl", SUFFIXES)


def check_token_probabilities(to: str, asked: bool) -> None:
    if asked and to != "jsonl":
        raise UsageError(f"{to} cannot hold token probabilities. Drop --probabilities or --to.")


def _is_folder(path: str, to: str) -> bool:
    return to == "brat" or (to == "huggingface" and path != "-" and not os.path.splitext(path)[1])


def check_target(path: str | os.PathLike[str], to: str, inputs: Sequence[str] = ()) -> None:
    """Refuse now what could not be written later."""
    if not _is_folder(as_path("the output", path), to):
        check_file(path, inputs)
    elif os.fspath(path) == "-":
        raise OutputError(f"{to} is a folder of files. Name one with -o.")
    else:
        check_folder(path, EXPORT, inputs)


def write_for_tool(
    items: list[Outgoing], path: str | os.PathLike[str], to: str, notes: Notes, inputs: Sequence[str] = ()
) -> None:
    check_target(path, to, inputs)
    name = os.fspath(path)
    if _is_folder(name, to):
        with new_folder(path, {"format": f"bayesseq-{EXPORT}"}) as folder:
            (brat.write if to == "brat" else huggingface.write)(items, folder, notes)
    elif to in ("doccano", "prodigy") or (to == "huggingface" and not name.endswith(".parquet")):
        write_jsonl(AS_OBJECTS[to].objects(items, notes), path)
    else:
        with new_file(path) as stream:
            stream.writelines(_chunks(items, to, notes))


def _chunks(items: list[Outgoing], to: str, notes: Notes) -> Iterable[bytes]:
    if to == "conll":
        yield from (line.encode(errors="replace") for line in conll.lines(items, notes))
    elif to == "spacy":
        yield spacy_docbin.to_bytes(items, notes)
    elif to == "huggingface":
        huggingface.dataset(items, notes).to_parquet(buffer := io.BytesIO())
        yield buffer.getvalue()
    else:
        yield b"["
        for number, task in enumerate(label_studio.objects(items, notes)):
            yield (b",\n" if number else b"\n") + json_line(task)
        yield b"\n]\n"
