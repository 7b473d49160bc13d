"""Rows and objects that hold a text to be labelled, beside fields of the user's own which may have any name."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from bayesseq.formats.batch import SHADOWED, Objects
from bayesseq.formats.values import Object, plain_name, present
from bayesseq.support.errors import InputError, quote, quote_some

_ROLES = ("text", "id", "doc")
_TAG = re.compile(r"O|[BIESLUM](?:[-_].+)?")


def _is_list_of(value: Any, fits: Callable[[Any], bool]) -> bool:
    is_list = isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1
    return is_list and all(map(fits, value))


_OURS: dict[str, Callable[[Any], bool]] = {
    "tokens": lambda value: _is_list_of(value, lambda token: isinstance(token, str)),
    "tags": lambda value: (
        _is_list_of(value, lambda tag: tag is None or bool(_TAG.fullmatch(str(tag)))) and len(value) > 0
    ),
    "spans": lambda value: _is_list_of(value, lambda span: not isinstance(span, str)),
    "annotations": lambda value: isinstance(value, Mapping),
    "counts": lambda value: isinstance(value, Mapping),
}
"""Whether a field of this name means what it does in a record."""


def roles_among(sample: Sequence[Any], columns: Mapping[str, str], where: str) -> dict[str, str]:
    """By key, the role that `--column` gives it."""
    spelled = {plain_name(str(key)): key for data in sample if isinstance(data, Mapping) for key in data}
    spelled |= {
        plain_name(name): name
        for name in columns.values()
        if any(isinstance(data, Mapping) and name in data for data in sample)
    }
    if missing := [name for role, name in columns.items() if role in _ROLES and plain_name(name) not in spelled]:
        raise InputError(f"it has no field {quote(missing[0])}, only {quote_some(list(spelled.values()), 12)}.", where)
    return {spelled[plain_name(name)]: role for role, name in columns.items() if role in _ROLES}


def without_text(sample: Sequence[Object]) -> str:
    longest = max(
        sample[0], key=lambda key: len(value) if isinstance(value := sample[0][key], str) else 0, default="KEY"
    )
    keys = quote_some(list(sample[0]), 12)
    return f'it has no field "text", only {keys}. Name the one to label, as in --column {quote(f"text={longest}")}.'


def as_record(data: Any, roles: Mapping[str, str]) -> Any:
    """In the record format. A field that only has the name of one of ours steps aside, and no text is an empty one."""
    if not isinstance(data, Mapping):
        return data
    record, names = {}, [str(key).strip().lower() for key in data]
    for usual, (key, value) in zip(names, data.items(), strict=True):
        is_other = usual in _OURS and "text" in (*names, *roles.values()) and not _OURS[usual](value)
        steps_aside = usual in roles.values() or (is_other and present(value) is not None)
        record[roles.get(key, f"{SHADOWED}{key}" if steps_aside else key)] = value
    if ("text" in record or "text" in roles.values()) and present(record.get("tokens")) is None:
        text = present(record.get("text"))
        record["text"] = "" if text is None else str(text) if type(text) in (int, float) else text
    return record


def as_records(objects: Objects, roles: Mapping[str, str]) -> Objects:
    return ((as_record(data, roles), where) for data, where in objects)
