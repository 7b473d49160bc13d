"""What a model's answer says: the items in its JSON, its inline tags or its lines. `finding` places them."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from bayesseq.core.tags import clean_label
from bayesseq.core.tokens import squeezed
from bayesseq.formats.values import first_item, plain_name, whole

ANSWER = re.compile(r"entit|span|extraction|predict|mention|^(?:ents|ner|labels?|annotations?|answer|results?)$")
NAMES = {
    "covered": "text entity string span mention word name extraction_text value",
    "label": "label type entity_type entity_group category tag class extraction_class",
    "start": "start start_pos start_char char_start start_offset begin_offset begin start_index start_idx offset",
    "end": "end end_pos end_char char_end end_offset end_index end_idx",
    "source": "annotator annotator_id worker worker_id user",
}
"""For each part of an item, its usual keys. `--column` names another."""
_PLAIN = {role: [plain_name(name) for name in names.split()] for role, names in NAMES.items()}
_BRACKET, _JSON_START, _MOST_BRACKETS = re.compile(r"[\[{]"), re.compile(r'[\[{\s]+"'), 20
_THOUGHTS = re.compile(r"\A\s*<(think|thinking|reasoning)>.*?(?:</\1>|\Z)", re.DOTALL)
_TAG = re.compile(r"<(/?)([^\W\d][\w. -]{0,60}?)((?:\s+[\w-]+\s*=\s*[\"'][^\"'<>]*[\"'])*+)\s*>")
_NAMED = re.compile(r"\b(?:type|label|class|category)\s*=\s*[\"']([^\"']+)", re.IGNORECASE)
_WRAPPERS = frozenset({"answer", "output", "result", "response", "text", "sentence", "entities", "root", "p", "br"})
_LINK = re.compile(r"\[([^\[\]\n]{1,999})\]\(([^\W\d][\w -]{0,60})\)")
_LINE = re.compile(r"(?:[-*•#]+|\d+\.)?[ \t*`]*+([^:\n*`]{1,80})[*`]*+:[ \t*`]*+(.*)")
_BULLET = re.compile(r"(?:[-*•]|\d+\.)\s+(.*)")
_NOTHING = frozenset({"", "none", "na", "null", "nil", "empty", "noentities", "nonefound", "noentitiesfound"})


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


def items_in(value: Any, text: str | None, named: Mapping[str, str]) -> list[Item] | None:
    """`None` if it is no answer about `text`. `named` has the keys that the user chose."""
    if isinstance(value, str):
        return _in_prose(_THOUGHTS.sub("", value), text, named)
    if isinstance(value, dict):
        inner = next((value[key] for key in value if ANSWER.search(key.lower())), None)
        if isinstance(inner, list | dict) and not isinstance(first_item(inner), str):
            return items_in(inner, text, named)
        if (one := _item(value, named)).is_whole:
            return [one]
        if all(strings is None or isinstance(strings, list) for strings in value.values()):
            value = [[string, label] for label, strings in value.items() for string in strings or ()]
        elif value.keys().isdisjoint(["error", "refusal"]) and all(isinstance(label, str) for label in value.values()):
            value = list(map(list, value.items()))
    return list(_words_joined([_item(each, named) for each in value])) if isinstance(value, list) else None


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
    """A tagger's pieces of words, with tags such as B-PER, as whole spans."""
    held = None
    for item in items:
        if item.label == "O" and item.place:
            continue
        role, label = item.label[:2], item.label[2:]
        if not (item.is_measured and item.place and role in ("B-", "I-", "E-", "S-", "L-", "U-")):
            yield item
        elif held and held.place and held.label == label and 0 <= item.place[0] - held.place[1] <= (role[0] in "IEL"):
            held = held._replace(place=(held.place[0], item.place[1]))
        else:
            yield from [held] if held else []
            held = item._replace(string="", label=label)
    yield from [held] if held else []


def _in_prose(reply: str, text: str | None, named: Mapping[str, str]) -> list[Item] | None:
    """The first JSON that names spans; or else tags or lines. An empty JSON must stand alone or in a code fence."""
    if text is not None and (marked := _marked(reply, text)) is not None:
        return marked
    empty, position = None, 0
    for _ in range(_MOST_BRACKETS):
        if not (bracket := _BRACKET.search(reply, position)):
            break
        try:
            value, position = json.JSONDecoder().raw_decode(reply, bracket.start())
            items = items_in(value, None, named)
        except (ValueError, RecursionError):
            if _JSON_START.match(reply, bracket.start()) and not _LINE.fullmatch(reply[: bracket.start()].strip()):
                return None  # it was cut off
            position = bracket.end()
            continue
        before = reply[: bracket.start()].strip()
        if any(item.is_whole for item in items or ()):
            return items
        if items == [] and (value or not before or before.endswith(("```", "```json"))):
            empty = items
    return empty if empty is not None or text is None else _by_line(reply, text)


def looks_marked(reply: str) -> bool:
    """For a reply whose text is not yet known."""
    return bool(_LINK.search(reply) or ("</" in reply and _TAG.search(reply)) or _LINE.match(reply.strip()))


def _marked(reply: str, text: str) -> list[Item] | None:
    """The text repeated, with <PER>Ana</PER> or [Ana](PER) in it. Marks that the text itself has are part of it."""
    from rapidfuzz.distance import Indel

    reply = _LINK.sub(lambda m: m[0] if m[0] in text else f'<span label="{m[2]}">{m[1]}</span>', reply)
    parts, opened, found, length, position = [], list[tuple[str, str, int]](), [], 0, 0
    for tag in _TAG.finditer(reply):
        if tag[0] in text:
            continue
        parts.append(reply[position : tag.start()])
        name, length, position = tag[2].strip(), length + len(parts[-1]), tag.end()
        if name in _WRAPPERS and not tag[3]:
            continue
        if not tag[1]:
            opened.append((name.lower(), named[1] if (named := _NAMED.search(tag[3])) else name, length))
        elif opened and opened[-1][0] == name.lower():
            found.append((*opened.pop()[1:], length))
        else:
            return [Item()]
    plain = "".join([*parts, reply[position:]])
    bare, wanted = (squeezed(each) for each in (re.sub(r"```\w*", "", plain), text))
    if not found:
        return [] if bare.strip("\"'") == wanted.strip("\"'") and not opened else None
    is_only_a_list = len(bare) == sum(len(squeezed(plain[a:b])) for _, a, b in found)
    is_cut_off = wanted.startswith(bare) and any(map(str.isalnum, wanted[len(bare) :])) and not is_only_a_list
    if opened or is_cut_off:
        return [Item()]
    start = plain.find(text)
    blocks = (
        [(start, 0, len(text))] if start >= 0 else Indel.opcodes(plain[: 2**15], text[: 2**15]).as_matching_blocks()
    )

    def place(first: int, stop: int) -> tuple[int, int] | None:
        return next(((first - a + b, stop - a + b) for a, b, size in blocks if a <= first and stop <= a + size), None)

    return [Item(plain[a:b].strip(), clean_label(label), place(a, b)) for label, a, b in found]


def _by_line(reply: str, text: str) -> list[Item] | None:
    """Lines such as "PER: Ana, Bo", a label with bullets under it, or "Ana: PER"."""
    items, label, is_answer, loose = list[Item](), "", False, squeezed(text).casefold()

    def occurs(string: str) -> bool:
        return bool(string) and squeezed(string).casefold() in loose

    for line in map(str.strip, reply.splitlines()):
        if match := _LINE.fullmatch(line):
            label, listed = clean_label(match[1]), match[2]
        elif label and (match := _BULLET.fullmatch(line)):
            listed = match[1]
        else:
            continue
        strings = [each.strip(" \t\"'`*[]") for each in re.split(r"[,;|、，]", listed.removesuffix("."))]
        if plain_name(listed) in _NOTHING and not any(map(occurs, filter(str.isalnum, strings))):
            is_answer = is_answer or (bool(listed.strip()) and label.lower() != "error")
        elif occurs(label) and label in text and len(strings) == 1 and not occurs(strings[0]):
            items.append(Item(label, clean_label(strings[0])))
        elif len(label.split()) <= 3 and label.lower() not in (*_WRAPPERS - {"entities"}, "input"):
            items += [Item(string, label) for string in strings if plain_name(string) not in _NOTHING or occurs(string)]
    return items if items or is_answer else None
