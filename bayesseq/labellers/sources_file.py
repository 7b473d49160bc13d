"""A sources file, or the same as a dict, as checked `Settings`."""

import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from difflib import get_close_matches
from functools import partial
from pkgutil import resolve_name
from typing import Any, TypeAlias

from bayesseq.core.tags import clean_label
from bayesseq.formats.text import lines_of, read_text
from bayesseq.labellers.registry import KINDS
from bayesseq.labellers.settings import Key, Settings, is_name, is_path
from bayesseq.support.errors import InputError, quote, quote_some
from bayesseq.support.notes import Notes
from bayesseq.support.options import as_path, instance
from bayesseq.support.user_code import file_in

Sources: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]
"""A sources file; or a dict of its tables by name, in which a function may stand for its own table."""

_EXAMPLE = 'a line [cities], and under it words = "cities.txt" and type = "LOC"'
_MAY_BE_SECRET = ("key_variable", "endpoint", "options")
_REMEDIES = {
    r"Unescaped|Invalid hex|Escaped character": "Put a pattern or a path that has a backslash in single quotes.",
    r"twice|overwrite": "Give each source, and each key in it, once.",
    r"Invalid value": "Put text in straight quotes with no r before them, and write true or false in lower case.",
    r"inline table|initial character": "Keep a table in { } on one line, and begin a comment with #.",
    r"Expected '\]'": 'Put a name that has spaces or accents in quotes, as in ["my cities"].',
    r"": 'Write each line as [name] or as key = "value", and close every quote and bracket.',
}
"""By what TOML's parser says."""


def settings_in(sources: Sources, notes: Notes, **shared: Any) -> list[Settings]:
    """`shared` is what the run chooses for every source."""
    if isinstance(sources, Mapping):
        tables, path, lines = sources, "", list[str]()
    else:
        path = as_path("sources", instance("sources", sources, str | os.PathLike, "a sources file's path, or a dict"))
        lines = list(lines_of(read_text(path, notes), path))
        tables = _parsed(lines, path)
    if not tables:
        raise InputError(f"there are no sources. A source is {_EXAMPLE}.", path or None)
    found: dict[str, Settings] = {}
    for name, table in tables.items():
        table = {"function": table} if callable(table) else table
        spelling = {_usual(key): key for key in table} if isinstance(table, Mapping) else {}
        place = partial(_place, path, lines, name, spelling)
        if not isinstance(table, Mapping):
            raise InputError(f"{quote(name)} is no table of settings. A source is {_EXAMPLE}.", place(""))
        values = {key: table[given] for key, given in spelling.items() if table[given] is not None}
        settings = Settings(clean_label(str(name)), values, os.path.dirname(path), place, **shared)
        if not is_name(name) or found.setdefault(settings.name, settings) is not settings:
            raise settings.fault("", "its name is empty, is not text, or is another source's. Give it one of its own.")
        if len(spelling) < len(table):
            raise settings.fault("", "it has a key twice, in two spellings. Remove one.")
        _check_keys(settings)
    return list(found.values())


def files_of(sources: Sources, tables: Iterable[Settings]) -> list[str]:
    """The sources file and every file that it names, none of which an output may replace."""
    named = (each.path(file_in(value) or value) for each in tables for value in each.values.values() if is_path(value))
    own = [] if isinstance(sources, Mapping) else [os.fspath(sources)]
    return own + [path for path in named if os.path.isfile(path)]


def kind_of(settings: Settings) -> str:
    kinds = [key for key in settings.values if key in KINDS]
    if len(kinds) > 1:
        raise settings.fault(kinds[1], f"it has both {kinds[0]} and {kinds[1]}. Give each a [table] of its own.")
    if kinds:
        return kinds[0]
    for key, value in settings.values.items():
        if isinstance(value, Mapping) and not KINDS.keys().isdisjoint(value):
            name = quote(f"{settings.name}.{key}")
            raise settings.fault("", f"a dot in a name makes a table inside a table. Write [{name}], or drop the dot.")
        if get_close_matches(key, KINDS, 1, 0.7):
            raise _unknown(settings, key, KINDS)
    raise settings.fault("", f"it does not say what kind it is. Add one of the keys {', '.join(KINDS)}.")


def class_of(settings: Settings) -> Any:
    return resolve_name(KINDS[kind_of(settings)])


def _usual(key: Any) -> str:
    return str(key).strip().lower().replace("-", "_")


def _check_keys(settings: Settings) -> None:
    keys: Mapping[str, Key] = class_of(settings).KEYS
    for key, value in settings.values.items():
        if key not in keys:
            raise _unknown(settings, key, keys)
        if not keys[key].fits(value):
            shown = "cannot be used" if key in _MAY_BE_SECRET else f"is {quote(value)}"
            raise settings.fault(key, f"{key} {shown}. Give {keys[key].wanted}.")


def _unknown(settings: Settings, key: str, known: Iterable[str]) -> InputError:
    near = get_close_matches(key, list(known), 1) or [each for each in known if "key" in key and "key" in each]
    remedy = f"Did you mean {near[0]}?" if near else f"Remove it, or choose from {quote_some(list(known), 20)}."
    return settings.fault(key, f"there is no key {quote(key)} for such a source. {remedy}")


def _parsed(lines: list[str], path: str) -> dict[str, Any]:
    try:
        return tomllib.loads("\n".join([*lines, ""]))
    except (ValueError, RecursionError) as error:
        cause, _, place = str(error).partition(" (at ")
        line = match[1] if (match := re.match(r"line (\d+)", place)) else len("\n".join(lines).rstrip().split("\n"))
        remedy = next(remedy for sign, remedy in _REMEDIES.items() if re.search(sign, cause))
        raise InputError(f"this is not TOML ({cause}). {remedy}", f"{path}, line {line}") from None


def _place(path: str, lines: list[str], name: str, spelling: Mapping[str, str], key: str) -> str | None:
    """The parser keeps no places. A key is on the last line that names it and before which the file still lacks it."""
    steps, found = [name, spelling[key]] if key in spelling else [name], path or None
    for number in (number for number, line in enumerate(lines) if steps[-1] in line):
        with suppress(tomllib.TOMLDecodeError):
            before = tomllib.loads("\n".join(lines[:number]))
            if name in before and (len(steps) == 1 or steps[1] in before[name]):
                break
            found = f"{path}, line {number + 1}"
    return found
