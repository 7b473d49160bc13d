"""Reading labelled records, and matching them with the records of an input."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bayesseq.alignment import on_tokens
from bayesseq.errors import InputError, quote
from bayesseq.formats.join import reconcile
from bayesseq.formats.reading import Inputs, read_records
from bayesseq.notes import Notes
from bayesseq.records import Record
from bayesseq.spans import Labels


def read_labelled(inputs: Inputs, notes: Notes, encoding: str | None = None) -> list[Record]:
    """Read records that must each have `tags` or `spans` of their own."""
    records = read_records(inputs, notes, encoding=encoding)
    for record in records:
        require_labels(record)
    return records


def with_probabilities(inputs: Any) -> Inputs:
    """A consensus as records that have their token probabilities. Any other input as it is."""
    return inputs.records(probabilities=True) if hasattr(inputs, "marginals") else inputs


def require_labels(record: Record) -> Labels:
    if record.labels is None:
        remedy = (
            "It has several sources' labels: aggregate it first."
            if record.annotations
            else 'Add one of them; "spans": [] says that there are none.'
        )
        raise InputError(f'record {quote(record.id)} has neither "tags" nor "spans". {remedy}', record.where)
    return record.labels


def match_labelled(labelled: Sequence[Record], records: Sequence[Record], notes: Notes) -> list[Record]:
    """`labelled`, each in the unit of position of the record in `records` that has its id, if any."""
    by_key = {record.key: record for record in records}
    return [_in_unit_of(by_key[item.key], item, notes) if item.key in by_key else item for item in labelled]


def _in_unit_of(record: Record, labelled: Record, notes: Notes) -> Record:
    if record.text is not None or labelled.text is None:
        reconcile(record, labelled)
        return labelled
    placed = Record(record.id, record.where, tokens=record.tokens)
    reconcile(placed, labelled)
    labels = on_tokens(require_labels(labelled), placed, notes)
    return replace(labelled, text=None, tokens=record.tokens, starts=None, ends=None, labels=labels)
