"""What to say of a file in no known format: what was seen in it, which format is nearest, and how to map it."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from bayesseq.formats.format import format_of
from bayesseq.formats.registry import readable
from bayesseq.formats.values import Object, first_item, plain_name
from bayesseq.support.errors import quote, quote_some

_UNKNOWN = "its format is not recognised."
_ABOUT_LABELS = re.compile(r"start|begin|offset|label|entit|tag")
_MARKS = {b"%PDF": "a PDF", b"\xd0\xcf\x11\xe0": "an old Office file", b"SQLite": "a database", b"\x80": "a pickle"}
_ELEMENT = re.compile(r"<([^\W\d][\w:.-]*)")


def of_bytes(start: bytes) -> str:
    kind = next((name for mark, name in _MARKS.items() if start.startswith(mark)), "not text")
    return f"{_UNKNOWN} It is {kind}. Export it as JSON, CSV or .xlsx; docs/tools.md lists the formats."


def of_text(head: str) -> str:
    lines = [line for line in re.split(r"\r\n?|\n", head) if line.strip()][:50]
    if lines[0].lstrip().startswith("<") and (elements := list(dict.fromkeys(_ELEMENT.findall(head)))):
        return (
            f"{_UNKNOWN} It is XML with the elements {quote_some(elements)}. The nearest formats are bioc and xmi. "
            "Export it as one of those, or write a table with a row for each span (docs/tools/tables.md)."
        )
    for separator in "\t,;|":
        with suppress(csv.Error):
            widths = [len(row) for row in csv.reader(lines, delimiter=separator)]
            if len(lines) > 1 and widths[0] > 1 and widths.count(widths[0]) > 0.8 * len(widths):
                cells = next(csv.reader(lines, delimiter=separator))
                return (
                    f"{_UNKNOWN} It has {len(cells)} columns, which begin {quote_some(cells, 8)}. The nearest format "
                    "is table, which needs a header. Name the columns as in --column text=HEADING; the other roles "
                    "are id, token, source, label, start and end."
                )
    return (
        f"{_UNKNOWN} It begins {quote(lines[0])}, and has neither a header nor a column of tags. The nearest format "
        "is text, which --from text reads as a record a line, without labels. To learn why it is not the format "
        "that you expect, name that with --from."
    )


def of_objects(sample: Sequence[Object]) -> str:
    keys = quote_some(list(sample[0]), 8)
    return f'{_UNKNOWN} It has neither "tokens" nor "text", but the keys {keys}; {advice(sample)}.'


def advice(sample: Sequence[Object]) -> str:
    lists = {key: value for key, value in sample[0].items() if isinstance(first_item(value), dict)}
    if len(sample) == 1 and (key := next((key for key in lists if _longest_string(lists[key][0], 2)), None)):
        return f"the records seem to lie under {quote(key)}, so save that list alone"
    seen = {plain_name(key) for data in sample[:20] for key in _keys(data, 5)}
    shared = {name: len(seen & set(map(plain_name, format_of(name).keys))) for name in readable()}
    nearest = max(shared, key=lambda name: (shared[name] * (shared[name] > 2), name == "llm"))
    field, text = unread_field(sample) or "KEY", _longest_string(sample[0], 1) or "KEY"
    inner = next((list(item) for data in sample if isinstance(item := first_item(data.get(field)), dict)), None)
    mapping = f"any list of spans is read with --layer {quote(field)} --column text={quote(text)}"
    if inner:
        mapping += f", and --column label=, start=, end= or covered= for its keys {quote_some(inner, 8)}"
    return f"the nearest format is {nearest} (--from {nearest} says what it lacks), and {mapping}"


def unread_field(sample: Sequence[Object]) -> str | None:
    """One that holds a list of things like spans."""
    for data in sample[:20]:
        for key, value in data.items():
            item, keys = first_item(value), {own.lower() for own in _keys(value, 3)}
            kinds = list(map(type, item.values() if isinstance(item, dict) else item if isinstance(item, list) else ()))
            is_placed = kinds.count(int) > 1 and str in kinds
            is_placed |= isinstance(value, dict) and key.lower() in ("label", "labels", "entities") and bool(value)
            if key != "spans" and (is_placed or sum(map(bool, map(_ABOUT_LABELS.search, keys))) > 1):
                return key
    return None


def _keys(value: Any, depth: int) -> Iterator[str]:
    if isinstance(value, list):
        yield from _keys(first_item(value), depth)
    for key, inner in value.items() if depth and isinstance(value, dict) else ():
        yield key
        yield from _keys(inner, depth - 1)


def _longest_string(data: Object, fewest_spaces: int) -> str | None:
    texts = {key: value for key, value in data.items() if isinstance(value, str) and value.count(" ") >= fewest_spaces}
    return max(texts, key=lambda key: len(texts[key]), default=None)
