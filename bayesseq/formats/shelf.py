"""A list of records that lies in a temporary file, for an export that is too large to hold."""

import io
import pickle
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from operator import attrgetter
from typing import IO, Any

from bayesseq.core.records import Record
from bayesseq.core.spans import Labels
from bayesseq.formats.strays import NOT_UNDERSTOOD

_values = attrgetter(*(each.name for each in fields(Record)))
_parts = attrgetter(*(each.name for each in fields(Labels)))
_ANSWERS, _OWN = map([each.name for each in fields(Record)].index, ("annotations", "labels"))


class Shelf(Sequence[Record]):
    """A change to a record is kept if it is made in a loop over the shelf, before the next record is taken.

    The file has no name, so the pickles that are read from it are this process's own. Shelves may share one.
    """

    def __init__(self, file: IO[bytes], records: Iterable[Record]) -> None:
        self._file, self._starts, self._sizes = file, array("q"), array("q")
        self.extend(records)

    def extend(self, records: Iterable[Record]) -> None:
        for record in records:
            self._starts.append(self._written(data := _packed(record)))
            self._sizes.append(len(data))

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, index: Any) -> Any:
        return _unpacked(self._read(index))

    def __iter__(self) -> Iterator[Record]:
        for index in range(len(self)):
            yield (record := _unpacked(before := self._read(index)))
            if (data := _packed(record)) != before:
                self._starts[index], self._sizes[index] = self._written(data), len(data)

    def _read(self, index: int) -> bytes:
        self._file.seek(self._starts[index])
        return self._file.read(self._sizes[index])

    def _written(self, data: bytes) -> int:
        start = self._file.seek(0, 2)
        self._file.write(data)
        return start


def _packed(record: Record) -> bytes:
    values = list(_values(record))
    values[_ANSWERS] = [(source, _flat(own)) for source, own in record.annotations.items()]
    values[_OWN] = None if record.labels is None else _flat(record.labels)
    stream = pickle.Pickler(buffer := io.BytesIO())
    stream.fast = True  # with no memo, equal records give equal bytes
    stream.dump(values)
    return buffer.getvalue()


def _unpacked(data: bytes) -> Record:
    values = pickle.loads(data)
    values[_ANSWERS] = {source: _labels(parts) for source, parts in values[_ANSWERS]}
    values[_OWN] = None if values[_OWN] is None else _labels(values[_OWN])
    return Record(*values)


def _flat(labels: Labels) -> tuple[Any, ...]:
    return () if labels is NOT_UNDERSTOOD else _parts(labels)


def _labels(parts: tuple[Any, ...]) -> Labels:
    return Labels(*parts) if parts else NOT_UNDERSTOOD
