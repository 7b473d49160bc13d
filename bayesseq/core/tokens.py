"""Tokenising text in any script, and placing given tokens in their text."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesseq.support.errors import InputError, quote

Offsets = NDArray[np.int32]

_SHAPES = {"Lu": "X", "Lt": "X", "Ll": "x", "Lo": "o", "Lm": "o", "Nd": "d", "Mn": "", "Mc": ""}
_ASCII_TOKEN = re.compile(r"(\w+|[^\w\s])", re.UNICODE)
_LONG = 200
_WORD, _MARK = 1, 2
_ASCII_KINDS = bytes(0 if c.isspace() else _WORD if c.isalnum() or c == "_" else _MARK for c in map(chr, range(256)))
_NOT_MARKS = bytes(code for code, kind in enumerate(_ASCII_KINDS) if kind != _MARK)


@cache
def _any_script_token() -> Any:
    import regex

    # Line-break classes ID, CJ and SA are Unicode's names for the scripts written without spaces.
    unspaced = r"\p{lb=ID}\p{lb=CJ}\p{lb=SA}\p{Han}\p{Hiragana}\p{Katakana}\p{Javanese}\p{Balinese}"
    letter = rf"[[\p{{L}}\p{{N}}_]--[{unspaced}]]"
    word = rf"{letter}[{letter}\p{{M}}\u200c\u200d\u00ad]*"
    return regex.compile(rf"({word}|(?![\s\x1c-\x1f])\X)", regex.VERSION1)


def tokenize(text: str) -> tuple[list[str], Offsets, Offsets]:
    """Split text into tokens, and give each one's start and end in code points.

    A token is a run of letters, digits and underscores with their combining marks, or else one
    character as a reader sees it: a punctuation mark, a joined emoji, a Chinese or Thai letter.
    """
    if len(text) > _LONG and text.isascii():
        return _tokenize_in_arrays(text)
    parts = (_ASCII_TOKEN if text.isascii() else _any_script_token()).split(text)
    edges = np.fromiter(map(len, parts), np.int32, len(parts)).cumsum(dtype=np.int32)
    return parts[1::2], edges[:-1:2].copy(), edges[1::2].copy()


def _tokenize_in_arrays(text: str) -> tuple[list[str], Offsets, Offsets]:
    kinds = np.frombuffer(f" {text} ".encode().translate(_ASCII_KINDS), dtype=np.uint8)
    apart = (kinds[:-1] & kinds[1:] & _WORD) == 0
    starts, ends = ((apart & (side != 0)).nonzero()[0].astype(np.int32) for side in (kinds[1:], kinds[:-1]))
    for mark in set(text.encode().translate(None, _NOT_MARKS).decode()):
        text = text.replace(mark, f" {mark} ")
    return text.split(), starts, ends


def locate(tokens: Sequence[str], text: str) -> tuple[Offsets, Offsets]:
    """The start and end of each token in `text`, found from left to right."""
    starts = np.empty(len(tokens), dtype=np.int32)
    ends = np.empty(len(tokens), dtype=np.int32)
    position = 0
    for index, token in enumerate(tokens):
        start = text.find(token, position) if token else -1
        if start < 0:
            raise InputError(
                f"token {index} ({quote(token)}) is not in the text after offset {position}. "
                'Make "tokens" match "text", or give only one of them.'
            )
        position = start + len(token)
        starts[index], ends[index] = start, position
    return starts, ends


def composed(text: str) -> str:
    """`text` in Unicode's composed form, so that both spellings of an accent compare equal."""
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def shape_of(word: str) -> str:
    """The kinds of a word's first 30 characters, as in "Xxxx-dd". Saved models and taggers depend on it."""
    return "".join([_SHAPES.get(unicodedata.category(character), character) for character in word[:30]])


def short_shape_of(word: str) -> str:
    """Its shape with each run cut to one character, as in "Xx-d"."""
    return "".join([kind for kind, _ in groupby(shape_of(word))])


def same_tokens(left: Sequence[str], right: Sequence[str]) -> bool:
    """Whether two token lists are equal, however their accents are encoded."""
    return left == right or list(map(composed, left)) == list(map(composed, right))


def squeezed(text: str) -> str:
    """`text` without white space and with composed accents: what its copies and tokenisations have in common."""
    return composed("".join(text.split()))
