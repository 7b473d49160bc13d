"""The table for writing rules, as `label` and `inspect` print it."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

from bayesseq.cli.summary import counted
from bayesseq.support.errors import quote

if TYPE_CHECKING:
    from bayesseq.quality.rule_table import RuleTable

_STRINGS, _WIDTH, _WRONG, _MISSED = 3, 24, 3, 2


def rule_lines(table: RuleTable, most: int) -> Iterator[str]:
    from bayesseq.support.terminal import harmless, table_lines

    if not table:
        return
    shown = dict(islice(table.items(), most))
    shares = ["coverage", "overlap", "conflicts", *["precision", "recall"] * bool(table.gold_records)]
    rows = [
        [
            name,
            f"{facts.spans:,}",
            *(_percent(getattr(facts, key)) for key in shares),
            ", ".join(f"{quote(string, _WIDTH)} {n:,}" for string, n in facts.commonest[:_STRINGS]) or "never fires",
        ]
        for name, facts in shown.items()
    ]
    yield from ["", *table_lines(["source", "spans", *shares, "commonest"], rows, (0, len(shares) + 2))]
    yield from [f"and {len(table) - len(shown):,} more; inspect --json has all"] * (len(table) > len(shown)) + [""]
    yield "Coverage is the share of its records in which a source marks something. Overlap is the share of its spans"
    yield "that another source marks too, and conflicts the share that another gives other edges or another type."
    if table.gold_records:
        gold = counted(table.gold_records, "gold record")
        yield f"Precision and recall are on {gold}, and on the types that the source looks for."
    for name, facts in shown.items():
        wrong, missed = ([row for row in facts.mistakes if bool(row["predicted"]) is kind] for kind in (True, False))
        if facts.mistakes:
            yield from ["", harmless(f"Commonest mistakes of {name}:")]
        yield from (harmless(f"  {_mistake(row)}") for row in (*wrong[:_WRONG], *missed[:_MISSED]))


def _percent(share: float | None) -> str:
    """Only none is 0%, and only all is 100%."""
    if share is None:
        return "-"
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def _mistake(row: dict[str, Any]) -> str:
    given, true = (span and f"{quote(span[0], 40)} as {span[1]}" for span in (row["predicted"], row["gold"]))
    what = f"misses {true}" if not given else f"marks {given}, where the gold has {true or 'nothing'}"
    return f"{row['count']:,} x {what} (first: record {quote(row['id'])})"
