"""`bayesseq train`."""

from typing import Annotated

import click

import bayesseq
from bayesseq.cli.flags import (
    TAGGERS,
    Device,
    EncoderName,
    Epochs,
    FineTune,
    Quiet,
    Seed,
    TaggerFolder,
    Texts,
    Threads,
    Vectors,
    flag,
)
from bayesseq.cli.running import call, running
from bayesseq.cli.signatures import Argument, Option
from bayesseq.cli.summary import describe, note_rows, show_summary
from bayesseq.support.notes import Notes


def command(
    context: click.Context,
    labels: Annotated[list[str], Argument(metavar="LABELS...", help="Gold records, or a consensus.")],
    gold: Annotated[Texts, flag("FILE", "Trusted labels, to be learned after the weak ones. Repeatable.")] = None,
    output: TaggerFolder = "tagger",
    tagger: Annotated[str, flag("NAME|DIR", f"{TAGGERS}, or a saved tagger to go on from.")] = "transformer",
    encoder: EncoderName = None,
    fine_tune: FineTune = None,
    vectors: Vectors = None,
    epochs: Epochs = None,
    hard: Annotated[bool, Option("--hard", help="Use the tags even where there are probabilities.")] = False,
    device: Device = "auto",
    threads: Threads = None,
    seed: Seed = 0,
    quiet: Quiet = False,
) -> None:
    """Train a tagger on gold labels or on a consensus."""
    from bayesseq.core.tags import types_of

    notes = Notes()
    with running(quiet):
        trained = call(bayesseq.train, context, labels, gold=gold or None, notes=notes)
    types = ", ".join(types_of(trained.tags))
    show_summary([("Trained", describe(trained)), ("Types", types), *note_rows(notes), ("Wrote", output)], quiet)
