"""Texts to be labelled, a record at a time, with no more of them in memory than their format needs."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from bayesseq.core.records import Record
from bayesseq.dataset.gathering import Request
from bayesseq.dataset.spool import Extract, Spool
from bayesseq.formats.choices import Choices
from bayesseq.formats.editing import Editor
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
    """
    editor, is_empty = Editor(choices, notes), True
    if isinstance(inputs, Iterator):  # one of paths is made a list, so that the files can be looked at first
        head = list(islice(inputs, 1))
        inputs = chain(head, inputs) if not files_in(head) else [*head, *inputs]
    formats = _formats_of(inputs, choices)
    if len(formats) > 1 and set(formats) == {OWN}:
        records = _joined_on_disk(inputs, editor)
    else:
        batches = batches_of(inputs, notes, choices, plain_text=True)
        if (first := next(batches, None)) is None:
            raise InputError(NO_RECORDS)
        batches, known = chain([first], batches), {first.format, *formats}
        if known not in ({OWN}, {_TEXT}):
            yield from load_batches(batches, notes, choices).records
            return
        records = _edited(chain.from_iterable(batch.records for batch in batches), editor)
    for record in records:
        is_empty = False
        yield record
    if is_empty:
        raise InputError(NO_RECORDS, next(iter(files_in(inputs)), None))
    editor.check_names()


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


def _edited(records: Iterable[Record], editor: Editor) -> Iterator[Record]:
    for record in records:
        editor.edit_labels(record)
        editor.edit_sources(record)
        yield record


def _joined_on_disk(inputs: Inputs, editor: Editor) -> Iterator[Record]:
    with TemporaryDirectory(prefix="bayesseq-") as name:
        request = Request(inputs, choices=editor.choices)
        for shard in Spool(request, Path(name), editor.notes).shards(_MEMORY)[0]:
            assert isinstance(shard, Extract), "there is no gold"
            yield from shard.records(Path(name), editor, editor.notes)
