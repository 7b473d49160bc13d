"""`bayesseq predict`."""

from pathlib import Path
from typing import Annotated

import click

import bayesseq
from bayesseq.cli.flags import Device, Quiet, Scheduler, Text, Threads, To, flag
from bayesseq.cli.running import call, output_for, running, without_logs
from bayesseq.cli.signatures import Argument, Option
from bayesseq.cli.summary import counted, note_rows, show_summary, span_counts, written_to


def command(
    context: click.Context,
    inputs: Annotated[
        list[str], Argument(metavar="INPUT...", help="Records in any format, or plain text with one record a line.")
    ],
    tagger: Annotated[
        list[str], flag("DIR", "A saved tagger or model, or a Hugging Face token classifier. Repeat it to get sources.")
    ],
    output: Annotated[Text, flag("FILE", "Default: predictions.jsonl. - is standard output.", "--output", "-o")] = None,
    to: To = None,
    probabilities: Annotated[bool, Option("--probabilities", help="Add each token's tag probabilities.")] = False,
    as_source: Annotated[bool, Option("--as-source", help="Write even one tagger as a source for aggregate.")] = False,
    tagger_tags: Annotated[Text, flag("LIST", "What a Hugging Face model's LABEL_0, LABEL_1... mean.")] = None,
    device: Device = "auto",
    threads: Threads = None,
    scheduler: Scheduler = None,
    quiet: Quiet = False,
) -> None:
    """Label new text with one tagger, or with several as sources for aggregate."""
    with running(quiet), without_logs(bool(scheduler)):
        output = output_for(output, "predictions", to, [*inputs, *tagger])
        predictions = call(bayesseq.predict, context, [name and Path(name) for name in inputs], tagger)
        predictions.write(output, to=to)
    several = len(tagger) > 1
    spans = [
        ("Spans", (f"{name}: " if several else "") + span_counts(counts))
        for name, counts in predictions.span_counts.items()
    ]
    rows = [("Read", counted(len(predictions), "record")), *spans, *note_rows(predictions.notes)]
    show_summary([*rows, ("Wrote", written_to(output))], quiet)
