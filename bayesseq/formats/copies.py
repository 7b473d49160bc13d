"""Copies of one text that differ in spacing, in tokenisation or in a few words, and moving labels between them."""

from collections.abc import Callable

import numpy as np

from bayesseq.core.alignment import TokenGrid
from bayesseq.core.records import Record, in_characters
from bayesseq.core.spans import Labels, Range, merge_ranges, without
from bayesseq.core.tokens import composed, locate, same_tokens, spell, squeezed, tokenize
from bayesseq.support.errors import InputError
from bayesseq.support.notes import Notes

_MOST_EDITS = 20_000
"""A diff costs its edits times the length, so this keeps it linear."""


def text_key(record: Record) -> str:
    return squeezed("".join(record.words()) if record.text is None else record.text)


def similar(one: Record, other: Record, share: float) -> bool:
    """Whether the two hold the same text, but for at most this share of the words."""
    from rapidfuzz.distance import Levenshtein

    left, right = (tokenize(composed(" ".join(r.words()) if r.text is None else r.text))[0] for r in (one, other))
    most = min(_MOST_EDITS, int(share * max(len(left), len(right))))
    return Levenshtein.distance(left, right, score_cutoff=most, score_hint=31) <= most


def relabel(record: Record, change: Callable[[Labels], Labels]) -> None:
    record.annotations = {source: change(labels) for source, labels in record.annotations.items()}
    record.labels = None if record.labels is None else change(record.labels)


def with_text(record: Record) -> Record:
    """`record` itself, after giving it its tokens with spaces between as its text, if it had none."""
    if record.text is None:
        lengths = np.fromiter(map(len, record.words()), np.int32, len(record.words()))
        ends = (lengths + 1).cumsum(dtype=np.int32) - 1
        _place(record, " ".join(record.words()), ends - lengths, ends)
    return record


def _place(record: Record, text: str, starts: np.ndarray, ends: np.ndarray) -> None:
    record.text, record.starts, record.ends = text, starts, ends
    relabel(record, lambda labels: in_characters(labels, starts, ends))


def cuts_tokens(record: Record) -> int:
    """How many spans begin or end inside a token."""
    grid = TokenGrid(record)
    answers = filter(None, [*record.annotations.values(), record.labels])
    return sum(grid.cutting(each.spans) for each in answers)


def without_text(record: Record) -> Record:
    """The inverse of `with_text`. A span gets every token that it touches."""
    relabel(record, TokenGrid(record).placed)
    record.text = record.starts = record.ends = None
    return record


def same_unit(one: Record, other: Record) -> bool:
    """Whether a position means the same in both. One of tokens alone takes the other's text, if that is enough."""
    if one.text is None and other.text is None:
        return same_tokens(one.words(), other.words())
    if one.text is not None and other.text is not None:
        return one.text == other.text
    bare, text = (one, other.text or "") if one.text is None else (other, one.text)
    if not spell(bare.words(), text):
        return False
    try:
        _place(bare, text, *locate(bare.words(), text))
    except InputError:
        return False
    return True


def move_onto(reference: Record, copy: Record, notes: Notes) -> None:
    """Give `copy` the text of `reference`, which must have one. Words that only that has are left unjudged."""
    if same_unit(reference, copy):
        return
    forward, unmatched, strays = _character_map(with_text(copy), reference)
    if not unmatched and not strays:
        notes.repair("copy of a text with other spacing, tokens or accents aligned", copy.where)
    notes.repair("token that a copy of the text lacks or spells otherwise left unjudged", copy.where, len(unmatched))
    grid = TokenGrid(reference)
    gaps, mapped = merge_ranges(grid.with_space(k, k + 1) for k in unmatched), np.flatnonzero(forward[:, 0] >= 0)

    def moved(start: int, end: int) -> Range | None:
        first, stop = mapped.searchsorted([start, end])
        return (int(forward[mapped[first], 0]), int(forward[mapped[stop - 1], 1])) if first < stop else None

    def change(labels: Labels) -> Labels:
        spans = sorted({(*edges, label) for start, end, label in labels.spans if (edges := moved(start, end))})
        notes.repair("span on words that only its own copy has dropped", copy.where, len(labels.spans) - len(spans))
        unjudged = merge_ranges([*gaps, *filter(None, (moved(*gap) for gap in labels.gaps))])
        kept, after_gap = without(spans, gaps), {end for _, end in unjudged}
        scores = labels.scores_after(lambda span: (*(moved(*span[:2]) or (0, 0)), span[2]))
        return Labels(kept, unjudged, [start for start, _, _ in kept if start in after_gap], scores)

    relabel(copy, change)
    if len(copy.words()) != len(reference.words()):
        copy.probabilities = None
    copy.text, copy.tokens, copy.starts, copy.ends = reference.text, reference.tokens, reference.starts, reference.ends


def _character_map(copy: Record, reference: Record) -> tuple[np.ndarray, list[int], int]:
    """[code point of the copy, (start, end) in the reference] or -1; and the tokens of each that have no partner."""
    here, there = copy.text or "", reference.text or ""
    forward = np.full((len(here), 2), -1)

    def pair(mine: Range, theirs: Range) -> bool:
        left, right = ([k for k in range(*part) if not t[k].isspace()] for t, part in ((here, mine), (there, theirs)))
        if [here[k] for k in left] == [there[k] for k in right]:
            forward[left] = np.array(right, dtype=np.int64)[:, None] + [0, 1]
        elif left and right and squeezed(here[slice(*mine)]) == squeezed(there[slice(*theirs)]):
            forward[left] = right[0], right[-1] + 1
        else:
            return False
        return True

    if "".join(here.split()) == "".join(there.split()):
        pair((0, len(here)), (0, len(there)))
        return forward, [], 0
    from rapidfuzz.distance import Levenshtein

    (starts, ends), (their_starts, their_ends) = ([side.tolist() for side in r.offsets()] for r in (copy, reference))
    edits = Levenshtein.editops(*([composed(word) for word in r.words()] for r in (copy, reference)), score_hint=31)
    unmatched: list[int] = []
    a = b = strays = 0
    for block in edits.as_matching_blocks():
        both = a < block.a and b < block.b
        if not (both and pair((starts[a], ends[block.a - 1]), (their_starts[b], their_ends[block.b - 1]))):
            unmatched += range(b, block.b)
            strays += block.a - a
        for k, j in zip(range(block.a, block.a + block.size), range(block.b, block.b + block.size), strict=True):
            pair((starts[k], ends[k]), (their_starts[j], their_ends[j]))
        a, b = block.a + block.size, block.b + block.size
    return forward, unmatched, strays
