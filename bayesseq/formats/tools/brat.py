"""brat's standoff: `doc.txt` beside `doc.ann`. It counts code points over the whole file."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from bayesseq.core.records import Record
from bayesseq.core.spans import Labels
from bayesseq.formats.batch import UNNAMED, Batch, remember, remembered
from bayesseq.formats.files import File
from bayesseq.formats.format import Format, Reader
from bayesseq.formats.offsets import ALL_UNITS, CODE_POINTS, Drawn, Ruler, drawn
from bayesseq.formats.outgoing import Outgoing, document_paths, lost
from bayesseq.formats.text import Opened, lines_of
from bayesseq.support.errors import InputError, located, quote
from bayesseq.support.notes import Notes

NAME = "brat"
_SPAN = re.compile(r"[Tt]\w*\s+(\S+)\s+(\d+ +\d+(?: *; *\d+ +\d+)*+)(?:\t(.*)| +(.*)|$)")
_OTHER = re.compile(r"(?:[REAMN]\w*\d|\*)\s|#")
_LINE = re.compile(r"\S(?:[^\r\n\t\x0b\x0c\x1c-\x1e\x85\u2028\u2029]*\S)?")


def claims(file: File, only_folders: bool) -> bool:
    """A text without its .ann file is one that nobody opened, if others in the folder have theirs."""
    if file.suffix == ".ann":
        return True
    if file.suffix != ".txt" or (only_folders and not file.depth):
        return False
    return file.beside(f"{file.stem}.ann") is not None or file.beside("annotation.conf") is not None


def read(batch: Batch) -> Iterator[Record]:
    file, notes = batch.file, batch.notes
    if not claims(file, only_folders=False):
        raise InputError("brat keeps a .ann file beside each .txt file. Name those, or their folder.", file.name)
    text_file, marks = file.beside(f"{file.stem}.txt"), file.beside(f"{file.stem}.ann")
    text_file, marks = (file, marks) if file.suffix == ".txt" else (text_file, file)
    if text_file is None:
        raise InputError(f"its text, {file.stem}.txt, is not beside it. Put it there.", file.name)
    text = Opened(text_file, notes, batch.choices.encoding).text
    record = batch.record(file.stem, (marks or file).name, text)
    batch.document = batch.unsure_empty = True
    if marks is not None:
        entries = list(_entries(Opened(marks, notes, batch.choices.encoding), notes))
        placer = batch.placer(CODE_POINTS)
        with located(marks.name):
            found = placer.labels(text, [piece for entry in entries for piece in entry], marks.name)
        record.annotations[UNNAMED] = _rejoined(found, entries, text, Ruler(text, placer.unit), notes, marks.name)
        remember(record, NAME, offsets=None if placer.unit == CODE_POINTS else placer.unit)
    yield record


def _entries(opened: Opened, notes: Notes) -> Iterator[list[Drawn]]:
    """The fragments of each span."""
    name, started = opened.file.name, False
    for number, line in enumerate(lines_of(opened.pieces(), name), 1):
        line, where = line.lstrip("\ufeff \t").rstrip("\x1a\t"), f"{name}, line {number}"
        if match := _SPAN.fullmatch(line):
            with located(where):
                yield _fragments(match[1], match[2], match[3] or match[4] or "")
        elif _OTHER.match(line):
            notes.repair("relation, event, attribute or note left out", where)
        elif line.strip() and (started or re.match(r"T\d", line)):
            raise InputError(f"{quote(line)} is not brat's standoff. A span reads T1<TAB>LABEL 0 3<TAB>Ana.", where)
        elif line.strip():
            notes.repair("title or comment line skipped", where)
            continue
        started = started or bool(line.strip())


def _fragments(label: str, ranges: str, covered: str) -> list[Drawn]:
    pieces = [drawn(start, end, label) for start, end in map(str.split, ranges.split(";"))]
    if len(pieces) == 1:
        return [pieces[0]._replace(covered=covered or None)]
    # The strings of fragments are joined by one space, and can be told apart only if the lengths add up.
    ruler, position = Ruler(covered, CODE_POINTS), 0
    total = sum(piece.end - piece.start + 1 for piece in pieces) - 1
    if total != len(covered):
        ruler = Ruler(covered, "utf-16")
    for number, piece in enumerate(pieces if total == ruler.outward(len(covered)) else ()):
        end = position + piece.end - piece.start
        pieces[number] = piece._replace(covered=covered[ruler.inward(position) : ruler.inward(end)] or None)
        position = end + 1
    return pieces


def _rejoined(found: Labels, entries: list[list[Drawn]], text: str, ruler: Ruler, notes: Notes, where: str) -> Labels:
    """Fragments with only white space between them are one span, drawn across a line break."""
    if not (spans := set(found.spans)):
        return found

    def tight(start: int, end: int, label: str) -> tuple[int, int, str]:
        piece = text[start:end]
        return end - len(piece.lstrip()), start + len(piece.rstrip()), label

    whole = {tight(*span) for entry in entries if len(entry) == 1 for span in ruler.spans(entry) or ()}
    joined = []
    for entry in entries:
        pieces = sorted(tight(*span) for span in ruler.spans(entry) or ()) if len(entry) > 1 else []
        runs: list[tuple[int, int, str]] = []
        for piece in pieces:
            if piece in spans:
                touches = runs and not text[runs[-1][1] : piece[0]].strip()
                runs.append((runs.pop()[0], piece[1], piece[2]) if touches else piece)
        joined.append((pieces, runs))
        notes.repair("discontinuous span read as one span for each part", where, len(runs) > 1)
    spans -= {piece for pieces, _ in joined for piece in pieces} - whole
    return Labels(sorted(spans.union(*(runs for _, runs in joined))))


def write(items: Sequence[Outgoing], folder: Path, notes: Notes) -> None:
    """A collection; for several sources, a folder for each."""
    types, folders = set[str](), {folder}
    for item, source, path in document_paths(items, folder, notes):
        folders.add(path.parent)
        Path(f"{path}.txt").write_bytes(item.text.encode(errors="replace"))
        if source in item.answers:
            Path(f"{path}.ann").write_bytes("".join(_lines(item, source, types, notes)).encode(errors="replace"))
    declared = "".join(f"{name}\n" for name in sorted(types))
    overlaps = "<OVERLAP>\tArg1:<ENTITY>, Arg2:<ENTITY>, <OVL-TYPE>:<ANY>\n"
    configuration = f"[entities]\n{declared}\n[relations]\n{overlaps}\n[events]\n\n[attributes]\n"
    for inner in folders:
        (inner / "annotation.conf").write_bytes(configuration.encode(errors="replace"))


def _lines(item: Outgoing, source: str, types: set[str], notes: Notes) -> Iterator[str]:
    unit = remembered(item.record, NAME, "offsets", str)
    ruler = Ruler(item.text, unit if unit in ALL_UNITS and not unit.endswith("mark") else CODE_POINTS)
    for number, span in enumerate(item.whole_spans(source, notes), 1):
        label = re.sub(r"\s", "_", span[2])
        notes.repair(lost("spaces in labels", 'written as "_"'), item.record.where, label != span[2])
        types.add(label)
        pieces = list(_LINE.finditer(item.text, span[0], span[1]))
        ranges = ";".join(f"{ruler.outward(piece.start())} {ruler.outward(piece.end())}" for piece in pieces)
        yield f"T{number}\t{label} {ranges}\t{' '.join(piece.group() for piece in pieces)}\n"


FORMAT = Format(files=Reader(claims, read), to_folder=write)
