"""Prodigy's JSON Lines: one line for each decision. It counts code points, and its `token_end` is inclusive."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from bayesseq.core.alignment import TokenGrid
from bayesseq.core.records import Record
from bayesseq.core.spans import Labels, Range, merge_ranges, overlapping, without
from bayesseq.formats.batch import REPLACED, SKIPPED, UNNAMED, Batch, Objects, remember, remembered, text_at
from bayesseq.formats.format import Format, Reader
from bayesseq.formats.offsets import CODE_POINTS, Drawn, Placer, drawn
from bayesseq.formats.outgoing import CONSENSUS, Outgoing, sources_of
from bayesseq.formats.values import (
    Object,
    first_item,
    given_id,
    maybe,
    name_of,
    needed,
    objects_at,
    score_in,
    truth,
    whole,
)
from bayesseq.support.errors import InputError, quote
from bayesseq.support.notes import Notes

NAME = "prodigy"
_ABOUT_THE_DECISION = (
    *("id", "text", "tokens", "spans", "answer", "relations", "versions", "sessions", "_view_id"),
    *("_task_hash", "_annotator_id", "_session_id", "_timestamp", "_is_binary"),
)
KEYS = (*_ABOUT_THE_DECISION, "_input_hash", "start", "end", "label")
_NOT_OF_SPANS = ("classification", "choice", "text", "text_input", "html", "diff", "compare")
_START_UP_TIME = re.compile(r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d$")


def looks_like(data: Object) -> bool:
    token = first_item(data.get("tokens"))
    decided = data.get("answer") in ("accept", "reject", "ignore") and "spans" in data
    return "text" in data and (
        "_input_hash" in data or decided or (isinstance(token, dict) and {"start", "text"} <= token.keys())
    )


def read(objects: Objects, sample: Sequence[Object], batch: Batch) -> Iterator[Record]:
    placer = batch.placer(CODE_POINTS)
    with suppress(InputError):  # reported with its place when its turn comes
        placer.learn((needed(data, "text", str), _drawn(data)) for data in sample)
    records: dict[tuple[str, str], Record] = {}
    times: dict[tuple[Record, str], int] = {}
    binary: dict[tuple[Record, str], tuple[list[Range], list[tuple[int, int, str]]]] = {}

    def parse(data: Object, where: str) -> Record | None:
        text, source = text_at(data, "text"), _who(data)
        name = given_id(data.get("_input_hash", data.get("id")))
        name = batch.number(text, source) if name is None else name
        is_new = (str(name), text) not in records
        if is_new:
            words = [word for token in objects_at(data, "tokens") if (word := needed(token, "text", str)).strip()]
            own_id = given_id(data.get("id"))
            new = batch.record(
                name if own_id is None else own_id, where, text, words or None, data, _ABOUT_THE_DECISION
            )
            remember(new, NAME, id=own_id, numbered=own_id is None or None)
            records[str(name), text] = new
        record = records[str(name), text]
        batch.notes.repair("relation left out", where, len(maybe(data, "relations", list) or ()))
        answer = name_of(data.get("answer")).lower()
        if answer not in ("", "accept", "reject", "ignore"):
            raise InputError(f'"answer" is {quote(answer)}. Prodigy writes accept, reject or ignore.')
        if data.get("_view_id") in _NOT_OF_SPANS:
            batch.notes.repair("decision that is not about spans left out", where)
        elif versions := objects_at(data, "versions"):  # a review: the verdict is gold, and no further vote
            for version in versions:
                is_accepted = version.get("answer", "accept") == "accept"
                for session in maybe(version, "sessions", list) or () if is_accepted else ():
                    batch.answer(record, name_of(session), _labels(version, text, placer, where))
            record.labels = _labels(data, text, placer, where) if answer == "accept" else record.labels
        elif answer in ("accept", "reject") and (truth(data.get("_is_binary")) or data.get("_view_id") == "ner"):
            judged, accepted = binary.setdefault((record, source), ([], []))
            spans = _labels(data, text, placer, where).spans
            judged += [span[:2] for span in spans] or [(0, len(text))] * (answer == "accept")
            accepted += spans if answer == "accept" else ()
        elif answer == "accept" or (not answer and "spans" in data):
            source = source if answer else source or "suggested"
            batch.models.update([source] * (not answer))
            time = whole(data.get("_timestamp")) or 0
            batch.notes.repair(REPLACED, where, (record, source) in times)
            if time >= times.get((record, source), 0):
                # Only a suggestion is scored: a person who accepts one takes over its score.
                scores = (None if answer else score_in(s, batch.notes, where) for s in objects_at(data, "spans"))
                scored = [span._replace(score=score) for span, score in zip(_drawn(data), scores, strict=True)]
                record.annotations[source], times[record, source] = placer.labels(text, scored, where), time
        elif answer:
            batch.listed.add(source)
            batch.notes.repair(SKIPPED, where)
        return record if is_new else None

    found = list(batch.each(objects, parse))
    for (record, source), (judged, accepted) in binary.items():
        if judged and source not in record.annotations:
            rest = without([(0, len(record.text or ""), "")], merge_ranges(judged))
            record.annotations[source] = Labels(sorted(set(accepted)), [gap[:2] for gap in rest])
            batch.notes.tell("a yes or no on a suggested span judges its tokens alone")
    return iter(found)


def _who(data: Object) -> str:
    name = name_of(data.get("_annotator_id")) or name_of(data.get("_session_id"))
    return UNNAMED if _START_UP_TIME.search(name) else name


def _drawn(data: Object) -> list[Drawn]:
    return [drawn(s.get("start"), s.get("end"), s.get("label"), s.get("text")) for s in objects_at(data, "spans")]


def _labels(data: Object, text: str, placer: Placer, where: str) -> Labels:
    return placer.labels(text, _drawn(data), where)


def objects(items: Sequence[Outgoing], notes: Notes) -> Iterator[Object]:
    """Accepted examples; or, for a review, tasks without an answer."""
    named = sources_of(items) != [CONSENSUS]
    for item in items:
        text, grid = item.text, TokenGrid(item.record)
        tokens = [
            {"text": text[start:end], "start": start, "end": end, "id": number, "ws": text[end : end + 1].isspace()}
            for number, (start, end) in enumerate(zip(grid.starts, grid.ends, strict=True))
        ]
        line = {"text": text, **item.metadata(_ABOUT_THE_DECISION), "tokens": tokens}
        if not remembered(item.record, NAME, "numbered", bool) or "_input_hash" not in line:
            line["id"] = item.id_in(NAME)
        if not item.answers:
            yield line
        for source in item.answers:
            spans = []
            for span in (whole_spans := item.whole_spans(source, notes)):
                (start, end, label), (first, stop) = span, grid.cover(*span[:2])
                spans.append(
                    {"start": start, "end": end, "token_start": first, "token_end": stop - 1, "label": label}
                    | {"text": text[start:end]}
                    | ({"score": item.scores[span]} if source == CONSENSUS and span in item.scores else {})
                )
            if overlapping(whole_spans):
                notes.warn("spans overlap, so open the file with Prodigy's spans recipes and not its ner ones")
            who = {"_annotator_id": source, "_session_id": source} if named else {}
            yield {**line, "spans": spans, **who, **({} if item.to_review else {"answer": "accept"})}


FORMAT = Format(objects=Reader(looks_like, read), keys=KEYS, to_objects=objects)
