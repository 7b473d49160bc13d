"""Reading labelled records, and matching them with the records of an input."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bayesseq.core.records import Record
from bayesseq.core.spans import Labels
from bayesseq.formats.choices import Choices
from bayesseq.formats.copies import cuts_tokens, move_onto, same_unit, with_text, without_text
from bayesseq.formats.join import Index, make_ids_distinct
from bayesseq.formats.reading import Inputs, load
from bayesseq.support.errors import InputError, quote
from bayesseq.support.notes import Notes


def read_labelled(
    inputs: Inputs, notes: Notes, choices: Choices | str | None = None, role: str = "labels"
) -> list[Record]:
    """Read records that must each have labels of their own. `choices` may be just an encoding."""
    records = load(inputs, notes, choices if isinstance(choices, Choices) else Choices(choices), role).records
    for record in records:
        require_labels(record)
    return records


def with_probabilities(inputs: Any) -> Inputs:
    """A consensus as records that have their token probabilities. Any other input as it is."""
    return inputs.records(probabilities=True) if hasattr(inputs, "marginals") else inputs


def require_labels(record: Record) -> Labels:
    if record.labels is None:
        remedy = (
            "It has sources' labels: aggregate it first, or name one source with --gold-source."
            if record.annotations
            else 'Add one of them; "spans": [] says that there are none.'
        )
        raise InputError(f'record {quote(record.id)} has neither "tags" nor "spans". {remedy}', record.where)
    return record.labels


def partners(labelled: Sequence[Record], records: Sequence[Record], join: str = "auto") -> list[Record | None]:
    """For each of `labelled`, the one of `records` that has its id or else its text."""
    found = Index(join, ([record] for record in records)).find(labelled, other_sources=False)
    return [group[0] if group else None for group in found]


def match_labelled(
    labelled: Sequence[Record], records: Sequence[Record], notes: Notes, join: str = "auto"
) -> list[Record]:
    """`labelled`, each with the id and the unit of position of its partner in `records`, if it has one."""
    found = partners(labelled, records, join)
    for item, record in zip(labelled, found, strict=True):
        if record is not None:
            item.id = record.id
            _into_unit_of(record, item, notes)
    alone = [item for item, record in zip(labelled, found, strict=True) if record is None]
    make_ids_distinct(alone, Notes(), taken=(record.key for record in records) if alone else ())
    return list(labelled)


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
