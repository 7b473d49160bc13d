"""The errors that `evaluate` lists."""

from collections.abc import Iterable, Sequence
from typing import Any

from bayesseq.core.records import Record
from bayesseq.core.spans import Span
from bayesseq.formats.tabular import Tabular
from bayesseq.metrics.errors import Match

_AROUND = {"characters": 40, "tokens": 6}


class Mistakes(Tabular, list[dict[str, Any]]):
    """A row for each error: its record, its `kind`, the gold and the predicted span, and the words around them."""

    def __init__(self, found: Iterable[tuple[Record, str | None, Match]], input_files: Sequence[str]) -> None:
        """`evaluate` makes one."""
        super().__init__(_row(*each) for each in found if each[2].kind != "right")
        self.input_files = input_files

    def rows(self) -> list[dict[str, Any]]:
        return list(self)

    def to_dict(self) -> dict[str, Any]:
        return {"errors": list(self)}


def _row(record: Record, source: str | None, match: Match) -> dict[str, Any]:
    def side(name: str, span: Span | None) -> dict[str, Any]:
        values = (record.string(*span[:2]), span[2], *span[:2]) if span else [None] * 4
        return {f"{name}_{key}": value for key, value in zip(("text", "label", "start", "end"), values, strict=True)}

    spans, reach = (
        [span for span in (match.gold, match.predicted) if span],
        _AROUND["tokens" if record.text is None else "characters"],
    )
    context = record.string(max(0, min(span[0] for span in spans) - reach), max(span[1] for span in spans) + reach)
    head = {"id": record.id} | ({} if source is None else {"source": source}) | {"kind": match.kind}
    return head | side("gold", match.gold) | side("predicted", match.predicted) | {"context": context}
