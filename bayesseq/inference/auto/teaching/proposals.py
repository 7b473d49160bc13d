"""The spans among which the lessons choose: the sheet's, and others that nobody gave but that gold may favour."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from bayesseq.core.arrays import Ints, span_ids
from bayesseq.core.labelling import Spans
from bayesseq.core.phrases import matches, mentions, mixed, strings
from bayesseq.inference.auto.teaching.sheet import Sheet
from bayesseq.inference.auto.teaching.spelling import Spelling
from bayesseq.inference.auto.unanimity import most


class Memory(NamedTuple):
    """What the gold has shown."""

    names: Ints
    """[name, (first word, length, string, type, gold records that have it)], sorted. Words are in lower case."""
    confusions: Ints
    """[pair, (the type that a source gave, the gold's for the same words)]"""

    @classmethod
    def of(cls, sheets: Sequence[Sheet], spelling: Spelling) -> Self:
        names, pairs = Counter[tuple[int, ...]](), set()
        for sheet in sheets:
            start, end, kind = sheet.gold_spans()
            lower = spelling.lower[sheet.words]
            rows = np.column_stack(
                [sheet.record_of(start), lower[start], end - start, strings(lower, start, end), kind]
            )
            names.update(tuple(row[1:]) for row in np.unique(rows, axis=0).tolist())
            true = dict(zip(zip(start.tolist(), end.tolist(), strict=True), kind.tolist(), strict=True))
            given = np.column_stack(sheet.spans)[sheet.voted_for].tolist()
            pairs |= {(own, true[a, b]) for a, b, own in given if true.get((a, b), own) != own}
        table = np.array([(*name, count) for name, count in sorted(names.items())], dtype=np.int64)
        return cls(table.reshape(-1, 5), np.array(sorted(pairs), dtype=np.int64).reshape(-1, 2))

    def recalled(self, sheet: Sheet, lower: Ints) -> Spans:
        """The mentions of the names that are gold in some other record."""
        start, end, row = mentions(lower, sheet.offsets, self.names)
        (string, kind, records), own = self.names[row, 2:].T, sheet.gold_spans()
        here = mixed(sheet.record_of(own[0]), strings(lower, *own[:2]), own[2])
        elsewhere = records > np.isin(mixed(sheet.record_of(start), string, kind), here)
        return start[elsewhere], end[elsewhere], kind[elsewhere]


@dataclass(frozen=True, eq=False)
class Proposals:
    spans: Spans
    """Sorted."""
    known: Ints
    """The row here of each of the sheet's spans, or -1 where the lessons do not apply to it."""
    recalled: Ints
    """The rows of the gold's names."""
    moved: tuple[Ints, Ints, Ints]
    """The rows that are a chosen span with one word more or less; which edge moved, and how; and that word's token."""
    retyped: tuple[Ints, Ints]
    """The rows that are a chosen span under another type; and its own type."""

    @classmethod
    def of(cls, sheet: Sheet, lower: Ints, memory: Memory) -> Self:
        """`lower` is [token]. No proposal touches a token that is not free."""
        start, end, kind = (column[sheet.is_chosen] for column in sheet.spans)
        move, which = np.divmod(np.arange(4 * len(start)), max(1, len(start)))
        moved = start[which] + np.array([-1, 1, 0, 0])[move], end[which] + np.array([0, 0, -1, 1])[move], kind[which]
        word, record = np.concatenate([start - 1, start, end - 1, end]), sheet.record_of(start[which])
        fits = (sheet.offsets[record] <= moved[0]) & (moved[0] < moved[1]) & (moved[1] <= sheet.offsets[record + 1])
        again, pair = matches(kind, memory.confusions[:, 0])
        parts = [
            sheet.spans,
            memory.recalled(sheet, lower),
            tuple(column[fits] for column in moved),
            (start[again], end[again], memory.confusions[pair, 1]),
        ]
        every = np.concatenate(parts, axis=1)
        is_free, row = ~most(~sheet.is_free, tuple(every)), np.full(every.shape[1], -1)
        row[is_free], size = span_ids(*every[:, is_free])
        spans = np.empty((3, size), dtype=np.int64)
        spans[:, row[is_free]] = every[:, is_free]
        known, recalled, shifted, retyped = np.split(row, np.cumsum([len(part[0]) for part in parts[:-1]]))
        return cls(
            (spans[0], spans[1], spans[2]),
            known,
            recalled[recalled >= 0],
            (shifted[shifted >= 0], move[fits][shifted >= 0], word[fits][shifted >= 0]),
            (retyped[retyped >= 0], kind[again][retyped >= 0]),
        )

    def spread(self, values: np.ndarray) -> np.ndarray:
        """[row], from `values` for the sheet's spans. The others get 0."""
        result = np.zeros(len(self.spans[0]), dtype=values.dtype)
        result[self.known[self.known >= 0]] = values[self.known >= 0]
        return result
