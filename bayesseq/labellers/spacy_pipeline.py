"""The entities of a spaCy pipeline."""

import os
from collections.abc import Iterator
from importlib.metadata import entry_points
from typing import Any

from bayesseq.core.spans import Labels
from bayesseq.core.tags import clean_label
from bayesseq.labellers.protocol import Texts, tidy
from bayesseq.support.errors import InputError, ProgramError, optional, quote
from bayesseq.support.notes import Notes


def is_pipeline(given: Any) -> bool:
    """One that is loaded, a folder that holds one, or the name of an installed one."""
    if not isinstance(given, str | os.PathLike):
        return hasattr(given, "pipe")
    installed = entry_points(group="spacy_models").names
    return os.path.isfile(os.path.join(given, "config.cfg")) or str(given).replace("-", "_") in installed


class Pipeline:
    def __init__(self, given: Any, who: str) -> None:
        spacy, self.who = optional("spacy", "spacy", "a spaCy pipeline"), who
        try:
            self.nlp = given if hasattr(given, "pipe") else spacy.load(given)
        except Exception as error:  # each component raises its own kinds
            raise InputError(f"spaCy cannot load {quote(given, 200)} ({error}). Install or save it again.") from None
        finders = (pipe for name, pipe in self.nlp.pipeline if _marks_entities(self.nlp.get_pipe_meta(name), pipe))
        self.types = {clean_label(label) for pipe in finders for label in getattr(pipe, "labels", ())}
        if not self.types:
            raise InputError(
                'the pipeline has no component that names its entity types, such as "ner". '
                "Choose another, or call it from a function."
            )

    def answers(self, texts: Texts, notes: Notes) -> Iterator[Labels]:
        for text, record in texts:
            if len(text) > self.nlp.max_length:
                limit = f"{self.nlp.max_length:,} characters"
                raise InputError(f"{self.who} reads at most {limit}. Split the text, or see --each.", record.where)
        try:
            for doc, (text, record) in zip(self.nlp.pipe(texts.strings), texts, strict=True):
                spans = ((each.start_char, each.end_char, clean_label(each.label_)) for each in doc.ents)
                yield tidy(spans, text, notes, record.where)
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise ProgramError(f"{texts.records[0].where}, or soon after: {self.who} raised {cause}") from error


def _marks_entities(meta: Any, pipe: Any) -> bool:
    return "doc.ents" in meta.assigns or bool(getattr(pipe, "annotate_ents", False))
