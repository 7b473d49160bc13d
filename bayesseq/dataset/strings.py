"""Numbering, joining and formatting many strings that lie in one array, without a Python object for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numba
import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic, overload

from bayesseq.core.arrays import Ints, offsets_of
from bayesseq.support.compiling import address_of, kernel

_CHUNK = 16
"""Bytes are copied this many at a time, which is one instruction, so every buffer has as many to spare."""
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class Pieces:
    """A column of strings."""

    data: np.ndarray
    """Their bytes, and a chunk more."""
    edges: Ints
    """[piece, edge]"""

    @classmethod
    def of(cls, pieces: Sequence[bytes]) -> Self:
        return cls(_padded(*pieces), _edges(offsets_of(list(map(len, pieces)))))

    @classmethod
    def within(cls, data: np.ndarray, *edges: np.ndarray) -> list[Self]:
        """A column for each table of `edges`, which count items of `data`. They share one copy of it."""
        own = _padded(data.data)
        return [cls(own, np.multiply(each, data.itemsize, dtype=np.int64, order="C")) for each in edges]

    @classmethod
    def of_lines(cls, lines: bytes) -> Self:
        """Each ends in a newline, which is left out."""
        ends = np.flatnonzero((data := _padded(lines)) == ord("\n"))
        return cls(data, np.column_stack([np.append(0, ends + 1)[:-1], ends]))

    @classmethod
    def chained(cls, *columns: Self) -> Self:
        starts = offsets_of([len(each.data) for each in columns])
        edges = [each.edges + start for each, start in zip(columns, starts, strict=False)]
        return cls(np.concatenate([each.data for each in columns]), np.concatenate(edges))

    @classmethod
    def filled(cls, template: bytes, *columns: Self) -> Self:
        """`template % row` for each row of the `columns`. Every blank in it is "%b"."""
        fixed, size = cls.of(template.split(b"%b")), len(columns[0])
        numbers = np.empty((size, 2 * len(columns) + 1), np.int32)
        numbers[:, ::2] = np.arange(len(fixed))
        numbers[:, 1::2] = len(fixed) + np.arange(size * len(columns)).reshape(len(columns), size).T
        return cls.chained(fixed, *columns).joined(b"", np.arange(size + 1) * numbers.shape[1], numbers.ravel())

    def __len__(self) -> int:
        return len(self.edges)

    def __getitem__(self, numbers: np.ndarray) -> Self:
        return type(self)(self.data, self.edges.take(numbers, axis=0))

    def unquoted(self) -> Self:
        return type(self)(self.data, self.edges + np.array([1, -1]))

    def joined(self, between: bytes, offsets: Ints, numbers: np.ndarray | None = None) -> Self:
        """`between.join` of each run of the pieces, or of those with these `numbers`. `between` fits in a chunk."""
        chosen = np.arange(len(self), dtype=np.int32) if numbers is None else numbers.astype(np.int32, copy=False)
        bounds = np.zeros(len(offsets), np.int64)
        return type(self)(_join(self.data, self.edges, _padded(between), chosen, offsets, bounds), _edges(bounds))

    def distinct(self) -> tuple[np.ndarray, Self]:
        """A number for each piece, in the order of appearance; and a copy of the piece that has each number."""
        numbers, seen = np.empty(len(self), np.int32), np.empty((len(self), 3), np.int64)
        eights = np.ndarray(len(self.data) - 7, np.int64, self.data.data, strides=(1,))
        count = _number(eights, self.edges, np.zeros(2 << len(self).bit_length(), np.int32), numbers, seen)
        return numbers, type(self)(self.data, seen[:count, :2].copy()).joined(b"", np.arange(count + 1))

    def join(self, between: bytes) -> bytes:
        """`between.join` of them all."""
        return self.joined(between, np.array([0, len(self)])).together().tobytes()

    def together(self) -> memoryview:
        """All the bytes of some that were just `joined` or `filled`."""
        return self.data[: self.edges.max(initial=0)].data


def _padded(*pieces: bytes | memoryview) -> np.ndarray:
    return np.frombuffer(bytearray().join([*pieces, bytes(_CHUNK)]), np.uint8)


def _edges(bounds: Ints) -> Ints:
    return np.column_stack([bounds[:-1], bounds[1:]])


@kernel
def _number(eights: Ints, edges: Ints, slots: np.ndarray, numbers: np.ndarray, seen: Ints) -> int:
    """`eights` has the eight bytes from each place on, and `seen` gets [number, (start, end, code)].

    `slots` is a hash table of each number plus one. Code and size together identify a string of up to eight bytes.
    """
    count, mask = 0, np.uint64(len(slots) - 1)
    for string in range(len(edges)):
        start, size = edges[string, 0], edges[string, 1] - edges[string, 0]
        code: Any = _eight(eights, start, size)
        for done in range(8, size, 8):
            code = np.int64(_mixed(code)) + _eight(eights, start + done, size - done)
        slot = _mixed(np.int64(_mixed(code)) + size) & mask
        while slots[slot]:
            known = np.uint64(slots[slot] - 1)
            is_same = seen[known, 2] == code and seen[known, 1] - seen[known, 0] == size
            for done in range(0, size if is_same and size > 8 else 0, 8):
                theirs = _eight(eights, seen[known, 0] + done, size - done)
                is_same &= theirs == _eight(eights, start + done, size - done)
            if is_same:
                break
            slot = (slot + np.uint64(1)) & mask
        if not slots[slot]:
            seen[count, 0], seen[count, 1], seen[count, 2] = start, start + size, code
            slots[slot] = count = count + 1
        numbers[string] = slots[slot] - 1
    return count


@kernel
def _eight(eights: Ints, place: int, left: int) -> int:
    """With zeros after the bytes that are `left` of the string."""
    return eights[np.uint64(place)] & (-1 if left >= 8 else (1 << 8 * left) - 1)


@kernel
def _mixed(code: Any) -> np.uint64:
    product = np.uint64(code) * _MIXER
    return product ^ product >> np.uint64(32)


@kernel
def _join(
    data: np.ndarray, edges: Ints, between: np.ndarray, numbers: np.ndarray, offsets: Ints, bounds: Ints
) -> np.ndarray:
    """The runs, end to end, with their `bounds`."""
    gap, size = len(between) - _CHUNK, _CHUNK
    for number in numbers:
        size += edges[np.uint64(number), 1] - edges[np.uint64(number), 0] + gap
    joined, at = np.empty(size, np.uint8), 0
    for run in range(len(offsets) - 1):
        for index in range(np.uint64(offsets[run]), np.uint64(offsets[run + 1])):
            start, end = edges[np.uint64(numbers[index]), 0], edges[np.uint64(numbers[index]), 1]
            _copy_chunk(joined, at, data, start)
            for place in range(start + _CHUNK, end, _CHUNK):
                _copy_chunk(joined, at + place - start, data, place)
            at += end - start
            _copy_chunk(joined, at, between, 0)
            at += gap
        bounds[run + 1] = at = at - gap * (offsets[run] < offsets[run + 1])
    return joined


def _copy_chunk(target: np.ndarray, at: int, source: np.ndarray, start: int) -> None:
    target[at : at + _CHUNK] = source[start : start + _CHUNK]


@intrinsic
def _move_chunk(typing: Any, target: Any, at: Any, source: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        into, taken = (address_of(context, builder, signature, values, array) for array in (0, 2))
        cgutils.raw_memcpy(builder, into, taken, cgutils.intp_t(_CHUNK), 1)

    return numba.void(target, numba.intp, source, numba.intp), generate


@overload(_copy_chunk, strict=False, jit_options={"forceinline": True, "_nrt": False})
def _compiled_copy(target: Any, at: Any, source: Any, start: Any) -> Any:
    return lambda target, at, source, start: _move_chunk(target, at, source, start)
