"""Records in bayesseq's own format: as they were read, with every source's answer, or as a result."""

from collections.abc import Mapping, Sequence
from typing import Any

from bayesseq.core.alignment import on_tokens
from bayesseq.core.arrays import Floats
from bayesseq.core.labelling import in_record_unit
from bayesseq.core.records import Counts, Record
from bayesseq.core.spans import Labels, Span
from bayesseq.core.tags import tags_of, write_tags
from bayesseq.support.notes import Notes


def head_of(record: Record) -> dict[str, Any]:
    return {"id": record.id, **record.fields} | ({} if record.text is None else {"text": record.text})


def marked(fields: dict[str, Any], reviewed: bool) -> dict[str, Any]:
    """`fields` for new labels, which gold decided or did not. A "reviewed" that is no boolean is the user's own."""
    given = fields.get("reviewed", False)
    if given is True and not reviewed:
        return {key: value for key, value in fields.items() if key != "reviewed"}
    return fields | {"reviewed": True} if reviewed and given is False else fields


def answers_of(record: Record, *, scores: bool = False) -> dict[str, Any]:
    """With `scores`, a source that says how sure it is has its spans written as objects."""
    answers = {
        source: _spans(own, own.scores) if scores and own.scores and not own.gaps else answer_of(own, record)
        for source, own in record.annotations.items()
    }
    return answers | {source: counts_fields(counts) for source, counts in record.source_counts.items()}


def as_object(record: Record, *, scores: bool = False) -> dict[str, Any]:
    answers = answers_of(record, scores=scores)
    own: dict[str, Any] = {}
    if labels := record.labels:
        own = {"tags": _tags(labels, record)} if labels.gaps else {"spans": _spans(labels, record.scores)}
    return {
        **head_of(record),
        **({} if record.tokens is None else {"tokens": record.tokens}),
        **({"annotations": answers} if answers else {}),
        **own,
        **(counts_fields(record.counts) if record.counts else {}),
        **({} if record.probabilities is None else {"probabilities": record.probabilities}),
    }


def answer_of(labels: Labels, record: Record) -> Any:
    """Spans; or tags, which alone can leave tokens unjudged."""
    return _tags(labels, record) if labels.gaps else [list(span) for span in labels.spans]


def _spans(labels: Labels, scores: Mapping[Span, float] | None) -> list[dict[str, Any]]:
    return [
        dict(zip(("start", "end", "label"), span, strict=True))
        | ({"probability": scores[span]} if scores and span in scores else {})
        for span in labels.spans
    ]


def _tags(given: Labels, record: Record) -> list[str | None]:
    return tags_of(on_tokens(given, record, Notes()), len(record.words()))


def counts_fields(counts: Counts) -> dict[str, Any]:
    return {"counts": counts.by_type} | ({} if counts.outside_runs is None else {"outside_runs": counts.outside_runs})


def output_record(
    record: Record,
    spans: Sequence[Span],
    probabilities: Sequence[float],
    flat: Sequence[Span] | None = None,
    *,
    reviewed: bool = False,
) -> dict[str, Any]:
    """`record` in the output format, with `spans` given in token indices. If they overlap, `flat` gives the tags."""
    tags = write_tags(spans if flat is None else flat, len(tokens := record.words()))
    head = marked(head_of(record), reviewed)
    return head | {"tokens": tokens, "tags": tags, "spans": span_objects(record, spans, probabilities)}


def span_objects(record: Record, spans: Sequence[Span], probabilities: Sequence[float]) -> list[dict[str, Any]]:
    return [
        {"start": start, "end": end, "label": label, "text": record.string(start, end), "probability": probability}
        for (start, end, label), probability in zip(in_record_unit(spans, record), probabilities, strict=True)
    ]


def token_probabilities(marginals: Floats, tags: Sequence[str]) -> list[dict[str, float]]:
    """One {tag: probability} for each token."""
    return [dict(zip(tags, row, strict=True)) for row in marginals.tolist()]
