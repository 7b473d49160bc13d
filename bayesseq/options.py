"""Checks on options that several functions share."""

from __future__ import annotations

import numbers
from collections.abc import Iterable

from bayesseq.errors import UsageError, quote


def choose(what: str, name: str, choices: Iterable[str]) -> str:
    """`name` as one of `choices`, whatever its case, or an error that lists them."""
    plain = {choice.replace("_", "-"): choice for choice in choices}
    try:
        return plain[str(name).strip().lower().replace("_", "-")]
    except KeyError:
        raise UsageError(f"there is no {what} {quote(name)}. Choose from {', '.join(plain.values())}.") from None


def whole_number(flag: str, value: object, least: int = 1) -> int:
    """`value`, which must be a whole number from `least` up that fits in 63 bits."""
    if not isinstance(value, numbers.Integral) or not least <= int(value) < 2**63:
        raise UsageError(f"{flag} is {quote(value)}. Give a whole number from {least} up to 2^63.")
    return int(value)
