"""The queue of records to review, from the one with the most expected errors down."""

from __future__ import annotations

import os
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesseq.core.alignment import TokenGrid
from bayesseq.core.labelling import in_record_unit
from bayesseq.core.records import Record
from bayesseq.core.spans import Span
from bayesseq.formats.native_writer import as_object
from bayesseq.formats.notebook import records_html
from bayesseq.formats.tabular import as_frame
from bayesseq.formats.writing import target_named, write_for_tool
from bayesseq.quality.doubts import find_doubts
from bayesseq.support import progress
from bayesseq.support.json_lines import write_jsonl

if TYPE_CHECKING:
    from bayesseq.api.consensus import Consensus

_SURE, _WORTH_A_LOOK, _MOST_ALTERNATIVES = 0.9, 0.1, 5


class Review(Sequence[dict[str, Any]]):
    """Output records with `rank`, `expected_errors`, the sources' `annotations`, and the `doubtful` spans."""

    def __init__(self, consensus: Consensus) -> None:
        self.consensus = consensus
        self._doubts = [find_doubts(layer) for layer in consensus.layers]
        self.expected_errors = np.round(sum(each.errors for each in self._doubts), 9)[: len(consensus)]
        """For each record, in the input's order."""
        self.order: list[int] = np.argsort(-self.expected_errors, kind="stable").tolist()
        """The number of each record of the queue in the input."""

    def __len__(self) -> int:
        return len(self.order)

    def __repr__(self) -> str:
        return f"<Review of {len(self):,} records>"

    def __getitem__(self, rank: Any) -> Any:
        chosen = range(len(self))[rank]
        if isinstance(chosen, range):
            return [self[number] for number in chosen]
        index = self.order[chosen]
        answers = as_object(self.consensus.inputs[index]).get("annotations", {})
        return self.consensus[index] | self._place(chosen) | {"doubtful": self._doubtful(index), "annotations": answers}

    def _place(self, rank: int) -> dict[str, Any]:
        return {"rank": rank + 1, "expected_errors": float(self.expected_errors[self.order[rank]])}

    def options(self, index: int) -> list[dict[Span, float]]:
        """For each layer, the spans in token indices that this record of the input may have, with probabilities."""
        result = []
        for layer, doubts in zip(self.consensus.layers, self._doubts, strict=True):
            found, (base, stop) = doubts.options, layer.corpus.offsets[index : index + 2]
            part = slice(*np.searchsorted(found.start, [base, stop]))
            labels = [layer.corpus.schema.types[kind] for kind in found.type[part].tolist()]
            spans = zip((found.start[part] - base).tolist(), (found.end[part] - base).tolist(), labels, strict=True)
            result.append(dict(zip(spans, found.probability[part].tolist(), strict=True)))
        return result

    def _doubtful(self, index: int) -> list[dict[str, Any]]:
        record, chosen = self.consensus.inputs[index], set(self.consensus.spans_in(index)[0])
        marked_by: dict[Span, list[str]] = defaultdict(list)
        for source, spans in spans_on_tokens(record).items():
            for span in spans:
                marked_by[span].append(source)

        def shown(span: Span, probability: float) -> dict[str, Any]:
            ((start, end, label),) = in_record_unit([span], record)
            text = " ".join(record.words()[start:end]) if record.text is None else record.text[start:end]
            place = {"start": start, "end": end, "label": label, "text": text}
            return place | {"probability": probability, "sources": marked_by.get(span, [])}

        doubtful = []
        for options in self.options(index):
            ordered, taken = list(options), bytearray(len(record.words()))
            longest = max((end - start for start, end, _ in options), default=0)
            for span in sorted(options, key=lambda span: (span not in chosen, -options[span])):
                start, end, _ = span
                if any(taken[start:end]):
                    continue
                taken[start:end] = b"\1" * (end - start)
                if options[span] < _SURE if span in chosen else options[span] >= _WORTH_A_LOOK:
                    near = ordered[bisect_left(ordered, (start - longest,)) : bisect_left(ordered, (end,))]
                    others = sorted((s for s in near if s[1] > start and s != span), key=lambda s: -options[s])
                    alternatives = [shown(other, options[other]) for other in others[:_MOST_ALTERNATIVES]]
                    doubtful.append(
                        shown(span, options[span]) | {"in_consensus": span in chosen, "alternatives": alternatives}
                    )
        return sorted(doubtful, key=lambda each: (each["start"], each["end"]))

    def write(self, path: str | os.PathLike[str], *, to: str | None = None) -> None:
        """In the record format; or, with `to`, the consensus as suggestions for that tool, in the queue's order."""
        consensus, to = self.consensus, target_named(to)
        if to == "jsonl":
            write_jsonl(progress.track(self, "Writing the review", len(self)), path, consensus.input_files)
            return
        items = [consensus.outgoing(index, to_review=True) for index in self.order]
        ranked = [
            replace(item, record=replace(item.record, fields=item.record.fields | self._place(rank)))
            for rank, item in enumerate(items)
        ]
        write_for_tool(ranked, path, to, consensus.notes, consensus.input_files)

    def to_frame(self) -> Any:
        """A pandas data frame with a row for each record."""
        columns = ["rank", "id", "expected_errors", "text", "spans", "doubtful", "annotations"]
        return as_frame([{"text": " ".join(record["tokens"])} | record for record in self], columns)

    def _repr_html_(self) -> str:
        return records_html(self)


def spans_on_tokens(record: Record) -> dict[str, Sequence[Span]]:
    """Each source's spans, overlaps and all, in token indices."""
    grid = None if record.text is None else TokenGrid(record)
    return {source: grid.spans(given.spans) if grid else given.spans for source, given in record.annotations.items()}
