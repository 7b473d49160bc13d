"""Tokenising text in any script, and placing given tokens in their text."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import chain, groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesseq.core.arrays import offsets_of
from bayesseq.support.errors import InputError, quote

Offsets = NDArray[np.int32]

_SHAPES = {"Lu": "X", "Lt": "X", "Ll": "x", "Lo": "o", "Lm": "o", "Nd": "d", "Mn": "", "Mc": ""}
_IS_SOLID = np.array([not chr(code).isspace() for code in range(0x3002)])
"""By code point. No white space comes after the last."""
_IN_ASCII = re.compile(r"\w+|.")
"""What `_token_pattern` comes to there. It spares most runs the time to build that."""
_LONGEST_REMEMBERED = 40
_SPACE, _LETTER, _ALONE, _JOINING = range(1, 5)
_ROLES = np.zeros(0x110000, dtype=np.uint8)
"""By code point, once it has been met. The last role is that of marks and joiners, whose token depends on more."""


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
        tokens = tuple((_IN_ASCII if stretch.isascii() else _token_pattern()).findall(stretch))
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
    places = _IS_SOLID.take(codes_of(text), mode="clip").nonzero()[0].astype(np.int32)  # the tokens cover just these
    lengths = np.fromiter(map(len, tokens), np.int32, len(tokens))
    starts = places.take(lengths.cumsum() - lengths)
    return tokens, starts, starts + lengths


def codes_of(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), dtype=np.uint32)


class Split:
    """Many texts, tokenised at once. Places count in the texts laid end to end, with a space between each two."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.codes = codes_of(" ".join(texts))
        self.bases = offsets_of([len(text) + 1 for text in texts])
        """[text + 1]: where each starts."""
        roles = _roles_of(self.codes)
        self.is_solid, is_letter = roles != _SPACE, roles == _LETTER
        edge = np.concatenate([[True], ~(is_letter[:-1] & is_letter[1:]), [True]])[: len(roles) + 1]
        self.starts, self.ends = (np.flatnonzero(self.is_solid & k).astype(np.int32) for k in (edge[:-1], edge[1:]))
        self.ends += 1
        self.lengths = np.diff(self.starts.searchsorted(self.bases.astype(np.int32)))
        """[text]: its number of tokens."""
        self.unsure = self.bases.searchsorted(np.flatnonzero(roles == _JOINING), side="right") - 1
        """The texts, with repeats, whose tokens may differ from those of `tokenize`."""


def _roles_of(codes: NDArray[np.uint32]) -> np.ndarray:
    if not _ROLES[127]:
        _ROLES[:128] = [_role_of(chr(code)) for code in range(128)]
    if not (roles := _ROLES.take(codes)).all():
        places = np.flatnonzero(roles == 0)
        for code in np.unique(codes[places]).tolist():
            _ROLES[code] = _role_of(chr(code))
        roles[places] = _ROLES[codes[places]]
    return roles


def spaced_tokens(text: str) -> tuple[str, Offsets, Offsets]:
    """As `tokenize`, with the tokens as one string that has a space before each."""
    if len((split := Split([text])).unsure):
        tokens, starts, ends = tokenize(text)
        return " ".join(["", *tokens]), starts, ends
    sizes = split.ends - split.starts
    spaced = np.insert(split.codes[split.is_solid], np.cumsum(sizes) - sizes, ord(" "))
    return spaced.tobytes().decode("utf-32-le", "surrogatepass"), split.starts, split.ends


def _role_of(character: str) -> int:
    """It is found by trying, so that the pattern stays the one definition of a token."""
    if character.isspace():
        return _SPACE
    sizes = len(words_in(f".{character}a")), len(words_in(f"a{character}{character}a"))
    return {(2, 1): _LETTER, (3, 4): _ALONE}.get(sizes, _JOINING) if words_in(f".{character}")[0] == "." else _JOINING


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


class _Kinds(dict[int, str]):
    def __missing__(self, code: int) -> str:
        return self.setdefault(code, _SHAPES.get(unicodedata.category(chr(code)), chr(code)))


_KINDS = _Kinds()
_ASCII_KINDS = bytes(ord(_KINDS[code % 128]) for code in range(256))


def shape_of(word: str) -> str:
    """The kinds of a word's first 30 characters, as in "Xxxx-dd". Saved models and taggers depend on it."""
    return word[:30].encode().translate(_ASCII_KINDS).decode() if word.isascii() else word[:30].translate(_KINDS)


def short_shape_of(word: str) -> str:
    """Its shape with each run cut to one character, as in "Xx-d"."""
    return _without_runs(shape_of(word))


@lru_cache(maxsize=2**14)
def _without_runs(shape: str) -> str:
    return "".join([kind for kind, _ in groupby(shape)])


def same_tokens(left: Sequence[str], right: Sequence[str]) -> bool:
    """Whether two token lists are equal, however their accents are encoded."""
    return left == right or list(map(composed, left)) == list(map(composed, right))


def spell(tokens: Sequence[str], text: str) -> bool:
    """Whether the tokens hold just the characters of `text`, white space aside."""
    return "".join("".join(tokens).split()) == "".join(text.split())


def squeezed(text: str) -> str:
    """`text` without white space and with composed accents: what its copies and tokenisations have in common."""
    return composed("".join(text.split()))
