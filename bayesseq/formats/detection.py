"""Telling a file's format from its content, and handing it to that format's reader."""

from bayesseq.formats.batch import Batch
from bayesseq.formats.format import format_of
from bayesseq.formats.json_quickly import quick_object
from bayesseq.formats.of_objects import from_json
from bayesseq.formats.registry import FORMATS, OWN
from bayesseq.formats.text import Opened
from bayesseq.formats.tools import jsonl

_COMPANIONS = {"state.json", "dataset_info.json", "dataset_dict.json", "meta.json", "manifest.json"}


def recognise(batch: Batch, *, plain_text: bool = False) -> bool:
    """Set the batch's format and records. False for a file in a folder or archive that is in no known format.

    With `plain_text`, any other text is one record a line.
    """
    file, forced = batch.file, batch.choices.from_
    opened = Opened(file, batch.notes, batch.choices.encoding) if file.suffix == FORMATS[OWN].suffix else None
    if (
        opened
        and forced in (None, OWN)
        and jsonl.looks_like(quick_object(opened.first_bytes.partition(b"\n")[0]) or {})
    ):
        return from_json(opened, batch, plain_text)
    from bayesseq.formats.of_files import from_file  # which loads every other format

    return from_file(opened, batch, plain_text)


def is_companion(batch: Batch) -> bool:
    """Whether a file in a folder only describes the others."""
    file = batch.file
    return file.depth > 0 and (
        file.parts[-1] in _COMPANIONS or file.suffix == ".conf" or any(format_of(n).is_furniture(file) for n in FORMATS)
    )
