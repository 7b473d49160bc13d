"""Strict and relaxed span F1."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from bayesseq.core.spans import Range, Span, merge_ranges
from bayesseq.metrics.pairs import Pair

PREDICTED, PRECISE, GOLD, FOUND = range(4)
"""The columns of a tally: predicted spans and their credit, gold spans and theirs."""


def tally(pair: Pair, relaxed: bool) -> dict[str, list[float]]:
    """For each type in `pair`, its four columns.

    Strict: a span earns 1 if the other side has exactly that span. Relaxed: it earns the share of its
    tokens that lie in a span of the same type on the other side.
    """
    gold, predicted = pair.on_tokens() if relaxed else (pair.gold, pair.predicted)
    credit = _shares if relaxed else _matches
    rows: dict[str, list[float]] = defaultdict(lambda: [0.0] * 4)
    for column, spans, others in ((PREDICTED, predicted, gold), (GOLD, gold, predicted)):
        for (_, _, label), earned in zip(spans, credit(spans, others), strict=True):
            rows[label][column] += 1
            rows[label][column + 1] += earned
    return rows


def _matches(spans: Sequence[Span], others: Sequence[Span]) -> Iterator[float]:
    known = set(others)
    return (span in known for span in spans)


def _shares(spans: Sequence[Span], others: Sequence[Span]) -> Iterator[float]:
    by_label: dict[str, list[Range]] = defaultdict(list)
    for start, end, label in others:
        by_label[label].append((start, end))
    covers = {label: _Cover(ranges) for label, ranges in by_label.items()}
    for start, end, label in spans:
        cover = covers.get(label)
        yield (cover.before(end) - cover.before(start)) / (end - start) if cover else 0.0


class _Cover:
    """The union of some ranges."""

    def __init__(self, ranges: list[Range]) -> None:
        self.starts, self.ends = zip(*merge_ranges(ranges), strict=True)
        self.sizes = [0, *accumulate(end - start for start, end in zip(self.starts, self.ends, strict=True))]

    def before(self, position: int) -> int:
        """How many covered positions lie before `position`."""
        begun = bisect_right(self.starts, position)
        return self.sizes[begun] - max(0, self.ends[begun - 1] - position) if begun else 0


def rates(tallies: NDArray[np.float64]) -> tuple[NDArray[np.float64], ...]:
    """Precision, recall and F1 from tallies on the last axis. A rate over no spans is 0, as in seqeval."""
    precision = tallies[..., PRECISE] / np.maximum(tallies[..., PREDICTED], 1)
    recall = tallies[..., FOUND] / np.maximum(tallies[..., GOLD], 1)
    return precision, recall, 2 * precision * recall / np.maximum(precision + recall, 1e-300)


def f1_score(pairs: Sequence[Pair], relaxed: bool = False) -> float:
    """The F1 over all types."""
    rows = [row for pair in pairs for row in tally(pair, relaxed).values()]
    return float(rates(np.array(rows).reshape(-1, 4).sum(axis=0))[2])
