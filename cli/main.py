"""The `bayesseq` command."""

import gc
import os
import signal
import sys
from typing import Annotated

import typer

from bayesseq import __version__
from bayesseq.cli import (
    aggregate,
    check,
    convert,
    evaluate,
    export,
    inspect,
    label,
    predict,
    simulate,
    train,
    train_counts,
)
from bayesseq.cli.reading_options import Reads, ReadsGold

app = typer.Typer(
    name="bayesseq",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.command("label", cls=ReadsGold)(label.command)
app.command("aggregate", cls=ReadsGold)(aggregate.command)
app.command("inspect", cls=ReadsGold)(inspect.command)
app.command("evaluate", cls=ReadsGold)(evaluate.command)
app.command("check", cls=ReadsGold)(check.command)
app.command("simulate")(simulate.command)
app.command("train", cls=ReadsGold)(train.command)
app.command("predict", cls=Reads)(predict.command)
app.command("train-counts", cls=ReadsGold)(train_counts.command)
app.command("export")(export.command)
app.command("convert", cls=Reads)(convert.command)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"bayesseq {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Span labels you can trust, from crowds, rules, language models and counts."""


def main() -> None:
    # Exiting through an exception lets a half-written output be cleared away.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    # OpenBLAS's idle threads would spin for a tenth of a second after each call, on the cores that the kernels need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    # Records are many small objects without cycles; scanning them again and again is wasted time.
    gc.set_threshold(1_000_000, 50, 100)
    try:
        app()
    finally:
        gc.freeze()
