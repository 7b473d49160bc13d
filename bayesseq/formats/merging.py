"""Making one record of several copies."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from bayesseq.core.records import Record, scopes_of
from bayesseq.formats.batch import REPLACED, TOOL_FIELDS
from bayesseq.formats.copies import cuts_tokens, move_onto, same_unit, text_key, with_text, without_text
from bayesseq.support.errors import InputError, quote
from bayesseq.support.notes import Notes

_OF_A_REVIEW = ("decision", "whole_spans", "tags_by_layer", "expected_errors")
"""Fields that the report or the queue gives a record."""
_DECIDED_AGAIN = (
    "some records were reviewed twice with different results, and the later review holds: by its time, or else the "
    "last that is given. "
    "To combine two people's decisions on one record, load both files into the report and download again"
)


def merge(group: Sequence[Record], notes: Notes) -> Record:
    """One record with all the group's answers, on the commonest of its texts."""
    if len(group) == 1:
        return group[0]
    first = (group := _after_reviews(group, notes))[0]
    keys = [text_key(copy) for copy in group]
    commonest = Counter(keys).most_common(1)[0][0]
    copies = [copy for copy, key in zip(group, keys, strict=True) if key == commonest]
    reference = next((copy for copy in copies if copy.text is not None), None)
    tokens_alone = reference is None
    alike = 1
    if reference is None:
        tokens, alike = Counter(tuple(copy.words()) for copy in copies).most_common(1)[0]
        reference = next(copy for copy in copies if tuple(copy.words()) == tokens)
    if not (tokens_alone and all(copy.text is None and same_unit(reference, copy) for copy in group)):
        with_text(reference)
        for copy in sorted(group, key=lambda copy: text_key(copy) != commonest):
            move_onto(reference, copy, notes)
            if reference.tokens is None:
                reference.tokens, reference.starts, reference.ends = copy.tokens, copy.starts, copy.ends
    first.text, first.tokens = reference.text, reference.tokens
    first.starts, first.ends = reference.starts, reference.ends
    for copy in group[1:]:
        _take_answers(first, copy, notes)
        _take_fields(first, copy, notes)
    if not tokens_alone or first.text is None:
        return first
    # Tokens that several copies share stand. Between lone tokenisations, spans keep their characters.
    if (cut := cuts_tokens(first)) and alike == 1:
        return first
    notes.repair("span widened to whole words", first.where, cut)
    return without_text(first)


def _after_reviews(group: Sequence[Record], notes: Notes) -> Sequence[Record]:
    """Of copies that were reviewed in several rounds, only the latest keeps its labels. It then comes first.

    That is the one with the latest time, if the report gave each one, and otherwise the last.
    """
    labelled = [copy for copy in group if copy.labels is not None and not copy.imported]
    reviews = [copy for copy in labelled if any(key in copy.fields for key in _OF_A_REVIEW)]
    if len(labelled) < 2 or not reviews:
        return group
    given = (copy.fields.get("decision") for copy in reviews)
    times = [str(each.get("time", "")) if isinstance(each, dict) else "" for each in given]
    latest = reviews[max(range(len(times)), key=lambda k: (times[k] * all(times), k))]
    for copy in (copy for copy in labelled if copy is not latest):
        if not _same(copy.labels, latest.labels) or copy.fields.get("tags_by_layer") != latest.fields.get(
            "tags_by_layer"
        ):
            notes.warn(_DECIDED_AGAIN, f"record {quote(latest.id)} at {latest.where} replaces {copy.where}")
        copy.labels, copy.fields = None, {key: value for key, value in copy.fields.items() if key not in _OF_A_REVIEW}
    return [latest, *(copy for copy in group if copy is not latest)]


def _take_answers(first: Record, second: Record, notes: Notes) -> None:
    def differ(what: str, remedy: str = "") -> InputError:
        return InputError(
            f"{what} for record {quote(second.id)} differ from those at {first.where}. Remove one of the two{remedy}.",
            second.where,
        )

    answers: tuple[tuple[dict[str, Any], dict[str, Any]], ...] = (
        (first.annotations, second.annotations),
        (first.source_counts, second.source_counts),
    )
    for known, new in answers:
        for source, answer in new.items():
            if source in known and _same(known[source], answer):
                notes.repair("repeated answer of a source counted once", second.where)
            elif source in known and second.imported:
                notes.repair(REPLACED, second.where)
            elif source in known:
                raise differ(f"the labels of source {quote(source)}", ", or give it another name")
            known[source] = answer
    for name in ("labels", "counts", "probabilities"):
        own, other = getattr(first, name), getattr(second, name)
        if own is None:
            setattr(first, name, other)
        elif other is not None and not _same(own, other):
            if not (first.imported or second.imported):
                raise differ(
                    f"the {name}",
                    ". If the files are no gold but different sources, read them with --from huggingface"
                    * (name == "labels"),
                )
            notes.repair(f"{name} that differ between copies of a record kept from the first", second.where)
        elif other is not None and not second.imported:
            notes.repair(f"repeated {name} of a record counted once", second.where)


def _same(one: Any, other: Any) -> bool:
    if hasattr(one, "spans"):
        return list(one.spans) == list(other.spans) and list(one.gaps) == list(other.gaps)
    return bool(one == other)


def _take_fields(first: Record, second: Record, notes: Notes) -> None:
    for key, value in second.fields.items():
        known = first.fields.setdefault(key, value)
        if key == TOOL_FIELDS and isinstance(known, dict) and isinstance(value, dict):
            first.fields[key] = value | known
        elif key == "scopes" and first.scopes and second.scopes:
            first.fields[key] = {source: sorted(own) for source, own in scopes_of([first, second]).items()}
        elif key == "kinds" and first.kinds and second.kinds:
            first.fields[key] = second.kinds | first.kinds
        elif known is not value and repr(known) != repr(value):
            notes.repair("field that differs between copies of a record kept from the first", second.where)


def merged(copies: Sequence[Record], first: np.ndarray, notes: Notes) -> Iterator[Record]:
    """One record for each number in `first`, which is that of `join.Join`."""
    for _, group in groupby(np.argsort(first, kind="stable").data, np.ascontiguousarray(first).data.__getitem__):
        yield merge([copies[index] for index in group], notes)
