"""SageMaker Ground Truth: a job's merged manifest, its consolidation requests, and its workers' own responses."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count

from bayesseq.core.records import Record
from bayesseq.formats.batch import UNNAMED, Batch, Objects, Waiting, text_at
from bayesseq.formats.copies import with_text
from bayesseq.formats.crowds import NO_ENTITIES, add_assignment, widgets_in
from bayesseq.formats.files import File
from bayesseq.formats.format import Format, Reader
from bayesseq.formats.offsets import UTF_16, Drawn
from bayesseq.formats.strays import Stray
from bayesseq.formats.values import Object, first_item, maybe, name_of, objects_at
from bayesseq.support.errors import InputError, quote

KEYS: tuple[str, ...] = (
    "source",
    "dataObject",
    "datasetObjectId",
    "content",
    "annotations",
    "annotationData",
    "workerId",
)
KEYS += ("answers", "answerContent")

_ABOUT = "-metadata"


def looks_like(data: Object) -> bool:
    answer = first_item(data.get("answers"))
    return "dataObject" in data or (isinstance(answer, dict) and "answerContent" in answer) or _is_manifest(data)


def _is_manifest(data: Object) -> bool:
    return ("source" in data or "source-ref" in data) and (len(data) == 1 or bool(_jobs(data))) and "text" not in data


def _jobs(data: Object) -> list[str]:
    """The attributes under which a line of a manifest has the result of each job."""
    keys = {key.lower(): key for key in data}
    return [keys.get(key[: -len(_ABOUT)], key[: -len(_ABOUT)]) for key in keys if key.endswith(_ABOUT)]


def is_furniture(file: File) -> bool:
    """A job's folder repeats the merged labels in two places."""
    folders = file.parts[-file.depth : -1]
    is_step = "intermediate" in folders and not {"manifests", "annotations"}.isdisjoint(folders)
    return is_step or "consolidation-response" in folders


def read(objects: Objects, sample: Sequence[Object], batch: Batch) -> Iterator[Record]:
    placer, lines = batch.placer(UTF_16), count()
    texts = ((data.get("source") or _inner(data).get("content"), widgets_in(data)) for data in sample)
    placer.learn((text, spans) for text, own in texts if isinstance(text, str) for spans in own.values())
    jobs = list(dict.fromkeys(job for data in sample for job in _jobs(data) if widgets_in(data.get(job))))
    jobs = [batch.choices.layer] if batch.choices.layer in jobs else jobs

    def spans_of(answer: object, where: str) -> list[Drawn] | None:
        widgets = widgets_in(answer)
        batch.notes.repair(NO_ENTITIES, where, len(widgets) != 1)
        return next(iter(widgets.values())) if len(widgets) == 1 else None

    def add_workers(record: Record, answers: list[Object]) -> None:
        turns: Counter[str] = Counter()
        for answer in answers:
            worker = name_of(answer.get("workerId")) or batch.file.stem
            turns[worker] += 1
            if (spans := spans_of(answer.get("answerContent", answer.get("annotationData")), record.where)) is not None:
                labels = placer.labels(with_text(record).text or "", spans, record.where)
                add_assignment(record, worker, (record.key, turns[worker], tuple(labels.spans)), labels, batch)

    def parse(data: Object, where: str) -> Record | None:
        if "dataObject" in data:
            record = batch.record(data.get("datasetObjectId"), where, _text(_inner(data), "content", "s3Uri"))
            add_workers(record, objects_at(data, "annotations"))
            return record
        if "answers" in data and "source" not in data:
            if len(batch.file.parts) < 2 or not batch.file.parts[-2].isdecimal():
                raise InputError("a worker response has no text. Name the job's whole folder, with its manifest.")
            answers = objects_at(data, "answers")
            batch.waiting.append(
                Waiting(batch.record(batch.file.parts[-2], where), lambda own: add_workers(own, answers))
            )
            return None
        batch.draft, number = True, str(next(lines))  # Ground Truth numbers its objects from 0
        used = [
            "source",
            *(key for job in _jobs(data) for key in data if key.lower() in (job.lower(), job.lower() + _ABOUT)),
        ]
        record = batch.record(number, where, _text(data, "source", "source-ref"), fields=data, used=used)
        for job in jobs:
            if (spans := spans_of(data.get(job), where)) is not None:
                record.annotations[job if len(jobs) > 1 else UNNAMED] = placer.labels(record.text or "", spans, where)
        return record

    return batch.each(objects, parse)


def _inner(data: Object) -> Object:
    return inner if isinstance(inner := data.get("dataObject"), dict) else {}


def _text(data: Object, key: str, link: str) -> str:
    if key not in data and (place := maybe(data, link, str)):
        raise Stray(f"the text is only at {quote(place)}. Put it under {quote(key)}.")
    return text_at(data, key)


def settle(batches: Sequence[Batch]) -> None:
    """The manifest's labels were merged from the workers', and must not vote beside them. Its `draft` is true."""
    if all(batch.draft for batch in batches):
        return
    for batch in batches:
        for record in batch.records if batch.draft else ():
            batch.notes.repair("Ground Truth's own consensus left out", record.where, len(record.annotations))
            record.annotations = {}


FORMAT = Format(objects=Reader(looks_like, read), keys=KEYS, is_furniture=is_furniture, settle=settle)
