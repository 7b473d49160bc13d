"""What MTurk and SageMaker Ground Truth share: the answers of Amazon's entity widget, and workers who repeat a text."""

import json
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

from bayesseq.core.records import Record
from bayesseq.core.spans import Labels
from bayesseq.formats.batch import Batch
from bayesseq.formats.copies import text_key
from bayesseq.formats.offsets import Drawn, drawn
from bayesseq.formats.values import first_item, plain_name

_DEEPEST = 6
NO_ENTITIES = "answer without a list of entities left unjudged"


def widgets_in(value: Any, name: str = "", depth: int = _DEEPEST) -> dict[str, list[Drawn]]:
    """The spans of each list of entities in an answer, by the name of its widget. A template may put it anywhere."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    item = first_item(value)
    is_span = isinstance(item, dict) and not {"startoffset", "start"}.isdisjoint(map(plain_name, item))
    if is_span or (value == [] and name.lower().endswith("entities")):
        return {name.lower().removesuffix("entities").rstrip("."): list(map(_span, value))}
    inner = (
        value.items() if isinstance(value, dict) else [("", each) for each in value] if isinstance(value, list) else ()
    )
    found = (widgets_in(each, f"{name}.{key}".strip("."), depth - 1) for key, each in (inner if depth else ()))
    return {key: spans for own in found for key, spans in own.items()}


def _span(item: Any) -> Drawn:
    own = {plain_name(key): value for key, value in item.items()} if isinstance(item, dict) else {}
    start, end = (own.get(f"{edge}offset", own.get(edge)) for edge in ("start", "end"))
    return drawn(start, end, own.get("label"), own.get("text"))


def add_assignment(record: Record, worker: str, assignment: Hashable, labels: Labels, batch: Batch) -> None:
    """A worker's second assignment of a text, in any file, is the source WORKER#2. The same one again counts once."""
    known = batch.shared.setdefault(("assignments", worker, hash(text_key(record))), [])
    if assignment in known:
        return
    known.append(assignment)
    record.annotations[worker if len(known) == 1 else f"{worker}#{len(known)}"] = labels
    batch.notes.repair("worker's further assignment of a text kept as WORKER#2 and so on", record.where, len(known) > 1)
