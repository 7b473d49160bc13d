"""Tables whose rows are another format's objects: a text, a sentence with its tags, or a string that a source found."""

import re
from collections.abc import Iterator
from dataclasses import replace

from bayesseq.core.records import Record
from bayesseq.formats.batch import Batch
from bayesseq.formats.columns import is_tag
from bayesseq.formats.tables import Row, Table, is_index, parsed_cell
from bayesseq.formats.tools import huggingface, llm
from bayesseq.formats.values import Object


def read_mentions(table: Table, roles: dict[str, int], rows: list[Row], batch: Batch) -> Iterator[Record]:
    """A row for each string that a source found, without its offsets."""
    answers: dict[tuple[str, ...], tuple[Object, str]] = {}
    for line, cells in rows:
        name, text, source = (cells[roles[role]] if role in roles else "" for role in ("id", "text", "source"))
        new: Object = {"id": name or None, "text": text, "model": source, "entities": []}
        pair = [cells[roles["covered"]], cells[roles["label"]]]
        answers.setdefault((name, text, source), (new, table.where(line)))[0]["entities"] += [pair] * any(pair)
    batch.choices = replace(batch.choices, columns={})
    return llm.read(answers.values(), [data for data, _ in answers.values()], batch)


def read_tagged(table: Table, roles: dict[str, int], rows: list[Row], batch: Batch) -> Iterator[Record] | None:
    """A row for each sentence, if some cells hold a tag for each of its words."""
    column, objects = roles.get("token", roles.get("text")), list[tuple[Object, str]]()
    if column is None or not rows:
        return None

    tagged = tagged_columns(table, column, rows)
    for line, cells in rows if tagged else ():
        about = {
            key: cells[roles[role]] or None for key, role in (("id", "id"), ("annotator", "source")) if role in roles
        }
        tags = {table.header[k].strip(): _tags_in(cells[k]) or None for k in tagged}
        objects.append((about | tags | {"tokens": tokens_in(cells[column], table.where(line))}, table.where(line)))
    batch.choices = replace(batch.choices, columns={}) if objects else batch.choices
    return huggingface.read(objects, [data for data, _ in objects], batch) if objects else None


def tagged_columns(table: Table, words: int, rows: list[Row]) -> list[int]:
    def is_tags(k: int) -> bool:
        tags = [tag for _, cells in rows[:100] for tag in _tags_in(cells[k])]
        return len(tags) > len(rows[:100]) and "O" in tags and all(map(is_tag, tags))

    return [k for k in range(len(table.header)) if k != words and is_tags(k)]


def read_texts(table: Table, roles: dict[str, int], rows: list[Row], batch: Batch) -> Iterator[Record]:
    """A row for each text to be labelled. The columns without one of the `roles` are the user's own."""
    others = [k for k, heading in enumerate(table.header) if k not in roles.values() and not is_index(heading)]
    for line, cells in rows:
        name, doc, text = (cells[roles[role]] if role in roles else "" for role in ("id", "doc", "text"))
        fields = {table.header[k].strip(): cells[k] for k in others if cells[k]} | ({"doc": doc} if doc else {})
        record = batch.record(name.strip(), table.where(line), text, fields=fields)  # a blank row keeps its number
        if text.strip():
            yield record
        else:
            batch.notes.repair("row without text left out", record.where)


def _tags_in(cell: str) -> list[str]:
    return re.findall(r"""[^\s,'"\[\]]+""", cell)


def tokens_in(cell: str, where: str) -> list[str]:
    value = parsed_cell("tokens", cell, where)
    return value if isinstance(value, list) and all(isinstance(word, str) for word in value) else cell.split()
