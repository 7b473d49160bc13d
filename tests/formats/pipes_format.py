"""A format in one file: a line for each answer, as in `7|kim|Ana/B-PER left/O`, under the line `#pipes`."""

from bayesseq.formats.format import Format, Reader
from bayesseq.formats.native import tags_on
from bayesseq.formats.registry import FORMATS, Entry
from bayesseq.formats.text import lines_of


def read(opened, batch):
    for number, line in enumerate(lines_of(opened.pieces(), opened.file.name), 1):
        if "|" in line:
            name, source, pairs = line.split("|")
            tokens, tags = zip(*(pair.rsplit("/", 1) for pair in pairs.split()), strict=True)
            where = f"{opened.file.name}, line {number}"
            record = batch.record(name, where, tokens=tokens)
            record.annotations[source] = tags_on(list(tags), record, batch.notes)
            yield record


def to_bytes(items, name, notes):
    yield b"#pipes\n"
    for item in items:
        for source in item.answers:
            pairs = map("/".join, zip(item.record.words(), item.tags(source, notes), strict=True))
            yield f"{item.record.id}|{source}|{' '.join(pairs)}\n".encode()


FORMAT = Format(text=Reader(lambda head: head.startswith("#pipes"), read), to_bytes=to_bytes)
FORMATS["pipes"] = Entry(__name__, ".pipes")
