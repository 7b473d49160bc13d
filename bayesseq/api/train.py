"""`train`: a tagger from gold labels, or from a consensus."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Unpack

import numpy as np

from bayesseq.core.alignment import on_tokens, split_tokens
from bayesseq.core.arrays import OPEN, Floats
from bayesseq.core.records import Record
from bayesseq.core.schema import warn_of_new_types
from bayesseq.core.tags import check_type_count, number_tags, parse_tag, tag_names
from bayesseq.formats.choices import Choices, ReadOptions
from bayesseq.formats.gold import match_labelled, note_slips, read_labelled, require_labels, with_probabilities
from bayesseq.formats.join import Lines
from bayesseq.formats.reading import Inputs, files_in
from bayesseq.metrics.cross_entropy import checked_probabilities
from bayesseq.support.errors import InputError, quote
from bayesseq.support.notes import Notes, alarm
from bayesseq.support.output import check_folder
from bayesseq.support.threads import using
from bayesseq.taggers.choosing import TaggerChoice, TaggerOptions, tagger_to_fit
from bayesseq.taggers.cross_fitting import FOLDS
from bayesseq.taggers.kinds import folders_among
from bayesseq.taggers.protocol import ChainTagger
from bayesseq.taggers.tagging import spans_in
from bayesseq.taggers.trusted import learn_trusted

_RULED_OUT = 0.1
"""A tag this much less probable than the likeliest was not chosen by those probabilities."""


@dataclass(frozen=True)
class TrainingSet:
    """Labelled records in the form that a tagger's `fit` takes."""

    sentences: list[list[str]]
    targets: list[Floats]
    tags: list[str]

    def part(self, is_kept: np.ndarray) -> TrainingSet:
        """Those of these records that have a labelled token."""
        kept = [k for k in np.flatnonzero(is_kept).tolist() if self.targets[k].any()]
        return TrainingSet([self.sentences[k] for k in kept], [self.targets[k] for k in kept], self.tags)


def train(
    labels: Inputs,
    *,
    gold: Inputs | None = None,
    output: str | os.PathLike[str] | None = None,
    tagger: TaggerChoice = "transformer",
    encoder: str | os.PathLike[str] | None = None,
    fine_tune: bool | None = None,
    vectors: str | os.PathLike[str] | None = None,
    epochs: float | None = None,
    hard: bool = False,
    device: str = "auto",
    threads: int | None = None,
    seed: int = 0,
    encoding: str | None = None,
    notes: Notes | None = None,
    **reading: Unpack[ReadOptions],
) -> Any:
    """Train a tagger and return it.

    Args:
        labels: Records with `tags` or `spans`, or what `aggregate` returned. Their `probabilities` are used if present.
        gold: Trusted labels, which are learned after the weak `labels`. So are records marked `"reviewed": true`.
        output: A folder to save the tagger in. Its own `save` does the same later.
        tagger: "transformer", "crf" or "bilstm-crf"; a saved tagger's folder, to go on from; or a tagger.
        encoder: The transformer's Hugging Face model, by name or folder.
        fine_tune: Whether the encoder learns too. By default it does on a GPU.
        vectors: A GloVe or fastText text file, or a spaCy pipeline's name or folder, for the BiLSTM-CRF.
        epochs: Passes over the data, in place of the tagger's own choice.
        hard: Use the tags even where there are probabilities.
        device: "auto", "cpu", "cuda" or "mps".
        threads: How many cores to use; by default all.
        seed: Of everything random.
        encoding: Of the files that have no byte-order mark, such as "gbk".
        notes: Collects what was repaired.
        reading: How to read the input; see `ReadOptions`.
    """
    if output is not None:
        check_folder(output, "tagger", files_in(labels, gold, folders_among(tagger), encoder, vectors))
    made = tagger_to_fit(tagger, TaggerOptions(encoder, fine_tune, vectors, epochs, device, seed))
    warn, notes = alarm(notes), Notes.given(notes)
    given = labels if hard else with_probabilities(labels)
    records, is_trusted = _read(given, gold, Choices.of(encoding, reading).beside_gold(files_in(gold)), notes)
    data = training_set(records, notes, hard=hard)
    weak, trusted = data.part(~is_trusted), data.part(is_trusted)
    with using(threads):
        if weak.sentences and len(trusted.sentences) >= FOLDS:
            made.fit(weak.sentences, weak.targets, data.tags)
            share = learn_trusted(made, trusted.sentences, trusted.targets, data.tags, seed)
            sizes = f"{len(trusted.sentences):,} trusted records were learned after {len(weak.sentences):,} weak ones"
            kept = "" if share is None else f"; on held-out ones, keeping {share:.0%} of that last training did best"
            notes.tell(sizes + kept)
        else:
            made.fit(data.sentences, data.targets, data.tags)
        if isinstance(made, ChainTagger) and _finds_nothing(made, data):
            warn("the tagger finds no span even in its training records. Give more of them, or more --epochs.")
    if output is not None:
        made.save(output)
    return made


def _read(labels: Inputs, gold: Inputs | None, choices: Choices, notes: Notes) -> tuple[list[Record], np.ndarray]:
    """The records, and which are trusted. A fully decided one of the `gold` replaces its partner in `labels`."""
    records = read_labelled(labels, notes, choices, "training")
    trusted = [] if gold is None else read_labelled(gold, notes, choices.for_gold())
    note_slips(trusted, len(records), notes)
    warn_of_new_types(_types_of(trusted), _types_of(records), notes, "the weak labels")
    lines = match_labelled(trusted, Lines.of(records), notes, choices.join) if trusted else []
    replaced = {line for line, record in zip(lines, trusted, strict=True) if not require_labels(record).gaps}
    records = [record for line, record in enumerate(records) if line not in replaced]
    is_trusted = np.array([record.is_reviewed for record in records] + [True] * len(trusted))
    return records + [replace(record, probabilities=None) for record in trusted], is_trusted


def _types_of(records: Sequence[Record]) -> set[str]:
    return {span[2] for record in records for span in require_labels(record).spans}


def _finds_nothing(tagger: ChainTagger, data: TrainingSet) -> bool:
    """Judged on the first few sentences that hold a span."""
    marked = (words for words, target in zip(data.sentences, data.targets, strict=True) if target.argmax(axis=1).any())
    return not any(spans for spans, _, _ in spans_in(tagger, list(islice(marked, 30))))


def training_set(
    records: Sequence[Record], notes: Notes, *, hard: bool = False, types: Sequence[str] = ()
) -> TrainingSet:
    """The tags are those of the records, and of `types`."""
    flat, soft = [], {}
    names = set(types)
    for number, record in enumerate(records):
        if record.probabilities is not None and not hard:
            soft[number] = checked_probabilities(record)
            names.update(_types_in({tag for row in soft[number] for tag in row}, record))
        else:
            split_tokens(record, record.labels, notes)
        flat.append(on_tokens(require_labels(record), record, notes))
        names.update(label for _, _, label in flat[-1].spans)
    check_type_count(names)
    if not names:
        raise InputError(
            "the labels hold no span, so there is nothing to learn. Give records with spans.", records[0].where
        )
    types = sorted(names)
    tags = tag_names(types)
    one_hot = np.eye(len(tags) + 1, len(tags))  # its last row, zeros, is row OPEN
    targets = []
    for number, (record, labels) in enumerate(zip(records, flat, strict=True)):
        numbers = number_tags(labels, len(record.words()), types)
        target = one_hot[numbers]
        if number in soft:
            given = np.array([[row.get(tag, 0.0) for tag in tags] for row in soft[number]]).reshape(target.shape)
            given = given / np.maximum(given.sum(axis=1, keepdims=True), 1e-300) * (numbers != OPEN)[:, None]
            if ((given * target).sum(axis=1) < _RULED_OUT * given.max(axis=1)).any():
                notes.repair("record whose probabilities contradict its tags learned from the tags", record.where)
            else:
                target = given
        targets.append(target)
    return TrainingSet([record.words() for record in records], targets, tags)


def _types_in(tags: set[str], record: Record) -> set[str]:
    for tag in tags:
        if tag != "O" and (not isinstance(tag, str) or tag[:2] not in ("B-", "I-") or parse_tag(tag)[1] != tag[2:]):
            raise InputError(f'the "probabilities" name {quote(tag)}, which is no IOB2 tag.', record.where)
    return {tag[2:] for tag in tags - {"O"}}
