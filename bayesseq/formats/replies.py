"""A model's answer as it wrote it: JSON amid prose, the text with tags in it, or a line for each label."""

import ast
import json
import re
import warnings
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from bayesseq.core.tags import clean_label
from bayesseq.core.tokens import squeezed
from bayesseq.formats.items import Item, has_whole, items_of
from bayesseq.formats.values import plain_name

_THOUGHTS = re.compile(r"\A.*</(?:think|thinking|reasoning)>|\A\s*<(?:think|thinking|reasoning)>.*", re.DOTALL)
_BRACKET, _DATA_START, _MOST_MISSES = re.compile(r"[\[{]"), re.compile(r"""[\[{(\s]+["']"""), 20
_LONGEST_ALIGNED = 2**15

_TAG = re.compile(r"<(/?)([^\W\d][\w. -]{0,60}?)((?:\s+[\w-]+\s*=\s*[\"'][^\"'<>]*[\"'])*+)\s*>")
_NAMED = re.compile(r"\b(?:type|label|class|category)\s*=\s*[\"']([^\"']+)", re.IGNORECASE)
_LINK = re.compile(r"\[([^\[\]\n]{1,999})\]\(([^\W\d][\w -]{0,60})\)")
_ABOUT_THE_REPLY = frozenset(
    {"answer", "output", "result", "response", "input", "text", "sentence", "root", "p", "br"}
    | {"note", "notes", "reason", "reasoning", "explanation", "error"}
)
"""Names of tags and of lines that are no labels."""

_BULLET = re.compile(r"(?:[-*•]|\d+\.)\s+")
_MARKDOWN = re.compile(r"^#+|\*\*|^```\w*|`")
_LABEL = re.compile(r"[^\W\d][\w/&-]*(?: [\w/&-]+){0,2}")
_PAIR = re.compile(r"([^:]{1,200}?)(?::| - | \((?=[^()]*\)$))(.*)|\|([^|]+)\|([^|]+)\|.*")
_NOTHING = re.compile(r"(?:none(?:found)?|na|null|nil|empty|(?:thereare)?no(?:named)?entities(?:were|are)?(?:found)?)")


def items_in(value: Any, text: str | None, named: Mapping[str, str]) -> list[Item] | None:
    """`None` if it is no answer. Without the `text`, only JSON is looked for."""
    if not isinstance(value, str):
        return items_of(value, named)
    reply = _THOUGHTS.sub("", value, count=1)
    if text is not None and (marked := _marked(reply, text)) is not None:
        return _without_echo(marked, text)
    found = _in_data(reply, named)
    return found if found is not None or text is None else _without_echo(_by_line(reply, text), text)


def _without_echo(items: list[Item] | None, text: str) -> list[Item] | None:
    """A whole sentence after a heading, or inside a tag, is the text repeated."""
    if not items or len(text.split(maxsplit=3)) < 4:
        return items
    whole = plain_name(text)
    return [item for item in items if 2 * len(item.string) < len(whole) or plain_name(item.string) != whole] or None


def looks_marked(reply: str) -> bool:
    """For a reply whose text is not yet known."""
    return bool(_LINK.search(reply) or ("</" in reply and _TAG.search(reply)) or re.match(r"\W*\w[\w *]*:\s", reply))


def _in_data(reply: str, named: Mapping[str, str]) -> list[Item] | None:
    """Every JSON or Python value that names spans. One that repeats all the strings before it corrects them."""
    found, strings, is_empty, position, misses = list[Item](), set[str](), False, 0, 0
    while misses < _MOST_MISSES and (bracket := _BRACKET.search(reply, position)):
        before = reply[max(bracket.start() - 99, 0) : bracket.start()].strip()
        value, position = _value_at(reply, bracket.start())
        if value is None and _DATA_START.match(reply, bracket.start()):
            return [Item()]  # it was cut off
        items = items_of(value, named)
        if items and has_whole(items):
            own = {item.string for item in items}
            if (isinstance(value, list) or len(items) > 1) and not strings.isdisjoint(own):
                if not strings <= own:
                    return [Item()]  # it may add to them, or withdraw some
                found = []
            found += items
            strings.update(item.string for item in items if item.string)
            continue
        # An empty list in prose may be a slip of the pen.
        is_empty |= items == [] and bool(value or not before or before.endswith(("```", "```json", ">")))
        misses += 1
    return found if found or is_empty else None


def _value_at(reply: str, start: int) -> tuple[Any, int]:
    """With the place after it. Python's syntax covers single quotes, tuples and a trailing comma."""
    with suppress(ValueError, RecursionError):
        return json.JSONDecoder().raw_decode(reply, start)
    closing = "]" if reply[start] == "[" else "}"
    for end in (reply.rfind(closing) + 1, reply.find(closing, start) + 1) if _DATA_START.match(reply, start) else ():
        with (
            suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
            warnings.catch_warnings(action="ignore"),
        ):
            return json.loads(json.dumps(ast.literal_eval(reply[start:end]))), end
    return None, start + 1


def _marked(reply: str, text: str) -> list[Item] | None:
    """The text repeated, with <PER>Ana</PER> or [Ana](PER) in it."""
    plain, found, is_balanced = _without_marks(reply, text)
    bare, wanted = (squeezed(each).strip("\"'") for each in (re.sub(r"```\w*", "", plain), text))
    if not found:
        return [] if bare == wanted and is_balanced else None
    if not any(squeezed(plain[a:b]).casefold() in wanted.casefold() for _, a, b in found[:20]):
        return None  # the tags part the reply, and mark no spans
    is_only_a_list = len(bare) == sum(len(squeezed(plain[a:b])) for _, a, b in found)
    if not is_balanced or (
        wanted.startswith(bare) and any(map(str.isalnum, wanted[len(bare) :])) and not is_only_a_list
    ):
        return [Item()]  # it was cut off
    from rapidfuzz.distance import Indel

    blocks = [(plain.find(text), 0, len(text))]
    if text not in plain:
        blocks = list(map(tuple, Indel.opcodes(plain[:_LONGEST_ALIGNED], text[:_LONGEST_ALIGNED]).as_matching_blocks()))  # type: ignore[arg-type]

    def place(first: int, stop: int) -> tuple[int, int] | None:
        here, there, size = blocks[max(bisect_right(blocks, (first + 1,)) - 1, 0)]
        return (first - here + there, stop - here + there) if here <= first and stop <= here + size else None

    return [Item(plain[a:b].strip(), clean_label(label), place(a, b)) for label, a, b in found]


def _without_marks(reply: str, text: str) -> tuple[str, list[tuple[str, int, int]], bool]:
    """The reply; each label with its place in that; and whether all tags were closed. The text's own marks stay."""
    own = {match[0] for pattern in (_TAG, _LINK) for match in pattern.finditer(text)}
    reply = _LINK.sub(lambda link: link[0] if link[0] in own else f'<span label="{link[2]}">{link[1]}</span>', reply)
    parts, opened, found, length, position, is_balanced = [], list[tuple[str, str, int]](), [], 0, 0, True
    for tag in (tag for tag in _TAG.finditer(reply) if tag[0] not in own):
        parts.append(reply[position : tag.start()])
        name, length, position = tag[2].strip(), length + len(parts[-1]), tag.end()
        if not name.isupper() and name.lower() in (*_ABOUT_THE_REPLY, "entities") and not tag[3]:
            continue
        if not tag[1]:
            opened.append((name.lower(), named[1] if (named := _NAMED.search(tag[3])) else name, length))
        elif opened and opened[-1][0] == name.lower():
            found.append((*opened.pop()[1:], length))
        else:
            is_balanced = False
    return "".join([*parts, reply[position:]]), found, is_balanced and not opened


def _by_line(reply: str, text: str) -> list[Item] | None:
    """Lines such as "PER: Ana, Bo" or "Ana (PER)". It found nothing only if every line says so."""
    items, says_none, is_clear, loose = list[Item](), False, True, squeezed(text).casefold()

    def occurs(string: str) -> bool:
        return bool(string) and squeezed(string).casefold() in loose

    for left, right in _pairs_of_lines(reply):
        if left.lower() in _ABOUT_THE_REPLY and left not in text:
            is_clear &= occurs(right)
        elif right == "[]" or right == "-" or (_NOTHING.fullmatch(plain_name(right)) and right not in text.split()):
            says_none |= not left or _LABEL.fullmatch(left) is not None
        elif left in text and _LABEL.fullmatch(right) and not occurs(right):
            items.append(Item(left, clean_label(right)))
        elif 2 * len(right) > len(text) and plain_name(right) == plain_name(text) and " " in text.strip():
            continue
        elif _LABEL.fullmatch(left) and left.lower() != "entities":
            items += [Item(string, clean_label(left)) for string in _listed(right, text)]
        else:
            is_clear = False
    return items if items or (says_none and is_clear) else None


def _pairs_of_lines(reply: str) -> Iterator[tuple[str, str]]:
    """Each line's two sides. A bullet's left side is the heading above it, and "Entity:" pairs up with "Type:"."""
    heading = entity = ""
    for given in map(str.strip, reply.splitlines()):
        bullet = _BULLET.match(given)
        line = _MARKDOWN.sub("", given[bullet.end() if bullet else 0 :]).strip()
        match = _PAIR.fullmatch(line)
        left, right = (side.strip(" \t\"')") for side in match.groups() if side is not None) if match else ("", line)
        if not line or set(line) <= set("|-: "):
            continue
        if (match and not right) or (not match and given.startswith(("#", "**"))):
            heading = left or line
        elif match and left.lower() in ("entity", "mention", "span"):
            entity = right
        elif match and left.lower() in ("type", "label", "category") and entity:
            yield right, entity
        elif match and bullet and _LABEL.fullmatch(heading) and ":" not in line and not right.isupper():
            yield heading, left  # the rest describes it
        elif match and not (bullet and heading.isupper()):
            yield left, right
        else:
            yield heading if bullet else "", line


def _listed(listed: str, text: str) -> list[str]:
    """The strings of a list. A comma belongs to one as in "Acme, Inc." or "1,000"."""
    strings: list[str] = []
    for piece in re.split(r"[;|]" if ";" in listed else r"[|、，]|,(?!\d{3}\b)", listed):
        piece = piece.strip(" \t\"'[]")
        is_ending = strings and piece.endswith(".") and len(piece) < 5 and f"{strings[-1]}, {piece}" in text
        strings.append(
            f"{strings.pop()}, {piece}" if is_ending else piece if piece.count(".") > 1 else piece.removesuffix(".")
        )
    return [string for string in strings if string]
