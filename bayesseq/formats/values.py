"""Taking values of a known kind out of JSON that anyone may have written."""

import numbers
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeVar

from bayesseq.core.tags import clean_label
from bayesseq.support.errors import InputError, quote
from bayesseq.support.notes import Notes

T = TypeVar("T")
Object = dict[str, Any]

SCORES = ("probability", "score", "confidence")
_KINDS: dict[type, str] = {str: "text", list: "a list", dict: "an object"}


def present(value: Any) -> Any:
    """`None` for a missing value, which data frames write as NaN."""
    return None if isinstance(value, float) and value != value else value


def whole(value: Any) -> int | None:
    """12, 12.0 and "12" as 12; `None` for anything else."""
    if type(value) is int:
        return value
    if isinstance(value, str):
        digits = value.strip().removesuffix(".0")
        return int(digits) if len(digits) < 19 and digits.removeprefix("-").isdecimal() else None
    if isinstance(value, numbers.Real) and not isinstance(value, bool) and float(value).is_integer():
        return int(float(value))
    return None


def score_in(span: Any, notes: Notes, where: str) -> float | None:
    """How sure a source says that it is of a span, if that is an object with a probability or a score."""
    keys = [key for key in span if str(key).strip().lower() in SCORES] if isinstance(span, Mapping) else []
    for value in (str(span[key]).strip() for key in keys if present(span[key]) is not None):
        with suppress(ValueError):
            if 0 <= (score := float(value.replace(",", ".").removesuffix("%")) / 100 ** value.endswith("%")) <= 1:
                return score
        notes.repair("span's score that is no number from 0 to 1 ignored", where, bool(value))
    return None


def truth(value: Any) -> bool:
    """A flag, also as a spreadsheet spells it."""
    return value.strip().lower() in ("true", "yes", "y", "1") if isinstance(value, str) else bool(present(value))


def given_id(value: Any) -> str | int | None:
    if type(value) is int:
        return value
    if present(value) is None or value == "":
        return None
    if isinstance(value, str):
        return value
    if (number := whole(value)) is None:
        raise InputError(f'the id {quote(value)} is neither text nor a whole number. Write it as in "s1".')
    return number


def name_of(value: Any) -> str:
    """A source's or a label's name, which may be given as a number. It is empty if there is none."""
    if isinstance(value, str):
        return clean_label(value)
    if present(value) is None:
        return ""
    if (number := whole(value)) is None:
        raise InputError(f"{quote(value)} is no name of a source or a label. Write it as text.")
    return str(number)


def maybe(data: Mapping[str, Any], key: str, kind: type[T]) -> T | None:
    value = data.get(key)
    if isinstance(value, kind):
        return value
    if present(value) is None:
        return None
    raise InputError(f"{quote(key)} is {quote(value)}. It must be {_KINDS[kind]}.")


def needed(data: Mapping[str, Any], key: str, kind: type[T]) -> T:
    if (value := maybe(data, key, kind)) is None:
        raise InputError(f"{quote(key)} is missing. Add it, or export the file again.")
    return value


def objects_at(data: Mapping[str, Any], key: str) -> list[Object]:
    """The list of objects under `key`, which may be missing."""
    items = data.get(key, [])
    if type(items) is not list:
        items = maybe(data, key, list) or []
    for item in items:
        if type(item) is not dict:
            raise InputError(f"{quote(key)} holds {quote(item)}. It must be a list of objects.")
    return items


def first_item(value: Any) -> Any:
    """For telling formats apart: the first item of a list, if `value` is one that has any."""
    return value[0] if isinstance(value, list) and value else None


def plain_name(name: str) -> str:
    """A key or a heading without case, spacing or punctuation."""
    return "".join(filter(str.isalnum, name.casefold()))
