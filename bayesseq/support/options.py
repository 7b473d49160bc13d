"""Checks on the values of options. Each returns the value in the form that the code below expects."""

import numbers
import os
from collections.abc import Callable, Iterable
from typing import Any

from bayesseq.support.errors import ArgumentError, UsageError, quote


def choose(what: str, name: str, choices: Iterable[str]) -> str:
    """`name` as one of `choices`, whatever its case, or an error that lists them."""
    plain = {choice.replace("_", "-"): choice for choice in choices}
    try:
        return plain[str(name).strip().lower().replace("_", "-")]
    except KeyError:
        error = UsageError if isinstance(name, str) else ArgumentError
        raise error(f"there is no {what} {quote(name)}. Choose from {', '.join(plain.values())}.") from None


def whole_number(flag: str, value: object, least: int = 1) -> int:
    """`value`, which must be a whole number from `least` up that fits in 63 bits."""
    if not isinstance(value, numbers.Integral) or not least <= int(value) < 2**63:
        error = UsageError if isinstance(value, numbers.Integral) else ArgumentError
        is_large = isinstance(value, numbers.Integral) and int(value) >= 2**63
        limit = "below 2^63" if is_large else f"of {least} or more"
        raise error(f"{flag} is {quote(value)}. Give a whole number {limit}.")
    return int(value)


def number(flag: str, value: Any, allowed: Callable[[float], bool], wanted: str) -> float:
    """`value`, of any numeric type, if it is `allowed`. `wanted` says in words what is."""
    is_number = hasattr(value, "__float__") and not getattr(value, "ndim", 0) and not isinstance(value, str)
    if not (is_number and allowed(value)):
        raise (UsageError if is_number else ArgumentError)(f"{flag} is {quote(value)}. Give {wanted}.")
    return float(value)


def instance(name: str, value: Any, kind: Any, wanted: str) -> Any:
    if not isinstance(value, kind):
        raise ArgumentError(f"{name} is {quote(value)}. Give {wanted}.")
    return value


def as_path(name: str, value: Any) -> str:
    path = instance(name, os.fspath(value) if isinstance(value, os.PathLike) else value, str, "a path")
    if "\0" in path:
        raise UsageError(f"{name} is {quote(path)}, and no path holds a NUL. Remove it.")
    return path


def as_names(name: str, value: Any) -> list[str]:
    """From a list, or from one string with commas."""
    given = value.split(",") if isinstance(value, str) else value
    return [str(each) for each in instance(name, given, Iterable, "a list of names")]


def as_dict(name: str, value: Any, example: str) -> dict[str, Any]:
    """From a mapping, from pairs, or from `None`."""
    try:
        return {str(key): item for key, item in dict(() if value is None else value).items()}
    except (TypeError, ValueError):
        raise ArgumentError(f"{name} is {quote(value)}. Give a dict, as in {example}.") from None
