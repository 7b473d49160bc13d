"""The spans found in a corpus, and their way back to its records."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bayesseq.core.arrays import Floats, Ints, spell
from bayesseq.core.records import Record
from bayesseq.core.spans import Span

Spans = tuple[Ints, Ints, Ints]
"""Starts, ends and types."""

VOTE_ACCURACY = 0.8
"""The one fixed accuracy under which the vote is a posterior. It sets probabilities, never tags."""


@dataclass(frozen=True, eq=False)
class Labelling:
    """Flat spans in corpus order, with positions counted from the start of the corpus."""

    start: Ints
    end: Ints
    type: Ints
    probability: Floats

    def __getitem__(self, index: np.ndarray | slice) -> "Labelling":
        return Labelling(self.start[index], self.end[index], self.type[index], self.probability[index])

    def moved(self, by: int) -> "Labelling":
        return Labelling(self.start + by, self.end + by, self.type, self.probability)

    def within(self, first: int, stop: int, types: Sequence[str]) -> tuple[list[Span], list[float]]:
        """The spans that start between these tokens, counted from the `first`, and their probabilities."""
        own = slice(*self.start.searchsorted([first, stop]).tolist())
        columns = self.start[own].tolist(), self.end[own].tolist(), self.type[own].tolist()
        spans = [(a - first, b - first, types[k]) for a, b, k in zip(*columns, strict=True)]
        return spans, self.probability[own].tolist()

    def path(self, n_tokens: int) -> Ints:
        """[token]: the IOB2 tag numbers."""
        tags = np.zeros(n_tokens, dtype=np.int64)
        np.put(tags, *spell(self.start, self.end, self.type))
        return tags


def spans_of(path: Ints) -> tuple[Ints, Ints, Ints]:
    """The starts, ends and types of the spans in valid IOB2 tag numbers."""
    tags = path[marked := path.nonzero()[0]]
    opens = np.flatnonzero(tags & 1)
    is_last = np.append((marked[1:] > marked[:-1] + 1) | (tags[1:] & 1 == 1), True)
    lasts = np.flatnonzero(is_last)
    return marked[opens], marked[lasts[lasts.searchsorted(opens)]] + 1, (tags[opens] - 1) >> 1


def by_record(labelling: Labelling, offsets: Ints, types: Sequence[str]) -> Iterator[tuple[list[Span], list[float]]]:
    """For each record, its spans in token indices and their probabilities."""
    bounds = np.searchsorted(labelling.start, offsets)
    base = np.repeat(offsets[:-1], np.diff(bounds))
    labels = [types[number] for number in labelling.type.tolist()]
    spans = list(zip((labelling.start - base).tolist(), (labelling.end - base).tolist(), labels, strict=True))
    probabilities = labelling.probability.tolist()
    for first, stop in pairwise(bounds.tolist()):
        yield spans[first:stop], probabilities[first:stop]


def in_record_unit(spans: Sequence[Span], record: Record) -> Sequence[Span]:
    """Spans in token indices, as the record counts: in code points if it has text."""
    if record.text is None:
        return spans
    starts, ends = record.offsets()
    return [(int(starts[start]), int(ends[end - 1]), label) for start, end, label in spans]
