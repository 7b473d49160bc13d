"""Matching each gold record with its prediction."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from bayesseq.core.alignment import TokenGrid
from bayesseq.core.records import Record
from bayesseq.core.spans import Labels, Span, without


@dataclass(frozen=True, eq=False)
class Pair:
    """A gold record and the spans predicted for it, in the same unit of position.

    Where the gold leaves tokens open, the predicted spans are cut back to the tokens that it decides.
    """

    record: Record
    gold: Sequence[Span]
    predicted: Sequence[Span]

    @classmethod
    def of(cls, record: Record, predicted: Sequence[Span]) -> Self:
        labels = record.labels or Labels()
        kept = without(predicted, _touching(record, labels.gaps))
        return cls(record, labels.spans, kept)

    def on_tokens(self) -> tuple[Sequence[Span], Sequence[Span]]:
        """The gold and the predicted spans on the gold record's tokens. A span has every token that it touches."""
        if self.record.text is None:
            return self.gold, self.predicted
        grid = TokenGrid(self.record)
        return grid.spans(self.gold), grid.spans(self.predicted)


def _touching(record: Record, gaps: Sequence[tuple[int, int]]) -> Sequence[tuple[int, int]]:
    """`gaps` widened over the white space around them, so that a cut span ends at a token."""
    if record.text is None or not gaps:
        return gaps
    grid = TokenGrid(record)
    return [grid.with_space(*grid.cover(*gap)) for gap in gaps]
