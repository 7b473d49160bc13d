"""`convert`: records in another form, without aggregating them."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from bayesseq.alignment import on_tokens, split_tokens
from bayesseq.counts.data import agree, counts_of
from bayesseq.errors import InputError, quote
from bayesseq.formats.reading import Inputs, read_records
from bayesseq.notes import Notes
from bayesseq.options import choose
from bayesseq.records import Counts, Record
from bayesseq.spans import Labels

TARGETS = ("counts",)


def convert(
    inputs: Inputs, *, to: str, encoding: str | None = None, notes: Notes | None = None
) -> list[dict[str, Any]]:
    """With `to="counts"`, each record's own labels, and each source's, become their counts."""
    choose("format", to, TARGETS)
    notes = Notes() if notes is None else notes
    return [_as_counts(record, notes) for record in read_records(inputs, notes, encoding=encoding)]


def _as_counts(record: Record, notes: Notes) -> dict[str, Any]:
    def counted(labels: Labels) -> Counts | None:
        own = replace(record, annotations={})  # cut at these labels' own boundaries, whatever the others say
        split_tokens(own, labels, Notes())
        counts = counts_of(on_tokens(labels, own, notes), len(own.words()))
        notes.repair("labels with unjudged tokens, which have no counts, left out", record.where, counts is None)
        return counts

    if record.labels is None and record.counts is None and not record.annotations and not record.source_counts:
        raise InputError(
            f"record {quote(record.id)} has no labels to count. Add tags, spans or annotations.", record.where
        )
    split_tokens(record, record.labels, notes)
    derived = counted(record.labels) if record.labels else None
    if derived and record.counts and not agree(derived, record.counts):
        notes.repair("counts that contradict the record's labels replaced", record.where)
    own = derived or record.counts
    sources = {name: counted(labels) for name, labels in record.annotations.items()} | record.source_counts
    return {
        "id": record.id,
        **record.fields,
        **({} if record.text is None else {"text": record.text}),
        "tokens": record.words(),
        **(_fields(own) if own else {}),
        **({"annotations": {name: _fields(counts) for name, counts in sources.items() if counts}} if sources else {}),
    }


def _fields(counts: Counts) -> dict[str, Any]:
    return {"counts": counts.by_type} | ({} if counts.outside_runs is None else {"outside_runs": counts.outside_runs})
