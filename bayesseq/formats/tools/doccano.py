"""doccano's JSON Lines, in its present and older forms. It counts UTF-16 units, and stores no covered string."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from bayesseq.core.records import Record
from bayesseq.core.spans import overlapping
from bayesseq.formats.batch import TOOL_FIELDS, UNNAMED, Batch, Objects, remember, remembered, text_at
from bayesseq.formats.format import Format, Reader
from bayesseq.formats.offsets import ALL_UNITS, UTF_16, Drawn, Ruler, drawn
from bayesseq.formats.outgoing import Outgoing, sources_of
from bayesseq.formats.values import Object, first_item, maybe, name_of, whole
from bayesseq.support.errors import located, quote
from bayesseq.support.notes import Notes

NAME = "doccano"
_LISTS = ("label", "labels", "entities", "annotations")
_SOURCE = "bayesseq_source"
KEYS = (*_LISTS, "id", "text", "start_offset", "end_offset", "user", "relations")


def looks_like(data: Object) -> bool:
    if not isinstance(data.get("text", data.get("data")), str):
        return False
    own_fields = _is_exported(data) or _SOURCE in data
    return own_fields or data.get("label") == [] or any(_is_span(first_item(data.get(key))) for key in _LISTS)


def _is_exported(data: Object) -> bool:
    return "Comments" in data or "annotation_approver" in data


def _is_span(item: Any) -> bool:
    if isinstance(item, dict):
        return "start_offset" in item
    return isinstance(item, list) and len(item) == 3 and whole(item[0]) is not None and whole(item[1]) is not None


def read(objects: Objects, sample: Sequence[Object], batch: Batch) -> Iterator[Record]:
    placer, batch.unsure_empty = batch.placer(UTF_16), True
    answers: list[dict[str, list[Drawn]]] = []
    key = next((key for key in _LISTS for data in sample if _is_span(first_item(data.get(key)))), None)
    key = key or next((key for key in _LISTS for data in sample if data.get(key) == []), "label")
    # doccano exports what was imported beside each text, so a member's file still names the source of our copy.
    batch.draft = any(map(_is_exported, sample))
    has_copies = len({str(data.get(_SOURCE)) for data in sample}) > 1 or not batch.draft

    def parse(data: Object, where: str) -> Record:
        text_key = "text" if "text" in data else "data"
        used = (key, text_key, "id", "relations", _SOURCE)
        record = batch.record(data.get("id"), where, text_at(data, text_key), fields=data, used=used)
        batch.notes.repair("relation left out", where, len(maybe(data, "relations", list) or ()))
        owner = name_of(data.get(_SOURCE)) if has_copies else UNNAMED
        batch.local.add(owner)
        answers.append(_by_user(data, key, owner, batch))
        remember(record, NAME, id=data.get("id"), entities=key == "entities" or None)
        return record

    records = list(batch.each(objects, parse))
    placer.learn((r.text or "", spans) for r, given in zip(records, answers, strict=True) for spans in given.values())
    if batch.file.stem == "all":
        batch.notes.warn("all.jsonl is a shared project's export, and does not say who marked what", batch.file.name)
    for record, given in zip(records, answers, strict=True):
        with located(record.where):
            record.annotations = {
                k: placer.labels(record.text or "", spans, record.where) for k, spans in given.items()
            }
        if placer.unit != UTF_16 and batch.choices.offsets:
            record.fields[TOOL_FIELDS][NAME]["offsets"] = placer.unit
        yield record


def _by_user(data: Object, key: str, owner: str, batch: Batch) -> dict[str, list[Drawn]]:
    items = maybe(data, key, list)
    if owner:
        batch.unsure_empty = False
    found: dict[str, list[Drawn]] = {owner: []} if items == [] and key != "annotations" else {}
    for item in items or ():
        if isinstance(item, dict):
            user = name_of(item.get("user")) or owner
            start, end = (item.get(f"{edge}_offset", item.get(edge)) for edge in ("start", "end"))
            span = drawn(start, end, item.get("label"))
            batch.local.update([user] * user.isdecimal())
            if not isinstance(item.get("label"), str):
                batch.notes.warn("labels are numbers, whose names the export lacks; --rename-label 12=LOC gives them")
        elif isinstance(item, list) and len(item) == 3:
            user, span = owner, drawn(*item)
        else:
            user, span = (
                owner,
                Drawn(0, 0, "", fault=f'{quote(item)} is not a span. doccano writes [start, end, "LABEL"].'),
            )
        found.setdefault(user, []).append(span)
    return found


def settle(batches: Sequence[Batch]) -> None:
    """One project's members list different documents only if those were approved, so that an empty one is a vote."""
    exports: dict[tuple[str, ...], list[Batch]] = defaultdict(list)
    for batch in batches:
        exports[batch.file.parts[:-1]].append(batch)
    for members in exports.values():
        listed = [frozenset((record.key, hash(record.text)) for record in batch.records) for batch in members]
        every = frozenset().union(*listed)
        is_one_project = len({key for key, _ in every}) == len({text for _, text in every}) == len(every)
        if is_one_project and len(set(listed)) > 1 and all(batch.draft for batch in members):
            for batch in members:
                batch.unsure_empty = False


def objects(items: Sequence[Outgoing], notes: Notes) -> Iterator[Object]:
    """A document holds one answer, so several sources each get a copy of it."""
    several = len(sources_of(items)) > 1
    as_entities = any(remembered(item.record, NAME, "entities", bool) for item in items)
    if several:
        notes.warn(f'doccano holds one answer a document, so each source has its own copy, named in "{_SOURCE}"')
    for item in items:
        unit = remembered(item.record, NAME, "offsets", str)
        ruler = Ruler(item.text, unit if unit in ALL_UNITS else UTF_16)
        line = {"id": item.id_in(NAME), "text": item.text, **item.metadata(("id", "text", "relations", *_LISTS))}
        if not item.answers:
            yield line
        for source in item.answers:
            spans = [(ruler.outward(a), ruler.outward(b), label) for a, b, label in item.whole_spans(source, notes)]
            if overlapping(spans):
                notes.warn('spans overlap, so the doccano project must have "Allow overlapping spans" on')
            entities = [
                {"id": number, "label": label, "start_offset": start, "end_offset": end}
                for number, (start, end, label) in enumerate(spans)
            ]
            answer = {"entities": entities, "relations": []} if as_entities else {"label": list(map(list, spans))}
            yield {**line, **answer, **({_SOURCE: source} if several else {})}


FORMAT = Format(objects=Reader(looks_like, read), keys=KEYS, settle=settle, to_objects=objects)
