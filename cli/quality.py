"""What `aggregate` shows and writes about the sources and the doubtful records."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from bayesseq.cli.summary import counted

if TYPE_CHECKING:
    from bayesseq.api.consensus import Consensus
    from bayesseq.metrics.intervals import Estimate

_UNKNOWN = "cannot tell"
_ENDS = 6
_QUICK = 20_000_000
"""Up to this many judgements times tags, rating the sources takes about a second, and is done unasked."""
_MOST_ANSWERS = 60
"""On one token. The pairs of sources grow with its square."""


def is_quick(consensus: Consensus) -> bool:
    """It goes by the size of the input, and never by where that lies."""
    census = consensus.decoder.data.census
    judgements = sum(n * tokens for n, tokens in enumerate(census.judges.tolist()))
    return judgements * (2 * len(consensus.types) + 1) <= _QUICK and not census.judges[_MOST_ANSWERS + 1 :].any()


def quality_rows(consensus: Consensus) -> Iterator[tuple[str, str]]:
    from bayesseq.support.terminal import table_lines

    agreement, ratings = consensus._assessment.compared.agreement, list(consensus.ratings.values())
    if agreement.f1 is not None and agreement.boundary_f1 is not None:
        f1 = f"{100 * agreement.f1:.1f} ({100 * agreement.f1_low:.1f} to {100 * agreement.f1_high:.1f})"
        yield "Agreement", f"span F1 {f1}, on boundaries alone {100 * agreement.boundary_f1:.1f}"
        if agreement.kappa is not None and agreement.alpha is not None:
            kappa = f"{agreement.kappa:.2f} ({agreement.kappa_low:.2f} to {agreement.kappa_high:.2f})"
            yield "Agreement", f"on tokens, Fleiss's kappa {kappa}, Krippendorff's alpha {agreement.alpha:.2f}"
    if all(each.f1.value is None for each in ratings):
        yield "Ratings", f"{_UNKNOWN}, as no source checks another; fully reviewed records would, as --gold or --audit"
        return
    rows = [
        [
            each.source if len(each.source) <= 40 else f"{each.source[:37]}...",
            f"{each.records:,}",
            *map(_percent, (each.precision, each.recall, each.f1)),
            _UNKNOWN if each.f1.value is None else f"{100 * each.f1.low:.0f} to {100 * each.f1.high:.0f}",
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


def audit_rows(consensus: Consensus) -> Iterator[tuple[str, str]]:
    from bayesseq.support.terminal import table_lines

    if not (quality := consensus.quality):
        return

    def shown(value: float | None, ends: tuple[float, float]) -> str:
        return _UNKNOWN if value is None else f"{100 * value:.1f} ({100 * ends[0]:.1f} to {100 * ends[1]:.1f})"

    rows = [
        [
            name,
            shown(own.precision, own.precision_interval),
            shown(own.recall, own.recall_interval),
            shown(own.f1, own.interval),
            f"{own.gold:,}",
        ]
        for name, own in (*quality.types.items(), ("all types", quality))
    ]
    yield "Audit", f"of the {counted(quality.unreviewed, 'record')} that nobody reviewed, with 95% intervals"
    yield from (("Audit", line) for line in table_lines(["type", "precision", "recall", "F1", "gold"], rows))
    yield "Audit", f"this takes your word that the {counted(quality.audited, 'audited record')} came from a random draw"
    if quality.more_records:
        yield "Audit", f"about {counted(quality.more_records, 'more record')} would halve the interval"
    else:
        yield "Audit", "more records would narrow the interval, though too few are left to halve it"


def _percent(estimate: Estimate) -> str:
    return "-" if estimate.value is None else f"{100 * estimate.value:.0f}"
