"""`bayesseq train-counts`."""

from __future__ import annotations

from typing import Annotated

import typer
from typer import Option

import bayesseq
from bayesseq.cli.common import Device, Encoding, Quiet, Seed, counted, note_rows, running, show_summary
from bayesseq.cli.reading_options import reading
from bayesseq.cli.tagger_options import EncoderName, TaggerFolder, describe
from bayesseq.support.notes import Notes


def command(
    context: typer.Context,
    counts: Annotated[
        list[str] | None,
        typer.Argument(metavar="[FILE]...", help="Records with counts, or labels. Default: counts.jsonl."),
    ] = None,
    output: TaggerFolder = "tagger",
    outside_runs: Annotated[bool, Option(help="Use the number of runs of O, where it is given.")] = True,
    noise: Annotated[float, Option(metavar="X", help="About the chance that a count is wrong.")] = 0.0,
    reward: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Train by reinforcement: counts_op, counts_o, counts_p, counts, exact_match, accuracy, f1 or cosine. "
            "cross-entropy is the supervised baseline.",
        ),
    ] = None,
    scheme: Annotated[
        str | None, Option(metavar="NAME", help="by-action, by-region, by-entity or K-grouped. Default: 1-grouped.")
    ] = None,
    paper: Annotated[bool, Option("--paper", help="The 2024 paper's recipe for the reward. It needs a GPU.")] = False,
    dev: Annotated[
        str | None, Option(metavar="FILE", help="Labels to score each round on. They choose nothing.")
    ] = None,
    rounds: Annotated[int | None, Option(metavar="N", help="Rounds of training. Default: the method's.")] = None,
    updates: Annotated[int | None, Option(metavar="N", help="Updates in a round. Default: the method's.")] = None,
    encoder: EncoderName = None,
    fine_tune: Annotated[
        bool | None, Option("--fine-tune/--frozen", help="Whether the encoder learns too. Default: frozen.")
    ] = None,
    device: Device = "auto",
    seed: Seed = 0,
    encoding: Encoding = None,
    quiet: Quiet = False,
) -> None:
    """Train a tagger from counts of spans. An interrupted run resumes when it is repeated."""
    notes = Notes()
    with running(quiet):
        tagger = bayesseq.train_counts(
            counts or ["counts.jsonl"],
            output=output,
            reward=reward,
            scheme=scheme,
            paper=paper,
            outside_runs=outside_runs,
            noise=noise,
            dev=dev,
            rounds=rounds,
            updates=updates,
            encoder=encoder,
            fine_tune=fine_tune,
            device=device,
            seed=seed,
            encoding=encoding,
            **reading(context),
            notes=notes,
        )
    last = tagger.curve[-1]
    method = "the exact likelihood" if reward is None else f"{reward}, {scheme or '1-grouped'}"
    rows = [
        ("Trained", f"{describe(tagger)}, by {method}"),
        (
            "Trained",
            f"{counted(len(tagger.curve), 'round')}, {counted(int(last['updates']), 'update')}, "
            f"last loss {last['loss']:.4f}",
        ),
    ]
    if "dev_f1" in last:
        best = max(tagger.curve, key=lambda point: point["dev_f1"])
        rows.append(
            (
                "Dev",
                f"strict F1 {100 * last['dev_f1']:.1f}; "
                f"the best was {100 * best['dev_f1']:.1f}, in round {best['round']}",
            )
        )
    show_summary([*rows, *note_rows(notes), ("Wrote", f"{output}, with learning-curve.jsonl in it")], quiet)
