"""Joining records that share an id."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from bayesseq.errors import InputError, quote
from bayesseq.notes import Notes
from bayesseq.records import Record, in_characters
from bayesseq.tokens import locate, same_tokens


def join(records: Iterable[Record], notes: Notes) -> list[Record]:
    """Merge the records that share an id, keeping the order in which ids first occur."""
    joined: dict[str, Record] = {}
    for record in records:
        first = joined.setdefault(record.key, record)
        if first is not record:
            _merge(first, record, notes)
    return list(joined.values())


def reconcile(first: Record, second: Record) -> None:
    """Check that two records hold the same text, and put both in the same unit of position."""
    if first.text is None and second.text is None:
        same = same_tokens(first.words(), second.words())
    elif first.text is not None and second.text is not None:
        same = first.text == second.text
    elif first.text is not None:
        same = _adopt_text(second, first.text)
    else:
        same = _adopt_text(first, second.text or "")
    if not same:
        raise InputError(
            f"record {quote(second.id)} has other text than at {first.where}: {_difference(second, first)}. "
            "Records that share an id must hold the same text, and a record without an id has its number as id.",
            second.where,
        )


def _adopt_text(record: Record, text: str) -> bool:
    """Give a record of tokens the text that they come from. False if they do not."""
    tokens = record.words()
    if "".join("".join(tokens).split()) != "".join(text.split()):
        return False
    try:
        starts, ends = locate(tokens, text)
    except InputError:
        return False
    record.text, record.starts, record.ends = text, starts, ends
    record.annotations = {source: in_characters(labels, starts, ends) for source, labels in record.annotations.items()}
    if record.labels is not None:
        record.labels = in_characters(record.labels, starts, ends)
    return True


def _difference(record: Record, other: Record) -> str:
    here, there = (" ".join(r.words()) if r.text is None else r.text for r in (record, other))
    shared = next((i for i, (a, b) in enumerate(zip(here, there, strict=False)) if a != b), None)
    start = max(0, (min(len(here), len(there)) if shared is None else shared) - 10)
    return f"{quote(here[start : start + 30])} against {quote(there[start : start + 30])}"


def _merge(first: Record, second: Record, notes: Notes) -> None:
    reconcile(first, second)
    if first.tokens is None:
        first.tokens, first.starts, first.ends = second.tokens, second.starts, second.ends
    answers: tuple[tuple[dict[str, Any], dict[str, Any]], ...] = (
        (first.annotations, second.annotations),
        (first.source_counts, second.source_counts),
    )
    for known, new in answers:
        for source, answer in new.items():
            if source in known:
                _require_equal(known[source], answer, f"the labels of source {quote(source)}", first, second)
                notes.repair("repeated answer of a source counted once", second.where)
            known[source] = answer
    for name in ("labels", "counts", "probabilities"):
        known, new = getattr(first, name), getattr(second, name)
        if known is None:
            setattr(first, name, new)
        elif new is not None:
            _require_equal(known, new, f"the {name}", first, second)
            notes.repair(f"repeated {name} of a record counted once", second.where)
    for key, value in second.fields.items():
        if first.fields.setdefault(key, value) is not value and repr(first.fields[key]) != repr(value):
            notes.repair("field that differs between copies of a record kept from the first", second.where)


def _require_equal(known: object, new: object, what: str, first: Record, second: Record) -> None:
    if known != new:
        raise InputError(
            f"{what} for record {quote(second.id)} differ from those at {first.where}. "
            "Remove one of the two, or give it another name.",
            second.where,
        )
