"""The cross-entropy of token probabilities."""

import math
import numbers
from collections import defaultdict
from collections.abc import Iterator, Mapping

from bayesseq.core.alignment import TokenGrid, on_tokens
from bayesseq.core.records import Record
from bayesseq.core.spans import Labels
from bayesseq.core.tags import tags_of
from bayesseq.support.errors import InputError, quote
from bayesseq.support.notes import Notes

FLOOR = 1e-15


def tally(gold: Record, predicted: Record) -> dict[str, list[float]]:
    """For each gold type, and "O": the number of decided gold tokens, and the sum of -ln p(gold tag).

    The tokens are the gold record's. Each takes the probabilities of the predicted token at its start.
    """
    tags = tags_of(on_tokens(gold.labels or Labels(), gold, Notes()), len(gold.words()))
    rows: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])
    for tag, given in zip(tags, _on_gold_tokens(gold, predicted), strict=True):
        if tag is not None:
            row = rows[tag[2:] or "O"]
            row[0] += 1
            row[1] -= math.log(max(FLOOR, given.get(tag, 0.0)))
    return rows


def checked_probabilities(record: Record) -> list[dict[str, float]]:
    """A record's `probabilities`, which must be there and be well formed."""
    rows = record.probabilities
    if rows is None:
        raise InputError(
            f'record {quote(record.id)} has no "probabilities". Write them with --probabilities.', record.where
        )
    if not isinstance(rows, list) or len(rows) != len(record.words()) or not all(map(_is_distribution, rows)):
        raise InputError(
            f'the "probabilities" of record {quote(record.id)} must hold one {{tag: probability}} for each '
            "token, with numbers from 0 to 1.",
            record.where,
        )
    return rows


def _is_distribution(row: object) -> bool:
    return isinstance(row, Mapping) and all(
        (type(p) is float or isinstance(p, numbers.Real)) and 0 <= float(p) <= 1 + 1e-6 for p in row.values()
    )


def _on_gold_tokens(gold: Record, predicted: Record) -> Iterator[Mapping[str, float]]:
    rows = checked_probabilities(predicted)
    if gold.text is None or gold.words() == predicted.words():
        yield from rows
        return
    grid = TokenGrid(predicted)
    for start, end in zip(*(offsets.tolist() for offsets in gold.offsets()), strict=True):
        first, stop = grid.cover(start, end)
        if first >= stop:
            yield {"O": 1.0}
        elif grid.starts[first] >= start:
            yield rows[first]
        else:  # it lies inside a predicted token, where no span can begin
            merged: dict[str, float] = defaultdict(float)
            for tag, probability in rows[first].items():
                merged[f"I{tag[1:]}" if tag != "O" else tag] += probability
            yield merged
