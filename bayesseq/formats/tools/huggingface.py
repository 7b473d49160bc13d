"""Hugging Face datasets: tokens with a column of tags for each source, as Arrow, Parquet or JSON Lines."""

import io
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from bayesseq.core.records import Record
from bayesseq.core.tags import tag_names
from bayesseq.formats.batch import SPLITS, UNNAMED, Batch, Objects, remember, remembered
from bayesseq.formats.columns import are_chunks, is_tag
from bayesseq.formats.files import File, too_expansive
from bayesseq.formats.format import Format, Reader, format_among, readers
from bayesseq.formats.native import tags_on
from bayesseq.formats.outgoing import Outgoing, sources_of
from bayesseq.formats.registry import OWN
from bayesseq.formats.text import Opened
from bayesseq.formats.values import Object, first_item, maybe, name_of, needed, whole
from bayesseq.support import limits
from bayesseq.support.errors import InputError, optional, quote, quote_some
from bayesseq.support.json_lines import json_line, plain_json
from bayesseq.support.notes import Notes

NAME = "huggingface"
_TOKENS = ("tokens", "words")
_TAGS = ("ner_tags", "ner", "tags", "labels", "label", "ner_labels", "bio_tags")
_OF_A_SOURCE = "ner_tags_"
KEYS = ("id", *_TOKENS, *_TAGS)
_NO_JUDGEMENT = -100
_PEOPLE = ("annotator", "annotator_id", "worker", "worker_id")


def looks_like(data: Object) -> bool:
    tokens = data.get("tokens", data.get("words"))
    if not (isinstance(tokens, list) and isinstance(first_item(tokens), str)):
        return False
    columns = {key: value for key, value in data.items() if isinstance(value, list) and len(value) == len(tokens)}
    return any(key in _TAGS or _holds_tags(value) for key, value in columns.items() if key not in _TOKENS)


def _holds_tags(values: Sequence[Any]) -> bool:
    tags = [value for value in values if value is not None]
    return bool(tags) and all(isinstance(tag, str) and is_tag(tag) for tag in tags)


def is_arrow(head: bytes) -> bool:
    return head.startswith((b"PAR1\x15", b"ARROW1\0")) or (head.startswith(b"\xff\xff\xff\xff") and b"\0" in head[4:8])


def read_arrow(data: bytes, batch: Batch) -> Iterator[Record]:
    arrow, name = optional("pyarrow", "huggingface", "reading Arrow or Parquet"), batch.file.name
    try:
        if data.startswith(b"PAR1"):
            file = optional("pyarrow.parquet", "huggingface", "reading Parquet").ParquetFile(arrow.BufferReader(data))
            size = sum(file.metadata.row_group(k).total_byte_size for k in range(file.num_row_groups))
            if size > limits.ARCHIVE_EXPANSION * len(data):
                raise too_expansive(name)
            table = file.read()
        else:
            table = (arrow.ipc.open_file if data.startswith(b"ARROW1") else arrow.ipc.open_stream)(data).read_all()
        table.validate(full=True)
        rows, described = table.to_pylist(), (table.schema.metadata or {}).get(b"huggingface", b"{}")
    except (arrow.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"the dataset is damaged ({error}). Save it again.", name) from None
    other = batch.choices.from_ or format_among(rows[:1000])
    if other in readers("objects").keys() - {NAME, OWN}:  # a dataset may hold another tool's records
        batch.format, rows = str(other), plain_json(rows)
    numbered = ((row, f"{name}, row {k}") for k, row in enumerate(rows, 1))
    if batch.format == NAME:
        records = read(numbered, rows[:1000], batch, described)
    else:
        records = readers("objects")[batch.format].read(numbered, rows[:1000], batch)
    if batch.file.stem.startswith("data-"):  # the folder names a saved dataset, whatever its splits and shards
        folders = batch.file.parts[:-1]
        folders = folders[:-1] if len(folders) > 2 and folders[-1] in SPLITS else folders
        batch.file = replace(batch.file, parts=(*folders[:-1], f"{folders[-1]}.arrow"))
    return records


def is_cache(file: File) -> bool:
    """`map` and `filter` leave their results in a saved dataset's folder."""
    return file.suffix == ".arrow" and file.stem.startswith("cache-")


def _class_names(described: bytes | None, batch: Batch) -> dict[str, list[str]]:
    """The names of each column's integers, from the file itself or from the dataset_info.json beside it."""
    file = batch.file.beside("dataset_info.json")
    for text in (described, file and Opened(file, batch.notes).text):
        try:
            info = json.loads(text or "{}")
            features = info.get("info", info)["features"]
            inner = {key: first_item(each) or each.get("feature", {}) for key, each in features.items()}
            return {key: [str(name) for name in each["names"]] for key, each in inner.items() if "names" in each}
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            continue
    return {}


def read(objects: Objects, sample: Sequence[Object], batch: Batch, described: bytes | None = None) -> Iterator[Record]:
    names = _class_names(described, batch)
    token_key = batch.choices.columns.get("token") or next((k for k in _TOKENS if sample and k in sample[0]), "tokens")
    columns = _tag_columns(sample, token_key, names, batch)
    batch.columns = [key for key in columns if not key.startswith(_OF_A_SOURCE)]

    def parse(data: Object, where: str) -> Record:
        tokens = needed(data, token_key, list)
        if not all(isinstance(token, str) for token in tokens):
            raise InputError(f"{quote(token_key)} must be a list of strings.")
        text = data.get("text")
        text = text if isinstance(text, str) and "".join(text.split()) == "".join(tokens) and all(tokens) else None
        person = next((name for key in _PEOPLE if (name := name_of(data.get(key)))), UNNAMED)
        own_id = batch.number("\n".join(tokens), person) if person and data.get("id") is None else data.get("id")
        used = ("id", *_PEOPLE, token_key, *columns, *["text"] * (text is not None))
        record = batch.record(own_id, where, text, tokens, data, used)
        for key in columns:
            known = batch.choices.tag_names or names.get(key, ())
            tags = [_tag(value, known, key) for value in maybe(data, key, list) or ()]
            if any(tags) or data.get(key) == tokens == []:
                source = key.removeprefix(_OF_A_SOURCE) if len(columns) > 1 or key.startswith(_OF_A_SOURCE) else UNNAMED
                record.annotations["/".join(filter(None, [person, source]))] = tags_on(tags, record, batch.notes)
        if len(columns) == 1:
            remember(record, NAME, tokens=token_key, tags=columns[0], names=names.get(columns[0]))
        return record

    return batch.each(objects, parse)


def _tag_columns(sample: Sequence[Object], tokens: str, names: Mapping[str, list[str]], batch: Batch) -> list[str]:
    values: dict[str, list[Any]] = {}
    for data in sample:
        for key, value in data.items():
            if key != tokens and isinstance(value, list):
                values.setdefault(key, list(names.get(key, ()))).extend(() if key in names else value)
    layer = batch.choices.layer or ""
    if chosen := [key for key in values if key in (layer, *layer.split(","))]:
        return chosen
    tagged = [key for key, tags in values.items() if _holds_tags(tags) or key.startswith(_OF_A_SOURCE)]
    columns = [key for key in tagged if not are_chunks(map(str, values[key])) and "chunk" not in key]
    columns = columns or [key for key in _TAGS if key in values][:1] or tagged
    if not columns and batch.choices.tag_names:
        columns = [key for key, numbers in values.items() if all(type(number) is int for number in numbers)]
    if not columns and sample:
        lists = quote_some(list(values)) or "none"
        raise InputError(f"no column holds tags; those with lists are {lists}. Name one with --layer.", batch.file.name)
    return columns


def _tag(value: Any, names: Sequence[str], key: str) -> Any:
    number = whole(value)
    if number is None:
        return value
    if number in (_NO_JUDGEMENT, -1):
        return None
    if not 0 <= number < len(names):
        cause = f"only {len(names)} names" if names else "no names for them"
        raise InputError(
            f"{quote(key)} holds the number {number}, and there are {cause}. Their order differs between datasets, "
            "so give them as in --tag-names O,B-PER,I-PER."
        )
    return names[number] if is_tag(names[number]) else f"I-{names[number]}"


def objects(items: Sequence[Outgoing], notes: Notes) -> Iterator[Object]:
    """Rows with the tags by name. A token that was not judged has null."""
    tokens, columns = _column_names(items)
    for item in items:
        tags = {key: item.tags(source, notes) if source in item.answers else None for source, key in columns.items()}
        text = {"text": item.text} if item.had_text else {}
        own = item.metadata(("id", tokens, "tags", "spans", "annotations", "counts", *text, *tags))
        yield {"id": item.record.id, **own, **text, tokens: item.record.words(), **tags}


def _column_names(items: Sequence[Outgoing]) -> tuple[str, dict[str, str]]:
    sources, first = sources_of(items), items[0].record
    own = remembered(first, NAME, "tags", str, "ner_tags")
    columns = {source: _OF_A_SOURCE + source if len(sources) > 1 else own for source in sources}
    return remembered(first, NAME, "tokens", str, "tokens"), columns


def dataset(items: Sequence[Outgoing], notes: Notes) -> Any:
    """A `Dataset` whose tags are a `ClassLabel`, in the input's order as far as that goes."""
    datasets = optional("datasets", "huggingface", "writing a dataset")
    datasets.disable_progress_bars()
    rows, keys = list(objects(items, notes)), _column_names(items)[1].values()
    types = sorted({label for item in items for labels in item.answers.values() for _, _, label in labels.spans})
    names = list(dict.fromkeys([*map(str, remembered(items[0].record, NAME, "names", list, [])), *tag_names(types)]))
    number: dict[str | None, int] = {None: -1} | {name: k for k, name in enumerate(names)}
    columns, features = {}, {}
    for key in dict.fromkeys(key for row in rows for key in row):
        columns[key] = [row.get(key) for row in rows]
        if key in keys:
            columns[key] = [tags and [number[tag] for tag in tags] for tags in columns[key]]
            features[key] = datasets.Sequence(datasets.ClassLabel(names=names))
            continue
        try:
            features[key] = datasets.Dataset.from_dict({key: columns[key]}).features[key]
        except (ValueError, TypeError, OverflowError):
            columns[key] = [v if v is None or isinstance(v, str) else json.dumps(v, default=str) for v in columns[key]]
            features[key] = datasets.Value("string")
            notes.warn(f"the field {quote(key)} holds values of several kinds, and is written as text")
    return datasets.Dataset.from_dict(columns, features=datasets.Features(features))


def write(items: Sequence[Outgoing], folder: Path, notes: Notes) -> None:
    dataset(items, notes).save_to_disk(os.fspath(folder))


def to_bytes(items: Sequence[Outgoing], name: str, notes: Notes) -> Iterable[bytes]:
    if not name.endswith(".parquet"):
        return map(json_line, objects(items, notes))
    dataset(items, notes).to_parquet(buffer := io.BytesIO())
    return [buffer.getvalue()]


FORMAT = Format(
    binary=Reader(is_arrow, read_arrow),
    objects=Reader(looks_like, read),
    keys=KEYS,
    is_furniture=is_cache,
    to_objects=objects,
    to_bytes=to_bytes,
    to_folder=write,
    holds_all=lambda name: name != "-" and os.path.splitext(name)[1] in ("", ".parquet"),
)
