"""How a command checks its outputs, calls the library, and fails."""

import inspect
import logging
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, TypeVar

import click

from bayesseq.cli.reading_options import reading
from bayesseq.formats.registry import FORMATS
from bayesseq.support.errors import BayesseqError, UsageError
from bayesseq.support.imports import defer_numpy_tools

T = TypeVar("T")


_NO_MEMORY = (
    "Error: there is not enough memory. For many records, give aggregate a --memory below what is free. "
    'A record is always held whole, so split a very long one into records that share a "doc".'
)


def call(function: Callable[..., T], context: click.Context, *arguments: Any, **changed: Any) -> T:
    """A command is a function whose keywords are its flags. Those that need it are `changed` first."""
    keywords = [name for name, each in inspect.signature(function).parameters.items() if each.kind is each.KEYWORD_ONLY]
    given = {name: context.params[name] for name in keywords if name in context.params}
    return function(*arguments, **given | reading(context) | changed)


@contextmanager
def running(quiet: bool = False) -> Iterator[None]:
    """Show the progress of a command's work, and turn its failure into one message and an exit status."""
    from bayesseq.support.terminal import harmless, show_progress

    defer_numpy_tools()
    try:
        with nullcontext() if quiet else show_progress():
            yield
    except BayesseqError as error:
        click.echo(f"Error: {harmless(error)}", err=True)
        raise click.exceptions.Exit(2 if isinstance(error, UsageError) else 1) from None
    except MemoryError as error:
        click.echo(harmless(" ".join([_NO_MEMORY, *getattr(error, "__notes__", ())])), err=True)
        raise click.exceptions.Exit(1) from None
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise click.exceptions.Exit(141) from None
    except KeyboardInterrupt as error:
        said = ["Interrupted. No output was left half written.", *getattr(error, "__notes__", ())]
        click.echo(harmless(" ".join(said)), err=True)
        raise click.exceptions.Exit(130) from None
    except SystemExit as error:
        for note in getattr(error, "__notes__", ()):
            click.echo(harmless(f"Stopped. {note}"), err=True)
        raise


@contextmanager
def without_logs(wanted: bool) -> Iterator[None]:
    """Silence every logger inside this block, if that is `wanted`."""
    before = logging.root.manager.disable
    logging.disable(logging.CRITICAL if wanted else before)
    try:
        yield
    finally:
        logging.disable(before)


def output_for(output: str | None, stem: str, to: str | None, inputs: Sequence[str]) -> str:
    """The place to write, which by default has the format's own suffix, once it is known to be free."""
    from bayesseq.formats.writing import check_target, target_named

    output = f"{stem}{FORMATS[target_named(to)].suffix}" if output is None else output
    check_target(output, target_named(to), inputs)
    return output


def check_distinct(outputs: Mapping[str, str | None]) -> None:
    """No two outputs, given by their flags, may be one file or lie one in the other."""
    places = [(flag, path if path == "-" else os.path.realpath(path)) for flag, path in outputs.items() if path]
    for number, (flag, place) in enumerate(places):
        for other, known in places[:number]:
            if place == known or any(a.startswith(b + os.sep) for a, b in ((place, known), (known, place))):
                raise UsageError(f"{flag} would lie in the place of {other}. Give each a place of its own.")
