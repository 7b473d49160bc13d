"""`bayesseq check`."""

from collections.abc import Iterator
from typing import Annotated, Any

import click

import bayesseq
from bayesseq.cli.flags import TAGGERS, Device, EncoderName, Epochs, FineTune, Quiet, Seed, Text, Threads, Vectors, flag
from bayesseq.cli.running import call, check_distinct, running
from bayesseq.cli.signatures import Argument, Option
from bayesseq.cli.summary import counted, note_rows, show_summary, written_to
from bayesseq.support.errors import quote
from bayesseq.support.output import check_file
from bayesseq.taggers.kinds import folders_among

_SHOWN = 5


def command(
    context: click.Context,
    labels: Annotated[list[str], Argument(metavar="LABELS...", help="Labelled records, in any format.")],
    output: Annotated[str, flag("FILE", "- is standard output.", "--output", "-o")] = "suspects.jsonl",
    report: Annotated[Text, flag("FILE.html", "Write a page in which to correct them.")] = None,
    tagger: Annotated[str, flag("NAME|DIR", f"{TAGGERS}, or a saved tagger to go on from.")] = "transformer",
    encoder: EncoderName = None,
    fine_tune: FineTune = None,
    vectors: Vectors = None,
    epochs: Epochs = None,
    probabilities: Annotated[bool, Option("--probabilities", help="Add the tagger's tag probabilities.")] = False,
    device: Device = "auto",
    threads: Threads = None,
    seed: Seed = 0,
    quiet: Quiet = False,
) -> None:
    """Find the likely mistakes in one set of labels."""
    with running(quiet):
        written = [output] if report is None else [output, report]
        for path in written:
            check_file(path, [*labels, *folders_among(tagger), *filter(None, [encoder, vectors])])
        check_distinct({"the output": output, "--report": report})
        checked = call(bayesseq.check, context, labels)
        checked.write(output)
        if report is not None:
            checked.write_report(report)
    rows = [("Read", counted(len(checked), "record")), *_first(checked), *note_rows(checked.notes)]
    show_summary([*rows, ("Wrote", ", ".join(map(written_to, written)))], quiet)


def _first(records: list[dict[str, Any]]) -> Iterator[tuple[str, str]]:
    for record in records[:_SHOWN]:
        for suspect in record["suspects"][:1]:
            other = suspect["suggestion"]
            advice = f"{quote(other['text'])} as {other['label']}" if other else "no span"
            now = f"{quote(suspect['text'])} is {suspect['label'] or 'unmarked'}"
            yield "Suspects", f"record {quote(record['id'])}: {now}; perhaps {advice} (doubt {suspect['doubt']:.2f})"
    likely = sum(any(each["doubt"] >= 0.5 for each in record["suspects"]) for record in records)
    yield "Suspects", f"{counted(likely, 'record')} with a doubt of 0.5 or more"
