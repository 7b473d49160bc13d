"""spaCy's training pairs of a text and its entities: as JSON, as Python source, or as NER Annotator saves them."""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from bayesseq.core.records import Record
from bayesseq.formats.batch import UNNAMED, Batch, Objects
from bayesseq.formats.format import Format, Reader
from bayesseq.formats.json_stream import PAIR
from bayesseq.formats.offsets import CODE_POINTS, Drawn, drawn_as_list
from bayesseq.formats.text import Opened, too_large
from bayesseq.formats.values import Object, first_item
from bayesseq.support import limits
from bayesseq.support.errors import InputError, quote

_SOURCE = re.compile(
    r"""^(?:\w+ *= *\[\s*[(\[]\s*["']|\[\s*(?:\(\s*["']|\[\s*'))(?=[^{}]{1,9999}\{\s*["']entities["'])""", re.MULTILINE
)


def looks_like(data: Object) -> bool:
    listed = data.get("annotations")
    is_pair = isinstance(listed, list) and any(
        isinstance(first_item(each), str) and len(each) == 2 for each in listed[:99]
    )
    return PAIR in data or (is_pair and "text" not in data and "tokens" not in data)


def read(objects: Objects, sample: Sequence[Object], batch: Batch) -> Iterator[Record]:
    pairs = []
    for data, where in objects:
        if PAIR in data or not isinstance(listed := data.get("annotations"), list):
            pairs.append((data.get(PAIR, data), where))
        else:
            pairs += [(pair, f"{where}, pair {number}") for number, pair in enumerate(listed, 1)]
    return _records(pairs, batch)


def is_source(head: str) -> bool:
    return (start := _SOURCE.search(head[:16384])) is not None and "{" not in head[: start.start()]


def read_source(opened: Opened, batch: Batch) -> Iterator[Record]:
    """Every list that is assigned or added is read. Nothing is run."""
    name, text = opened.file.name, opened.text.replace("\r\n", "\n").replace("\r", "\n")
    if len(text) > limits.RECORD_BYTES:
        raise too_large("the file", name)
    skipped = start.start() if (start := _SOURCE.search(text)) else 0
    try:
        with warnings.catch_warnings(action="ignore"):
            statements = ast.parse("\n" * text.count("\n", 0, skipped) + text[skipped:]).body
        lists = [value for each in statements if isinstance(value := getattr(each, "value", None), ast.List)]
        items = (each for own in lists for each in own.elts if isinstance(each, ast.Tuple | ast.List))
        pairs = [(ast.literal_eval(each), f"{name}, line {each.lineno}") for each in items]
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError) as error:
        raise InputError(
            f"it is no plain Python list of pairs ({error}). Save the list with json.dump.", name
        ) from None
    return _records(pairs, batch)


def _records(pairs: list[tuple[Any, str]], batch: Batch) -> Iterator[Record]:
    answers, placer = [], batch.placer(CODE_POINTS)
    for pair, where in pairs:
        if isinstance(pair, list | tuple) and len(pair) == 2 and isinstance(pair[0], str):
            answers.append((pair[0], _spans(pair[1], batch.choices.layer), where))
        else:
            batch.strays.document(f"{quote(pair)} is no pair of a text and its entities. Mend it.", where)
    placer.learn((text, spans) for text, spans, _ in answers if spans)
    for text, spans, where in answers:
        record = batch.record(None, where, text)
        if spans is None:
            batch.notes.repair('pair without "entities" left unjudged', where)
        else:
            record.annotations[UNNAMED] = placer.labels(text, spans, where)
        yield record


def _spans(given: Any, layer: str | None) -> list[Drawn] | None:
    if isinstance(given, dict):
        given = {str(key).lower(): value for key, value in given.items()}
        groups = given["spans"] if isinstance(given.get("spans"), dict) else {}
        given = groups[layer] if layer in groups else given.get("entities", groups.get("sc"))
    return list(map(drawn_as_list, given)) if isinstance(given, list | tuple) else None


FORMAT = Format(objects=Reader(looks_like, read), text=Reader(is_source, read_source), keys=["annotations", "classes"])
