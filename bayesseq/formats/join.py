"""Finding the records of several files that are about the same text, and merging them."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterable, Sequence
from typing import Any

from bayesseq.core.records import Record
from bayesseq.formats.batch import REPLACED, TOOL_FIELDS
from bayesseq.formats.copies import cuts_tokens, move_onto, same_unit, similar, text_key, with_text, without_text
from bayesseq.support.errors import InputError, quote
from bayesseq.support.notes import Notes

Group = list[Record]
"""Copies of one record."""
SUFFIXED = 'id that a record with other text also has given a suffix such as "#2"'
_MOST_PASSED = 50
_EDITS = (0.2, 0.5)
"""The share of words in which copies may differ: if their id may be chance, and if it is known to be shared."""


class Index:
    """Groups of copies, to be found by id or by text. `how` is "auto", "id", "text" or "id and text"."""

    def __init__(self, how: str, groups: Iterable[Group] = ()) -> None:
        self.how = how
        self.groups: list[Group] = []
        self._by_id: dict[str, list[Group]] = {}
        self._by_text: dict[str, list[Group]] = {}
        self._n_by_text = 0
        self.joined_by_text = 0
        for group in groups:
            self.add(group)

    def add(self, group: Group) -> None:
        self.groups.append(group)
        self._by_id.setdefault(group[0].key, []).append(group)

    def _with_text(self, key: str) -> list[Group]:
        for group in self.groups[self._n_by_text :]:
            self._by_text.setdefault(text_key(group[0]), []).append(group)
        self._n_by_text = len(self.groups)
        return self._by_text.get(key, [])

    def find(self, records: Sequence[Record], *, other_sources: bool = True) -> list[Group | None]:
        """For each of one file's distinct records its group, if any. No group is found twice.

        First come equal ids with equal text, then equal text, then equal ids with similar text. With
        `other_sources`, text alone does not lead to a group in which one of the record's sources has answered.
        """
        found: list[Group | None] = [None] * len(records)
        if not self.groups:
            return found
        taken: set[int] = set()
        keys = [text_key(record) for record in records]

        def claim(number: int, candidates: Iterable[Group]) -> None:
            found[number] = group = next((group for group in candidates if id(group) not in taken), None)
            taken.add(id(group))

        def namesakes(record: Record) -> list[Group]:
            return [] if self.how == "text" else self._by_id.get(record.key, [])[:_MOST_PASSED]

        for number, record in enumerate(records):
            claim(number, (group for group in namesakes(record) if text_key(group[0]) == keys[number]))
        by_id = len(records) - found.count(None)

        if self.how in ("auto", "text") and by_id < len(records):
            # Ids that users gave are trusted, unless none of them meets and most of the texts do.
            any_id = self.how == "text" or (not by_id and 2 * sum(bool(self._with_text(k)) for k in keys) > len(keys))
            queues: dict[str, deque[Group]] = {}
            for number, record in enumerate(records):
                if found[number] is None:
                    queue = queues.get(keys[number])
                    if queue is None:
                        queue = queues[keys[number]] = deque(self._with_text(keys[number]))
                    while queue and id(queue[0]) in taken:
                        queue.popleft()
                    near = (queue[k] for k in range(min(len(queue), _MOST_PASSED)))
                    allowed = (group for group in near if any_id or record.local_id or group[0].local_id)
                    claim(number, (group for group in allowed if not (other_sources and _answered(group, record))))
                    self.joined_by_text += found[number] is not None

        ids_agree = self.how == "id" or 2 * by_id >= len(records)
        for number, record in enumerate(records):
            for group in namesakes(record) if found[number] is None else ():
                first = group[0]
                if (record.imported or first.imported) and (ids_agree or record.doc == record.key):
                    claim(
                        number,
                        [group] if similar(first, record, _EDITS[self.how == "id" or record.doc == record.key]) else [],
                    )
                if found[number] is not None:
                    break
                if self.how == "id" or not (record.local_id or first.local_id):
                    raise other_text(first, record)
        return found


def _answered(group: Group, record: Record) -> bool:
    return any(not copy.annotations.keys().isdisjoint(record.annotations) for copy in group)


def other_text(first: Record, second: Record) -> InputError:
    here, there = (" ".join(r.words()) if r.text is None else r.text for r in (second, first))
    shared = next((i for i, (a, b) in enumerate(zip(here, there, strict=False)) if a != b), None)
    start = max(0, (min(len(here), len(there)) if shared is None else shared) - 10)
    return InputError(
        f"record {quote(second.id)} has other text than at {first.where}: {quote(here[start : start + 30])} against "
        f"{quote(there[start : start + 30])}. Records that share an id must hold the same text; --join text "
        "ignores ids.",
        second.where,
    )


def group_by_id(records: Iterable[Record]) -> list[Group]:
    """The records of one file, with those that share their id and their text together."""
    groups: list[Group] = []
    by_id: dict[str, Group] = {}
    others: dict[tuple[str, str], Group] = {}
    for record in records:
        group = by_id.setdefault(record.key, [])
        if group and (key := text_key(record)) != text_key(group[0]):
            if not record.imported:
                raise other_text(group[0], record)
            group = others.setdefault((record.key, key), [])
        if not group:
            groups.append(group)
        group.append(record)
    return groups


def make_ids_distinct(records: Iterable[Record], notes: Notes, taken: Iterable[str] = ()) -> None:
    """An id that an earlier record has gets "#2", "#3" and so on."""
    records, uses = list(records), Counter(taken)
    given = {*uses, *(record.key for record in records)}
    for record in records if len(given) < len(uses) + len(records) else ():
        key = record.key
        uses[key] += 1
        if uses[key] > 1:
            while f"{key}#{uses[key]}" in given:
                uses[key] += 1
            record.id = f"{key}#{uses[key]}"
            notes.repair(SUFFIXED, record.where)


def merge(group: Group, notes: Notes) -> Record:
    """One record with all the group's answers, on the commonest of its texts."""
    first = group[0]
    if len(group) == 1:
        return first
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
    first.text, first.tokens, first.starts, first.ends = (
        reference.text,
        reference.tokens,
        reference.starts,
        reference.ends,
    )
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


def _take_answers(first: Record, second: Record, notes: Notes) -> None:
    def differ(what: str, remedy: str = "") -> InputError:
        return InputError(
            f"{what} for record {quote(second.id)} differ from those at {first.where}. "
            f"Remove one of the two, or give it another name{remedy}.",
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
                raise differ(f"the labels of source {quote(source)}")
            known[source] = answer
    for name in ("labels", "counts", "probabilities"):
        own, other = getattr(first, name), getattr(second, name)
        if own is None:
            setattr(first, name, other)
        elif other is not None and not _same(own, other):
            if not (first.imported or second.imported):
                raise differ(
                    f"the {name}", ", or read each file as a source with --from huggingface" * (name == "labels")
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
        elif known is not value and repr(known) != repr(value):
            notes.repair("field that differs between copies of a record kept from the first", second.where)
