"""Argilla: version 1's token classification records, and the span questions of its feedback datasets and version 2."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from bayesseq.core.records import Record
from bayesseq.formats.batch import SKIPPED, UNNAMED, Batch, Objects, text_at
from bayesseq.formats.format import Format, Reader
from bayesseq.formats.offsets import CODE_POINTS, Drawn, drawn, likeliest_text
from bayesseq.formats.values import Object, first_item, maybe, name_of, objects_at, score_in
from bayesseq.support.errors import InputError, located, quote, quote_some
from bayesseq.support.notes import Notes

_ABOUT = ("id", "external_id", "_server_id", "status", "vectors", "metrics", "search_keywords", "event_timestamp")
_OLD = ("annotation", "annotation_agent", "prediction", "prediction_agent", "tokens")
KEYS = (
    *_ABOUT,
    *_OLD,
    "text",
    "fields",
    "responses",
    "suggestions",
    "value",
    "user_id",
    "agent",
    "start",
    "end",
    "label",
)
_UNFINISHED = ("draft", "discarded", "edited")


class _Answer(NamedTuple):
    value: Any
    who: Any
    status: Any = None
    is_suggestion: bool = False
    scores: Any = None


def looks_like(data: Object) -> bool:
    if "annotation_agent" in data or "prediction_agent" in data:
        return True
    if isinstance(data.get("fields"), dict) and "responses" in data:
        return True
    return any(key.endswith((".responses", ".suggestion", "-suggestion")) for key in data)


def _answers(data: Object) -> tuple[dict[str, list[_Answer]], Object]:
    """Each question's answers in any of the layouts, and the record's other fields."""
    found: dict[str, list[_Answer]] = defaultdict(list)
    if "annotation_agent" in data or "prediction_agent" in data:
        found[""].append(_Answer(data.get("annotation"), data.get("annotation_agent"), data.get("status")))
        found[""].append(_Answer(data.get("prediction"), data.get("prediction_agent"), is_suggestion=True))
        return found, {key: value for key, value in data.items() if key not in _OLD}
    responses, suggestions = (maybe(data, key, dict) or {} for key in ("responses", "suggestions"))
    for name in responses:
        found[name] += map(_response, objects_at(responses, name))
    for name in suggestions:
        own = maybe(suggestions, name, dict) or {}
        found[name].append(_Answer(own.get("value"), own.get("agent"), None, True, own.get("score")))
    for key, value in data.items():
        name = key[: key.rfind("." if key.endswith((".responses", ".suggestion")) else "-")]
        if key.endswith(".responses"):
            columns = (maybe(data, key + ending, list) or () for ending in ("", ".users", ".status"))
            found[name] += (_Answer(*parts) for parts in zip_longest(*columns))
        elif key.endswith(".suggestion"):
            found[name].append(_Answer(value, data.get(f"{key}.agent"), None, True, data.get(f"{key}.score")))
        elif key.endswith("-suggestion"):
            about = maybe(data, f"{key}-metadata", dict) or {}
            found[name] += map(_response, objects_at(data, name))
            found[name].append(_Answer(value, about.get("agent"), None, True, about.get("score")))
    own_keys = ("fields", "responses", "suggestions", *found)
    prefixes = tuple(name + ending for name in found for ending in (".responses", ".suggestion", "-suggestion"))
    others = {key: value for key, value in data.items() if key not in own_keys and not key.startswith(prefixes)}
    return found, others | (maybe(data, "fields", dict) or {})


def _response(own: Object) -> _Answer:
    return _Answer(own.get("value"), own.get("user_id"), own.get("status"))


def _spans(answer: _Answer, notes: Notes, where: str) -> list[Drawn] | None:
    """`None` if it is no answer to a span question."""
    items = answer.value
    if isinstance(items, dict) and "start" in items and all(isinstance(column, list) for column in items.values()):
        items = [dict(zip(items, row, strict=True)) for row in zip_longest(*items.values())]  # as Arrow keeps them
    if isinstance(first_item(items), list):
        items = [
            isinstance(row, list) and dict(zip(("label", "start", "end", "score"), row, strict=False)) for row in items
        ]
    if not (isinstance(items, list) and all(isinstance(item, dict) and "start" in item for item in items)):
        return None
    spans = []
    for item, given in zip(
        items, [*(answer.scores if isinstance(answer.scores, list) else ()), *[None] * len(items)], strict=False
    ):
        # Only a model is scored: a person who accepts a suggestion takes over its score.
        score = score_in({"score": item.get("score", given)}, notes, where) if answer.is_suggestion else None
        spans.append(drawn(item["start"], item.get("end"), item.get("label"), item.get("text"))._replace(score=score))
    return spans


def read(objects: Objects, sample: Sequence[Object], batch: Batch) -> Iterator[Record]:
    with located(batch.file.name):
        examples = [_answers(data) for data in sample]
    question, placer = _question([found for found, _ in examples], batch), batch.placer(CODE_POINTS)
    marked = [(own, _spans(answer, Notes(), "") or []) for found, own in examples for answer in found[question]]
    keys = dict.fromkeys(k for _, own in examples for k, v in own.items() if isinstance(v, str) and k not in _ABOUT)
    texts = {key: [(own[key], spans) for own, spans in marked if isinstance(own.get(key), str)] for key in keys}
    key = batch.choices.columns.get("text") or likeliest_text(texts or {"text": []})
    placer.learn(texts.get(key, ()))
    if len(texts) > 1 and question:
        batch.notes.tell(f"the text is the field {quote(key)} (--column text=KEY names another)")
    if any(data.get("responses") for data in sample):
        batch.notes.tell("this export does not tell drafts from submitted answers; one made with flatten=True does")

    def parse(data: Object, where: str) -> Record:
        (found, fields), tokens = _answers(data), data.get("tokens")
        tokens = tokens if isinstance(tokens, list) and all(isinstance(token, str) for token in tokens) else None
        fields = {name: value for name, value in fields.items() if value not in (None, {})}
        name, text = data.get("id", data.get("external_id")), text_at(fields, key)
        record = batch.record(name, where, text, tokens, fields, (key, *_ABOUT))
        for answer in found[question]:
            source = name_of(answer.who) or ("model" if answer.is_suggestion else UNNAMED)
            if answer.value is None:
                continue
            if str(answer.status).lower() in _UNFINISHED or (answer.status == "Default" and not answer.value):
                batch.notes.repair(SKIPPED, where)
            elif (spans := _spans(answer, batch.notes, where)) is None:
                batch.notes.repair("answer that is no list of spans left unjudged", where)
            else:
                # Both agents of version 1 are by default the name of the machine.
                source += " (model)" * (answer.is_suggestion and source in record.annotations)
                batch.models.update([source] * answer.is_suggestion)
                batch.local.add(source)
                batch.answer(record, source, placer.labels(text, spans, where))
        return record

    return batch.each(objects, parse)


def _question(records: Sequence[dict[str, list[_Answer]]], batch: Batch) -> str:
    every = list(dict.fromkeys(name for found in records for name in found))
    if batch.choices.layer in every:
        return str(batch.choices.layer)
    names = [name for name in every if any(_spans(x, Notes(), "") for found in records for x in found.get(name, ()))]
    if len(names := names or every) > 1:
        raise InputError(
            f"the questions {quote_some(names)} could each hold the spans. Name one with --layer.", batch.file.name
        )
    return next(iter(names), "")


FORMAT = Format(objects=Reader(looks_like, read), keys=KEYS, headings=["annotation_agent", "_server_id"])
