"""`bayesseq convert`."""

from __future__ import annotations

from typing import Annotated

import typer
from typer import Option

import bayesseq
from bayesseq.cli.common import TARGETS, Encoding, Quiet, counted, note_rows, running, show_summary, written_to
from bayesseq.cli.reading_options import reading
from bayesseq.support.notes import Notes


def command(
    context: typer.Context,
    inputs: Annotated[list[str], typer.Argument(metavar="INPUT...", help="Files, folders or archives in any format.")],
    to: Annotated[str, Option(metavar="FORMAT", help=f"{TARGETS} Or counts.")],
    output: Annotated[
        str, Option("--output", "-o", metavar="FILE", help="Where to write; - is standard output.")
    ] = "-",
    encoding: Encoding = None,
    quiet: Quiet = False,
) -> None:
    """Go from one format to another without aggregating, or turn labels into counts."""
    notes = Notes()
    with running(quiet):
        records = bayesseq.convert(inputs, to=to, output=output, encoding=encoding, notes=notes, **reading(context))
    show_summary([("Read", counted(len(records), "record")), *note_rows(notes), ("Wrote", written_to(output))], quiet)
