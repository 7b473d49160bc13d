"""MTurk's batch results: a row for each assignment. The widget counts UTF-16 units, and stores no covered string."""

from collections.abc import Iterator, Sequence
from html import unescape
from typing import NamedTuple

from bayesseq.core.records import Record
from bayesseq.formats.batch import Batch, Objects
from bayesseq.formats.crowds import NO_ENTITIES, add_assignment, widgets_in
from bayesseq.formats.format import Format, Reader
from bayesseq.formats.offsets import UTF_16, Drawn, likeliest_text
from bayesseq.formats.values import Object, name_of, plain_name
from bayesseq.support.errors import InputError, located, quote, quote_some

KEYS = ("HITId", "AssignmentId", "WorkerId", "AssignmentStatus", "Reject")


class _Row(NamedTuple):
    data: Object
    where: str
    inputs: dict[str, str]
    widgets: dict[str, list[Drawn]]

    def answer(self, key: str, widget: str) -> tuple[str, list[Drawn]]:
        """The text of this input and the spans of this widget."""
        return self.inputs.get(key, ""), self.widgets.get(widget, [])


def looks_like(data: Object) -> bool:
    return "WorkerId" in data and any(key.lower().startswith(("answer.", "input.")) for key in data)


def _row(data: Object, where: str) -> _Row:
    inputs, answers = (
        {k[len(p) :]: v for k, v in data.items() if k.lower().startswith(p)} for p in ("input.", "answer.")
    )
    return _Row(data, where, {key: str(value) for key, value in inputs.items()}, widgets_in(answers))


def read(objects: Objects, sample: Sequence[Object], batch: Batch) -> Iterator[Record]:
    rows, placer, records = [_row(*each) for each in objects], batch.placer(UTF_16), dict[str, Record]()
    widget = _widget(rows, batch)
    key = _text_column(rows, widget, batch)
    # A template puts the text into a web page, where "&amp;" is one character.
    given = [row.answer(key, widget) for row in rows if "&" in row.inputs.get(key, "")]
    is_html = likeliest_text({"raw": given, "shown": [(unescape(text), spans) for text, spans in given]}) == "shown"
    if is_html:
        batch.notes.tell("the texts' HTML escapes were decoded, since the offsets count them so")
        for row in rows:
            if key in row.inputs:
                row.inputs[key] = unescape(row.inputs[key])
    placer.learn(row.answer(key, widget) for row in rows)
    for data, where, inputs, widgets in rows:
        if (text := inputs.get(key)) is None:
            batch.strays.document(f"{quote(f'Input.{key}')} is empty. Download the results again.", where)
            continue
        with located(where):
            if text not in records:
                records[text] = batch.record(data.get("HITId"), where, text, fields=inputs, used=[key])
            if not (worker := name_of(data.get("WorkerId"))):
                batch.notes.repair("assignment without a worker left out", where)
            elif name_of(data.get("AssignmentStatus")).lower() == "rejected" or data.get("Reject"):
                batch.notes.repair("rejected assignment left out", where)
            elif widget not in widgets:
                batch.notes.repair(NO_ENTITIES, where)
            else:
                labels = placer.labels(text, widgets[widget], where)
                assignment = (
                    name_of(data.get("AssignmentId")) or where,
                    name_of(data.get("HITId")),
                    tuple(labels.spans),
                )
                add_assignment(records[text], worker, assignment, labels, batch)
    return iter(records.values())


def _widget(rows: Sequence[_Row], batch: Batch) -> str:
    names = list(dict.fromkeys(name for row in rows for name in row.widgets))
    if not names:
        answer = {key: value for key, value in rows[0].data.items() if key.lower().startswith("answer.")}
        raise InputError(
            f"no answer has entities with a startOffset, an endOffset and a label; one is {quote(answer, 120)}. "
            "Write your template's answers as a table with a row for each span (docs/tools/tables.md).",
            batch.file.name,
        )
    wanted = (batch.choices.layer or "").lower()
    if len(names := [name for name in names if f".{name}".endswith(f".{wanted}")] or names) > 1:
        raise InputError(
            f"each answer has several lists of entities, {quote_some(names)}. Name one with --layer, and its text with "
            "--column text=NAME.",
            batch.file.name,
        )
    return names[0]


def _text_column(rows: Sequence[_Row], widget: str, batch: Batch) -> str:
    keys = list(dict.fromkeys(key for row in rows for key in row.inputs))
    wanted = plain_name(batch.choices.columns.get("text", ""))
    if named := [key for key in keys if wanted in (plain_name(key), plain_name(f"input{key}"))]:
        return named[0]
    if not keys or (wanted and not batch.choices.beside_input):
        cause = (
            f"--column text= names none of its inputs, {quote_some(keys, 10)}"
            if keys
            else "no Input. column holds the texts"
        )
        raise InputError(f"{cause}. Use the results as MTurk gave them.", batch.file.name)
    key = likeliest_text({k: [row.answer(k, widget) for row in rows[:200]] for k in keys})
    if len(keys) > 1:
        batch.notes.tell(f"the text is {quote(f'Input.{key}')} (--column text=NAME names another)")
    return key


FORMAT = Format(objects=Reader(looks_like, read), keys=KEYS, headings=["AssignmentStatus", "HITId"])
