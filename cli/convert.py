"""`bayesseq convert`."""

from typing import Annotated

import click

import bayesseq
from bayesseq.cli.flags import TARGETS, Quiet, flag
from bayesseq.cli.running import call, running
from bayesseq.cli.signatures import Argument
from bayesseq.cli.summary import counted, note_rows, show_summary, written_to
from bayesseq.support.notes import Notes


def command(
    context: click.Context,
    inputs: Annotated[list[str], Argument(metavar="INPUT...", help="Files, folders or archives in any format.")],
    to: Annotated[str, flag("FORMAT", f"{TARGETS} Or counts.")],
    output: Annotated[str, flag("FILE", "Where to write; - is standard output.", "--output", "-o")] = "-",
    quiet: Quiet = False,
) -> None:
    """Go from one format to another without aggregating, or turn labels into counts."""
    notes = Notes()
    with running(quiet):
        records = call(bayesseq.convert, context, inputs, notes=notes)
    show_summary([("Read", counted(len(records), "record")), *note_rows(notes), ("Wrote", written_to(output))], quiet)
