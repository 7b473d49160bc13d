"""`bayesseq convert`."""

from __future__ import annotations

from typing import Annotated

import typer
from typer import Option

import bayesseq
from bayesseq.cli.common import Encoding, Quiet, counted, note_rows, running, show_summary, written_to
from bayesseq.formats.output import check_file, write_jsonl
from bayesseq.notes import Notes


def command(
    inputs: Annotated[list[str], typer.Argument(metavar="INPUT...", help="Record files, joined by id.")],
    to: Annotated[str, Option(metavar="FORMAT", help="counts.")],
    output: Annotated[
        str, Option("--output", "-o", metavar="FILE", help="Where to write; - is standard output.")
    ] = "-",
    encoding: Encoding = None,
    quiet: Quiet = False,
) -> None:
    """Turn labels into counts."""
    notes = Notes()
    with running(quiet):
        check_file(output, inputs)
        records = bayesseq.convert(inputs, to=to, encoding=encoding, notes=notes)
        write_jsonl(records, output)
    show_summary([("Read", counted(len(records), "record")), *note_rows(notes), ("Wrote", written_to(output))], quiet)
