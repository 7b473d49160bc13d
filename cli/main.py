"""The `bayesseq` command."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib import import_module

import click

from bayesseq import __version__
from bayesseq.cli.reading_options import reading_flags
from bayesseq.cli.signatures import Command
from bayesseq.support import user_code

_LARGE_ARRAY = 31 * 2**20
_READS_GOLD = {
    "label": True,
    "aggregate": True,
    "inspect": True,
    "evaluate": True,
    "check": True,
    "simulate": None,
    "train": True,
    "predict": False,
    "train-counts": True,
    "export": None,
    "convert": False,
}
"""The commands, each in the module of its name. `None` is for one that reads no input at all."""


class _Commands(Mapping[str, Command]):
    """Only the one that is asked for is made."""

    def __getitem__(self, name: str) -> Command:
        more = [] if _READS_GOLD[name] is None else reading_flags(with_gold=bool(_READS_GOLD[name]))
        return Command(name, import_module(f"bayesseq.cli.{name.replace('-', '_')}").command, more)

    def __iter__(self) -> Iterator[str]:
        return iter(_READS_GOLD)

    def __len__(self) -> int:
        return len(_READS_GOLD)


class _Group(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    "bayesseq",
    _Group,
    commands=_Commands(),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, message="bayesseq %(version)s", help="Show the version.")
def app() -> None:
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
    # glibc hands freed arrays back to the system, and pays again for each page, unless it has seen a larger one freed.
    bytes(_LARGE_ARRAY)
    succeeded: list[bool] = []
    atexit.register(_leave, succeeded)  # now, so that it comes after every library's own
    try:
        app()
    except SystemExit as error:
        succeeded.append(not error.code)
        raise


def _leave(succeeded: list[bool]) -> None:
    """Taking the interpreter apart would add a twentieth to a short command. Only a user's code may rely on that."""
    if any(succeeded) and not user_code.has_run():
        with suppress(OSError, ValueError):
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(0)
