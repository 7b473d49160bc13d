"""Tables and highlighted text for notebooks. Everything that a user wrote is escaped, and kept from MathJax."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

from bayesseq.core.spans import flatten

_MOST_ROWS, _MOST_RECORDS, _MOST_CHARACTERS = 60, 10, 3000


def _text(value: Any) -> str:
    shown = "" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)
    return f"<bdi>{escape(shown.encode(errors='replace').decode())}</bdi>"


def _table(header: Sequence[str], rows: Sequence[Sequence[str]], total: int) -> str:
    head = "".join(f"<th>{_text(name)}</th>" for name in header)
    body = "".join(
        "<tr>" + "".join(f'<td style="text-align:start">{cell}</td>' for cell in row) + "</tr>" for row in rows
    )
    more = f"<p>The first {len(rows):,} of {total:,}.</p>" if total > len(rows) else ""
    table = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    return f'<div class="tex2jax_ignore mathjax_ignore">{table}{more}</div>'


def table_html(rows: Sequence[Mapping[str, Any]]) -> str:
    cells = [[_text(value) for value in row.values()] for row in rows[:_MOST_ROWS]]
    return _table(list(rows[0]) if rows else [], cells, len(rows))


def records_html(records: Sequence[Mapping[str, Any]]) -> str:
    """Output records, each span with its label and probability."""
    first = records[:_MOST_RECORDS]
    keys = [key for key in ("id", "expected_errors") if first and key in first[0]]
    return _table([*keys, "text"], [[*(_text(r[key]) for key in keys), _highlighted(r)] for r in first], len(records))


def _highlighted(record: Mapping[str, Any]) -> str:
    units = record["text"] if "text" in record else [f"{token} " for token in record["tokens"]]
    spans = {(s["start"], s["end"], s["label"]): s.get("probability", 1.0) for s in record.get("spans", ())}
    flat = flatten(sorted(spans))
    parts, position = [], 0

    def piece(start: int, end: int) -> str:
        return escape("".join(units[start:end]).encode(errors="replace").decode())

    def marked(span: tuple[int, int, str]) -> str:
        style = f"background:rgba(255,190,40,{0.15 + 0.5 * spans[span]:.2f});color:inherit;padding:0 .2em"
        return (
            f'<mark style="{style}">{piece(*span[:2])} <small><b>{_text(span[2])}</b> {spans[span]:.2f}</small></mark>'
        )

    for span in flat:
        if span[0] < _MOST_CHARACTERS:
            parts += [piece(position, span[0]), marked(span), " " * ("text" not in record)]
            position = span[1]
    parts += [piece(position, _MOST_CHARACTERS), "..." * (len(units) > max(position, _MOST_CHARACTERS))]
    inner = [marked(span) for span in sorted(spans.keys() - set(flat))[:_MOST_ROWS]]
    return f'<div dir="auto">{"".join(parts)}</div>' + (f"<div>Overlapping: {' '.join(inner)}</div>" if inner else "")
