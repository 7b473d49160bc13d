"""`bayesseq label`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import click

import bayesseq
from bayesseq.cli.flags import Device, Quiet, Scheduler, Texts, Threads, flag
from bayesseq.cli.rule_table import rule_lines
from bayesseq.cli.running import call, running, without_logs
from bayesseq.cli.signatures import Argument, Option
from bayesseq.cli.summary import counted, note_rows, show_summary, summary_lines, written_to

if TYPE_CHECKING:
    from bayesseq.api.label import Labelled

_MOST_SOURCES = 200


def command(
    context: click.Context,
    inputs: Annotated[
        list[str], Argument(metavar="TEXTS...", help="A folder of text files, a file of lines, a table, or any format.")
    ],
    sources: Annotated[str, flag("FILE.toml", "The word lists, patterns, functions, taggers and language models.")],
    output: Annotated[str, flag("FILE", "- is standard output.", "--output", "-o")] = "sources.jsonl",
    gold: Annotated[Texts, flag("FILE", "Score each source on these labels. Repeatable.")] = None,
    each: Annotated[
        str, flag("PART", "A record is each file, paragraph or line. auto: a folder's files, a named file's lines.")
    ] = "auto",
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show a prompt and the number of requests; send nothing.")
    ] = False,
    device: Device = "auto",
    threads: Threads = None,
    scheduler: Scheduler = None,
    quiet: Quiet = False,
) -> None:
    """Label raw text with rules and models, each as a source for aggregate."""
    with running(quiet), without_logs(bool(scheduler)):
        result = call(bayesseq.label, context, [name and Path(name) for name in inputs], sources, gold=gold or None)
        if dry_run:
            click.echo("\n".join(_plan(result)))
            return
    rows = [("Read", counted(result.n_records, "record")), *_asked(result), *note_rows(result.notes)]
    show_summary([*rows, ("Wrote", written_to(output))], quiet)
    for line in () if quiet else rule_lines(result.table, _MOST_SOURCES):
        click.echo(line, err=True)


def _asked(result: Labelled) -> Iterator[tuple[str, str]]:
    for name, own in result.requests.items():
        parts = [f"{counted(own.new, 'request')} sent", f"{own.cached:,} answered from the cache"]
        parts += [counted(own.abstained, "abstention")] + [f"{own.failed:,} failed"] * bool(own.failed)
        yield "Asked", f"{name}: {', '.join(parts)}"


def _plan(result: Labelled) -> Iterator[str]:
    from bayesseq.support.terminal import harmless

    rows = [("Read", counted(result.n_records, "record"))]
    for name, own in result.requests.items():
        yield harmless(f"The first prompt of {name}, for {own.model} at {own.endpoint}:")
        for message in own.prompt:
            yield from ["", f"[{message['role']}]", *map(harmless, message["content"].split("\n"))]
        yield ""
        size = f"{counted(own.new, 'request')} to send, with {counted(own.characters, 'character')} in all"
        rows.append(("Requests", f"{name}: {size}; {own.cached:,} more in the cache"))
    rows += [] if result.requests else [("Requests", "0, since no source is a language model")]
    yield from summary_lines([*rows, *note_rows(result.notes), ("Dry run", "nothing was sent or written")])
