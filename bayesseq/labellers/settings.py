"""One source's table. Its values are checked as they are taken, and a fault in one is given its line."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from bayesseq.core.tags import clean_label
from bayesseq.formats.choices import Choices
from bayesseq.support.errors import BayesseqError, InputError, quote


@dataclass(frozen=True)
class Key:
    """What the value of a key must be."""

    fits: Callable[[Any], bool]
    wanted: str
    """In words, to follow "Give"."""


def is_name(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip())


def are_names(value: Any) -> bool:
    return isinstance(value, list | tuple | set | frozenset) and all(map(is_name, value))


def is_path(value: Any) -> bool:
    return isinstance(value, os.PathLike) or (is_name(value) and "\0" not in value)


def whole(least: int, most: int) -> Key:
    return Key(lambda value: type(value) is int and least <= value <= most, f"a whole number from {least} to {most:,}")


TYPE = Key(lambda value: is_name(value) and value.strip() != "O", 'the name of a type in quotes, as in "LOC"')
TYPES = Key(are_names, 'a list of types, as in ["PER", "LOC"]')
SWITCH = Key(lambda value: isinstance(value, bool), "true or false, without quotes")


@dataclass(frozen=True)
class Settings:
    name: str
    values: Mapping[str, Any]
    folder: str
    """What its paths are relative to."""
    place: Callable[[str], str | None]
    """Of a key, as in "sources.toml, line 3"; or of the table, for a key that it lacks."""
    device: str = "auto"
    choices: Choices = field(default_factory=Choices)
    """How the run reads files."""
    is_dry_run: bool = False

    @property
    def who(self) -> str:
        return f"source {quote(self.name)}"

    def get(self, key: str, default: Any = None) -> Any:
        return self.values.get(key, default)

    def label(self, example: str | None = None) -> str | None:
        """The `type`. Give an `example` of one if it is needed."""
        if "type" not in self.values and example:
            raise self.fault("type", f'it does not say what it marks. Add a line such as type = "{example}".')
        return clean_label(self.values["type"]) if "type" in self.values else None

    def path(self, name: str | os.PathLike[str]) -> str:
        return os.path.join(self.folder, os.path.expanduser(name))

    def fault(self, key: str, message: str) -> InputError:
        return InputError(f"{self.who}: {message}", self.place(key))

    @contextmanager
    def using(self, key: str) -> Iterator[None]:
        """An error in this block is the fault of `key`."""
        try:
            yield
        except BayesseqError as error:
            raise self.fault(key, str(error)) from error.__cause__
