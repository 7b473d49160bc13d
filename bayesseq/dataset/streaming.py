"""Texts to be labelled, a record at a time, with no more of them in memory than their format needs."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from tempfile import TemporaryFile

from bayesseq.core.records import Record
from bayesseq.dataset.gathering import Request
from bayesseq.dataset.spool import Extract, Spool
from bayesseq.formats.batch import Batch
from bayesseq.formats.choices import Choices
from bayesseq.formats.editing import Editor
from bayesseq.formats.outgoing import CONSENSUS
from bayesseq.formats.reading import NO_RECORDS, Inputs, batches_of, files_in, load_batches
from bayesseq.formats.registry import OWN
from bayesseq.support import progress
from bayesseq.support.errors import InputError
from bayesseq.support.notes import Notes
from bayesseq.support.output import is_stream

_TEXT = "text"
_MEMORY = 2**29
"""What a shard of the spool is sized for."""


def streamed(inputs: Inputs, notes: Notes, choices: Choices) -> Iterator[Record]:
    """Plain text and one file of records pass straight through, and several such files are joined on disk.

    Other tools' formats are read whole, since naming their sources takes all the input at once.
    Renaming and dropping are left to the caller, since they apply to the new sources too.
    """
    is_empty, choices = True, replace(choices, rename_labels={}, drop_labels=(), rename_sources={}, drop_sources=())
    formats = _formats_of(inputs, choices)
    if len(formats) > 1 and set(formats) == {OWN}:
        records, known = _joined_on_disk(inputs, notes, choices), set(formats)
    else:
        batches = batches_of(inputs, notes, choices, plain_text=True)
        if (first := next(batches, None)) is None:
            raise InputError(NO_RECORDS)
        batches, known = chain([first], batches), {first.format, *formats}
        is_plain = known in ({OWN}, {_TEXT})
        records = (r for batch in batches for r in batch.records) if is_plain else _whole(batches, notes, choices)
    if choices.each != "auto" and known.isdisjoint([_TEXT, None]):
        notes.warn("--each parts only files of plain text, and the input has none")
    for record in records:
        is_empty = False
        yield record
    if is_empty:
        raise InputError(NO_RECORDS, next(iter(files_in(inputs)), None))


def _formats_of(inputs: Inputs, choices: Choices) -> list[str | None]:
    """That of each file, as far as the first that is another tool's. `None` stands for what cannot be looked at."""
    paths, formats = files_in(inputs), list[str | None]()
    if any(map(is_stream, paths)) or (isinstance(inputs, list | tuple) and len(paths) < len(inputs)):
        return [None] if paths and isinstance(inputs, list | tuple) and len(inputs) > 1 else []
    with progress.listening(None):
        for batch in batches_of(paths, Notes(), choices, plain_text=True):
            formats.append(batch.format)
            if batch.format not in (OWN, _TEXT):
                break
    return formats


def _whole(batches: Iterable[Batch], notes: Notes, choices: Choices) -> Iterator[Record]:
    for record in load_batches(batches, notes, choices).records:
        if record.imported and CONSENSUS in record.annotations:  # it was alone, but now gets company
            del record.annotations[CONSENSUS]
            notes.repair("earlier consensus left out", record.where)
        yield record


def _joined_on_disk(inputs: Inputs, notes: Notes, choices: Choices) -> Iterator[Record]:
    with TemporaryFile(prefix="bayesseq-") as stream:
        batches = batches_of(inputs, notes, choices, plain_text=choices.is_raw)
        for shard in Spool(Request(inputs, choices=choices), batches, stream, notes).shards(_MEMORY)[0]:
            assert isinstance(shard, Extract), "there is no gold"
            yield from shard.records(stream, Editor(choices, notes), notes)
