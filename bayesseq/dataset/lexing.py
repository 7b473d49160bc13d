"""Kernels from JSON's bytes to flat arrays, so that no token becomes a Python object on the way."""

from typing import NamedTuple

import numpy as np

from bayesseq.core.arrays import Ints
from bayesseq.support.compiling import kernel

_QUOTE, _BACKSLASH, _COMMA, _COLON, _SPACE, _ZERO, _NINE, _O, _NEWLINE = b'"\\,: 09O\n'
_LIST, _LIST_END, _OBJECT, _OBJECT_END = b"[]{}"
_TOKENS, _ANNOTATIONS = (np.frombuffer(key, np.uint8) for key in (b"tokens", b"annotations"))
_DEEPEST, _FARTHEST = 20, 2**30
NO_TAGS = IS_TAG = -1


class Lexed(NamedTuple):
    """The parts of some lines. A string is given as the two edges of its bytes, without the quotes."""

    heads: np.ndarray
    """The lines, each ending in a newline, with 0 in place of "tokens" and "annotations"."""
    lines: np.ndarray
    """[line, (its tokens, its answers, the keys left in its head)]. One that was not understood has the head {}."""
    tokens: np.ndarray
    """[token, edge]"""
    answers: np.ndarray
    """[answer, (the edges of the source's name, its number of tags or `NO_TAGS`)]"""
    items: np.ndarray
    """[item, (the edges of its label, its answer, start, end)]. A tag's end is `IS_TAG`, and "O" is left out."""


def lex(data: np.ndarray, bounds: Ints) -> Lexed:
    """Each line, between its `bounds`, must be one object of valid JSON.

    It understands tokens that are strings, and answers that are lists of tags or of [start, end, "label"].
    """
    size = len(data)
    rows = (np.empty((size // least + 1, width), np.int32) for least, width in ((3, 2), (5, 3), (3, 5)))
    found = Lexed(np.empty(size + len(bounds), np.uint8), np.zeros((len(bounds) - 1, 3), np.int64), *rows)
    n_bytes, n_items = _lex(data, bounds, *found)
    n_tokens, n_answers, _ = found.lines.sum(axis=0)
    return Lexed(
        found.heads[:n_bytes], found.lines, found.tokens[:n_tokens], found.answers[:n_answers], found.items[:n_items]
    )


@kernel
def _lex(
    data: np.ndarray,
    bounds: Ints,
    heads: np.ndarray,
    lines: Ints,
    tokens: np.ndarray,
    answers: np.ndarray,
    items: np.ndarray,
) -> tuple[int, int]:
    n_bytes = n_tokens = n_answers = n_items = 0
    for line in range(len(lines)):
        before, at, depth, n_keys = (n_bytes, n_tokens, n_answers, n_items), bounds[line], 0, 0
        while 0 <= at < bounds[line + 1]:
            byte = data[at]
            end = _closing_quote(data, at) if byte == _QUOTE else at
            for copied in range(at, end + 1):
                heads[n_bytes] = data[copied] if data[copied] != _NEWLINE else _SPACE
                n_bytes += 1
            depth += (byte in (_LIST, _OBJECT)) - (byte in (_LIST_END, _OBJECT_END))
            if byte == _QUOTE:
                name = at + 1, end
            at = end + 1 if depth < _DEEPEST else -1
            n_keys += byte == _COLON
            if byte != _COLON or depth > 1:
                continue
            if _is(data, *name, _TOKENS):
                at, n_tokens = _strings(data, _next(data, at), tokens, n_tokens)
            elif _is(data, *name, _ANNOTATIONS):
                at, n_answers, n_items = _answers(data, _next(data, at), answers, n_answers, items, n_items)
            else:
                for place in range(*name):
                    at = -1 if data[place] == _BACKSLASH else at  # it may be one of those two, in other letters
                continue
            heads[n_bytes] = _ZERO
            n_bytes += 1
        if at < 0:
            (n_bytes, n_tokens, n_answers, n_items), n_keys = before, 0
            heads[n_bytes], heads[n_bytes + 1] = _OBJECT, _OBJECT_END
            n_bytes += 2
        heads[n_bytes] = _NEWLINE
        n_bytes += 1
        lines[line, 0], lines[line, 1], lines[line, 2] = n_tokens - before[1], n_answers - before[2], n_keys
    return n_bytes, n_items


@kernel
def _is(data: np.ndarray, start: int, end: int, word: np.ndarray) -> bool:
    same = end - start == len(word)
    for place in range(len(word) * same):
        same &= data[start + place] == word[place]
    return same


@kernel
def _next(data: np.ndarray, at: int) -> int:
    """Where the next value starts, or its list or object ends."""
    while data[at] <= _SPACE or data[at] == _COMMA or data[at] == _COLON:
        at += 1
    return at


@kernel
def _closing_quote(data: np.ndarray, at: int) -> int:
    at += 1
    while data[at] != _QUOTE:
        at += 1 + (data[at] == _BACKSLASH)
    return at


@kernel
def _number(data: np.ndarray, at: int) -> tuple[int, int]:
    """Where the next value starts, and the whole number that lies before it, or -1."""
    value, start = 0, at
    while _ZERO <= data[at] <= _NINE and value < _FARTHEST:
        value, at = 10 * value + data[at] - _ZERO, at + 1
    is_whole = at > start and value < _FARTHEST and (data[at] == _COMMA or data[at] <= _SPACE)
    return _next(data, at), value if is_whole else -1


@kernel
def _strings(data: np.ndarray, at: int, edges: np.ndarray, count: int) -> tuple[int, int]:
    """Add those of a list to `edges`. Gives the place after the list, or -1, and the new `count`."""
    if data[at] != _LIST:
        return -1, count
    at = _next(data, at + 1)
    while data[at] == _QUOTE:
        end = _closing_quote(data, at)
        edges[count, 0], edges[count, 1] = at + 1, end
        at, count = _next(data, end + 1), count + 1
    return at + 1 if data[at] == _LIST_END else -1, count


@kernel
def _answers(
    data: np.ndarray, at: int, answers: np.ndarray, n_answers: int, items: np.ndarray, n_items: int
) -> tuple[int, int, int]:
    """The same for the object of a record's answers."""
    if data[at] != _OBJECT:
        return -1, n_answers, n_items
    at = _next(data, at + 1)
    while data[at] == _QUOTE:
        quote = _closing_quote(data, at)
        answers[n_answers, 0], answers[n_answers, 1] = at + 1, quote
        at = _next(data, quote + 1)
        if data[at] != _LIST:
            return -1, n_answers, n_items
        at, n_tags = _next(data, at + 1), 0
        are_spans = data[at] == _LIST
        while data[at] != _LIST_END:
            start, end = n_tags, IS_TAG
            if are_spans and data[at] == _LIST:
                at, start = _number(data, _next(data, at + 1))
                at, end = _number(data, at)
            if data[at] != _QUOTE or (are_spans and min(start, end) < 0):
                return -1, n_answers, n_items
            quote = _closing_quote(data, at)
            if are_spans or quote != at + 2 or data[at + 1] != _O:
                items[n_items, 0], items[n_items, 1], items[n_items, 2] = at + 1, quote, n_answers
                items[n_items, 3], items[n_items, 4] = start, end
                n_items += 1
            at = _next(data, quote + 1)
            if not are_spans:
                n_tags += 1
            elif data[at] == _LIST_END:
                at = _next(data, at + 1)
            else:
                return -1, n_answers, n_items
        answers[n_answers, 2] = n_tags if n_tags else NO_TAGS
        at, n_answers = _next(data, at + 1), n_answers + 1
    return at + 1, n_answers, n_items
