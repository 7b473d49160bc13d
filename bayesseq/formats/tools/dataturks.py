"""DataTurks: a line for each document. A span's end is its last character."""

from collections.abc import Iterator, Sequence

from bayesseq.core.records import Record
from bayesseq.formats.batch import SKIPPED, UNNAMED, Batch, Objects, text_at
from bayesseq.formats.format import Format, Reader
from bayesseq.formats.offsets import UTF_16, Drawn, drawn
from bayesseq.formats.values import Object, first_item, maybe, name_of, objects_at, whole

KEYS = ("content", "annotation", "label", "points", "start", "end", "text", "extras", "metadata")


def looks_like(data: Object) -> bool:
    item = first_item(data.get("annotation"))
    return (
        "content" in data
        and "annotation" in data
        and ("extras" in data or (isinstance(item, dict) and "points" in item))
    )


def read(objects: Objects, sample: Sequence[Object], batch: Batch) -> Iterator[Record]:
    placer, batch.unsure_empty = batch.placer(UTF_16), not any("metadata" in data for data in sample)

    def parse(data: Object, where: str) -> Record:
        text, about = text_at(data, "content"), maybe(data, "metadata", dict) or {}
        record = batch.record(None, where, text, fields=maybe(data, "extras", dict))
        source = name_of(about.get("last_updated_by")) or UNNAMED
        if name_of(about.get("status")).lower() not in ("", "done"):
            batch.notes.repair(SKIPPED, where)
        elif name_of(about.get("evaluation")).lower() == "incorrect":
            batch.notes.repair("annotation that a reviewer rejected left out", where)
        else:
            spans = [span for each in objects_at(data, "annotation") for span in _spans(each)]
            batch.local.add(source)
            record.annotations[source] = placer.labels(text, spans, where)
        return record

    return batch.each(objects, parse)


def _spans(annotation: Object) -> Iterator[Drawn]:
    labels = annotation.get("label")
    for point in objects_at(annotation, "points") or [{}]:
        start, last, covered = whole(point.get("start")), whole(point.get("end")), point.get("text")
        # Converters into this format often write an exclusive end, which the covered string gives away.
        size = len(covered.encode("utf-16-le", "surrogatepass")) // 2 if isinstance(covered, str) else 0
        end = None if last is None else last + (not size or last - size != start)
        for label in labels or [None] if isinstance(labels, list) else [labels]:
            yield drawn(start, end, label, covered)


FORMAT = Format(objects=Reader(looks_like, read), keys=KEYS)
