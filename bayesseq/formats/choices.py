"""What a user may choose about how input is read. docs/tools.md describes each choice."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypedDict

from bayesseq.core.tags import clean_label
from bayesseq.formats.files import file_at
from bayesseq.formats.offsets import UNITS
from bayesseq.formats.registry import format_named, readable
from bayesseq.support.errors import ArgumentError, UsageError, quote
from bayesseq.support.options import as_dict, as_names, choose, instance

PARTS = ("auto", "file", "paragraph", "line")


class ReadOptions(TypedDict, total=False):
    """The keywords of every function that reads input. docs/tools.md describes their flags."""

    from_: str | None
    """The input's format, if it is not recognised."""
    gold_from: str | None
    """The format of the gold and of the development labels."""
    gold_source: str | None
    """Whose answers are the labels, in a file that has several sources."""
    join: str | None
    """Join records by "id", by "text", or "auto"."""
    layer: str | None
    """The feature, columns, key, control or sheet that holds the labels."""
    columns: Mapping[str, str] | None
    """The column for each role, as in {"text": "Body"}. Its flag is `--column`."""
    tag_names: Iterable[str] | str | None
    """The names of numbered tags, in order."""
    offsets: str | None
    """What positions count: "code-points", "utf-16", "graphemes" or "utf-8"."""
    empty: str | None
    """Whether an empty answer means that "nothing" was found or that the record is "unread"; or "auto"."""
    strings: str | None
    """Whether a string that a language model lists is marked "every" time, or "in-order"."""
    rename_labels: Mapping[str, str] | None
    """New names by the old. Its flag is in the singular, `--rename-label`, as are those of the next three."""
    drop_labels: Iterable[str] | str | None
    """Labels to read as O."""
    rename_sources: Mapping[str, str] | None
    """New names by the old."""
    drop_sources: Iterable[str] | str | None
    """Sources to leave out."""


@dataclass(frozen=True)
class Choices:
    """`ReadOptions`, checked."""

    encoding: str | None = None
    from_: str | None = None
    gold_from: str | None = None
    gold_source: str | None = None
    join: str = "auto"
    layer: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    tag_names: tuple[str, ...] = ()
    offsets: str | None = None
    empty: str = "auto"
    strings: str = "every"
    rename_labels: Mapping[str, str] = field(default_factory=dict)
    drop_labels: tuple[str, ...] = ()
    rename_sources: Mapping[str, str] = field(default_factory=dict)
    drop_sources: tuple[str, ...] = ()
    gold_paths: tuple[tuple[str, ...], ...] = ()
    """The parts of the paths of the gold, which is passed over where it lies inside an input folder."""
    beside_input: bool = False
    """Whether this is a second input, such as the gold, in which the labels and sources named need not occur."""
    is_raw: bool = False
    """Whether the input is text to be labelled, in which a field is the user's own unless it plainly holds labels."""
    each: str = "auto"
    """What makes a record of a text file. It is one of `PARTS`."""

    @classmethod
    def of(cls, encoding: str | None, options: ReadOptions) -> Self:
        given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
        try:
            b"    ".decode("utf-8" if encoding is None else encoding, "ignore")
        except (LookupError, ValueError, TypeError):
            error = UsageError if isinstance(encoding, str) else ArgumentError
            raise error(f"{quote(encoding)} is not an encoding. Try utf-8, cp1252 or gbk.") from None
        for name, value in given.items():
            if name not in ReadOptions.__annotations__:
                raise ArgumentError(f"unexpected keyword argument {name!r}. docs/api.md lists the keywords.")
            if name in ("from_", "gold_from"):
                given[name] = format_named(value, readable())
            elif name in _VALUES:
                given[name] = choose(f"value of --{name}", value, _VALUES[name])
            elif name in ("tag_names", "drop_labels", "drop_sources"):
                given[name] = tuple(map(clean_label, as_names(name, value)))
            elif name in ("columns", "rename_labels", "rename_sources"):
                pairs = as_dict(name, value, '{"text": "Sentence"}' if name == "columns" else '{"old": "new"}')
                given[name] = {clean_label(old): clean_label(str(new)) for old, new in pairs.items()}
                if empty := [old for old, new in given[name].items() if not (old and new)]:
                    raise UsageError(f"--{name[:-1].replace('_', '-')} has an empty name beside {quote(empty[0])}.")
            else:
                given[name] = str(value) if isinstance(value, int) else instance(name, value, str, "a name")
        return cls(encoding, **given)

    def beside_gold(self, paths: Iterable[str]) -> Self:
        return replace(self, gold_paths=tuple(file_at(path).parts for path in paths))

    def for_gold(self) -> Self:
        dropped = tuple(name for name in self.drop_sources if name != self.gold_source)
        return replace(self, from_=self.gold_from, gold_paths=(), beside_input=True, drop_sources=dropped, is_raw=False)


_VALUES = {
    "join": ("auto", "id", "text"),
    "offsets": UNITS,
    "empty": ("auto", "nothing", "unread"),
    "strings": ("every", "in-order"),
}
