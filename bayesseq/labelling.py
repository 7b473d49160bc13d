"""Turning the spans found in a corpus back into records."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from bayesseq.corpus import Floats, Ints
from bayesseq.inference.decode import Labelling
from bayesseq.records import Record
from bayesseq.spans import Span
from bayesseq.tags import write_tags


def by_record(labelling: Labelling, offsets: Ints, types: Sequence[str]) -> Iterator[tuple[list[Span], list[float]]]:
    """For each record, its spans in token indices and their probabilities."""
    bounds = np.searchsorted(labelling.start, offsets)
    base = np.repeat(offsets[:-1], np.diff(bounds))
    labels = [types[number] for number in labelling.type.tolist()]
    spans = list(zip((labelling.start - base).tolist(), (labelling.end - base).tolist(), labels, strict=True))
    probabilities = labelling.probability.tolist()
    for first, stop in pairwise(bounds.tolist()):
        yield spans[first:stop], probabilities[first:stop]


def in_record_unit(spans: Sequence[Span], record: Record) -> Sequence[Span]:
    """Spans in token indices, as the record counts: in code points if it has text."""
    if record.text is None:
        return spans
    starts, ends = record.offsets()
    return [(int(starts[start]), int(ends[end - 1]), label) for start, end, label in spans]


def output_record(
    record: Record, spans: Sequence[Span], probabilities: Sequence[float], flat: Sequence[Span] | None = None
) -> dict[str, Any]:
    """`record` in the output format, with `spans` given in token indices. If they overlap, `flat` gives the tags."""
    tokens, text = record.words(), record.text
    return {
        "id": record.id,
        **record.fields,
        **({} if text is None else {"text": text}),
        "tokens": tokens,
        "tags": write_tags(spans if flat is None else flat, len(tokens)),
        "spans": [
            {
                "start": start,
                "end": end,
                "label": label,
                "text": " ".join(tokens[start:end]) if text is None else text[start:end],
                "probability": probability,
            }
            for (start, end, label), probability in zip(in_record_unit(spans, record), probabilities, strict=True)
        ],
    }


def token_probabilities(marginals: Floats, tags: Sequence[str]) -> list[dict[str, float]]:
    """One {tag: probability} for each token."""
    return [dict(zip(tags, row, strict=True)) for row in marginals.tolist()]
