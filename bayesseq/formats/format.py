"""What a format supplies. docs/contributing.md shows how to add one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from bayesseq.core.records import Record
from bayesseq.formats.batch import Batch
from bayesseq.formats.files import File
from bayesseq.formats.outgoing import Outgoing
from bayesseq.formats.registry import FORMATS, readable
from bayesseq.formats.values import Object
from bayesseq.support.notes import Notes


class Reader(NamedTuple):
    recognises: Callable[..., bool]
    read: Callable[..., Iterator[Record]]


@dataclass(frozen=True)
class Format:
    """A format gives a reader for each form that its files take. The forms are tried in this order."""

    files: Reader | None = None
    """For several files that make one document: `recognises(file, any_text_will_do)` and `read(batch)`."""
    binary: Reader | None = None
    """`recognises(first_bytes)` and `read(data, batch)`."""
    text: Reader | None = None
    """For text with a mark of its own: `recognises(head)` and `read(opened, batch)`."""
    objects: Reader | None = None
    """For JSON objects, in any layout or as a table's rows: `recognises(object)` and `read(objects, sample, batch)`."""
    loose_text: Reader | None = None
    """As `text`, for what is neither JSON nor a table. `recognises` also gets `surely`, true where prose may come."""

    keys: Sequence[str] = ()
    """Of its objects. They are found in any letter case."""
    headings: Sequence[str] = ()
    """Any of these marks a row as the header of its table."""
    settle: Callable[[Sequence[Batch]], None] | None = None
    """Given all of a run's files in this format once they are read, for what no single file can decide."""
    is_furniture: Callable[[File], bool] = lambda file: False
    """Whether a file in a folder only describes the others."""
    as_document: Callable[[Batch], None] | None = None
    """Makes one record of a file's, where the folders show that each file is one document."""

    to_objects: Callable[[Sequence[Outgoing], Notes], Iterable[Object]] | None = None
    """The JSON objects that it writes, by default one a line."""
    to_bytes: Callable[[Sequence[Outgoing], str, Notes], Iterable[bytes]] | None = None
    """The content of the file of this name, in pieces."""
    to_folder: Callable[[Sequence[Outgoing], Path, Notes], None] | None = None
    """Fills a new folder. A format that can also write a file does so for a name with a suffix."""
    holds_all: Callable[[str], bool] = lambda name: False
    """Whether it keeps all the records to write the file of this name. Otherwise they may be more than memory holds."""


def format_of(name: str) -> Format:
    return _in_module(FORMATS[name].module)


@cache
def _in_module(module: str | None) -> Format:
    return import_module(module).FORMAT if module else Format()


def readers(form: str) -> dict[str, Reader]:
    """By the format's name, those for one form, in the order in which they are asked."""
    return {name: reader for name in readable() if (reader := getattr(format_of(name), form))}


def format_among(sample: Sequence[Object]) -> str | None:
    """The first format that knows any of these objects."""
    each = ((name, format_of(name).objects) for name in readable())
    return next((name for name, reader in each if reader and any(map(reader.recognises, sample))), None)
