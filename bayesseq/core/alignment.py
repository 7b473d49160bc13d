"""Putting spans given in code points onto tokens."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from bayesseq.core.records import Record
from bayesseq.core.spans import Labels, Range, Span, flatten, merge_ranges, overlapping, without
from bayesseq.support.notes import Notes


class TokenGrid:
    """The positions of a record's tokens in its text."""

    def __init__(self, record: Record) -> None:
        self.starts, self.ends = (offsets.data for offsets in record.offsets())
        self.size = len(record.text or "")

    def cover(self, start: int, end: int) -> tuple[int, int]:
        """The range of the tokens that share a character with [start, end). It may be empty."""
        return bisect_right(self.ends, start), bisect_left(self.starts, end)

    def with_space(self, first: int, stop: int) -> tuple[int, int]:
        """These tokens and the white space around them, in code points."""
        return self.ends[first - 1] if first else 0, self.starts[stop] if stop < len(self.starts) else self.size

    def split_by(self, position: int) -> int | None:
        """The token that has `position` strictly inside it, if any."""
        index = bisect_right(self.ends, position)
        return index if index < len(self.starts) and self.starts[index] < position else None

    def cutting(self, spans: Iterable[Span]) -> int:
        """How many of `spans` begin or end inside a token."""
        return sum(self.split_by(start) is not None or self.split_by(end) is not None for start, end, _ in spans)

    def exactly(self, labels: Labels) -> Labels | None:
        """`labels` in token indices, if they are flat, have no gaps and cut no token. That is the usual case."""
        starts, ends, spans, reached = self.starts, self.ends, [], 0
        for start, end, label in labels.spans:
            first = bisect_left(starts, start, reached)
            reached = bisect_right(ends, end, first)
            if first == reached or starts[first] != start or ends[reached - 1] != end:
                return None
            spans.append((first, reached, label))
        return None if labels.gaps else Labels(spans, (), (), self.scores(labels))

    def spans(self, spans: Iterable[Span]) -> list[Span]:
        """Each span as the tokens that it touches. One that touches none is left out."""
        covers = ((*self.cover(start, end), label) for start, end, label in spans)
        return [span for span in covers if span[0] < span[1]]

    def placed(self, labels: Labels) -> Labels:
        """`labels` in token indices, overlaps and all."""
        return Labels(sorted(set(self.spans(labels.spans))), *self.gaps(labels), self.scores(labels))

    def scores(self, labels: Labels) -> dict[Span, float] | None:
        return labels.scores_after(lambda span: (*self.cover(*span[:2]), span[2])) if labels.scores else None

    def gaps(self, labels: Labels) -> tuple[list[Range], list[int]]:
        """Their `gaps` and `continued`, in token indices."""
        gaps = merge_ranges(gap for edges in labels.gaps if (gap := self.cover(*edges))[0] < gap[1])
        return gaps, [self.cover(start, start)[0] for start in labels.continued]


def split_tokens(record: Record, exact: Labels | None, notes: Notes) -> None:
    """Split tokens at the span boundaries that must come out exactly.

    Those are all the boundaries of `exact`, and any that more than half of the sources that mark
    some part of the token put there. Other boundaries inside a token later widen to its edge.
    """
    if record.text is None:
        return
    grid = TokenGrid(record)
    votes = Counter(cut for labels in record.annotations.values() for cut in _inner_cuts(labels, grid))
    cuts = {position for position, _ in _inner_cuts(exact, grid)} if exact else set()
    if votes:
        _warn_of_decomposed_text(record, grid, notes)
        steps = np.zeros(len(grid.starts) + 1, dtype=np.int32)
        for labels in record.annotations.values():
            for start, end in merge_ranges(span[:2] for span in grid.spans(labels.spans)):
                steps[start] += 1
                steps[end] -= 1
        marked_by = steps.cumsum()
        cuts.update(position for (position, token), count in votes.items() if 2 * count > marked_by[token])
    if cuts:
        added = np.fromiter(cuts, np.int32, len(cuts))
        starts, ends = (np.sort(np.concatenate([offsets, added])) for offsets in record.offsets())
        record.starts, record.ends = starts, ends
        record.tokens = [record.text[a:b] for a, b in zip(starts.tolist(), ends.tolist(), strict=True)]
        notes.repair("word split at a span boundary inside it", record.where, len(cuts))


def _inner_cuts(labels: Labels, grid: TokenGrid) -> set[tuple[int, int]]:
    """(position, token) for each span boundary that falls inside a token."""
    if grid.exactly(labels):
        return set()
    edges = (position for start, end, _ in labels.spans for position in (start, end))
    return {(position, token) for position in edges if (token := grid.split_by(position)) is not None}


def _warn_of_decomposed_text(record: Record, grid: TokenGrid, notes: Notes) -> None:
    """Spans cut words here. Say so if they would not, had the accents stayed joined to their letters."""
    text = record.text or ""
    if unicodedata.is_normalized("NFC", text):
        return
    joined = TokenGrid(Record(record.id, record.where, unicodedata.normalize("NFC", text)))
    ends = [end for labels in record.annotations.values() for _, end, _ in labels.spans]
    cut_before, cut_after = (any(g.split_by(end) is not None for end in ends) for g in (joined, grid))
    if cut_after and not cut_before:
        notes.warn(
            "spans cut words, and would fit if the text's accents were composed (NFC). "
            "Was the text changed after it was labelled?",
            record.where,
        )


def answers_on_tokens(record: Record, exact: Labels | None, notes: Notes, *, split: bool) -> dict[str, Labels]:
    """Every source's answer `on_tokens`; with `split`, after `split_tokens`."""
    answers = record.annotations
    if record.text is None:
        return {name: on_tokens(own, record, notes) if overlapping(own.spans) else own for name, own in answers.items()}
    grid = TokenGrid(record)
    placed = {name: grid.exactly(labels) for name, labels in answers.items()}
    if split and (exact or not all(placed.values())):
        split_tokens(record, exact, notes)
        if len(record.words()) > len(grid.starts):
            return answers_on_tokens(record, None, notes, split=False)
    return {name: placed[name] or on_tokens(labels, record, notes) for name, labels in answers.items()}


def on_tokens(labels: Labels, record: Record, notes: Notes) -> Labels:
    """`labels` in token indices and without overlaps."""
    spans: Sequence[Span] = flatten(labels.spans)
    dropped = len(labels.spans) - len(spans)
    if record.text is None:
        result = Labels(spans, labels.gaps, labels.continued, labels.scores) if dropped else labels
    else:
        grid = TokenGrid(record)
        covers = grid.spans(spans)
        notes.repair("span that touches no token dropped", record.where, len(spans) - len(covers))
        widened = grid.cutting(spans)
        notes.repair("span widened to whole words", record.where, widened)
        flat = flatten(sorted(covers)) if widened else covers
        dropped += len(covers) - len(flat)
        gaps, continued = grid.gaps(labels)
        result = Labels(without(flat, gaps), gaps, continued, grid.scores(labels))
    notes.repair("span dropped for a longer or earlier one of the same source over it", record.where, dropped)
    return result
