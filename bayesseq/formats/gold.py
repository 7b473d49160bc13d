"""Reading labelled records, and matching them with the records of an input."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayesseq.core.records import Record
from bayesseq.core.spans import Labels
from bayesseq.formats.choices import Choices
from bayesseq.formats.copies import cuts_tokens, move_onto, same_unit, with_text, without_text
from bayesseq.formats.join import Lines, make_ids_distinct, partners
from bayesseq.formats.reading import Inputs, load
from bayesseq.support.errors import InputError, quote
from bayesseq.support.notes import Notes

NOT_CORRECTED = "nothing was corrected in the {}. If nobody has reviewed them yet, {}"
_FEW, _ENOUGH = 10, 200


def read_labelled(inputs: Inputs, notes: Notes, choices: Choices, role: str = "labels") -> list[Record]:
    """Read records that must each have labels of their own."""
    records = load(inputs, notes, choices, role).records
    for record in records:
        require_labels(record)
    return records


def require_labels(record: Record, for_sources: str = "name one source with --gold-source") -> Labels:
    if record.labels is None:
        remedy = (
            f"It has sources' labels: aggregate it first, or {for_sources}."
            if record.annotations
            else 'Add one of them; "spans": [] says that there are none.'
        )
        raise InputError(f'record {quote(record.id)} has neither "tags" nor "spans". {remedy}', record.where)
    return record.labels


def note_slips(gold: Sequence[Record], n_records: int, notes: Notes) -> None:
    """Point out what is likely to be a slip in the `gold` for an input of `n_records`."""
    if len(gold) >= _FEW and all(record.is_as_written and not record.is_reviewed for record in gold):
        notes.warn(NOT_CORRECTED.format("gold records", "they teach the model its own mistakes"), gold[0].where)
    elif len(gold) >= max(_FEW, n_records) and all("expected_errors" in record.fields for record in gold):
        notes.warn("the gold is a whole queue. Remove any records that nobody reviewed", gold[0].where)
    note_cut_words(gold, notes)


def note_cut_words(gold: Sequence[Record], notes: Notes) -> None:
    texts = [replace(each, annotations={}) for each in gold[:_ENOUGH] if each.text is not None and each.labels]
    if 2 * sum(map(cuts_tokens, texts)) > max(_FEW, sum(len(require_labels(each).spans) for each in texts)):
        notes.warn("most gold spans begin or end inside a word. A span's end must be exclusive", texts[0].where)


def match_labelled(labelled: Sequence[Record], known: Lines, notes: Notes, join: str) -> list[int | None]:
    """The line of each one's partner among the joined records `known`. It takes that one's id and unit of position."""
    found = partners(labelled, known, join)
    for item, line in zip(labelled, found, strict=True):
        if line is not None:
            item.id = (record := known.record(line)).id
            _into_unit_of(record, item, notes)
    alone = [item for item, line in zip(labelled, found, strict=True) if line is None]
    ids = np.sort(known.ids) if alone else known.ids
    make_ids_distinct(alone, Notes(), lambda key: hash(key) in ids[ids.searchsorted(hash(key)) :][:1])
    return found


def _into_unit_of(record: Record, labelled: Record, notes: Notes) -> None:
    if record.text is not None:
        move_onto(record, labelled, notes)
    elif labelled.text is not None or not same_unit(record, labelled):
        placed = Record(record.id, record.where, tokens=record.tokens)
        if not same_unit(placed, labelled):
            move_onto(with_text(placed), labelled, notes)
        labelled.tokens, labelled.starts, labelled.ends = placed.tokens, placed.starts, placed.ends
        notes.repair("gold span widened to whole words", labelled.where, cuts_tokens(labelled))
        without_text(labelled)


def onto_gold(gold: Record, predicted: Record, notes: Notes) -> Record:
    """`predicted` on the text of `gold`, so that all of the gold is scored even where the copies differ."""
    if not same_unit(gold, predicted):
        predicted = replace(predicted)
        move_onto(with_text(gold), predicted, notes)
    return predicted


def with_probabilities(inputs: Any) -> Inputs:
    """A consensus as records that have their token probabilities. Any other input as it is."""
    return inputs.records(probabilities=True) if hasattr(type(inputs), "marginals") else inputs
