"""Spans, and the rule that makes overlapping ones flat."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

Span = tuple[int, int, str]
"""Start, exclusive end and label."""
Range = tuple[int, int]


@dataclass(slots=True, unsafe_hash=True)
class Labels:
    """What one source, or the gold, says about one record.

    `spans` are sorted and distinct. `gaps` are the sorted ranges that were not judged; all else outside
    the spans was judged to be O. `continued` holds the starts of spans that were written as an I straight
    after a gap, and so may have begun inside it.

    It is never changed; freezing it would triple the cost of making one.
    """

    spans: Sequence[Span] = ()
    gaps: Sequence[Range] = ()
    continued: Sequence[int] = ()
    scores: Mapping[Span, float] | None = field(default=None, hash=False)
    """How sure the source is of those of its spans for which it said so."""

    def scores_after(self, move: Callable[[Span], Span]) -> dict[Span, float] | None:
        """The scores by the spans' new places. Where two spans become one, the higher stands."""
        if not self.scores:
            return None
        return {move(span): score for span, score in sorted(self.scores.items(), key=lambda item: item[1])}


def overlapping(spans: Sequence[Span]) -> bool:
    """Whether any two of the sorted `spans` share a position."""
    reached = 0
    for start, end, _ in spans:
        if start < reached:
            return True
        reached = end
    return False


def flatten(spans: Sequence[Span]) -> Sequence[Span]:
    """Drop overlaps from sorted spans: the longer wins, then the earlier, then the first label by name."""
    if not overlapping(spans):
        return spans
    in_turn = sorted(spans, key=lambda span: (span[0] - span[1], span[0], span[2]))
    return sorted(first_come(in_turn, max(end for _, end, _ in spans)))


def first_come(spans: Iterable[Span], length: int) -> Iterator[Span]:
    """Those that overlap none that was yielded before them. All lie within `length`."""
    taken = bytearray(length)
    for span in spans:
        if not (taken[span[0]] or taken[span[1] - 1]) and taken.find(1, span[0], span[1]) < 0:  # the ends are quick
            taken[span[0] : span[1]] = b"\1" * (span[1] - span[0])
            yield span


def merge_ranges(ranges: Iterable[Range]) -> list[Range]:
    """The union of `ranges`, as sorted ranges that do not touch."""
    merged: list[Range] = []
    for start, end in sorted(ranges):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def without(spans: Sequence[Span], gaps: Sequence[Range]) -> Sequence[Span]:
    """Cut the sorted `gaps` out of `spans`. A span with a gap in its middle leaves two."""
    if not gaps:
        return spans
    gap_ends = [end for _, end in gaps]
    pieces = set()
    for start, end, label in spans:
        index = bisect_right(gap_ends, start)
        while index < len(gaps) and gaps[index][0] < end:
            if start < gaps[index][0]:
                pieces.add((start, gaps[index][0], label))
            start = gaps[index][1]
            index += 1
        if start < end:
            pieces.add((start, end, label))
    return sorted(pieces)
