"""One record as it was read: its text, and what each source says about it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby
from operator import attrgetter
from typing import Any

from bayesseq.core.spans import Labels, Span
from bayesseq.core.tags import clean_label
from bayesseq.core.tokens import Offsets, composed, locate, tokenize

_KINDS = ("judge", "rule", "noise")


@dataclass(frozen=True, slots=True)
class Counts:
    """How many spans of each type a record holds. A type left out counts 0; `None` is not counted."""

    by_type: dict[str, int | None]
    outside_runs: int | None = None

    def report(self, types: Sequence[str]) -> list[int]:
        """The count of each of `types` and then of the runs of O, with -1 for what was not counted."""
        values = [*(self.by_type.get(name, 0) for name in types), self.outside_runs]
        return [-1 if value is None else value for value in values]


@dataclass(slots=True, eq=False)
class Record:
    """A text with its labels.

    Every position is in code points if the record has `text`, and in token indices otherwise.
    `starts` and `ends` place the tokens in the text.
    """

    id: str | int
    where: str
    text: str | None = None
    tokens: list[str] | None = None
    starts: Offsets | None = None
    ends: Offsets | None = None
    annotations: dict[str, Labels] = field(default_factory=dict)
    source_counts: dict[str, Counts] = field(default_factory=dict)
    labels: Labels | None = None
    """The record's own `tags` or `spans`: gold, or a prediction."""
    counts: Counts | None = None
    probabilities: list[dict[str, float]] | None = None
    fields: dict[str, Any] = field(default_factory=dict)
    """The input's other fields, which the output keeps."""
    local_id: bool = False
    """Whether the id means something only in its own file, as a record's number or a tool's id does."""
    scores: Mapping[Span, float] | None = None
    """The probabilities that the spans of `labels` came with."""
    imported: bool = False
    """Whether it was read from another format than bayesseq's own."""
    is_as_written: bool = False
    """Whether it looks like output that nobody edited: its spans have probabilities, and fit its tags."""

    @property
    def key(self) -> str:
        return key_of(self.id)

    @property
    def doc(self) -> str | None:
        """The name of the document that the record belongs to, if it has one."""
        value = self.fields.get("doc")
        return None if value is None else str(value)

    @property
    def is_reviewed(self) -> bool:
        """Whether it says that gold decided its labels."""
        return self.fields.get("reviewed") is True

    @property
    def scopes(self) -> dict[str, list[str]]:
        """By source, the types that it looked for in the whole input. A field of another shape is the user's own."""
        given = self.fields.get("scopes")
        if not isinstance(given, Mapping):
            return {}
        if not all(isinstance(own, list | tuple) and all(isinstance(x, str) for x in own) for own in given.values()):
            return {}
        return {clean_label(str(source)): list(map(clean_label, own)) for source, own in given.items()}

    @property
    def kinds(self) -> dict[str, str]:
        """By source, what it is declared to be in the whole input. A field of another shape is the user's own."""
        given = self.fields.get("kinds")
        if not (isinstance(given, Mapping) and all(str(kind).lower() in _KINDS for kind in given.values())):
            return {}
        return {clean_label(str(source)): kind.lower() for source, kind in given.items()}

    def words(self) -> list[str]:
        """The tokens. Text that came without any is tokenised on the first call."""
        if self.tokens is None:
            self.tokens, self.starts, self.ends = tokenize(self.text or "")
        return self.tokens

    def string(self, start: int, end: int) -> str:
        """What lies between these positions."""
        return " ".join(self.words()[start:end]) if self.text is None else self.text[start:end]

    def offsets(self) -> tuple[Offsets, Offsets]:
        """Where each token starts and ends in `text`, which the record must have."""
        tokens = self.words()
        if self.starts is None or self.ends is None:
            self.starts, self.ends = locate(tokens, self.text or "")
        return self.starts, self.ends


def key_of(name: str | int) -> str:
    """What records are joined by: 7 and "7" are the same id."""
    return str(name) if type(name) is int else composed(str(name).strip())


def sources_in(records: Iterable[Record]) -> set[str]:
    """Those that gave spans."""
    return set(chain.from_iterable(map(attrgetter("annotations"), records)))


def documents_of(records: Iterable[Record]) -> list[int]:
    """The number of each one's document, in order of appearance. A record without a `doc` is a document of its own."""
    numbers: dict[object, int] = {}
    return [numbers.setdefault((each.key,) if each.doc is None else each.doc, len(numbers)) for each in records]


def scopes_of(records: Iterable[Record]) -> dict[str, set[str]]:
    """By source, the types that any of the records says it looked for."""
    scopes: dict[str, set[str]] = {}
    for record in _declaring(records, "scopes"):
        for source, own in record.scopes.items():
            scopes.setdefault(source, set()).update(own)
    return scopes


def kinds_of(records: Iterable[Record]) -> dict[str, str]:
    return {source: kind for record in _declaring(records, "kinds") for source, kind in record.kinds.items()}


def _declaring(records: Iterable[Record], name: str) -> Iterator[Record]:
    """Those that have this field. Often all say the same, so one that repeats the last is passed over."""
    having = (record for record in records if name in record.fields)
    return (next(alike) for _, alike in groupby(having, lambda record: repr(record.fields[name])))


def in_characters(labels: Labels, starts: Offsets, ends: Offsets) -> Labels:
    """Labels in token indices, moved to code points."""

    def moved(span: Span) -> Span:
        return int(starts[span[0]]), int(ends[span[1] - 1]), span[2]

    return Labels(
        list(map(moved, labels.spans)),
        [(int(starts[start]), int(ends[end - 1])) for start, end in labels.gaps],
        [int(starts[start]) for start in labels.continued],
        labels.scores_after(moved),
    )
