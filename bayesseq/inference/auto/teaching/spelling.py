"""Words as numbers that mean the same under any vocabulary. Saved models hold them."""

from collections.abc import Sequence
from typing import NamedTuple, Self
from zlib import crc32

import numpy as np

from bayesseq.core.arrays import Floats, Ints
from bayesseq.core.tokens import short_shape_of


def number_of(text: str) -> int:
    return crc32(text.encode("utf-8", "surrogatepass"))


class Spelling(NamedTuple):
    """Each is [word], or [token]."""

    lower: Ints
    shape: Ints
    ending: Ints
    mentions: Floats
    """How often the fit met it."""

    @classmethod
    def of(cls, vocabulary: Sequence[str], mentions: Floats) -> Self:
        """`mentions` is for the first words, which the fit knew."""
        views = (str.lower, short_shape_of, lambda word: word[-3:].lower())
        lower, shape, ending = (np.array([number_of(view(word)) for word in vocabulary], np.int64) for view in views)
        return cls(lower, shape, ending, np.pad(mentions, (0, len(vocabulary) - len(mentions))))

    def take(self, words: Ints) -> Self:
        return type(self)(self.lower[words], self.shape[words], self.ending[words], self.mentions[words])
