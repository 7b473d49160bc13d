"""CoNLL: a token a line, with a column of tags for each source, and a blank line after each sentence."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise

from bayesseq.core.records import Record
from bayesseq.core.spans import Labels
from bayesseq.core.tags import clean_label
from bayesseq.formats.batch import UNNAMED, Batch, remember
from bayesseq.formats.columns import UNJUDGED, Scheme, is_numbering, is_tag, picked, tag_columns
from bayesseq.formats.format import Format, Reader
from bayesseq.formats.native import tags_on
from bayesseq.formats.outgoing import Outgoing, lost, sources_of
from bayesseq.formats.text import Opened, lines_of
from bayesseq.support.errors import InputError, located, quote
from bayesseq.support.notes import Notes

_SPACES = re.compile(r"[ \t]+")
_ID = re.compile(r"#\s*(?:sent_)?id\s*[= ]\s*(\S+)")
_HEADINGS = ("token", "tokens", "word", "text", "form")
"""Among bare types, a first row is a header only if it calls the tokens so."""
_DOCUMENT = "-DOCSTART-"
_MOST_SENTENCES = 1000


@dataclass(frozen=True)
class _Layout:
    split: Callable[[str], list[str]]
    is_spaced: bool
    width: int
    token: int
    tags: dict[int, Scheme]

    @cached_property
    def is_bare(self) -> bool:
        return any(scheme.is_bare for scheme in self.tags.values())

    def tags_of(self, row: list[str]) -> list[str | None]:
        return [scheme.tag(row[k]) for k, scheme in self.tags.items()]

    def is_tagged(self, row: list[str]) -> bool:
        if len(row) != self.width:
            return False
        cells = (row[k] if own.is_bare and row[k] != own.outside else own.tag(row[k]) for k, own in self.tags.items())
        return any(map(_may_be_tag, cells))


def _may_be_tag(cell: str | None) -> bool:
    return cell is None or cell in UNJUDGED or is_tag(cell)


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


def _tag_first(split: Callable[[str], list[str]]) -> Callable[[str], list[str]]:
    return lambda line: row[::-1] if len(row := split(line)) == 2 and is_tag(row[0]) else row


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
        if (
            width == 2
            and tag_columns(dict(enumerate(zip(*full, strict=True)))) == [0]
            and any(row[0] == "O" for row in full)
        ):
            split, full = _tag_first(split), [row[::-1] for row in full]
        columns = {k: [row[k] for row in full] for k in range(1, width)}
        tags = tag_columns(columns) or tag_columns({k: cells[1:] for k, cells in columns.items()})
        # A lone "I" or "B" is as likely a word.
        if any(is_tag(cell) and (len(cell) > 1 or cell in "Oo") for k in tags for cell in columns[k]):
            token = _token_column([split(line) for line in lines if not line.startswith(("#", _DOCUMENT))], width, tags)
            schemes = {k: Scheme(columns[k][len(full) > 1 and not is_tag(columns[k][0]) :]) for k in tags if k > token}
            return _Layout(split, separator == " ", width, token, schemes)
    return None


def _token_column(rows: list[list[str]], width: int, tags: list[int]) -> int:
    """The first that neither numbers the tokens nor names their sentence or document."""
    neighbours = [(one, other) for one, other in pairwise(rows) if len(one) == len(other) == width and any(one)]
    for k in range(min(tags, default=0)):
        cells = [row[k] for row in rows if len(row) == width and row[k]]
        steps = [(one[k], other[k]) for one, other in neighbours]
        is_contiguous = len(list(groupby(cells))) == len(set(cells))
        stays = len(steps) > 3 and sum(a == b for a, b in steps) > (0.4 if is_contiguous else 0.9) * len(steps)
        rises = is_numbering(cells) and sum((len(a), a) <= (len(b), b) for a, b in steps) >= 0.6 * len(steps)
        if not (stays or rises):
            return k
    return max(min(tags, default=0) - 1, 0)


def _parted(sentence: "_Sentence", layout: _Layout) -> Iterator["_Sentence"]:
    """Without blank lines, a sentence ends where the numbering starts again, or where its number or name changes."""
    marks = [
        [part for cell in row[: layout.token] for part in re.split(r"[-.:](?=\d+$)", cell)] for row in sentence.rows
    ]
    counts = len({own[-1] for own in marks[:2]}) == 2 and marks[0][-1].isdecimal()
    starts = [
        k
        for k, (before, own) in enumerate(pairwise(marks), 1)
        if (before[:-1] != own[:-1] or own[-1] == marks[0][-1] if counts else before != own)
    ]
    for start, end in pairwise([0, *starts, len(marks)]):
        yield _Sentence(sentence.line + start, None, sentence.document, sentence.rows[start:end])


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
    if len(sentences) == 1 and layout.token and len(parts := list(_parted(sentences[0], layout))) > 1:
        sentences = parts if 2 * len(parts) <= len(sentences[0].rows) else sentences
    names = {k: names[k] for k in picked(names, batch)}
    for k in names:
        layout.tags[k].explain(batch.notes)
    last = layout.width - 1
    by_person = last not in layout.tags and len(names) == 1 and all(s.rows[0][last] not in UNJUDGED for s in sentences)
    by_person = by_person and all(len({row[last] for row in sentence.rows}) == 1 for sentence in sentences)
    by_person = by_person and not any(re.fullmatch(r"\d*\.\d+", sentence.rows[0][last]) for sentence in sentences)
    if by_person:
        batch.notes.tell(f"column {last + 1} is the same throughout each sentence, and is read as the source's name")
    if len(names) > 1:
        batch.columns = list(names.values())
        batch.listed.update(names.values())
        batch.local.update(source for source in names.values() if source.startswith("column-"))
    for sentence in sentences:
        tokens = [row[layout.token] for row in sentence.rows]
        person = clean_label(sentence.rows[0][last]) if by_person else None
        own_id = sentence.id or (None if person is None else batch.number("\n".join(tokens), person))
        fields = {"doc": f"{batch.file.stem}-{sentence.document}"} if sentence.document else {}
        record = batch.record(own_id, f"{name}, line {sentence.line}", tokens=tokens, fields=fields)
        for k, source in names.items():
            tags = [layout.tags[k].tag(row[k]) for row in sentence.rows]
            if any(tags):
                with located(record.where, f"column {k + 1}: "):
                    record.annotations[person or source] = tags_on(
                        tags, record, Notes() if layout.tags[k].is_bare else batch.notes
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
        label, *rest = row[layout.width - 1 :] or [""]
        if (
            rest
            and layout.width - 1 in layout.tags
            and len(label) > 2
            and is_tag(label)
            and not ((is_tag(rest[-1]) and len(rest[-1]) > 1) or rest[-1] == "O")
        ):
            # It is a label with spaces in it; or, where tabs part the columns, a span with further remarks.
            row[layout.width - 1 :] = [" ".join([label, *rest]) if layout.is_spaced else label]
        tagged, may_be_bare = layout.is_tagged(row), layout.is_bare and len(row) == layout.width
        is_row = tagged or (may_be_bare and (sentence or row[0] != "#" or row[-1].isupper()))
        if line.startswith("#") and not (is_row and (layout.is_bare or all(map(_may_be_tag, layout.tags_of(row))))):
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
    if extra == -1 and min(layout.tags) == 1 and is_tag(row[0]) and (len(row[0]) > 1 or row[0] == "O"):
        return ["", *row]
    if len(row) == 1:
        notes.repair("token with no tag left unjudged", where)
        return row + [""] * (layout.width - 1)
    has_spaces = extra > 0 and not layout.token and not any(map(is_tag, row[1 : extra + 1]))
    if has_spaces and is_tag(row[max(layout.tags) + extra]):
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


def lines(items: Sequence[Outgoing], notes: Notes) -> Iterator[str]:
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


def to_bytes(items: Sequence[Outgoing], name: str, notes: Notes) -> Iterable[bytes]:
    return (line.encode(errors="replace") for line in lines(items, notes))


FORMAT = Format(loose_text=Reader(looks_like, read), as_document=as_document, to_bytes=to_bytes)
