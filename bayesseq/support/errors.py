"""The errors that bayesseq raises on purpose. Their messages are written for the user."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any


class BayesseqError(Exception):
    """A failure that the user can mend. The message gives the place, the cause and the remedy."""


class InputError(BayesseqError, ValueError):
    """Input that cannot be used as it is."""

    def __init__(self, message: str, where: str | None = None) -> None:
        super().__init__(f"{where}: {message}" if where else message)
        self.message = message
        self.where = where


class UsageError(BayesseqError, ValueError):
    """An option with an unknown value, or options that contradict each other."""


class ArgumentError(UsageError, TypeError):
    """An argument of the wrong type, or a keyword that the function lacks."""


class ProgramError(BayesseqError, TypeError):
    """A user's own model or tagger that does not fit the interface."""


class OutputError(BayesseqError):
    """A result that cannot, or must not, be written where it was asked for."""


@contextmanager
def located(where: str, about: str = "") -> Iterator[None]:
    """Give an `InputError` from this block the place `where`, unless it has its own."""
    try:
        yield
    except InputError as error:
        raise InputError(about + error.message, error.where or where) from None


def quote(value: object, width: int = 60) -> str:
    """Show a user's value in a message: as JSON, on one line, shortened to `width`."""
    if isinstance(value, str | list | tuple):
        value = value[: width + 1]
    try:
        text = json.dumps(value, ensure_ascii=False, default=repr)
    except (TypeError, ValueError, RecursionError):
        text = f"a {type(value).__name__}"
    return text if len(text) <= width else text[: width - 3] + "..."


def quote_some(values: list[str] | tuple[str, ...], most: int = 5) -> str:
    """List the first few values, and say how many are left out."""
    shown = ", ".join(quote(value) for value in values[:most])
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def optional(module: str, extra: str, purpose: str) -> Any:
    """Import `module`, which bayesseq's extra named `extra` installs."""
    try:
        return import_module(module)
    except ImportError:
        package = module.partition(".")[0]
        raise BayesseqError(
            f'{purpose} needs {package}. Run pip install {package}, or pip install ".[{extra}]" in a clone of bayesseq.'
        ) from None
