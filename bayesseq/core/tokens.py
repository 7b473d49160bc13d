"""Tokenising text in any script, and placing given tokens in their text."""

import unicodedata
from collections.abc import Sequence
from functools import cache
from itertools import chain, groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesseq.support.errors import InputError, quote

Offsets = NDArray[np.int32]

_SHAPES = {"Lu": "X", "Lt": "X", "Ll": "x", "Lo": "o", "Lm": "o", "Nd": "d", "Mn": "", "Mc": ""}
_IS_SOLID = np.array([not chr(code).isspace() for code in range(0x3002)])
"""By code point. No white space comes after the last."""
_LONGEST_REMEMBERED = 40


@cache
def _token_pattern() -> Any:
    import regex

    # Line-break classes ID, CJ and SA are Unicode's names for the scripts written without spaces.
    unspaced = r"\p{lb=ID}\p{lb=CJ}\p{lb=SA}\p{Han}\p{Hiragana}\p{Katakana}\p{Javanese}\p{Balinese}"
    letter = rf"[[\p{{L}}\p{{N}}_]--[{unspaced}]]"
    return regex.compile(rf"{letter}[{letter}\p{{M}}\u200c\u200d\u00ad]*|\X", regex.VERSION1)


class _Tokens(dict[str, tuple[str, ...]]):
    """The tokens of each stretch of text between spaces. The pattern is slow, and most stretches recur."""

    def __missing__(self, stretch: str) -> tuple[str, ...]:
        tokens = (stretch,) if stretch.isascii() and stretch.isalnum() else tuple(_token_pattern().findall(stretch))
        if len(self) > 2**17:
            self.clear()
        return self.setdefault(stretch, tokens) if len(stretch) <= _LONGEST_REMEMBERED else tokens


_tokens_of = _Tokens().__getitem__


def words_in(text: str) -> list[str]:
    """The tokens of `tokenize`, without their places."""
    return list(chain.from_iterable(map(_tokens_of, text.split())))


def tokenize(text: str) -> tuple[list[str], Offsets, Offsets]:
    """Split text into tokens, and give each one's start and end in code points.

    A token is a run of letters, digits and underscores with their combining marks, or else one
    character as a reader sees it: a punctuation mark, a joined emoji, a Chinese or Thai letter.
    """
    tokens = words_in(text)
    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), dtype=np.uint32)
    places = _IS_SOLID.take(codes, mode="clip").nonzero()[0].astype(np.int32)  # the tokens cover just these
    lengths = np.fromiter(map(len, tokens), np.int32, len(tokens))
    starts = places.take(lengths.cumsum() - lengths)
    return tokens, starts, starts + lengths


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


@cache
def _kind_of(character: str) -> str:
    return _SHAPES.get(unicodedata.category(character), character)


def shape_of(word: str) -> str:
    """The kinds of a word's first 30 characters, as in "Xxxx-dd". Saved models and taggers depend on it."""
    return "".join(map(_kind_of, word[:30]))


def short_shape_of(word: str) -> str:
    """Its shape with each run cut to one character, as in "Xx-d"."""
    return "".join([kind for kind, _ in groupby(shape_of(word))])


def same_tokens(left: Sequence[str], right: Sequence[str]) -> bool:
    """Whether two token lists are equal, however their accents are encoded."""
    return left == right or list(map(composed, left)) == list(map(composed, right))


def spell(tokens: Sequence[str], text: str) -> bool:
    """Whether the tokens hold just the characters of `text`, white space aside."""
    return "".join("".join(tokens).split()) == "".join(text.split())


def squeezed(text: str) -> str:
    """`text` without white space and with composed accents: what its copies and tokenisations have in common."""
    return composed("".join(text.split()))
