"""What `auto` made of some records before gold taught it, beside the gold that they have."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayesseq.core.arrays import OPEN, Floats, Ints, expand, offsets_of, spell
from bayesseq.core.labelling import Spans


@dataclass(frozen=True, eq=False)
class Sheet:
    offsets: Ints
    """[record + 1]: where each record's tokens start."""
    number: Ints
    """[record]: its place in its shard."""
    readers: Ints
    """[record]: how many sources answered it."""
    words: Ints
    """[token], as are the next three."""
    gold: Ints
    is_closed: np.ndarray
    """Whether the gold lets no span go on here, though it gives no tag."""
    is_free: np.ndarray
    """Whether lessons apply. They do not where counts speak, or where no source judged."""
    spans: Spans
    """Those that a source gave or that the chain finds possible, sorted."""
    probability: Floats
    """[span], as are the next two."""
    chain: Floats
    is_chosen: np.ndarray
    voted_for: Ints
    """[vote]: the span."""
    voter: Ints
    voice: Floats

    def record_of(self, tokens: Ints) -> Ints:
        return np.searchsorted(self.offsets, tokens, side="right") - 1

    def select(self, records: Ints) -> Self:
        """That of these records alone, which are in ascending order."""
        tokens = expand(self.offsets[records], self.offsets[records + 1])
        kept = np.isin(self.record_of(self.spans[0]), records)
        (start, end, kind), votes = (column[kept] for column in self.spans), kept[self.voted_for]
        moved = np.searchsorted(tokens, start)
        return replace(
            self,
            offsets=offsets_of(np.diff(self.offsets)[records]),
            number=self.number[records],
            readers=self.readers[records],
            spans=(moved, moved + end - start, kind),
            voted_for=offsets_of(kept)[self.voted_for[votes]],
            voter=self.voter[votes],
            voice=self.voice[votes],
            **{name: getattr(self, name)[tokens] for name in ("words", "gold", "is_closed", "is_free")},
            **{name: getattr(self, name)[kept] for name in ("probability", "chain", "is_chosen")},
        )

    def gold_spans(self) -> Spans:
        """Those whose end is known."""
        gold, start = np.append(self.gold, 0), np.flatnonzero((self.gold > 0) & (self.gold % 2 == 1))
        stops = np.union1d(np.flatnonzero((gold <= 0) | (gold % 2 == 1)), self.offsets)
        end = stops[np.searchsorted(stops, start, side="right")]
        is_known = (gold[end] != OPEN) | np.append(self.is_closed, True)[end] | np.isin(end, self.offsets)
        return start[is_known], end[is_known], gold[start[is_known]] // 2

    def against_gold(self, spans: Spans) -> tuple[np.ndarray, np.ndarray]:
        """[span]: whether the gold allows it, and how many of its tokens have a gold tag."""
        (start, end, kind), (token, tag) = spans, spell(*spans)
        span, is_known = np.repeat(np.arange(len(start)), end - start), self.gold[token] != OPEN
        clashes = np.where(is_known, self.gold[token] != tag, self.is_closed[token] & (tag % 2 == 0))
        goes_on = np.append(self.gold, 0)[end] == 2 * kind + 2
        return ~goes_on & (np.bincount(span, clashes, len(start)) == 0), np.bincount(span, is_known, len(start))
