"""`bayesseq simulate`."""

import os
from typing import Annotated

import click

import bayesseq
from bayesseq.cli.flags import Device, Quiet, Seed, Text, Texts, flag, named_numbers
from bayesseq.cli.running import call, running
from bayesseq.cli.summary import counted, show_summary, written_to
from bayesseq.support.errors import UsageError
from bayesseq.support.json_lines import write_jsonl
from bayesseq.support.output import check_file


def command(
    context: click.Context,
    output: Annotated[
        str, flag("FILE", "Where to write the crowd; - is standard output.", "--output", "-o")
    ] = "simulated-crowd.jsonl",
    gold: Annotated[str, flag("FILE", "Where to write the gold.")] = "simulated-gold.jsonl",
    records: Annotated[int, flag("N", "How many records.")] = 1000,
    sources: Annotated[int | None, flag("N", "How many sources. Default: 10.")] = None,
    labels_per_record: Annotated[
        int | None, flag("N", "Sources that answer each record. Default: 3, or the model's mean.")
    ] = None,
    mix: Annotated[
        Texts, flag("KIND=X", "Shares of sources. Default: careful=4,careless=3,boundary=2,spammer=1.")
    ] = None,
    types: Annotated[Text, flag("A,B", "The span types. Default: LOC,ORG,PER.")] = None,
    length: Annotated[int | None, flag("N", "Mean tokens a record. Default: 15, or the model's.")] = None,
    load: Annotated[Text, flag("DIR", "Draw from a saved model and its sources.")] = None,
    device: Device = "auto",
    seed: Seed = 0,
    quiet: Quiet = False,
) -> None:
    """Draw a simulated crowd and its gold."""
    with running(quiet):
        for path in (output, gold):
            check_file(path, [load] if load else [])
        if os.path.realpath(output) == os.path.realpath(gold):
            raise UsageError("the crowd and the gold would go to the same place. Name two files.")
        simulation = call(bayesseq.simulate, context, mix=named_numbers(mix, "--mix", "careful=3") if mix else None)
        write_jsonl(simulation.crowd, output)
        write_jsonl(simulation.gold, gold)
    answers = len(simulation.crowd[0]["annotations"])
    drew = f"{counted(records, 'record')}, {counted(len(simulation.sources), 'simulated source')} ({answers} a record)"
    show_summary([("Drew", drew), ("Wrote", f"{written_to(output)}, and the gold to {written_to(gold)}")], quiet)
