"""Label Studio: full JSON, and JSON-MIN or CSV with one row for each annotation. It counts code points."""

import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any

import msgspec

from bayesseq.core.records import Record
from bayesseq.core.spans import Labels
from bayesseq.formats.batch import SKIPPED, UNNAMED, Batch, Objects, remember, remembered, text_at
from bayesseq.formats.format import Format, Reader
from bayesseq.formats.offsets import CODE_POINTS, Drawn, drawn
from bayesseq.formats.outgoing import CONSENSUS, Outgoing
from bayesseq.formats.values import Object, first_item, maybe, name_of, needed, objects_at, score_in, truth, whole
from bayesseq.support.errors import InputError, quote, quote_some
from bayesseq.support.json_lines import json_line
from bayesseq.support.notes import Notes

NAME = "label-studio"
_LINK = re.compile(r"(?:https?://|s3://|gs://|/data/)\S+")
_KINDS_OF_LABELS = frozenset({"labels", "taxonomy", "hypertextlabels", "paragraphlabels"})
_ABOUT_THE_ROW = ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement")
KEYS = (
    *_ABOUT_THE_ROW,
    *("data", "annotations", "completions", "predictions", "result", "value", "start", "end", "text", "labels", "type"),
    *("from_name", "to_name", "completed_by", "was_cancelled", "ground_truth", "model_version", "drafts"),
    *("email", "label", "taxonomy"),
)


def looks_like(data: Object) -> bool:
    return _is_task(data) or "annotation_id" in data or any(map(_is_regions, data.values())) or _is_stored(data)


def _is_task(data: Object) -> bool:
    return isinstance(data.get("data"), dict) and "text" not in data


def _is_stored(data: Object) -> bool:
    """Cloud storage keeps each annotation in a file, with its task inside it."""
    return isinstance(data.get("task"), dict) and "result" in data


def _is_regions(value: Any) -> bool:
    region = first_item(value)
    return isinstance(region, dict) and "start" in region and not _KINDS_OF_LABELS.isdisjoint(region)


def _is_other_regions(value: Any) -> bool:
    """Those of a control that is not known here, which must not pass for an empty answer."""
    region = first_item(value)
    return isinstance(region, dict) and "start" in region and any(key.endswith("labels") for key in region)


def read(objects: Objects, sample: Sequence[Object], batch: Batch) -> Iterator[Record]:
    reader = _Reader(batch)
    tasks = [_as_task(data) for data in sample]
    texts = [
        [v for v in task["data"].values() if isinstance(v, str)] for task in tasks if isinstance(task.get("data"), dict)
    ]
    if texts and all(own and all(map(_LINK.fullmatch, own)) for own in texts):
        raise InputError(
            f"each task holds a link, such as {quote(texts[0][0])}. Put the text in its place.", batch.file.name
        )
    if reader.layer and not any(map(reader.has_regions, tasks)):
        reader.layer = None
        if not batch.choices.beside_input and any(map(reader.has_regions, tasks)):
            batch.notes.warn("--layer names no control or text of the export, so all are read", batch.file.name)
    marked = next((task for task in tasks if reader.has_regions(task)), tasks[0])
    return batch.each(objects, lambda data, where: reader.record(_as_task(data), marked, where))


def _as_task(data: Object) -> Object:
    """Any of the layouts as a task of the full one."""
    if _is_stored(data):
        return {**data["task"], "annotations": [data], "predictions": []}
    if _is_task(data):
        return data
    controls = [key for key, value in data.items() if _is_regions(value) or value == [] or _is_other_regions(value)]
    result = [{"from_name": key, "value": region} for key in controls for region in data[key]]
    judged = result or data.get("annotation_id") is not None
    number = whole(data.get("id"))
    return {
        "id": data.get("id") if number is None else number,
        "data": {key: value for key, value in data.items() if key not in controls and key not in _ABOUT_THE_ROW},
        "annotations": [{"completed_by": data.get("annotator"), "result": result}] if judged else [],
    }


class _PlainValue(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    start: Annotated[int, msgspec.Meta(ge=0)]
    end: Annotated[int, msgspec.Meta(ge=0)]
    text: Annotated[str, msgspec.Meta(min_length=1)]
    labels: tuple[str]


class _PlainRegion(msgspec.Struct, gc=False):
    value: _PlainValue
    from_name: str
    to_name: str


class _PlainAnswer(msgspec.Struct, gc=False):
    result: list[_PlainRegion]


class _Reader:
    def __init__(self, batch: Batch) -> None:
        self.batch, self.placer = batch, batch.placer(CODE_POINTS)
        self.text_key: str | None = None
        self.to_name: str | None = None
        self.layer = batch.choices.layer
        self.known: dict[tuple[str, str, str], tuple[str, str]] = {}
        """By label, control and text: the first two, for each kind of region that was read as it stood.

        All spans of a kind then share those strings, as all answers of a user share the name in `users`.
        """
        self.users: dict[int, str] = {}

    def has_regions(self, task: Object) -> bool:
        try:
            return any(self._regions(answer) for answer in _answers(task))
        except InputError:
            return False  # reported with its place when its turn comes

    def record(self, task: Object, example: Object, where: str) -> Record:
        batch, data = self.batch, needed(task, "data", dict)
        if self.text_key is None:
            self.text_key = self._text_key(example)
        is_elsewhere = self.text_key not in data and any(isinstance(value, str) for value in data.values())
        key = self._text_key(task) if is_elsewhere else self.text_key
        text = text_at(data, key)
        record = batch.record(task.get("id"), where, text, fields=data, used=[key])
        controls: dict[str, str] = {}
        paths: dict[str, list[str]] = {}

        def spans(answer: Object, *, scored: bool = False) -> Labels:
            """Only a model is `scored`: a person who accepts a suggestion takes over its score."""
            found = []
            for region, span in self._regions(answer):
                found.append(span._replace(score=score_in(region, batch.notes, where)) if scored else span)
                if span.fault:
                    continue
                controls[span.label] = name_of(region.get("from_name")) or "label"
                paths.update((span.label, path) for path in _paths(region["value"]) if path[-1] == span.label)
                if (target := name_of(region.get("to_name"))) and (self.to_name or target) != target:
                    raise InputError(
                        f"spans are drawn on two texts, {quote_some([self.to_name or '', target])}. "
                        "Name one with --layer."
                    )
                self.to_name = target or self.to_name
                self.known[span.label, controls[span.label], target] = span.label, controls[span.label]
            return self.placer.labels(text, found, f"{where}, task {record.id}")

        annotations = objects_at(task, "annotations") + objects_at(task, "completions")
        for annotation in sorted(annotations, key=_updated):
            get = annotation.get
            source = (type(user := get("completed_by")) is int and self.users.get(user)) or self._source(user)
            reviews = get("reviews") is not None and objects_at(annotation, "reviews")
            if (get("was_cancelled") and truth(get("was_cancelled"))) or (get("skipped") and truth(get("skipped"))):
                batch.notes.repair(SKIPPED, where)
            elif reviews and reviews[-1].get("accepted") is False:
                batch.notes.repair("annotation that a reviewer rejected left out", where)
            elif get("ground_truth") and truth(get("ground_truth")):
                record.labels = spans(annotation)
            else:
                batch.answer(record, source, self._plain(annotation, text, controls) or spans(annotation))
                if get("parent_prediction") is not None and task.get("predictions"):
                    batch.notes.warn(_ECHO, where)
        if task.get("drafts") != []:
            batch.notes.repair(SKIPPED, where, len(maybe(task, "drafts", list) or ()))
        for prediction in _predictions(task) if task.get("predictions") != [] else ():
            source = name_of(prediction.get("model_version")) or "model"
            batch.models.add(source)
            batch.local.add(source)
            batch.answer(record, source, spans(prediction, scored=True))
        remember(
            record,
            NAME,
            id=None if task.get("id") is None else record.id,
            text=key,
            to_name=batch.choices.columns.get("to_name", self.to_name),
            from_name=controls or None,
            meta=task.get("meta") or None,
            taxonomy=paths or None,
        )
        return record

    def _source(self, user: Any) -> str:
        source = sys.intern(_who(user))
        self.batch.listed.add(source)
        if source.isdecimal():
            self.batch.local.add(source)
        if type(user) is int:
            self.users[user] = source
        return source

    def _plain(self, answer: Object, text: str, controls: dict[str, str]) -> Labels | None:
        """The usual answer, quickly: regions of known kinds that say what they cover, and need no repair."""
        try:
            regions = msgspec.convert(answer, _PlainAnswer).result
        except (msgspec.ValidationError, UnicodeError):
            return None
        spans, known, size, last, in_order = [], self.known, len(text), -1, True
        for region in regions:
            value = region.value
            start, end, covered = value.start, value.end, value.text
            kind = known.get((value.labels[0], region.from_name, region.to_name))
            if kind is None or end > size or not text[start:end] == covered == covered.strip():
                return None
            label, controls[label] = kind
            spans.append((start, end, label))
            last, in_order = start, in_order and start > last
        spans = spans if in_order else sorted(set(spans))
        if len(spans) < len(regions) or self.placer.unit != CODE_POINTS or self.batch.choices.offsets:
            return None
        self.batch.strays.spans += len(spans)
        return Labels(spans)

    def _regions(self, answer: Object) -> list[tuple[Object, Drawn]]:
        found, layer = [], self.layer
        for region in objects_at(answer, "result"):
            value = maybe(region, "value", dict) or {}
            if "hypertextlabels" in value or "paragraphlabels" in value:
                raise InputError("the spans lie in HTML or in paragraphs. Only a <Text> element's can be read.")
            if "start" not in value or (layer and layer not in (region.get("from_name"), region.get("to_name"))):
                continue
            labels = value.get("labels") or [path[-1] for path in _paths(value)] or [None]
            for label in labels if isinstance(labels, list) else [labels]:
                found.append((region, drawn(value["start"], value.get("end"), label, value.get("text"))))
        if not any(span.fault for _, span in found):
            return found
        # A choice or a comment about a region repeats its place, and is no span.
        labelled = {_place(own) for own, span in found if not span.fault}
        return [(own, span) for own, span in found if not (span.fault and _place(own) in labelled)]

    def _text_key(self, task: Object) -> str:
        """`to_name` need not be the key of the text, so the covered strings decide."""
        texts = {key: value for key, value in needed(task, "data", dict).items() if isinstance(value, str)}
        if chosen := self.batch.choices.columns.get("text"):
            return chosen
        if not texts:
            raise InputError('the task has no text under "data". Export a project that labels text.')
        regions = [region for answer in _answers(task) for region in self._regions(answer)][:20]
        targets = [region.get("to_name") for region, _ in regions]

        def evidence(key: str) -> tuple[int, bool, bool, int]:
            held = sum((span.covered or "").strip() in texts[key] for _, span in regions)
            return held, key in targets, key.lower() == "text", len(texts[key])

        best = max(texts, key=evidence)
        if regions and _LINK.fullmatch(texts[best]) and evidence(best)[0] < len(regions):
            raise InputError(
                f"the task holds a link, {quote(texts[best])}, and not its text. Put the text in its place."
            )
        return best


_NO_TO_NAME = (
    'the export does not hold the name of the <Text> element, so to_name is "text". Under a wrong name the suggestions '
    "are invisible; --column to_name=NAME gives the right one"
)
_ECHO = (
    "some annotations began as a model's predictions, so the two are not independent; "
    "--drop-source leaves the model out"
)


def _place(region: Object) -> str:
    """A string, since faulty offsets may not be hashable."""
    return str([region["value"]["start"], region["value"].get("end")])


def _paths(value: Object) -> list[list[str]]:
    """A taxonomy's labels, each with the names above it."""
    return [path for path in maybe(value, "taxonomy", list) or () if isinstance(path, list) and path]


def _predictions(task: Object) -> list[Object]:
    """Some exports list predictions by number alone."""
    return [each for each in maybe(task, "predictions", list) or () if isinstance(each, dict)]


def _answers(task: Object) -> list[Object]:
    return objects_at(task, "annotations") + objects_at(task, "completions") + _predictions(task)


def _updated(annotation: Object) -> str:
    return str(annotation.get("updated_at") or "")


def _who(user: Any) -> str:
    if isinstance(user, dict):
        user = user.get("email") or user.get("id")
    return name_of(user if whole(user) is None else whole(user)) or UNNAMED


def objects(items: Sequence[Outgoing], notes: Notes) -> Iterator[Object]:
    """Tasks with one prediction for each answer. The names of the interface's elements are the input's."""

    def commonest(key: str, default: str) -> str:
        names = Counter(filter(None, (remembered(item.record, NAME, key, str) for item in items)))
        return names.most_common(1)[0][0] if names else default

    text_key = commonest("text", "text")
    to_name = commonest("to_name", "")
    if not to_name and any(remembered(item.record, NAME, "text", str) for item in items):
        notes.warn(_NO_TO_NAME)
    paths = {k: v for item in items for k, v in remembered(item.record, NAME, "taxonomy", dict, {}).items()}
    controls = {k: v for item in items for k, v in remembered(item.record, NAME, "from_name", dict, {}).items()}
    from_name = Counter(map(str, controls.values())).most_common(1)[0][0] if controls else "label"
    taxonomies = {controls.get(label) for label in paths}

    def named(label: str) -> Object:
        is_path = controls.get(label, from_name) in taxonomies
        return {"taxonomy": [paths.get(label, [label])]} if is_path else {"labels": [label]}

    for item in items:
        data, name = item.metadata(taken=[text_key]), item.id_in(NAME)
        predictions: list[Object] = []
        for source in item.answers:
            scores = item.scores if source == CONSENSUS else {}
            result = [
                {
                    "id": f"{len(predictions)}-{number}",
                    "type": next(iter(named(label))),
                    "from_name": controls.get(label, from_name),
                    "to_name": to_name or "text",
                    "value": {"start": start, "end": end, "text": item.text[start:end], **named(label)},
                    **({"score": scores[start, end, label]} if (start, end, label) in scores else {}),
                }
                for number, (start, end, label) in enumerate(item.whole_spans(source, notes))
            ]
            score = {"score": min(scores.values())} if scores else {}
            predictions.append({"model_version": source, **score, "result": result})
        meta = {"meta": kept} if (kept := remembered(item.record, NAME, "meta", dict)) else {}
        yield {"id": name, "data": {text_key: item.text, **data}, **meta, "predictions": predictions}


def to_bytes(items: Sequence[Outgoing], name: str, notes: Notes) -> Iterable[bytes]:
    yield b"["
    for number, task in enumerate(objects(items, notes)):
        yield (b",\n" if number else b"\n") + json_line(task)[:-1]
    yield b"\n]\n"


FORMAT = Format(
    objects=Reader(looks_like, read), keys=KEYS, headings=["annotation_id"], to_objects=objects, to_bytes=to_bytes
)
