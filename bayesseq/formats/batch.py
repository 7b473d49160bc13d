"""What every reader is given, and fills: the records of one file, and what is known of their sources."""

import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from bayesseq.core.records import Record
from bayesseq.core.spans import Labels
from bayesseq.core.tokens import locate
from bayesseq.formats.choices import Choices
from bayesseq.formats.files import File
from bayesseq.formats.json_stream import Skim
from bayesseq.formats.native import KEYS
from bayesseq.formats.offsets import Placer
from bayesseq.formats.strays import Stray, Strays
from bayesseq.formats.text import too_large
from bayesseq.formats.values import Object, given_id, needed, present
from bayesseq.support import limits
from bayesseq.support.errors import InputError, located, quote
from bayesseq.support.notes import Notes

UNNAMED = ""
"""The source of a file that does not say whose work it is. `naming` names it after the file or its folder."""
SPLITS = ("train", "validation", "valid", "dev", "test", "data")
GOLD_NAME = re.compile(r"(?<![a-z])gold(?![a-z])|ground.?truth|gold.?standard", re.IGNORECASE)
TOOL_FIELDS = "tool_fields"
"""The field in which a record keeps, by format, what only that format's writer needs."""
SHADOWED = "input_"
"""Goes before the name of a tool's field that means something else in the record format."""

Objects = Iterable[tuple[Object, str]]
"""JSON objects, each with the place where it starts."""


class Waiting(NamedTuple):
    """Answers that came without their text. Another input must give it, under the same id."""

    record: Record
    place: Callable[[Record], None]
    """Adds the answers to the record, once that has its text."""
    stand_in: list[str] | None = None
    """Tokens to use if no input has the text."""

    def placed(self) -> Record:
        with located(self.record.where):
            self.place(self.record)
        return self.record


@dataclass(eq=False)
class Batch:
    file: File
    choices: Choices
    notes: Notes
    format: str = ""
    records: Iterable[Record] = ()
    objects: Objects = ()
    """Of bayesseq's own format: what `records` are made from. Only one of the two can be used."""
    skim: Skim | None = None
    """What is first tried on lines of JSON. It may be set once the format is known."""
    waiting: list[Waiting] = field(default_factory=list)
    document: bool = False
    """Whether the file is one document, as against a collection of records."""
    unsure_empty: bool = False
    """Whether an answer without spans may also mean that the source never opened the record."""
    local: set[str] = field(default_factory=set)
    """Sources whose names mean something only in this file, such as user 1."""
    models: set[str] = field(default_factory=set)
    """Sources that the file marks as a model's suggestions."""
    listed: set[str] = field(default_factory=set)
    """Sources that the file names, whether or not they answered anything."""
    columns: list[str] = field(default_factory=list)
    """Sources that are columns of one file, and so may be the layers of one annotation."""
    shared: dict[Any, Any] = field(default_factory=dict)
    """What readers keep from file to file. A run's batches have it in common."""
    is_first: bool = True
    """Of its run."""
    draft: Any = None
    """What a reader leaves for its format's `settle`."""
    _count: int = 0
    _numbers: dict[str, list[int]] = field(default_factory=dict)
    _met: Counter[tuple[str, str]] = field(default_factory=Counter)

    @cached_property
    def strays(self) -> Strays:
        return Strays(self.notes)

    def placer(self, usual_unit: str) -> Placer:
        return Placer(usual_unit, self.choices.offsets, self.strays, self.file.name)

    def record(
        self,
        name: Any,
        where: str,
        text: str | None = None,
        tokens: Sequence[str] | None = None,
        fields: Mapping[str, Any] | None = None,
        used: Container[str] = (),
    ) -> Record:
        """A record with the id `name`, or else the next number. It keeps those `fields` that are not `used`."""
        if text is not None and len(text) > limits.RECORD_BYTES:
            raise too_large("the text", where)
        if (name := given_id(name)) is None:
            name = self._next_number()
        kept = {
            SHADOWED + key if key != "doc" and key.strip().lower() in KEYS else key: value
            for key, value in (fields or {}).items()
            if key not in used
        }
        record = Record(name, where, text, None if tokens is None else list(tokens), fields=kept)
        record.local_id = record.imported = True
        if text is not None and tokens is not None:
            try:
                record.starts, record.ends = locate(tokens, text)
            except InputError:
                record.tokens = None
                self.notes.repair("tokens that are not in their text replaced", where)
        return record

    def _next_number(self) -> str:
        self._count += 1
        return str(self._count)

    def number(self, text: str, source: str) -> str:
        """An id in a file that repeats each text for each source: a source's nth copy is the nth such record."""
        numbers, seen = self._numbers.setdefault(text, []), self._met[text, source]
        self._met[text, source] += 1
        if seen == len(numbers):
            numbers.append(int(self._next_number()))
        return str(numbers[seen])

    def answer(self, record: Record, source: str, labels: Labels) -> None:
        if source in record.annotations:
            self.notes.repair(REPLACED, record.where)
        record.annotations[source] = labels

    def each(self, objects: Objects, read: Callable[[Object, str], Record | None]) -> Iterator[Record]:
        """The record that `read` makes of each object. Its errors get the object's place, and a `Stray` is counted."""
        for data, where in objects:
            try:
                record = read(data, where)
            except Stray as stray:
                record = None
                self.strays.document(stray.message, where)
            except InputError as error:
                raise InputError(error.message, error.where or where) from None
            if record is not None:
                yield record


REPLACED = "earlier answer of one source replaced by its later one (if they are two people, give them two names)"
SKIPPED = "skipped or unfinished task left unjudged"


def text_at(data: Mapping[str, Any], key: str) -> str:
    """A document's text. A spreadsheet or a data frame may have made a number of it."""
    if type(value := data.get(key)) is str:
        return value
    if present(value) is None:
        raise Stray(f"{quote(key)} is missing. Add the text, or export the file again.")
    return str(value) if type(value) in (int, float) else needed(data, key, str)


def remember(record: Record, tool: str, **details: Any) -> None:
    """Keep for `tool`'s writer those `details` that are given."""
    known = record.fields.get(TOOL_FIELDS)
    kept = {key: value for key, value in details.items() if value is not None}
    record.fields[TOOL_FIELDS] = (known if isinstance(known, dict) else {}) | {tool: kept}


def remembered(record: Record, tool: str, key: str, kind: Any, default: Any = None) -> Any:
    value: Any = record.fields.get(TOOL_FIELDS)
    for step in (tool, key):
        value = value.get(step) if isinstance(value, dict) else None
    return value if isinstance(value, kind) else default
