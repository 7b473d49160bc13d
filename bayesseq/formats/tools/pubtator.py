"""PubTator: a title, an abstract, and a line for each span, whose offsets run through both.

The parser in the `bioc` package is not used, since it takes a span without a concept's id for a relation.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from bayesseq.core.records import Record
from bayesseq.formats.batch import UNNAMED, Batch
from bayesseq.formats.format import Format, Reader
from bayesseq.formats.offsets import CODE_POINTS, Drawn, drawn
from bayesseq.formats.text import Opened, lines_of
from bayesseq.support.errors import InputError, quote

_PASSAGE = re.compile(r"([^\s|]+)\|([a-z]{1,20})\|(.*)", re.IGNORECASE)
_TITLE = re.compile(r"^([\w.:-]++)\|t\|.*\n+\1(?:\|a\||\t)", re.MULTILINE | re.IGNORECASE)


@dataclass
class _Document:
    id: str
    where: str
    passages: list[str] = field(default_factory=list)
    spans: list[Drawn] = field(default_factory=list)


def looks_like(head: str) -> bool:
    return (title := _TITLE.search(head)) is not None and not {"|", "{", "\t"} & set(head[: title.start()])


def read(opened: Opened, batch: Batch) -> Iterator[Record]:
    name, placer, documents, latest = opened.file.name, batch.placer(CODE_POINTS), [], dict[str, _Document]()
    for number, line in enumerate(lines_of(opened.pieces(), name), 1):
        line, where = line.strip("\ufeff\x1a"), f"{name}, line {number}"
        cells = [cell.strip() for cell in line.split("\t")]
        if match := _PASSAGE.fullmatch(line):
            if match[2].lower() == "t" or match[1] not in latest:
                documents.append(_Document(match[1], where))
                latest[match[1]] = documents[-1]
            latest[match[1]].passages.append(match[3].rstrip("\t"))
        elif cells[0] in latest and len(cells) > 3 and not cells[1].lstrip("-").isdecimal():
            batch.notes.repair("relation left out", where)
        elif cells[0] in latest and len(cells) > 4:
            latest[cells[0]].spans.append(drawn(cells[1], cells[2], cells[4], cells[3]))
        elif line.strip() and documents:
            fault = f"{quote(line)} is no span of its document. Tabs must part its id, start, end, string and type."
            documents[-1].spans.append(Drawn(0, 0, "", fault=fault))
        elif line.strip():
            batch.notes.repair("title or comment line skipped", where)
    if not documents:
        raise InputError("no line holds a title, as in 7|t|Title. PubTator begins each document so.", name)
    is_labelled = any(document.spans for document in documents)  # a file of texts alone is no vote
    for document in documents:
        record = batch.record(document.id, document.where, " ".join(document.passages))
        if is_labelled:
            record.annotations[UNNAMED] = placer.labels(record.text or "", document.spans, document.where)
        yield record


FORMAT = Format(text=Reader(looks_like, read))
