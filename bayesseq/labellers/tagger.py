"""A tagger as a source: one of ours, a Hugging Face model or a spaCy pipeline, with its labels renamed or dropped."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, ClassVar

from bayesseq.core.records import in_characters
from bayesseq.core.spans import Labels
from bayesseq.core.tags import clean_label, types_of
from bayesseq.labellers.protocol import Labeller, Texts
from bayesseq.labellers.settings import TYPES, Key, Settings, is_name, is_path
from bayesseq.labellers.spacy_pipeline import Pipeline, is_pipeline
from bayesseq.support.errors import InputError, quote, quote_some
from bayesseq.support.notes import Notes


class Tagger:
    KEYS: ClassVar = {
        "tagger": Key(
            lambda value: is_path(value) or any(hasattr(value, name) for name in ("predict", "pipe", "tagger")),
            "a saved tagger's folder, a Hugging Face model's name or a spaCy pipeline's",
        ),
        "rename": Key(
            lambda value: (
                isinstance(value, Mapping) and all(is_name(k) and isinstance(v, str) for k, v in value.items())
            ),
            'a table of old and new names, as in { PER = "PERSON" }',
        ),
        "drop": TYPES,
        "types": TYPES,
        "tags": Key(TYPES.fits, 'what LABEL_0, LABEL_1 and so on mean, as in ["O", "B-PER", "I-PER"]'),
    }

    def __init__(self, settings: Settings, notes: Notes) -> None:
        given = settings.get("tagger")
        if is_path(given) and (os.path.exists(settings.path(given)) or str(given).startswith((".", "~"))):
            given = os.path.abspath(settings.path(given))
        with settings.using("tagger"):
            self.inner: Labeller = Pipeline(given, settings.who) if is_pipeline(given) else _Ours(given, settings)
        self.names = _new_names(sorted(self.inner.types or ()), settings)
        self.types = set(self.names.values())

    def answers(self, texts: Texts, notes: Notes) -> Iterator[Labels]:
        names = self.names
        for labels in filter(None, self.inner.answers(texts, notes)):
            new = {span: (*span[:2], names[span[2]]) for span in labels.spans if span[2] in names}
            yield Labels(list(new.values()), scores=labels.scores and {new[x]: labels.scores[x] for x in new})


def _new_names(own: list[str], settings: Settings) -> dict[str, str]:
    """By the tagger's label, for those that are kept."""
    renamed = {clean_label(old): clean_label(new) for old, new in settings.get("rename", {}).items()}
    dropped, wanted = ([clean_label(name) for name in settings.get(key, ())] for key in ("drop", "types"))
    names = {old: new for old in own if (new := renamed.get(old, old)) not in ("", "O") and old not in dropped}
    for key, named, known in (("rename", renamed, own), ("drop", dropped, own), ("types", wanted, names.values())):
        if unknown := [name for name in named if name not in known]:
            choices = quote_some(sorted(set(known)), 30)
            raise settings.fault(key, f"the tagger has no label {quote(unknown[0])}. Choose from {choices}.")
    if not names:
        raise settings.fault("drop", "the tagger has no label left. Keep one, or remove the source.")
    return {old: new for old, new in names.items() if new in wanted or not wanted}


class _Ours:
    """Whatever `predict` takes."""

    def __init__(self, given: Any, settings: Settings) -> None:
        from bayesseq.taggers.choosing import tagger_to_use

        if isinstance(given, str) and given.count("/") != 1 and not os.path.isabs(given):
            raise InputError(
                f"{quote(given)} is neither a folder beside this file nor an installed spaCy pipeline. Correct the "
                'path, install the pipeline, or give a Hugging Face model\'s whole name, as in "dslim/bert-base-NER".'
            )
        self.tagger = tagger_to_use(given, settings.device, settings.get("tags", ()))
        self.types = types_of(self.tagger.tags)

    def answers(self, texts: Texts, notes: Notes) -> Iterator[Labels]:
        from bayesseq.taggers.tagging import spans_in

        records = [replace(record) for record in texts.records]  # so that the output gets no tokens that it lacked
        found = spans_in(self.tagger, [record.words() for record in records])
        for record, (spans, probabilities, _) in zip(records, found, strict=True):
            scores = {span: round(each, 4) for span, each in zip(spans, probabilities, strict=True)}
            yield in_characters(Labels(spans, scores=scores), *record.offsets())
