"""The public face of the queue of records to review."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bayesseq.core.spans import Span
from bayesseq.formats.notebook import records_html
from bayesseq.formats.registry import OWN
from bayesseq.formats.tabular import as_frame
from bayesseq.formats.writing import target_named, write_for_tool
from bayesseq.support import progress
from bayesseq.support.json_lines import write_jsonl


class Review(Sequence[dict[str, Any]]):
    """Output records with `rank`, `expected_errors`, the sources' `annotations`, and the `doubtful` spans.

    A random sample has neither `rank` nor `expected_errors`.
    """

    def __init__(self, consensus: Any, order: list[int] | None = None, *, ranked: bool = True) -> None:
        """`Consensus.review` makes one."""
        self.consensus, self._result, self._queue = consensus, consensus._assessment.result, consensus._assessment.queue
        self.expected_errors, self.order = self._queue.expected_errors, self._queue.order if order is None else order
        self._is_ranked = ranked

    def __len__(self) -> int:
        return len(self.order)

    def __repr__(self) -> str:
        return f"<Review of {len(self):,} records>"

    def __getitem__(self, rank: Any) -> Any:
        chosen = range(len(self))[rank]
        if isinstance(chosen, range):
            return [self[number] for number in chosen]
        return self._placed(self._queue.record(self.order[chosen]), chosen)

    def _placed(self, fields: dict[str, Any], rank: int) -> dict[str, Any]:
        if not self._is_ranked:  # the input may itself have been a queue, and an audit refuses those
            return {key: value for key, value in fields.items() if key != "expected_errors"}
        last = {key: fields[key] for key in ("doubtful", "annotations") if key in fields}
        place = {"rank": rank + 1, "expected_errors": float(self.expected_errors[self.order[rank]])}
        return {key: value for key, value in fields.items() if key not in last} | place | last

    def options(self, index: int) -> list[dict[Span, float]]:
        """For each layer, the spans in token indices that this record of the input may have, with probabilities."""
        return self._queue.options(index)

    def write(self, path: str | os.PathLike[str], *, to: str | None = None) -> None:
        """In the record format; or, with `to`, the consensus as suggestions for that tool, in the queue's order."""
        result, to = self._result, target_named(to)
        if to == OWN:
            write_jsonl(progress.track(self, "Writing the review", len(self)), path, result.input_files)
            return
        items = result.outgoing(to_review=True, order=self.order)
        ranked = [
            replace(item, record=replace(item.record, fields=self._placed(item.record.fields, rank)))
            for rank, item in enumerate(items)
        ]
        write_for_tool(ranked, path, to, result.notes, result.input_files)

    def to_frame(self) -> Any:
        """A pandas data frame with a row for each record."""
        columns = ["rank", "id", "expected_errors", "text", "spans", "doubtful", "annotations"]
        return as_frame([{"text": " ".join(record["tokens"])} | record for record in self], columns)

    def _repr_html_(self) -> str:
        return records_html(self)
