"""`convert`: records in another format, without aggregating them."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any, Unpack

from bayesseq.core.alignment import on_tokens, split_tokens
from bayesseq.core.records import Counts, Record
from bayesseq.core.spans import Labels
from bayesseq.counts.data import agree, counts_of
from bayesseq.formats.choices import Choices, ReadOptions
from bayesseq.formats.format import format_of
from bayesseq.formats.native_writer import as_object, counts_fields, head_of
from bayesseq.formats.outgoing import outgoing
from bayesseq.formats.reading import Inputs, files_in, load
from bayesseq.formats.registry import OWN, format_named, writable
from bayesseq.formats.writing import check_target, write_for_tool
from bayesseq.support.errors import InputError, UsageError, quote
from bayesseq.support.json_lines import write_jsonl
from bayesseq.support.notes import Notes


def convert(
    inputs: Inputs,
    *,
    to: str,
    output: str | os.PathLike[str] | None = None,
    encoding: str | None = None,
    notes: Notes | None = None,
    **reading: Unpack[ReadOptions],
) -> list[dict[str, Any]]:
    """Read `inputs` and give every source's answers in another format.

    Args:
        inputs: Files or folders in any format, or records as dicts.
        to: A format that `convert --help` lists, such as "jsonl", "label-studio" or "conll"; or "counts", for which
            each record's own labels, and each source's, become their counts.
        output: Where to write. It is needed for the formats that are not JSON.
        encoding: Of the files that have no byte-order mark, such as "gbk".
        notes: A `Notes`, which collects what was repaired and what the format cannot hold.
        reading: How to read the input; see `ReadOptions`.

    Returns:
        The JSON objects of the format or, with `output`, the records that were read.
    """
    to, choices = format_named(to, [*writable(), "counts"]), Choices.of(encoding, reading)
    as_record, to = _as_counts if to == "counts" else None, OWN if to == "counts" else to
    to_objects, notes = format_of(to).to_objects, Notes.given(notes)
    if output is not None:
        check_target(output, to, files_in(inputs))
    elif to != OWN and not to_objects:
        raise UsageError(f"{to} is not made of JSON objects. Give output=, the place to write it.")
    records = load(inputs, notes, choices).records
    for record in records:
        scored = sum(len(labels.scores or ()) for labels in record.annotations.values())
        notes.repair("span's own score left out (aggregate the original files to use it)", record.where, scored)
    if output is None and to_objects:
        return list(to_objects(outgoing(records, notes), notes))
    objects = [as_record(record, notes) if as_record else as_object(record) for record in records]
    if output is not None and to == OWN:
        write_jsonl(objects, output)
    elif output is not None:
        write_for_tool(outgoing(records, notes), output, to, notes)
    return objects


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
    answers = {name: counts_fields(counts) for name, counts in sources.items() if counts}
    return {
        **head_of(record),
        "tokens": record.words(),
        **(counts_fields(own) if own else {}),
        **({"annotations": answers} if sources else {}),
    }
