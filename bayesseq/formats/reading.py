"""The one way in: files in any format, or plain lists and dicts, become joined records."""

import io
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress, groupby, islice
from typing import Any, TypeAlias

from bayesseq.core.records import Record, sources_in
from bayesseq.core.tags import check_type_count
from bayesseq.formats import editing, raw_text
from bayesseq.formats.batch import SHADOWED, Batch
from bayesseq.formats.choices import Choices
from bayesseq.formats.columns import choose_columns
from bayesseq.formats.copies import text_key
from bayesseq.formats.detection import is_companion, recognise
from bayesseq.formats.files import File, file_at, files_of
from bayesseq.formats.format import format_of
from bayesseq.formats.join import Join, Lines, make_ids_distinct
from bayesseq.formats.merging import merged
from bayesseq.formats.naming import name_sources
from bayesseq.formats.native import parse_record
from bayesseq.formats.registry import OWN
from bayesseq.formats.strays import check_strays, drop_not_understood
from bayesseq.support.errors import ArgumentError, InputError, quote
from bayesseq.support.memory import paused_collector
from bayesseq.support.notes import Notes
from bayesseq.support.options import as_path

FilePath: TypeAlias = str | os.PathLike[str]
Inputs: TypeAlias = FilePath | Mapping[str, Any] | Iterable[FilePath | Mapping[str, Any]]
"""A file, a folder, a record as a dict, a pandas frame with a row for each record, or any number of them."""
Keep: TypeAlias = Callable[[Iterable[Record]], Any]
"""Makes a list of records, or a `Shelf` in its place."""
_SAMPLE = 1000
GIVEN = "the records given"
NO_RECORDS = "there are no records. Give a file, or a list of records."
_FILE_NAME = re.compile(r"[\w./\\:~*-]*|.*\.[A-Za-z]\w{1,7}", re.ASCII)
"""One plain word or path, or anything that ends in a suffix."""


@dataclass
class Loaded:
    records: list[Record]
    batches: list[Batch]


def read_records(inputs: Inputs, notes: Notes, *, encoding: str | None = None) -> list[Record]:
    """Read and check `inputs`, and join their records."""
    return load(inputs, notes, Choices(encoding)).records


def load(inputs: Inputs, notes: Notes, choices: Choices, role: str = "sources") -> Loaded:
    """`role` is what the records are wanted for: "sources", "labels", "training", "predicted" labels or "text"."""
    return load_batches(batches_of(inputs, notes, choices, plain_text=role == "text"), notes, choices, role)


@paused_collector()
def load_batches(
    unread: Iterable[Batch], notes: Notes, choices: Choices, role: str = "sources", keep: Keep = list
) -> Loaded:
    editor, types = editing.Editor(choices, notes), set[str]()

    def checked(record: Record) -> Record:
        drop_not_understood(record, notes)
        editor.edit_labels(record)
        if not types.issuperset(own := editing.labels_in(record)):
            types.update(own)
            check_type_count(types, record.where)
        return record

    batches, unsettled = [], dict[str, list[Batch]]()
    for batch in unread:
        batches.append(batch)
        if format_of(batch.format).settle:
            batch.records = keep(batch.records)
            unsettled.setdefault(batch.format, []).append(batch)
        else:
            batch.records = keep(map(checked, batch.records))
    for name, own in unsettled.items():
        if settle := format_of(name).settle:
            settle(own)
        for batch in own:
            batch.records = keep(map(checked, batch.records))
    for batch, placed in _waited_for(batches):
        batch.records = keep(chain(batch.records, map(checked, placed)))
    _check_strays(batches)
    editing.check_types(types if any(batch.format != OWN for batch in batches) else set(), notes)
    for batch in batches:
        editing.set_gold_aside(batch)
        choose_columns(batch, role)
    name_sources(batches)
    for batch in batches:
        if batch.format != OWN:
            batch.listed.update(sources_in(batch.records))

    how = "id and text" if role != "sources" and choices.join == "auto" else choices.join
    records = _joined(batches, how, notes, keep, report=role == "sources")
    if not records:
        raise InputError(NO_RECORDS, batches[0].file.name if batches else None)
    if role != "text":
        editing.drop_idle(records, batches, choices, notes)
    for record in records if editor.has_work else ():
        editor.edit_sources(record)
    editor.check_names()
    if role == "sources":
        editing.check_sources(records, batches, notes)
    elif role != "text":
        models = {choices.rename_sources.get(source, source) for batch in batches for source in batch.models}
        records = editing.adopt_answers(records, models, choices, notes, role)
    return Loaded(records, batches)


def _check_strays(batches: Sequence[Batch]) -> None:
    """A file of many records is judged by itself, and the files of one document each together."""
    groups: dict[object, list[Batch]] = {}
    for batch in batches:
        groups.setdefault(batch if len(list(islice(batch.records, 2))) > 1 else batch.format, []).append(batch)
    has_records = any(batch.records for batch in batches)
    for own in groups.values():
        check_strays([batch.strays for batch in own], own[0].file.name, has_records=has_records)


def files_in(*inputs: Inputs | None) -> list[str]:
    """The files that `inputs` name. An iterator is not looked into, since that would use it up."""
    groups = [given if isinstance(given, list | tuple) else [given] for given in inputs]
    return [as_path("an input", item) for group in groups for item in group if isinstance(item, str | os.PathLike)]


def with_texts(inputs: Any) -> Inputs:
    """Strings as records, unless one of them names a file or all of them look as if they should."""
    strings = [inputs] if isinstance(inputs, str) else inputs
    if not (isinstance(strings, list | tuple) and all(isinstance(each, str) for each in strings)):
        return inputs
    if any(map(os.path.exists, strings)) or all(map(_FILE_NAME.fullmatch, strings)):
        if missing := [each for each in strings if each != "-" and not os.path.exists(each)]:
            raise InputError('there is no such file. Check the name, or give each text as {"text": ...}.', missing[0])
        return inputs
    return [{"text": text} for text in strings]


def batches_of(inputs: Inputs, notes: Notes, choices: Choices, *, plain_text: bool = False) -> Iterator[Batch]:
    """A batch for each file, and for each run of dicts. Its records must be used up before the next is asked for."""
    single = isinstance(inputs, str | os.PathLike | Mapping) or _is_frame(inputs)
    if not single and (isinstance(inputs, bytes | io.IOBase) or not isinstance(inputs, Iterable)):
        raise ArgumentError(f"{quote(inputs)} is no input. Give a file's path, or records as dicts or a DataFrame.")
    given: Any = [inputs] if single else inputs
    items = (row for item in given for row in (_rows_of(item) if _is_frame(item) else [item]))
    numbers = iter(range(1, 2**62))
    documents: set[tuple[str, ...]] = set()
    shared: dict[Any, Any] = {}
    is_first = True
    for are_paths, run in groupby(items, lambda item: isinstance(item, str | os.PathLike)):
        if not are_paths:
            numbered = zip(_as_records(run, choices), numbers, strict=False)
            records = (parse_record(item, number, f"record {number}", notes) for item, number in numbered)
            objects: Any = ((item, f"record {number}") for item, number in numbered)
            yield Batch(replace(file_at("-"), name=GIVEN), choices, notes, OWN, records, objects)
            is_first = False
            continue
        for path in (as_path("an input", item) for item in run):
            with files_of(path) as files:
                found = False
                for batch in _recognised(files, notes, choices, shared, plain_text):
                    found, document = True, (*batch.file.parts[:-1], batch.file.stem)
                    if not (format_of(batch.format).files and document in documents):  # its files give one record
                        documents.add(document)
                        batch.is_first, is_first = is_first, False
                        yield batch
            if not found:
                remedy = "Name one to learn why" + ", or add --from text" * choices.is_raw
                raise InputError(f"no file in it is in a format that bayesseq reads. {remedy}.", path)


def _as_records(items: Iterator[Any], choices: Choices) -> Iterator[Any]:
    if not choices.is_raw:
        return items
    sample = list(islice(items, _SAMPLE))
    roles = raw_text.roles_among(sample, choices.columns, GIVEN)
    return (raw_text.as_record(item, roles) for item in chain(sample, items))


def _is_frame(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("pandas"), "DataFrame", ()))


def _rows_of(frame: Any) -> Iterator[dict[str, Any]]:
    """A record for each row, without its missing cells. An index that has a name, such as "id", is a column."""
    if not frame.columns.is_unique:
        raise InputError(f"two columns are named {quote(frame.columns[frame.columns.duplicated()][0])}. Rename one.")
    if all(frame.index.names) and frame.columns.intersection(frame.index.names).empty:
        frame = frame.reset_index()
    for row, filled in zip(frame.to_dict("records"), frame.notna().to_numpy(), strict=True):
        yield dict(compress(row.items(), filled))


def _recognised(
    files: Sequence[File], notes: Notes, choices: Choices, shared: dict[Any, Any], plain_text: bool
) -> Iterator[Batch]:
    for file in files:
        batch = Batch(file, choices, notes, shared=shared)
        if is_companion(batch):
            continue
        if file.depth and any(
            file.parts[: len(gold)] == gold and len(file.parts) - file.depth < len(gold) for gold in choices.gold_paths
        ):
            notes.tell("the gold lies among the input's files, and is not read as a source")
            continue
        if recognise(batch, plain_text=plain_text):
            yield batch
        elif choices.is_raw:
            notes.warn("some files are in no known format, and are skipped; --from text reads any text", file.name)
        else:
            notes.repair("file that is empty or in no known format skipped", file.name)


def _waited_for(batches: Sequence[Batch]) -> Iterator[tuple[Batch, list[Record]]]:
    """The records of answers that came without text, each with that of the first other record of its id."""
    if not any(batch.waiting for batch in batches):
        return
    texts: dict[str, dict[str, Record]] = {}
    for record in (record for batch in batches for record in batch.records):
        # Label Studio numbers its tasks, and keeps a user's ids in their data. A batch's texts may have custom ids.
        own = record.fields.get(SHADOWED + "id", record.fields.get("custom_id"))
        texts.setdefault(record.key if own is None else str(own), {}).setdefault(text_key(record), record)
        if own is not None:
            texts.setdefault(f"\0{record.key}", {}).setdefault(text_key(record), record)
    for batch in batches:
        placed = []
        for waiting in batch.waiting:
            record, _, stand_in = waiting
            if found := texts.get(record.key) or texts.get(f"\0{record.key}"):
                known, *others = found.values()
                if others:
                    raise InputError(
                        f"record {quote(record.id)} has no text, and that id has one text at {known.where} and another "
                        f"at {others[0].where}. Add the text to it.",
                        record.where,
                    )
                record.id = known.id
                record.text, record.tokens = known.text, known.tokens
            elif stand_in is not None:
                record.tokens, record.local_id = stand_in, False
                batch.notes.warn(
                    'there are no tokens, so each is "_"; add a column of them, or a file with the same ids'
                )
            else:
                batch.strays.document(
                    f"record {quote(record.id)} has no text, and no other input has that id. "
                    "Add the text, or name a file that holds it beside this one.",
                    record.where,
                )
                continue
            placed.append(waiting.placed())
        if len(batch.strays.documents) > len(placed) + sum(1 for _ in batch.records) and batch.waiting:
            raise batch.strays.documents[0]
        yield batch, placed


def _joined(batches: Sequence[Batch], how: str, notes: Notes, keep: Keep, *, report: bool) -> list[Record]:
    in_folder = {(own.format, own.file.parts[:-1]): own.listed for own in batches if own.document and own.listed}

    def share(batch: Batch) -> object:
        """The documents of one source are joined in one step, like the records of one file.

        One that nobody opened goes with its neighbours.
        """
        listed = batch.document and (batch.listed or in_folder.get((batch.format, batch.file.parts[:-1])))
        return (batch.format, *sorted(listed)) if listed else batch

    shares: dict[object, list[Batch]] = {}
    for batch in batches:
        shares.setdefault(share(batch), []).append(batch)
    files: list[Any] = [[batch.records for batch in own] for own in shares.values()]
    sizes = [sum(map(len, own)) for own in files]
    records = (
        files[0][0] if len(batches) == 1 and keep is not list else keep(chain.from_iterable(chain.from_iterable(files)))
    )
    formats = Counter(batch.format for own in shares.values() for batch in own)
    if report and set(formats) - {OWN}:
        notes.tell(", ".join(f"{name} ({n:,} file{'s' * (n > 1)})" for name, n in formats.items()))
    if len(files) > 1 or len({hash(record.key) for record in records}) < len(records):
        join = Join(Lines.of(records, sizes), how)
        join.report([own[0].file.name for own in shares.values() if report], notes)
        records = keep(merged(records, join.first, notes))
        make_ids_distinct(records, notes)
    return records
