"""WebAnno TSV 3, as INCEpTION exports it: one document a file. It counts UTF-16 units over the whole document."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from bayesseq.core.records import Record
from bayesseq.core.spans import Labels, Span
from bayesseq.core.tags import clean_label
from bayesseq.formats import projects
from bayesseq.formats.batch import Batch, remember
from bayesseq.formats.format import Format, Reader
from bayesseq.formats.offsets import UTF_16, Ruler, trimmed
from bayesseq.formats.strays import NOT_UNDERSTOOD
from bayesseq.formats.text import Opened, lines_of
from bayesseq.support.errors import InputError, quote

_HEADER = re.compile(r"^\W*#FORMAT=WebAnno TSV 3", re.MULTILINE | re.IGNORECASE)
_ROW = re.compile(r"\d+-\d+(\.\d+)? *\t *(\d{1,12})-(\d{1,12}) *\t([^\t]*)\t?(.*)")
_VALUE = re.compile(r"((?:\\.?|[^\\|\[])*+)(?:\[(\d+)\])?(?:\||$)")
_ESCAPE = re.compile(r"\\(.)")
_ESCAPED = {"t": "\t", "n": "\n", "r": "\r", "f": "\f", "b": "\b"}
_WIDEST_GAP = 10_000


class _Row(NamedTuple):
    start: int
    end: int
    word: str
    is_part: bool
    cells: list[str]
    where: str


@dataclass
class _Sentence:
    lines: list[str] = field(default_factory=list)
    rows: list[_Row] = field(default_factory=list)


def looks_like(head: str) -> bool:
    return _HEADER.search(head[:4096]) is not None


def read(opened: Opened, batch: Batch) -> Iterator[Record]:
    columns, sentences = _parse(opened, batch)
    if not sentences:
        batch.strays.document("the document has no text. Export it again.", opened.file.name)
        return iter(())
    text, tokens, places, breaks = _lay_out(sentences, batch)
    record = batch.record(opened.file.stem, opened.file.name, text, tokens)
    remember(record, "sentences", starts=breaks)
    features = {}
    for k, column in ((k, column) for k, column in enumerate(columns) if column[0]):
        cells = {row.cells[k]: row.where for _, _, row in places}
        values = {value for cell, where in cells.items() for value, _ in _values(cell, where)}
        features[column] = bool(values - {"_"}), bool(values - {"_", "*"})
    marked = [place for place in places if set(place[2].cells[: len(columns)]) != {"_"}]

    def labels(column: projects.Feature) -> Labels:
        return _labels(marked, columns.index(column), column, text, batch)

    return projects.draft(batch, record, features, labels, opened.file.stem)


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda match: _ESCAPED.get(match[1], match[1]), text)


def _parse(opened: Opened, batch: Batch) -> tuple[list[tuple[str, str]], list[_Sentence]]:
    """(layer, feature) for each column, and the sentences. The layer is empty if it is not one of spans."""
    name = opened.file.name
    columns: list[tuple[str, str]] = []
    sentences: list[_Sentence] = []
    for number, line in enumerate(lines_of(opened.pieces(), name), 1):
        line, where = line.lstrip("\ufeff ").rstrip("\t\x1a"), f"{name}, line {number}"
        if line.startswith('"'):  # as a spreadsheet saves it
            line = "\t".join(c[1:-1].replace('""', '"') if c[:1] == '"' else c for c in line.split("\t")).rstrip("\t")
        if (kind := line[:6].upper()) in ("#T_SP=", "#T_RL=", "#T_CH="):
            layer, *features = line[6:].strip().split("|")
            columns += [(layer * (kind == "#T_SP="), feature) for feature in features or [""]]
        elif line[:6].lower() == "#text=":
            if not sentences or sentences[-1].rows:
                sentences.append(_Sentence())
            sentences[-1].lines.append(line[6:])
        elif sentences and (match := _ROW.fullmatch(line)):
            cells = [cell.strip() for cell in match[5].split("\t")]
            if any(layer for layer, _ in columns[len(cells) :]):
                raise InputError(
                    f"the row has too few cells for the header's {len(columns)} features. Export it again.", where
                )
            sentences[-1].rows.append(_Row(int(match[2]), int(match[3]), match[4], bool(match[1]), cells, where))
        elif line.strip() and not line.startswith("#"):
            if columns or sentences:
                raise InputError(
                    f"{quote(line)} is not a row of WebAnno TSV 3, which has tabs between a number such as 1-1, "
                    "offsets such as 0-3, and the token. A spreadsheet turns those into dates; "
                    "use the export as it came.",
                    where,
                )
            batch.notes.repair("title or comment line skipped", where)
    return columns, [sentence for sentence in sentences if sentence.rows]


def _lay_out(sentences: list[_Sentence], batch: Batch) -> tuple[str, list[str], list[tuple[int, int, _Row]], list[int]]:
    """The text, its tokens, each row's code points, and how many characters other than space precede each sentence."""
    parts: list[str] = []
    tokens, places, breaks = [], [], []
    length = units = solid = 0
    for sentence in sentences:
        raw, first = "\n".join(sentence.lines), sentence.rows[0]
        text = _unescaped(raw).lstrip()
        gap = min(max(first.start - units, bool(parts)), _WIDEST_GAP)  # what lies between sentences is not stored
        parts += ["\n" * gap, text]
        length += gap
        breaks.append(solid)
        ruler, position, parent = Ruler(text, UTF_16), 0, (0, first)
        for row in sentence.rows:
            word = _word(row, text, position if not row.is_part else parent[0])
            if row.is_part:
                inner = Ruler(text[parent[0] : position], UTF_16).inward(row.start - parent[1].start)
                start = text.find(word, parent[0] + (inner or 0))
            else:
                start = text.find(word, position)
            if start < 0:
                raise InputError(f"the token {quote(word)} is not in its sentence. Export the file again.", row.where)
            if not row.is_part:
                position, parent = start + len(word), (start, row)
                tokens += [word] * bool(word.strip())
                misplaced = ruler.outward(start) != row.start - first.start
                batch.notes.repair("token whose offsets miss it placed by its string", row.where, misplaced)
            places.append((length + start, length + start + len(word), row))
        length, units = length + len(text), first.start + ruler.outward(len(text))
        solid += len("".join(text.split()))
    return "".join(parts), tokens, places, breaks


def _word(row: _Row, text: str, position: int) -> str:
    """Some releases escape a token and some do not, so its offsets say which it is."""
    word = row.word.strip() or row.word
    if "\\" in word and Ruler(word, UTF_16).outward(len(word)) != row.end - row.start:
        word = _unescaped(word)
    if word.startswith('"') and word.endswith('"') and len(word) > 2 and word not in text[position : position + 999]:
        return word[1:-1].replace('""', '"')
    return word


def _values(cell: str, where: str) -> list[tuple[str, str | None]]:
    """Each stacked value, still escaped, with the number that ties its rows together."""
    values, position = [], 0
    while position < len(cell):
        if not (match := _VALUE.match(cell, position)):
            raise InputError(f"{quote(cell)} is not a value. Write it as in LOC, LOC[4] or LOC[4]|PER[5].", where)
        values.append((match[1], match[2]))
        position = match.end()
    return values


def _labels(
    places: list[tuple[int, int, _Row]], column: int, named: tuple[str, str], text: str, batch: Batch
) -> Labels:
    found: dict[object, Span] = {}
    for start, end, row in places:
        for order, (value, number) in enumerate(_values(row.cells[column], row.where)):
            if value == "_":
                continue
            label = clean_label(_unescaped(value)) if value != "*" else "" if named[1] else named[0].rpartition(".")[2]
            key = number or (row.where, order)
            first, last, _ = found.get(key, (start, end, label))
            found[key] = min(first, start), max(last, end), label
    where = batch.file.name
    batch.notes.repair("span without a label dropped", where, sum(not label for _, _, label in found.values()))
    spans = (trimmed(span, text, batch.notes, where) for span in found.values() if span[2])
    kept = sorted(set(filter(None, spans)))
    return Labels(kept) if kept or not found else NOT_UNDERSTOOD


FORMAT = Format(text=Reader(looks_like, read), is_furniture=projects.is_furniture, settle=projects.settle)
