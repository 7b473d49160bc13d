"""A long text in windows that overlap, so that a name which one window cuts is whole in the next."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from bayesseq.core.spans import Labels, Span, merge_ranges

_BREAKS = [re.compile(each) for each in (r"\n\s*\n", r"[.!?]\s+|[\u3002\uff01\uff1f\n]", r"\s+", r"\W")]
"""From the best place to cut to the worst."""


class Window(NamedTuple):
    start: int
    end: int
    first: int
    stop: int
    """It answers for the spans that begin in [first, stop). Those ranges tile the text."""


def windows_of(text: str, size: int) -> list[Window]:
    """None is longer than `size`, and neighbours share from a tenth to a quarter of that."""
    edges, start = [], 0
    while len(text) - start > size:
        edges.append((start, end := _cut(text, start + size * 3 // 4, start + size)))
        start = _cut(text, end - size // 4, end - size // 10)
    edges.append((start, len(text)))
    # The earlier window takes little of what they share, so that a span which it owns has room to end in it.
    borders = [0, *(later + (end - later) // 4 for (_, end), (later, _) in pairwise(edges)), len(text)]
    return [Window(*own, *owned) for own, owned in zip(edges, pairwise(borders), strict=True)]


def _cut(text: str, earliest: int, latest: int) -> int:
    ends = ([match.end() for match in each.finditer(text, earliest, latest)] for each in _BREAKS)
    return next((own[-1] for own in ends if own), latest)


def joined(windows: Sequence[Window], answers: Sequence[Labels | None]) -> Labels | None:
    """One answer from those of the windows. The part that a window without an answer owns is unjudged."""
    if len(windows) == 1 or not any(answers):
        return answers[0]
    spans, gaps = list[Span](), []
    for window, answer in zip(windows, answers, strict=True):
        reached = max([window.first, *(span[1] for span in spans[-1:])])
        if answer is None:
            gaps += [(reached, window.stop)] * (reached < window.stop)
        else:
            moved = ((start + window.start, end + window.start, label) for start, end, label in answer.spans)
            spans += [span for span in moved if reached <= span[0] < window.stop]
    return Labels(spans, merge_ranges(gaps))
