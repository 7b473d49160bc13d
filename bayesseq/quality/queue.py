"""The queue of records to review, from the one with the most expected errors down."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from bayesseq.core.alignment import TokenGrid
from bayesseq.core.records import Record
from bayesseq.core.spans import Span, first_come
from bayesseq.formats.native_writer import as_object, span_objects
from bayesseq.inference.page import Page
from bayesseq.quality.doubts import Doubts

_SURE, _WORTH_A_LOOK, _MOST_ALTERNATIVES = 0.9, 0.1, 5


class Queue:
    def __init__(self, page: Page, doubts: Sequence[Doubts]) -> None:
        """There are `doubts` for each layer."""
        self.page, self._doubts = page, doubts
        self.expected_errors = np.round(sum(each.errors for each in doubts), 9)[: page.size]
        """For each record, in the input's order."""
        self.order: list[int] = np.argsort(-self.expected_errors, kind="stable").tolist()
        """The number of each record of the queue in the input."""

    def record(self, rank: int) -> dict[str, Any]:
        index = self.order[rank]
        answers = as_object(self.page.corpus.records[index]).get("annotations", {})
        return self.page.record(index) | self.place(rank) | {"doubtful": self._doubtful(index), "annotations": answers}

    def place(self, rank: int) -> dict[str, Any]:
        return {"rank": rank + 1, "expected_errors": float(self.expected_errors[self.order[rank]])}

    def options(self, index: int) -> list[dict[Span, float]]:
        """For each layer, the spans in token indices that this record of the input may have, with probabilities."""
        result = []
        for layer, doubts in zip(self.page.layers, self._doubts, strict=True):
            found, (base, stop) = doubts.options, layer.corpus.offsets[index : index + 2]
            part = slice(*np.searchsorted(found.start, [base, stop]))
            labels = [layer.corpus.schema.types[kind] for kind in found.type[part].tolist()]
            spans = zip((found.start[part] - base).tolist(), (found.end[part] - base).tolist(), labels, strict=True)
            result.append(dict(zip(spans, found.probability[part].tolist(), strict=True)))
        return result

    def _doubtful(self, index: int) -> list[dict[str, Any]]:
        record, chosen = self.page.corpus.records[index], set(self.page.spans_in(index)[0])
        marked_by: dict[Span, list[str]] = defaultdict(list)
        for source, spans in spans_on_tokens(record).items():
            for span in spans:
                marked_by[span].append(source)

        def shown(span: Span, probability: float) -> dict[str, Any]:
            return span_objects(record, [span], [probability])[0] | {"sources": marked_by.get(span, [])}

        doubtful = []
        for options in self.options(index):
            ordered, in_turn = list(options), sorted(options, key=lambda span: (span not in chosen, -options[span]))
            longest = max((end - start for start, end, _ in options), default=0)
            for span in first_come(in_turn, len(record.words())):
                start, end, _ = span
                if options[span] < _SURE if span in chosen else options[span] >= _WORTH_A_LOOK:
                    near = ordered[bisect_left(ordered, (start - longest,)) : bisect_left(ordered, (end,))]
                    others = sorted((s for s in near if s[1] > start and s != span), key=lambda s: -options[s])
                    alternatives = [shown(other, options[other]) for other in others[:_MOST_ALTERNATIVES]]
                    doubtful.append(
                        shown(span, options[span]) | {"in_consensus": span in chosen, "alternatives": alternatives}
                    )
        return sorted(doubtful, key=lambda each: (each["start"], each["end"]))


def spans_on_tokens(record: Record) -> dict[str, Sequence[Span]]:
    """Each source's spans, overlaps and all, in token indices."""
    grid = None if record.text is None else TokenGrid(record)
    return {source: grid.spans(given.spans) if grid else given.spans for source, given in record.annotations.items()}
