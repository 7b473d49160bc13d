"""A model's answer as JSON: its items, under whatever keys it uses. `finding` places them."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from bayesseq.core.tags import clean_label
from bayesseq.formats.values import first_item, plain_name, whole

ANSWER = re.compile(
    r"entit|span|extraction|predict|mention|^ner$|^ner_(?:results?|outputs?)$|^labels$|^answer$|^result$"
)
"""Keys that say that they hold an answer."""
_NAMES = {
    "covered": "text entity string span mention word name extraction_text value",
    "label": "label type entity_type entity_group category tag class extraction_class",
    "start": "start start_pos start_char char_start start_offset begin_offset begin start_index start_idx offset",
    "end": "end end_pos end_char char_end end_offset end_index end_idx",
    "source": "annotator annotator_id worker worker_id",
}
"""For each part of an item, its usual keys. `--column` names another."""
_PLAIN = {role: [plain_name(name) for name in names.split()] for role, names in _NAMES.items()}
_FAILURE = re.compile(r"errors?|refusal", re.IGNORECASE)
_SURE_TAG = re.compile(r"O|[BS]-[A-Z_]{2,}|I-.+")
_PREFIXES = ("B-", "I-", "E-", "S-", "L-", "U-")


class Item(NamedTuple):
    """What is missing is empty."""

    string: str = ""
    label: str = ""
    place: tuple[int, int] | None = None
    given: Any = None
    is_measured: bool = False
    """Whether a program worked out the `place`. A language model's own numbers are often wrong."""
    source: str = ""

    @property
    def is_whole(self) -> bool:
        return bool(self.label and (self.string or self.place))


def has_whole(items: list[Item] | None) -> bool:
    return any(item.is_whole for item in items or ())


def items_of(value: Any, named: Mapping[str, str]) -> list[Item] | None:
    """`None` if it is no answer. `named` has the keys that the user chose."""
    if isinstance(value, dict):
        return _in_object(value, named)
    return list(_words_joined([_item(each, named) for each in value])) if isinstance(value, list) else None


def _in_object(value: dict[str, Any], named: Mapping[str, str]) -> list[Item] | None:
    """It wraps the answer, is one item, maps labels to strings, or maps strings to labels."""
    wrapped = (own for key, own in value.items() if ANSWER.search(key.lower()) and not isinstance(first_item(own), str))
    inner = [items for own in wrapped if (items := items_of(own, named)) is not None]
    lists = {label: own for label, own in value.items() if isinstance(own, list)}
    if lists:  # a label's only string may stand without a list
        lists |= {label: [own] for label, own in value.items() if isinstance(own, str) and own and label.isupper()}
    by_label = [_item([string, label], named) for label, strings in lists.items() for string in strings]
    one, has_failed = _item(value, named), any(map(_FAILURE.fullmatch, value))
    for items in (*inner, *sorted([[one] * (not inner), by_label * (not has_failed)], key=_is_unlike_a_type)):
        if has_whole(items):
            return items
    is_null = not lists and any(own is None and ANSWER.search(key.lower()) for key, own in value.items())
    if inner or has_failed or is_null:
        return max(inner, key=len, default=None)
    if all(isinstance(label, str) for label in value.values()):
        return items_of(list(map(list, value.items())), named)
    return by_label if all(own is None or key in lists for key, own in value.items()) else None


def _is_unlike_a_type(items: list[Item]) -> bool:
    return not any(item.label.isupper() for item in items)


def _item(given: Any, named: Mapping[str, str]) -> Item:
    if isinstance(given, list):
        is_pair = len(given) == 2 and all(isinstance(part, str) for part in given)
        return Item(given[0].strip(), clean_label(given[1])) if is_pair else Item()
    if not isinstance(given, dict):
        return Item()
    own = {plain_name(key): value for key, value in given.items()}
    if isinstance(interval := own.get("charinterval"), dict):  # LangExtract's
        own |= {plain_name(key): value for key, value in interval.items()}
    if "entity" in own and own.keys().isdisjoint(_PLAIN["label"]) and not own.keys().isdisjoint(["word", "text"]):
        own["entitygroup"] = own.pop("entity")  # the pipeline's, without aggregation

    def part(role: str) -> Any:
        keys = [plain_name(named[role])] if role in named else _PLAIN[role]
        return next((own[key] for key in keys if own.get(key) is not None), None)

    string, label, start, end = part("covered"), part("label"), whole(part("start")), whole(part("end"))
    if end is None and start is not None and (length := whole(own.get("length"))):
        end = start + length
    return Item(
        string.strip() if isinstance(string, str) else "",
        clean_label(label) if isinstance(label, str) else "",
        None if start is None or end is None else (start, end),
        given,
        "entitygroup" in own or "charinterval" in own,
        clean_label(str(source)) if isinstance(source := part("source"), str | int) else "",
    )


def _words_joined(items: list[Item]) -> Iterator[Item]:
    """Words, or pieces of words, with tags such as B-PER, as whole spans."""
    held: list[Item] = []
    if not any(
        _SURE_TAG.fullmatch(x.label) or (x.is_measured and x.label.startswith("B-")) for x in items
    ):  # E-mail and B-cell are types
        yield from items
        return
    for item in [*items, Item(label="O")]:
        is_tag = item.is_whole and item.label[:2] in _PREFIXES and len(item.label) > 2
        if held and not (is_tag and _goes_on(held[-1], item)):
            first, last = held[0], held[-1]
            place = (first.place[0], last.place[1]) if first.place and last.place else None
            words = "" if place and first.is_measured else " ".join(each.string for each in held).replace(" ##", "")
            yield first._replace(string=words.strip(), label=first.label[2:], place=place)
            held = []
        if is_tag:
            held.append(item)
        elif item.label != "O":
            yield item


def _goes_on(before: Item, item: Item) -> bool:
    gap = item.place[0] - before.place[1] if item.place and before.place else None
    is_piece = item.string.startswith("##") or (gap == 0 and item.string[:1].islower())
    return before.label[2:] == item.label[2:] and gap in (None, 0, 1) and (is_piece or item.label[0] in "IEL")
