"""How each labelled string is labelled at its other mentions. It needs no second source."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from bayesseq.core.arrays import OPEN, Floats, Ints, expand, offsets_of
from bayesseq.core.labelling import Spans
from bayesseq.core.phrases import strings
from bayesseq.core.spans import Span
from bayesseq.dataset.codec import storable
from bayesseq.dataset.corpus import Corpus

_LONGEST = 8
"""Longer strings hardly recur."""


@storable
class Phrases(NamedTuple):
    """The distinct labelled strings of some records, sorted."""

    string: Ints
    """[phrase]: the hash of its words."""
    type: np.ndarray
    lengths: np.ndarray
    """[word]: bit n - 1 is set if a phrase of n words starts with it."""

    @classmethod
    def of(cls, corpus: Corpus, labelled: Spans) -> Self:
        start, end, kind = (column[labelled[1] - labelled[0] <= _LONGEST] for column in labelled)
        lengths = np.zeros(len(corpus.vocabulary), np.uint8)
        np.bitwise_or.at(lengths, corpus.words[start], (1 << (end - start - 1)).astype(np.uint8))
        return cls.joined([cls(strings(corpus.words, start, end), kind.astype(np.int16), lengths)])

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        columns, lengths = [], np.uint8(0)
        for part in parts:
            columns.append(part[:2])
            lengths = lengths | part.lengths
        string, kind = map(np.concatenate, zip(*columns, strict=True))
        string, kind = string[order := np.lexsort((kind, string))], kind[order]
        is_new = np.append(True, (string[1:] != string[:-1]) | (kind[1:] != kind[:-1]))[: len(string)]
        return cls(string[is_new], kind[is_new], np.asarray(lengths))

    def mentions(self, corpus: Corpus, labelled: Spans) -> "Mentions":
        """The judged ones. One inside a longer span is part of another name, and does not count."""
        start = np.flatnonzero(self.lengths[corpus.words])
        row, bit = np.nonzero(np.unpackbits(self.lengths[corpus.words[start], None], axis=1, bitorder="little"))
        start, end = start[row], start[row] + bit + 1
        start, end = start[fits := end <= corpus.offsets[corpus.record_of(start) + 1]], end[fits]
        distinct, string = np.unique(strings(corpus.words, start, end), return_inverse=True)
        first, stop = (self.string.searchsorted(distinct, side=side)[string] for side in ("left", "right"))
        start, end, phrase = np.repeat(start, stop - first), np.repeat(end, stop - first), expand(first, stop)
        around, kind = np.searchsorted(labelled[0], start, side="right") - 1, self.type[phrase].astype(np.int64)
        first, stop, own = (np.append(column, 0)[around] for column in labelled)
        is_exact, unjudged = (first == start) & (stop == end), offsets_of(corpus.judges == 0)
        kept = is_exact | (stop < end) & (unjudged[start] == unjudged[end])
        return Mentions((start[kept], end[kept], kind[kept]), phrase[kept], (is_exact & (own == kind))[kept])


@storable
class Mentions(NamedTuple):
    spans: Spans
    phrase: Ints
    is_labelled: np.ndarray


def counted(n_phrases: int, parts: Iterable[tuple[Ints, np.ndarray]]) -> np.ndarray:
    """[phrase, is labelled]: its mentions, from the last two fields of each part's `Mentions`."""
    counts = np.zeros((n_phrases, 2), np.int32)
    for phrase, is_labelled in parts:
        np.add.at(counts.ravel(), 2 * phrase + is_labelled, np.int32(1))
    return counts


@storable
@dataclass(frozen=True, eq=False)
class Usage:
    """A row for each judged mention of a string and each type that the string has somewhere, sorted by start.

    One under gold counts, and has no row.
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
        """In a corpus that is whole. `labelled` are flat and sorted."""
        found = (phrases := Phrases.of(corpus, labelled)).mentions(corpus, labelled)
        return cls.among(corpus, found, counted(len(phrases.string), [found[1:]]))

    @classmethod
    def among(cls, corpus: Corpus, found: Mentions, counts: np.ndarray) -> Self:
        """In one part. `counts` are those of all the parts."""
        own = counts[found.phrase].astype(np.int64)
        usage = cls(found.spans, found.is_labelled, own[:, 1] - found.is_labelled, own.sum(axis=1) - 1)
        return usage[corpus.gold[usage.spans[0]] == OPEN]

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        start, end, kind = (column[rows] for column in self.spans)
        return type(self)((start, end, kind), self.is_labelled[rows], self.alike[rows], self.others[rows])

    def within(self, first: int, stop: int, types: Sequence[str]) -> dict[Span, tuple[int, int]]:
        """For the rows between these tokens, by their span counted from `first`: `alike` and `others`."""
        low, high = self.spans[0].searchsorted((first, stop)).tolist()
        if low == high:
            return {}
        own = self[low:high]
        rows = np.column_stack([*own.spans, own.alike, own.others]).tolist()
        return {(a - first, b - first, types[kind]): (alike, others) for a, b, kind, alike, others in rows}

    @property
    def doubt(self) -> Floats:
        """[row]: the share of the other mentions that go against this one, with one more counted on its side."""
        return np.where(self.is_labelled, self.others - self.alike, self.alike) / (self.others + 1)
