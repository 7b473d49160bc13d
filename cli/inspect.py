"""`bayesseq inspect`."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING, Annotated

import click

import bayesseq
from bayesseq.cli.flags import Texts, flag
from bayesseq.cli.rule_table import rule_lines
from bayesseq.cli.running import call, running
from bayesseq.cli.signatures import Argument, Option
from bayesseq.cli.summary import counted, note_rows, span_counts, summary_lines

if TYPE_CHECKING:
    from bayesseq.api.inspect import Inspection

_MOST_SOURCES = 50


def command(
    context: click.Context,
    inputs: Annotated[list[str], Argument(metavar="INPUT...", help="Files, folders or archives in any format.")],
    gold: Annotated[Texts, flag("FILE", "Score each source on these labels. Repeatable.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print everything as JSON.")] = False,
) -> None:
    """Show what was read and what looks wrong, before any fit."""
    with running():
        found = call(bayesseq.inspect, context, inputs, gold=gold or None)
        lines = chain(summary_lines(_rows(found)), _table(found), rule_lines(found.table, _MOST_SOURCES))
        click.echo(json.dumps(found.to_dict(), indent=2) if as_json else "\n".join(lines))


def _rows(found: Inspection) -> Iterator[tuple[str, str]]:
    formats = ", ".join(f"{name} ({counted(count, 'file')})" for name, count in found.formats.items())
    yield "Format", formats
    documents = f" in {counted(found.documents, 'document')}" if found.documents else ""
    sizes = f"{counted(found.tokens, 'token')}, {counted(len(found.sources), 'source')}"
    yield "Read", f"{counted(found.records, 'record')}{documents}, {sizes}"
    for number, what in ((found.labelled, "labels"), (found.counted, "counts")):
        if number:
            yield "Read", f"{counted(number, 'record')} with {what} of their own"
    yield from (("Read", fact) for fact in found.facts if fact != formats)
    if found.sources:
        parts = (f"{counted(n, 'record')} with {counted(k, 'source')}" for k, n in found.answers.items())
        yield "Overlap", "; ".join(parts)
    for one, other, shared in found.overlap[:3]:
        yield "Overlap", f"{one} and {other} share {counted(shared, 'record')}"
    yield "Labels", span_counts(found.labels)
    for number, types in enumerate(found.later_layers, 2):
        yield "Labels", f"{', '.join(types)}: overlap other types, and will be aggregated in layer {number}"
    yield from note_rows([*found.repairs, *found.warnings])


def _table(found: Inspection) -> list[str]:
    from bayesseq.support.terminal import table_lines

    rows = [
        [
            name,
            *(f"{n:,}" for n in (f.records, f.shared, f.empty, f.spans)),
            ", ".join(list(f.labels)[:6]) + ", ..." * (len(f.labels) > 6),
        ]
        for name, f in list(found.sources.items())[:_MOST_SOURCES]
    ]
    more = [f"and {len(found.sources) - len(rows):,} more; --json has all"] * (len(found.sources) > len(rows))
    header = ["source", "records", "shared", "empty", "spans", "labels"]
    return ["", *table_lines(header, rows, (0, 5)), *more] if rows else []
