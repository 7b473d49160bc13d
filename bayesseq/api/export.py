"""`export`: a tagger as a model of another library."""

from __future__ import annotations

import os
from collections.abc import Iterable
from importlib import import_module

from bayesseq.formats.reading import files_in
from bayesseq.support.errors import UsageError, optional
from bayesseq.support.options import choose
from bayesseq.support.output import EXPORT, check_folder, new_folder
from bayesseq.taggers.choosing import TaggerChoice, tagger_to_use
from bayesseq.taggers.protocol import ChainTagger


def export(
    tagger: TaggerChoice, output: str | os.PathLike[str], *, as_: str, tagger_tags: Iterable[str] | str | None = None
) -> None:
    """Write a tagger as a folder that another library loads.

    Args:
        tagger: A built-in tagger, a saved tagger's or model's folder, or a Hugging Face token-classification model.
            Of a model with layers, it is the first's.
        output: A folder that is new, empty or an earlier export.
        as_: "transformers", for a fine-tuned transformer, whose export needs no bayesseq; or "spacy", for any kind,
            whose export `spacy.load` opens where bayesseq is installed.
        tagger_tags: What the labels of a Hugging Face model mean, in order, if it calls them LABEL_0 and so on.
    """
    library = choose("library to export for", as_, ["transformers", "spacy"])
    check_folder(output, EXPORT, files_in(tagger))  # type: ignore[arg-type]
    optional(library, library, f"--as {library}")
    ready = tagger_to_use(tagger, "cpu", tagger_tags or ())
    if not isinstance(ready, ChainTagger):
        raise UsageError("only a built-in tagger can be exported. Train one on what yours predicts.")
    write = import_module(f"bayesseq.exports.for_{library}").writer(ready)
    with new_folder(output, {"format": f"bayesseq-{EXPORT}"}) as folder:
        write(folder)
