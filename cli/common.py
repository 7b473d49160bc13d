"""What the commands share: options, and the way that they run and fail."""

from __future__ import annotations

import inspect
import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from bayesseq.cli.reading_options import Text, reading
from bayesseq.formats.registry import FORMATS, described, writable
from bayesseq.support.errors import BayesseqError, UsageError, quote

if TYPE_CHECKING:
    from bayesseq.support.notes import Note

T = TypeVar("T")


def flag(metavar: str, text: str, *names: str, **options: Any) -> Any:
    """An option that takes a value. Without `names` it is called after its parameter."""
    return typer.Option(*names, metavar=metavar, help=text, **options)


TARGETS = f"{described(writable())}."
To = Annotated[Text, flag("FORMAT", f"Write for another tool: {TARGETS}")]
Encoding = Annotated[Text, flag("NAME", "Encoding of input that is not UTF-8, such as gbk.")]
Device = Annotated[str, flag("NAME", "Where torch runs: auto, cpu, cuda or mps.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Show only warnings and errors.")]
Seed = Annotated[int, flag("N", "Seed of everything random.")]
_NO_MEMORY = (
    "Error: there is not enough memory. For many records, give aggregate a --memory below what is free. "
    'A record is always held whole, so split a very long one into records that share a "doc".'
)


def call(function: Callable[..., T], context: typer.Context, *arguments: Any, **changed: Any) -> T:
    """A command is a function whose keywords are its flags. Those that need it are `changed` first."""
    keywords = [name for name, each in inspect.signature(function).parameters.items() if each.kind is each.KEYWORD_ONLY]
    given = {name: context.params[name] for name in keywords if name in context.params}
    return function(*arguments, **given | reading(context) | changed)


@contextmanager
def running(quiet: bool = False) -> Iterator[None]:
    """Show the progress of a command's work, and turn its failure into one message and an exit status."""
    from bayesseq.support.terminal import harmless, show_progress

    try:
        with nullcontext() if quiet else show_progress():
            yield
    except BayesseqError as error:
        typer.echo(f"Error: {harmless(error)}", err=True)
        raise typer.Exit(2 if isinstance(error, UsageError) else 1) from None
    except MemoryError as error:
        typer.echo(harmless(" ".join([_NO_MEMORY, *getattr(error, "__notes__", ())])), err=True)
        raise typer.Exit(1) from None
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise typer.Exit(141) from None
    except KeyboardInterrupt as error:
        said = ["Interrupted. No output was left half written.", *getattr(error, "__notes__", ())]
        typer.echo(harmless(" ".join(said)), err=True)
        raise typer.Exit(130) from None


@contextmanager
def without_logs(wanted: bool) -> Iterator[None]:
    """Silence every logger inside this block, if that is `wanted`."""
    before = logging.root.manager.disable
    logging.disable(logging.CRITICAL if wanted else before)
    try:
        yield
    finally:
        logging.disable(before)


def named_numbers(settings: Iterable[str], option: str, example: str) -> dict[str, float]:
    """The values of a flag that takes NAME=X, repeated or separated by commas."""
    numbers = {}
    for setting in (part for text in settings for part in text.split(",")):
        name, _, value = setting.partition("=")
        try:
            numbers[name.strip().lower()] = float(value)
        except ValueError:
            raise UsageError(f"{option} is {quote(setting)}. Write it as in {option} {example}.") from None
    return numbers


def show_summary(rows: Iterable[tuple[str, str]], quiet: bool = False) -> None:
    """Print a summary on standard error."""
    for line in summary_lines(row for row in rows if not quiet or row[0] == "Warning"):
        typer.echo(line, err=True)


def summary_lines(rows: Iterable[tuple[str, str]]) -> Iterator[str]:
    """A heading is shown once for a run of rows."""
    from bayesseq.support.terminal import harmless

    last = None
    for heading, text in rows:
        yield f"{'' if heading == last else heading:<10}{harmless(text)}"
        last = heading


def output_for(output: str | None, stem: str, to: str | None, inputs: Sequence[str]) -> str:
    """The place to write, which by default has the format's own suffix, once it is known to be free."""
    from bayesseq.formats.writing import check_target, target_named

    output = f"{stem}{FORMATS[target_named(to)].suffix}" if output is None else output
    check_target(output, target_named(to), inputs)
    return output


def note_rows(notes: Iterable[Note]) -> list[tuple[str, str]]:
    ordered = sorted(notes, key=lambda note: note.warning)
    facts = [("Input", fact) for fact in getattr(notes, "facts", ())]
    return facts + [("Warning" if note.warning else "Repaired", str(note)) for note in ordered]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def span_counts(by_type: dict[str, int]) -> str:
    """The total, and the types from the commonest down."""
    ordered = sorted(by_type.items(), key=lambda item: -item[1])
    return f"{sum(by_type.values()):,}" + "".join(
        f"{', ' if index else ': '}{name} {count:,}" for index, (name, count) in enumerate(ordered)
    )


def written_to(path: str) -> str:
    return "standard output" if path == "-" else path
