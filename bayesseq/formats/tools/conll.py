"""CoNLL: a token a line, with a column of tags for each source, and a blank line after each sentence."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from bayesseq.core.records import Record
from bayesseq.core.spans import Labels
from bayesseq.core.tags import clean_label, parse_tag
from bayesseq.formats.batch import UNNAMED, Batch, remember
from bayesseq.formats.format import Format, Reader
from bayesseq.formats.native import tags_on
from bayesseq.formats.outgoing import Outgoing, lost, sources_of
from bayesseq.formats.text import Opened, lines_of
from bayesseq.support.errors import InputError, located, quote
from bayesseq.support.notes import Notes

_UNJUDGED = frozenset({"?", "_", "-", ""})
_CHUNKS = frozenset({"", "NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "UCP"})
_SPACES = re.compile(r"[ \t]+")
_ID = re.compile(r"#\s*(?:sent_)?id\s*[= ]\s*(\S+)")
_HEADINGS = ("token", "tokens", "word", "text", "form")
"""Among bare types, a first row is a header only if it calls the tokens so."""
_DOCUMENT = "-DOCSTART-"
_MOST_SENTENCES = 1000


@lru_cache(maxsize=4096)
def is_tag(cell: str) -> bool:
    try:
        parse_tag(cell)
    except InputError:
        return False
    return True


def tag_columns(columns: dict[int, Sequence[str]]) -> list[int]:
    """Those of `columns` that hold tags, or types with O between them. Syntactic chunks count only if alone."""
    found = []
    for number, cells in columns.items():
        counts = Counter(cells)
        judged = len(cells) - sum(counts[mark] for mark in _UNJUDGED)
        tags = sum(count for cell, count in counts.items() if is_tag(cell))
        if (tags >= 0.7 * judged or counts["O"] > judged / 2) and (judged or counts["?"]):
            found.append(number)
    others = [k for k in found if not are_chunks(set(columns[k]))]
    return others if len(found) < len(columns) and others else found


def are_chunks(tags: Iterable[str]) -> bool:
    types = {parse_tag(tag)[1] for tag in tags if is_tag(tag)}
    return "NP" in types and types <= _CHUNKS


def as_tags(cells: Iterable[str], *, bare_types: bool) -> list[str | None]:
    """With `bare_types`, a run of cells such as PER is one span."""
    return [None if c in _UNJUDGED else f"I-{c}" if bare_types and c not in ("O", "o") else c for c in cells]


def has_bare_types(cells: Iterable[str]) -> bool:
    counts = Counter(cell for cell in cells if cell not in _UNJUDGED and cell not in ("O", "o"))
    return 2 * sum(count for cell, count in counts.items() if not is_tag(cell)) > counts.total()


@dataclass(frozen=True)
class _Layout:
    split: Callable[[str], list[str]]
    width: int
    token: int
    tags: list[int]
    bare: set[int]


def _splitter(separator: str, quoted: bool) -> Callable[[str], list[str]]:
    def split(line: str) -> list[str]:
        if separator == " ":
            return _SPACES.split(line.strip(" \t"))
        if quoted and '"' in line:
            try:
                return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, strict=True))]
            except csv.Error:
                pass
        return [cell.strip() for cell in line.split(separator)]

    return split


def _layout(lines: Sequence[str]) -> _Layout | None:
    filled = [line for line in lines if line.strip(" \t,;|") and not line.startswith(_DOCUMENT)]
    filled = [line for line in filled if not line.startswith("#")] or filled
    for separator in "\t ,;|":
        has_quotes = any(line.startswith('""""') for line in filled) or all(line[0] == '"' for line in filled)
        split = _splitter(separator, separator in ",;" or has_quotes)
        rows = [split(line) for line in filled]
        width = Counter(map(len, rows)).most_common(1)[0][0] if rows else 0
        full = [row for row in rows if len(row) == width]
        if width < 2 or 2 * len(full) < len(rows):
            continue
        numbered = width > 2 and all(row[0].isdecimal() for row in full[1:]) and any(row[0] in "01" for row in full)
        token = int(numbered and not tag_columns({1: [row[1] for row in full]}))
        columns: dict[int, Sequence[str]] = {k: [row[k] for row in full] for k in range(token + 1, width)}
        tags = tag_columns(columns) or tag_columns({k: cells[1:] for k, cells in columns.items()})
        if any(is_tag(cell) for k in tags for cell in columns[k]):
            return _Layout(split, width, token, tags, {k for k in tags if has_bare_types(columns[k][1:])})
    return None


def looks_like(head: str, surely: bool = False) -> bool:
    """`surely` asks for enough rows of the usual tags that it cannot be prose with an "I" in it."""
    lines = head.split("\n")[:2000]
    layout = _layout(lines)
    if layout is None or not surely:
        return layout is not None
    rows = [row for row in map(layout.split, lines) if any(row) and not row[0].startswith(("#", _DOCUMENT))]
    cells = [row[k] for row in rows if len(row) == layout.width for k in layout.tags]
    return "O" in cells and len(cells) >= max(3, 0.9 * len(rows)) * len(layout.tags)


def read(opened: Opened, batch: Batch) -> Iterator[Record]:
    name = opened.file.name
    lines = [line.strip("\ufeff\x1a") for line in lines_of(opened.pieces(), name)]
    layout = _layout(lines[:20_000])
    if layout is None:
        raise InputError('no column holds tags such as "B-PER" and "O". CoNLL has a token a line, then its tags.', name)
    names = {k: f"column-{k + 1}" if len(layout.tags) > 1 else UNNAMED for k in layout.tags}
    sentences = list(_sentences(lines, layout, names, batch))
    if chosen := batch.choices.layer:
        names = {k: source for k, source in names.items() if chosen in (str(k + 1), source)} or names
    last = layout.width - 1
    by_person = last not in layout.tags and len(names) == 1 and any(s.rows[0][last] not in _UNJUDGED for s in sentences)
    by_person = by_person and all(len({row[last] for row in sentence.rows}) == 1 for sentence in sentences)
    if len(names) > 1:
        batch.listed.update(names.values())
        batch.local.update(source for source in names.values() if source.startswith("column-"))
    for sentence in sentences:
        tokens = [row[layout.token] for row in sentence.rows]
        person = clean_label(sentence.rows[0][last]) if by_person else None
        own_id = sentence.id or (None if person is None else batch.number("\n".join(tokens), person))
        fields = {"doc": f"{batch.file.stem}-{sentence.document}"} if sentence.document else {}
        record = batch.record(own_id, f"{name}, line {sentence.line}", tokens=tokens, fields=fields)
        for k, source in names.items():
            tags = as_tags((row[k] for row in sentence.rows), bare_types=k in layout.bare)
            if any(tags):
                with located(record.where, f"column {k + 1}: "):
                    record.annotations[person or source] = tags_on(
                        tags, record, Notes() if k in layout.bare else batch.notes
                    )
        yield record


@dataclass
class _Sentence:
    line: int
    id: str | None
    document: int
    rows: list[list[str]]


def _sentences(lines: Sequence[str], layout: _Layout, names: dict[int, str], batch: Batch) -> Iterator[_Sentence]:
    """A header, if there is one, puts the sources' names into `names`."""
    sentence: _Sentence | None = None
    document, own_id, started = 0, None, False
    for number, line in enumerate(lines, 1):
        row = layout.split(line)
        if not any(row) or row[0].startswith(_DOCUMENT):
            if sentence:
                yield sentence
            sentence, document = None, document + any(row)
            continue
        where = f"{batch.file.name}, line {number}"
        if len(row) > layout.width and not any(row[layout.width :]):
            del row[layout.width :]
        tagged = len(row) == layout.width and any(is_tag(row[k]) or row[k] in _UNJUDGED for k in layout.tags)
        may_be_bare = layout.bare and len(row) == layout.width
        is_row = tagged or (may_be_bare and (sentence or row[0] != "#" or row[-1].isupper()))
        if line.startswith("#") and not is_row:
            own_id = match[1] if (match := _ID.match(line)) else own_id
            continue
        if not (tagged or started or is_tag(row[-1]) or (may_be_bare and row[layout.token].lower() not in _HEADINGS)):
            if len(row) == layout.width and len({row[k] for k in names}) == len(names) > 1:
                names.update({k: clean_label(row[k]) for k in names})
            else:
                batch.notes.repair("title or comment line skipped", where)
            continue
        started = True
        if len(row) != layout.width:
            row = _mended(row, layout, batch.notes, where)
        if not row[layout.token]:
            batch.notes.repair("tag with no token dropped", where)
        elif sentence:
            sentence.rows.append(row)
        else:
            sentence, own_id = _Sentence(number, own_id, document, [row]), None
    if sentence:
        yield sentence


def _mended(row: list[str], layout: _Layout, notes: Notes, where: str) -> list[str]:
    extra = len(row) - layout.width
    if extra == -1 and layout.tags[0] == 1 and is_tag(row[0]) and (len(row[0]) > 1 or row[0] == "O"):
        return ["", *row]
    if len(row) == 1:
        notes.repair("token with no tag left unjudged", where)
        return row + [""] * (layout.width - 1)
    has_spaces = extra > 0 and not layout.token and not any(map(is_tag, row[1 : extra + 1]))
    if has_spaces and is_tag(row[layout.tags[-1] + extra]):
        notes.repair("token with a space in it kept as one", where)
        return [" ".join(row[: extra + 1]), *row[extra + 1 :]]
    raise InputError(f"{quote(' '.join(row))} has {len(row)} columns, and most lines {layout.width}. Mend it.", where)


def as_document(batch: Batch) -> None:
    """Make one record of a file's sentences, so that copies which break them elsewhere can still be aligned."""
    sentences = list(batch.records)
    whole = all(list(sentence.annotations) in ([UNNAMED], []) for sentence in sentences)
    if not whole or not 0 < len(sentences) <= _MOST_SENTENCES or len({s.doc for s in sentences}) > 1:
        return
    tokens: list[str] = []
    spans, gaps, continued, breaks, solid = [], [], [], [], 0
    for sentence in sentences:
        labels, base = sentence.annotations.get(UNNAMED, Labels(gaps=[(0, len(sentence.words()))])), len(tokens)
        spans += [(base + start, base + end, label) for start, end, label in labels.spans]
        gaps += [(base + start, base + end) for start, end in labels.gaps]
        continued += [base + start for start in labels.continued]
        breaks.append(solid)
        tokens += sentence.words()
        solid += len("".join("".join(sentence.words()).split()))
    record = batch.record(batch.file.stem, batch.file.name, tokens=tokens)
    record.annotations[UNNAMED] = Labels(spans, gaps, continued)
    remember(record, "sentences", starts=breaks)
    batch.records, batch.document = [record], True


def lines(items: list[Outgoing], notes: Notes) -> Iterator[str]:
    """Tabs part the columns. Several sources are named in a header, and "?" is no judgement."""
    sources, document = sources_of(items) or [UNNAMED], None
    notes.warn(lost("ids, other fields or the spacing of a text", "left out"))
    if len(sources) > 1:
        yield "\t".join(["token", *map(_on_one_line, sources)]) + "\n\n"
    for item in items:
        if item.record.doc not in (document, None):
            yield "\t".join([_DOCUMENT, *"O" * len(sources)]) + "\n\n"
        document, breaks = item.record.doc, item.sentence_starts()
        columns = [item.tags(source, notes) for source in sources]
        notes.repair(lost("a record without tokens", "left out"), item.record.where, not item.record.words())
        for number, (word, *tags) in enumerate(zip(item.record.words(), *columns, strict=True)):
            new = number and number in breaks and not any(tag and tag.startswith("I-") for tag in tags)
            cells = (_on_one_line(cell or "?") for cell in (word.strip() or "_", *tags))
            yield "\n" * bool(new) + "\t".join(cells) + "\n"
        yield "\n" * bool(item.record.words())


def _on_one_line(cell: str) -> str:
    return cell if cell.isprintable() else " ".join(cell.split())


def to_bytes(items: list[Outgoing], name: str, notes: Notes) -> Iterable[bytes]:
    return (line.encode(errors="replace") for line in lines(items, notes))


FORMAT = Format(loose_text=Reader(looks_like, read), as_document=as_document, to_bytes=to_bytes)
