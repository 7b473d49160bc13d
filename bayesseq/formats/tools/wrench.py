"""WRENCH's sequence tagging files: a row of weak tags for each token, and `meta.json` to name the columns."""

import json
import re
from collections.abc import Iterator

from bayesseq.core.records import Record
from bayesseq.formats.batch import Batch
from bayesseq.formats.format import Format, Reader
from bayesseq.formats.json_stream import read_members
from bayesseq.formats.native import tags_on
from bayesseq.formats.text import Opened
from bayesseq.formats.values import Object, maybe, name_of, needed
from bayesseq.support.errors import InputError, quote

_START = re.compile(r'^\W{0,9}\{\s*"[^"]*"\s*:\s*\{\s*"(?:label|data|weak_labels)"', re.MULTILINE | re.IGNORECASE)


def looks_like(head: str) -> bool:
    first = head.find("{")
    line = head.rfind("\n", 0, first) + 1
    return first >= 0 and _START.match(head, line) is not None and '"weak_labels"' in head.lower()


def read(opened: Opened, batch: Batch) -> Iterator[Record]:
    columns = _columns(batch)

    def parse(given: Object, where: str) -> Record:
        data = {key.strip().lower(): value for key, value in given.items()}
        inner = {key.strip().lower(): value for key, value in needed(data, "data", dict).items()}
        tokens, rows = inner.pop("text", None), needed(data, "weak_labels", list)
        if not (isinstance(tokens, list) and all(isinstance(token, str) for token in tokens)):
            raise InputError('"text" is no list of tokens. Only WRENCH\'s sequence tagging sets can be read.')
        record = batch.record(data["id"], where, tokens=tokens, fields=inner)
        width = len(rows[0]) if rows and isinstance(rows[0], list) else 0
        if len(rows) != len(tokens) or not all(isinstance(row, list) and len(row) == width for row in rows):
            raise InputError('"weak_labels" must have a row for each token, with a tag for each source.')
        named = columns or {k: f"lf-{k + 1}" for k in range(width)}
        if rows and max(named, default=-1) >= width:
            raise InputError(f"meta.json names {max(named) + 1} sources, and the rows have {width} tags.")
        for k, source in named.items():
            record.annotations[source] = tags_on([row[k] for row in rows], record, batch.notes)
        if (gold := maybe(data, "label", list)) is not None:
            record.labels = tags_on(gold, record, batch.notes)
        return record

    members = read_members(opened.pieces(), opened.file.name, batch.notes)
    return batch.each(((data | {"id": key}, f"{where}, item {key}") for key, data, where in members), parse)


def _columns(batch: Batch) -> dict[int, str]:
    """The sources to use, by column: those of `lf_rec` if there is one."""
    file = batch.file.beside("meta.json")
    if file is None:
        batch.notes.warn("there is no meta.json beside it, so the sources are numbered", batch.file.name)
        return {}
    try:
        meta = json.loads(Opened(file, batch.notes, batch.choices.encoding).text)
        names = [name_of(name) for name in meta["lf"]]
        return {names.index(name): name for name in map(name_of, meta.get("lf_rec") or names)}
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(f'it must list the sources under "lf" ({quote(str(error))}).', file.name) from None


FORMAT = Format(text=Reader(looks_like, read))
