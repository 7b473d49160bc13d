"""The public face of the queue of records to review."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from bayesseq.core.arrays import Ints
from bayesseq.core.spans import Span
from bayesseq.dataset.spill import Made
from bayesseq.formats.notebook import records_html
from bayesseq.formats.outgoing import Outgoing
from bayesseq.formats.registry import OWN
from bayesseq.formats.tabular import as_frame
from bayesseq.formats.writing import check_target, target_named, write_for_tool
from bayesseq.support import progress
from bayesseq.support.json_lines import write_jsonl
from bayesseq.support.memory import paused_collector


class Review(Sequence[dict[str, Any]]):
    """Output records with `rank`, `expected_errors`, the sources' `annotations`, and the `doubtful` spans.

    A random sample has neither `rank` nor `expected_errors`.
    """

    def __init__(self, consensus: Any, order: Sequence[int] | Ints | None = None, *, ranked: bool = True) -> None:
        """`Consensus.review` makes one."""
        self.consensus, self._result, self._queue = consensus, consensus._result, consensus._assessment.queue
        self._order = self._queue.order if order is None else np.asarray(order, np.int64)
        self.expected_errors, self._is_ranked = self._queue.expected_errors, ranked

    @cached_property
    def order(self) -> list[int]:
        """The number of each of its records in the input."""
        return self._order.tolist()

    def __len__(self) -> int:
        return len(self._order)

    def __repr__(self) -> str:
        return f"<Review of {len(self):,} records>"

    def __getitem__(self, rank: Any) -> Any:
        if isinstance(chosen := range(len(self))[rank], range):
            return list(self._records(chosen))
        page, index = self._result.place(int(self._order[chosen]))
        return self._placed(self._queue.on(page).record(index), chosen)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return self._records(range(len(self)))

    def _records(self, ranks: range) -> Iterator[dict[str, Any]]:
        on, chosen = self._queue.on, self._order[np.arange(ranks.start, ranks.stop, ranks.step)]
        return map(
            self._placed, self._result.picked(chosen, lambda page: on(page).record, "Explaining the doubts"), ranks
        )

    def _placed(self, fields: dict[str, Any], rank: int) -> dict[str, Any]:
        if not self._is_ranked:  # the input may itself have been a queue, and an audit refuses those
            return {key: value for key, value in fields.items() if key != "expected_errors"}
        last = {key: fields[key] for key in ("doubtful", "annotations") if key in fields}
        place = {"rank": rank + 1, "expected_errors": float(self.expected_errors[self._order[rank]])}
        return {key: value for key, value in fields.items() if key not in last} | place | last

    def options(self, index: int) -> list[dict[Span, float]]:
        """For each layer, the spans in token indices that this record of the input may have, with probabilities."""
        page, number = self._result.place(index)
        return self._queue.on(page).options(number)

    def write(self, path: str | os.PathLike[str], *, to: str | None = None) -> None:
        """In the record format; or, with `to`, the consensus as suggestions for that tool, in the queue's order."""
        result, to = self._result, target_named(to)
        check_target(path, to, result.input_files)
        if to == OWN:
            with paused_collector():
                write_jsonl(progress.track(self, "Writing the review", len(self)), path, result.input_files)
            return
        items = result.outgoing(self._order, to_review=True)

        def ranked(rank: int) -> Outgoing:
            item = items[rank]
            return replace(item, record=replace(item.record, fields=self._placed(item.record.fields, rank)))

        write_for_tool(Made(ranked, range(len(self))), path, to, result.notes, result.input_files)

    def to_frame(self) -> Any:
        """A pandas data frame with a row for each record."""
        columns = ["rank", "id", "expected_errors", "text", "spans", "doubtful", "annotations"]
        return as_frame([{"text": " ".join(record["tokens"])} | record for record in self], columns)

    def _repr_html_(self) -> str:
        return records_html(self)
