"""How each labelled string is labelled at its other mentions. It needs no second source."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesseq.core.arrays import OPEN, Floats, Ints, offsets_of
from bayesseq.core.labelling import Spans
from bayesseq.core.phrases import mentions, strings
from bayesseq.core.spans import Span
from bayesseq.dataset.corpus import Corpus

_LONGEST = 8
"""Longer strings hardly recur."""


@dataclass(frozen=True, eq=False)
class Usage:
    """A row for each judged mention of a string and each type that the string has somewhere, sorted by start.

    A mention inside a longer span is part of another name, and is not counted. One under gold counts, and has no row.
    """

    spans: Spans
    is_labelled: np.ndarray
    """Whether this mention has just that span."""
    alike: Ints
    """How many of the other mentions have."""
    others: Ints
    """How many other mentions there are."""

    @classmethod
    def of(cls, corpus: Corpus, labelled: Spans) -> Self:
        """`labelled` are flat and sorted."""
        start, end, kind = (column[labelled[1] - labelled[0] <= _LONGEST] for column in labelled)
        rows = np.column_stack([corpus.words[start], end - start, strings(corpus.words, start, end), kind])
        phrases = np.unique(rows, axis=0)
        start, end, phrase = mentions(corpus.words, corpus.offsets, phrases)
        around = np.searchsorted(labelled[0], start, side="right") - 1
        first, stop, own = (np.append(column, 0)[around] for column in labelled)
        is_exact, unjudged = (first == start) & (stop == end), offsets_of(corpus.judges == 0)
        kept = is_exact | (stop < end) & (unjudged[start] == unjudged[end])
        is_labelled, phrase = (is_exact & (own == phrases[phrase, 3]))[kept], phrase[kept]
        alike = np.bincount(phrase, is_labelled)[phrase].astype(np.int64) - is_labelled
        usage = cls((start[kept], end[kept], phrases[phrase, 3]), is_labelled, alike, np.bincount(phrase)[phrase] - 1)
        return usage[corpus.gold[usage.spans[0]] == OPEN]

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        start, end, kind = (column[rows] for column in self.spans)
        return type(self)((start, end, kind), self.is_labelled[rows], self.alike[rows], self.others[rows])

    def within(self, first: int, stop: int, types: Sequence[str]) -> dict[Span, tuple[int, int]]:
        """For the rows between these tokens, by their span counted from `first`: `alike` and `others`."""
        own = self[slice(*self.spans[0].searchsorted([first, stop]))]
        rows = np.column_stack([*own.spans, own.alike, own.others]).tolist()
        return {(a - first, b - first, types[kind]): (alike, others) for a, b, kind, alike, others in rows}

    @property
    def doubt(self) -> Floats:
        """[row]: the share of the other mentions that go against this one, with one more counted on its side."""
        return np.where(self.is_labelled, self.others - self.alike, self.alike) / (self.others + 1)
