"""A stream of JSON objects, however it is laid out: one a line, indented, or in one array."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from bayesseq.formats.json_quickly import RUN, depth_of, quick_object, quick_objects
from bayesseq.support import limits
from bayesseq.support.errors import InputError, quote
from bayesseq.support.notes import Notes

_BETWEEN = re.compile(r"[\s,\ufeff\x00\x1a\u200b]*")
_LINE = re.compile(r"[^\r\n]*")
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_TRAILING_COMMA = re.compile(rf"({_STRING.pattern})|,(?=\s*[}}\]])")
_KEY = re.compile(r'"([^"]*)"\s*:\s*(?=\{)')
_TITLE = re.compile(r"\[[^\W\d]")
PAIR = "(text, labels)"
"""The key under which a list of a text and its labels is given, so that it is an object like any other."""
_PAIR_START = re.compile(r'\[\s*"')
_NO_RECORD = 'is not a record. Each record is a JSON object, as in {"tokens": [...], "annotations": {...}}.'
_REMARK = ("#", "//", "```")
_LOOKS_LIKE_DATA = re.compile(r'"\s*:|[{}]')
_MOST_TITLE_LINES = 10
_MOST_MISSES = 20
_SKIMMED = 2**15


Skim = Callable[[list[str]], list[Any]]
"""Given some lines, it gives something for each of the first few that it knows to be one object."""


def read_objects(
    pieces: Iterator[str], name: str, notes: Notes, skim: Callable[[], Skim | None] = lambda: None
) -> Iterator[tuple[Any, str]]:
    """Yield each top-level object of the text in `pieces`, with the place where it starts.

    While there is a `skim`, each list that it gives is yielded in the place of its lines' objects.
    """
    return _Scanner(pieces, name, notes, quick_object).objects(skim)


def object_in(line: bytes, where: str) -> dict[str, Any]:
    """The one object in `line`, which is known to be JSON, checked as in a file."""
    if (data := quick_object(line)) is not None:
        return data
    try:
        return next(read_objects(iter([line.decode(errors="surrogatepass")]), where, Notes()))[0]
    except InputError as error:
        raise InputError(error.message, where) from None


def read_members(pieces: Iterator[str], name: str, notes: Notes) -> Iterator[tuple[str, dict[str, Any], str]]:
    """Yield the key, the value and the place of each member of one large object whose values are objects."""
    return _Scanner(pieces, name, notes, lambda line: None).members()


def _distinct_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise InputError(f"the key {quote(key)} occurs twice in one object. Rename or remove one.")
    return result


class _Scanner:
    def __init__(self, pieces: Iterator[str], name: str, notes: Notes, quick: Callable[[str], Any]) -> None:
        self.pieces, self.name, self.notes, self.quick = pieces, name, notes, quick
        self.text, self.position, self.line = "", 0, 1
        self.finished, self.misses, self.resting = False, 0, 0
        self.decoder = json.JSONDecoder(object_pairs_hook=_distinct_keys)

    @property
    def where(self) -> str:
        return f"{self.name}, line {self.line}"

    def objects(self, skim: Callable[[], Skim | None]) -> Iterator[tuple[Any, str]]:
        in_array, started, titles = False, False, 0
        while character := self._next_character():
            if character == "{" and in_array and (run := self._run()):
                yield from run
                started = True
            elif character == "{":
                where = self.where
                yield self._object(), where
                started = True
                while self.text.startswith("\n{", self.position):  # the usual layout, without a search
                    self.position, self.line = self.position + 1, self.line + 1
                    where = f"{self.name}, line {self.line}"
                    yield self._skimmed(skim()) or self._object(), where
            elif character == "[" and self._opens_pair():
                where, started = self.where, True
                yield self._pair(), where
            elif character == ("]" if in_array else "[") and (in_array or not _TITLE.match(self.text, self.position)):
                in_array = not in_array
                self._advance(self.position + 1)
            elif in_array and started and self.text.startswith("null", self.position):
                self.notes.repair("null in place of a record skipped", self.where)
                self._advance(self.position + 4)
            else:
                line = self._rest_of_line()
                if not line.startswith(_REMARK):
                    titles += 1
                    if started or in_array or titles > _MOST_TITLE_LINES or _LOOKS_LIKE_DATA.search(line):
                        raise InputError(f"{quote(line)} {_NO_RECORD}", self.where)
                self.notes.repair("title or comment line skipped", self.where)
                self._advance(self.position + len(line))
        if in_array:
            raise InputError("the file ends inside its array, so it was cut short. Export it again.", self.where)

    def _run(self) -> list[tuple[dict[str, Any], str]]:
        """The next objects of an array, if the fast parser can vouch for them. After a miss it rests a while."""
        self.resting -= 1
        if len(self.text) - self.position < 2 * RUN and not self.finished:
            self._read_more()
        if self.resting >= 0 or not (found := quick_objects(self.text, self.position)):
            self.resting = self.resting if self.resting >= 0 else _MOST_MISSES
            return []
        places = {lines: f"{self.name}, line {self.line + lines}" for lines in set(found[1])}
        self._advance(found[2])
        return list(zip(found[0], map(places.__getitem__, found[1]), strict=True))

    def _skimmed(self, skim: Skim | None) -> list[Any]:
        if skim is None or (end := self.text.find("\n", self.position)) < 0:
            return []
        lines = self.text[self.position : max(end, self.text.rfind("\n", end, end + _SKIMMED))].split("\n")
        if found := skim(lines):
            self.position += sum(map(len, lines[: len(found)])) + len(found) - 1
            self.line += len(found) - 1
        return found

    def _opens_pair(self) -> bool:
        if len(self.text) - self.position < 999:
            self._read_more()
        return _PAIR_START.match(self.text, self.position) is not None

    def _pair(self) -> dict[str, Any]:
        where, pair = self.where, self._object()
        if len(pair) != 2 or not isinstance(list(pair)[1], dict | list):
            raise InputError(f"{quote(pair)} {_NO_RECORD}", where)
        return {PAIR: pair}

    def members(self) -> Iterator[tuple[str, dict[str, Any], str]]:
        while self._next_character() not in ("{", ""):
            self.notes.repair("title or comment line skipped", self.where)
            line = self._rest_of_line()
            self._advance(self.position + len(line))
        self._advance(self.position + 1)
        while (character := self._next_character()) != "}":
            while not (key := _KEY.match(self.text, self.position)):
                if character != '"' or not self._read_more():
                    cause = "a key with an object is expected here" if character else "the file was cut short"
                    raise InputError(f"{cause}. Check its brackets and quotes, or export it again.", self.where)
            self._advance(key.end())
            where = self.where
            yield key.group(1), self._object(), where
        self._advance(self.position + 1)
        while self._next_character():
            line = self._rest_of_line()
            if _LOOKS_LIKE_DATA.search(line):
                raise InputError(
                    "more data follows the object that ends here. Put it in a file of its own.", self.where
                )
            self._advance(self.position + len(line))

    def _read_more(self) -> bool:
        """Grow what is held fourfold, so that a long record is parsed only a few times."""
        held = [self.text[self.position :]]
        size = len(held[0])
        if size > limits.RECORD_BYTES:
            raise self._too_large()
        wanted = min(4 * size, limits.RECORD_BYTES)
        # Never stop between the two halves of a CRLF.
        while not self.finished and (size <= wanted or (len(held) == 2 and held[-1].endswith("\r"))):
            piece = next(self.pieces, None)
            self.finished = piece is None
            held.append(piece or "")
            size += len(held[-1])
        self.text, self.position = "".join(held), 0
        return size > len(held[0])

    def _advance(self, end: int) -> None:
        text, start = self.text, self.position
        if mark := next((each for each in "\n\r" if text.find(each, start, end) >= 0), None):
            self.line += text.count(mark, start, end)
        self.position = end

    def _next_character(self) -> str:
        while True:
            between = _BETWEEN.match(self.text, self.position)
            self._advance(between.end() if between else self.position)
            if self.position < len(self.text):
                return self.text[self.position]
            if not self._read_more():
                return ""

    def _rest_of_line(self) -> str:
        while True:
            match = _LINE.match(self.text, self.position)
            line = match.group() if match else ""
            if self.position + len(line) < len(self.text) or not self._read_more():
                return line

    def _object(self) -> dict[str, Any]:
        if self.misses < _MOST_MISSES:
            end = self.text.find("\n", self.position)
            if end > 0 and (value := self.quick(self.text[self.position : end])) is not None:
                self.position, self.misses = end, 0
                return value
            self.misses += 1
        while True:
            try:
                value, end = self.decoder.raw_decode(self.text, self.position)
            except json.JSONDecodeError as error:
                if self._drop_trailing_commas(error):
                    continue
                cut_short = error.msg.startswith("Unterminated") or error.pos >= len(self.text) - 16
                problem = self._syntax_error(error)
                if cut_short and self._read_more():
                    continue
                raise problem from None
            except RecursionError:
                raise self._too_deep() from None
            except InputError as error:
                raise InputError(error.message, self.where) from None
            except ValueError:
                raise InputError("a number here has thousands of digits. Quote it.", self.where) from None
            self._check_limits(self.text[self.position : end])
            self._advance(end)
            return value

    def _drop_trailing_commas(self, error: json.JSONDecodeError) -> bool:
        """Blank the commas before closing brackets, in all that is held, if one caused `error`."""
        if self.text[error.pos : error.pos + 1] not in ("}", "]", ","):
            return False
        held = self.text[self.position :]
        mended = _TRAILING_COMMA.sub(lambda match: match.group(1) or " ", held)
        self.text, self.position = mended, 0
        return mended != held

    def _syntax_error(self, error: json.JSONDecodeError) -> InputError:
        lines_in = self.text.count("\n", self.position, error.pos)
        place = f"line {self.line + lines_in}, " if lines_in else ""
        found = self.text[error.pos : error.pos + 20]
        if not found.strip():
            cause = "the file ends in the middle of it. Complete the record, or export the file again"
        elif found[0] in "\r\n" and "control character" in error.msg:
            cause = f"line {self.line + lines_in} ends inside a string. Complete it, or write a line break as \\n"
        elif found[0] in "'\u2018\u2019\u201c\u201d":
            cause = f"at {place}column {error.colno}, {quote(found)}. JSON needs straight double quotes"
        else:
            cause = (
                f"{error.msg.removesuffix(' at').lower()} at {place}column {error.colno}, {quote(found)}. "
                "Check its brackets, commas and quotes"
            )
        return InputError(f"the record is not valid JSON: {cause}.", self.where)

    def _check_limits(self, record: str) -> None:
        size = len(record)
        if 4 * size > limits.RECORD_BYTES and len(record.encode(errors="replace")) > limits.RECORD_BYTES:
            raise self._too_large()
        may_be_deep = record.count("[") + record.count("{") > limits.JSON_DEPTH
        if may_be_deep and depth_of(record.encode(errors="replace")) > limits.JSON_DEPTH:
            raise self._too_deep()

    def _too_large(self) -> InputError:
        return InputError(
            f"the record is larger than {limits.RECORD_BYTES // 2**20} MiB, which is the limit. "
            'Split it into records that share a "doc".',
            self.where,
        )

    def _too_deep(self) -> InputError:
        return InputError(
            f"the JSON is nested more than {limits.JSON_DEPTH} deep, which is the limit. Flatten it.", self.where
        )
