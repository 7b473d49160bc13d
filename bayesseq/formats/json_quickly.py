"""JSON through a fast parser. That sees neither depth nor a repeated key, so what it gives must be vouched for."""

import re
from contextlib import suppress
from itertools import accumulate, pairwise
from typing import Any

import msgspec
import numpy as np

from bayesseq.support import limits

_NO_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_ESCAPED_COLON = re.compile(rb"\\u003[aA]")
_BETWEEN = re.compile(r"\}(\s*,\s*)\{")
RUN, _LONG = 2**18, 2**12
"""The characters that are parsed at once, and the bytes from which numpy counts faster than Python."""
_object = msgspec.json.Decoder(dict).decode
_objects = msgspec.json.Decoder(list[dict]).decode
_raw = msgspec.json.Decoder(list[msgspec.Raw]).decode


def _escapes(data: bytes) -> np.ndarray:
    """Where the bytes lie that a backslash escapes. In a run of backslashes, every other one is such."""
    places = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\\"))
    firsts = np.maximum.accumulate(places * (np.diff(places, prepend=-2) > 1))
    return places[(places - firsts) % 2 == 0] + 1


def depth_of(data: bytes) -> int:
    """How deep valid JSON is nested."""
    if b"\\" in data:
        codes = np.frombuffer(data, np.uint8).copy()
        codes[_escapes(data)] = 0
        data = codes.tobytes()
    marks = np.frombuffer(data.translate(None, _NO_STRUCTURE), np.uint8)
    places = np.flatnonzero(marks != ord('"'))
    brackets = marks[places[(places - np.arange(len(places))) & 1 == 0]]  # after an even number of quotes
    return int(((brackets & 2).view(np.int8) - 1).cumsum(dtype=np.int32).max(initial=0))  # that bit is set in [ and {


def _count(data: bytes, character: bytes) -> int:
    return (
        data.count(character)
        if len(data) < _LONG
        else int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))
    )


def _is_sound(data: bytes, value: Any) -> bool:
    """A repeated key loses its colon when the value is written again."""
    if 4 * len(data) > limits.RECORD_BYTES or (b"\\" in data and _ESCAPED_COLON.search(data)):
        return False
    is_short = len(data) < _LONG and data.count(b"[") + data.count(b"{") <= limits.JSON_DEPTH
    is_shallow = is_short or depth_of(data) <= limits.JSON_DEPTH
    return is_shallow and _count(msgspec.json.encode(value), b":") == _count(data, b":")


def quick_object(line: str | bytes) -> dict[str, Any] | None:
    """The object that `line` is, or `None` if that is in doubt."""
    with suppress(ValueError, RecursionError):
        data = line.encode() if isinstance(line, str) else line
        return value if _is_sound(data, value := _object(data)) else None
    return None


def quick_objects(text: str, start: int) -> tuple[list[dict[str, Any]], list[int], int] | None:
    """The next few objects of an array, how many lines after the first each starts, and where the last ends.

    It guesses that end by counting braces. The parser refuses a wrong guess.
    """
    if not (found := _BETWEEN.search(text, start + RUN)):
        return None
    first = text[start : (end := found.start() + 1)].encode(errors="replace")
    unclosed = _count(first, b"{") - _count(first, b"}")
    while unclosed > 0 and (found := _BETWEEN.search(text, end)):
        unclosed += text.count("{", end, found.start() + 1) - text.count("}", end, found.start() + 1)
        end = found.start() + 1
    with suppress(ValueError, RecursionError):
        if not unclosed and _is_sound(data := b"[%b]" % text[start:end].encode(), values := _objects(data)):
            return values, _lines_of(data, len(values)), end
    return None


def _lines_of(data: bytes, n_objects: int) -> list[int]:
    mark = b"\n" if b"\n" in data else b"\r"
    if mark not in data:
        return [0] * n_objects
    starts, end = [], 0
    for each in _raw(data):
        starts.append(data.index(b"{", end))
        end = starts[-1] + len(each)
    return list(accumulate((data.count(mark, *edges) for edges in pairwise(starts)), initial=0))
