"""`bayesseq simulate`."""

from __future__ import annotations

import os
from typing import Annotated

from typer import Option

import bayesseq
from bayesseq.cli.common import Device, Quiet, Seed, counted, named_numbers, running, show_summary, written_to
from bayesseq.support.errors import UsageError
from bayesseq.support.json_lines import write_jsonl
from bayesseq.support.output import check_file


def command(
    output: Annotated[
        str, Option("--output", "-o", metavar="FILE", help="Where to write the crowd; - is standard output.")
    ] = "simulated-crowd.jsonl",
    gold: Annotated[str, Option(metavar="FILE", help="Where to write the gold.")] = "simulated-gold.jsonl",
    records: Annotated[int, Option(metavar="N", help="How many records.")] = 1000,
    sources: Annotated[int | None, Option(metavar="N", help="How many sources. Default: 10.")] = None,
    labels_per_record: Annotated[
        int | None, Option(metavar="N", help="Sources that answer each record. Default: 3, or the model's mean.")
    ] = None,
    mix: Annotated[
        list[str] | None,
        Option(metavar="KIND=X", help="Shares of sources. Default: careful=4,careless=3,boundary=2,spammer=1."),
    ] = None,
    types: Annotated[str | None, Option(metavar="A,B", help="The span types. Default: LOC,ORG,PER.")] = None,
    length: Annotated[
        int | None, Option(metavar="N", help="Mean tokens a record. Default: 15, or the model's.")
    ] = None,
    load: Annotated[str | None, Option(metavar="DIR", help="Draw from a saved model and its sources.")] = None,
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
        simulation = bayesseq.simulate(
            records=records,
            sources=sources,
            labels_per_record=labels_per_record,
            mix=named_numbers(mix, "--mix", "careful=3") if mix else None,
            types=types,
            length=length,
            load=load,
            device=device,
            seed=seed,
        )
        write_jsonl(simulation.crowd, output)
        write_jsonl(simulation.gold, gold)
    answers = len(simulation.crowd[0]["annotations"])
    drew = f"{counted(records, 'record')}, {counted(len(simulation.sources), 'simulated source')} ({answers} a record)"
    show_summary([("Drew", drew), ("Wrote", f"{written_to(output)}, and the gold to {written_to(gold)}")], quiet)
