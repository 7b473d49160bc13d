"""`bayesseq predict`."""

from __future__ import annotations

from typing import Annotated

import typer
from typer import Option

import bayesseq
from bayesseq.cli.common import (
    Device,
    Encoding,
    Quiet,
    counted,
    note_rows,
    running,
    show_summary,
    span_counts,
    written_to,
)
from bayesseq.formats.output import check_file


def command(
    inputs: Annotated[
        list[str], typer.Argument(metavar="INPUT...", help="Records, or plain text with one record a line.")
    ],
    tagger: Annotated[
        list[str],
        Option(
            metavar="DIR", help="A saved tagger or model, or a Hugging Face token classifier. Repeat it to get sources."
        ),
    ],
    output: Annotated[
        str, Option("--output", "-o", metavar="FILE", help="Where to write; - is standard output.")
    ] = "predictions.jsonl",
    probabilities: Annotated[bool, Option("--probabilities", help="Add each token's tag probabilities.")] = False,
    as_source: Annotated[bool, Option("--as-source", help="Write even one tagger as a source for aggregate.")] = False,
    device: Device = "auto",
    encoding: Encoding = None,
    quiet: Quiet = False,
) -> None:
    """Label new text with one tagger, or with several as sources for aggregate."""
    with running(quiet):
        check_file(output, [*inputs, *tagger])
        predictions = bayesseq.predict(
            inputs, tagger, probabilities=probabilities, as_source=as_source, device=device, encoding=encoding
        )
        predictions.write(output)
    several = len(tagger) > 1
    spans = [
        ("Spans", (f"{name}: " if several else "") + span_counts(counts))
        for name, counts in predictions.span_counts.items()
    ]
    rows = [("Read", counted(len(predictions), "record")), *spans, *note_rows(predictions.notes)]
    show_summary([*rows, ("Wrote", written_to(output))], quiet)
