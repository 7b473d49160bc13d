"""What `aggregate` shows and writes about the sources and the doubtful records."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bayesseq.api.consensus import Consensus
    from bayesseq.quality.ratings import Estimate

_ENDS = 6
_QUICK = 20_000_000
"""Up to this many judgements times tags, rating the sources takes about a second, and is done unasked."""
_MOST_ANSWERS = 60
"""To one record. The pairs of sources grow with its square."""


def is_quick(consensus: Consensus) -> bool:
    if not consensus.in_memory:
        return False
    corpus = consensus.corpus
    answers = corpus.pair_offsets[1:] - corpus.pair_offsets[:-1]
    return int(corpus.lengths @ answers) * (2 * len(consensus.types) + 1) <= _QUICK and answers.max() <= _MOST_ANSWERS


def quality_rows(consensus: Consensus) -> Iterator[tuple[str, str]]:
    from bayesseq.support.terminal import table_lines

    agreement, ratings = consensus.agreement, list(consensus.ratings.values())
    if agreement.f1 is not None and agreement.boundary_f1 is not None:
        alpha = "" if agreement.alpha is None else f", Krippendorff's alpha {agreement.alpha:.2f}"
        scores = f"span F1 {100 * agreement.f1:.1f}, on boundaries alone {100 * agreement.boundary_f1:.1f}"
        yield "Agreement", scores + alpha
    if all(each.f1.value is None for each in ratings):
        return
    rows = [
        [
            each.source if len(each.source) <= 40 else f"{each.source[:37]}...",
            f"{each.records:,}",
            *map(_percent, (each.precision, each.recall, each.f1)),
            f"{100 * each.f1.low:.0f} to {100 * each.f1.high:.0f}",
            "; ".join(each.faults),
        ]
        for each in ratings
    ]
    hidden = len(rows) - 2 * _ENDS if len(rows) > 2 * _ENDS + 1 else 0
    shown = [*rows[:_ENDS], *rows[-_ENDS:]] if hidden else rows
    lines = table_lines(["source", "records", "precision", "recall", "F1", "interval", "kind of error"], shown, (0, 6))
    if hidden:
        lines.insert(1 + _ENDS, f"... and {hidden:,} between; --ratings FILE.csv has all")
    yield from (("Ratings", line) for line in lines)


def _percent(estimate: Estimate) -> str:
    return "-" if estimate.value is None else f"{100 * estimate.value:.0f}"
