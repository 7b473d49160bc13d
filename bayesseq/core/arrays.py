"""Ragged data stored flat, with offsets."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, reduce
from itertools import count, pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import scipy
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Small = NDArray[np.int32]
Floats = NDArray[np.float64]
OPEN = -1
"""In place of a tag or a label: no judgement."""


class InPlay(NamedTuple):
    """The only types that some records may have. Those of a token's record are `types[first[token] : stop[token]]`."""

    first: Ints
    stop: Ints
    types: Ints
    """Sorted within a record."""

    @classmethod
    def every(cls, n_tokens: int, n_types: int) -> Self:
        first, stop = _every(1 << n_tokens.bit_length(), n_types)
        return cls(first[:n_tokens], stop[:n_tokens], np.arange(n_types))


@lru_cache(maxsize=4)
def _every(size: int, n_types: int) -> tuple[Ints, Ints]:
    return np.zeros(size, np.int64), np.full(size, n_types)


def offsets_of(lengths: Sequence[int] | np.ndarray) -> Ints:
    """Where each of these runs starts when they are laid end to end, and where the last ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, dtype=np.int64, out=offsets[1:])
    return offsets


def numbered(names: Iterable[str], numbers: Mapping[str, int]) -> Small:
    """The number of each name. `numbers` may be a `counter`."""
    return np.fromiter(map(numbers.__getitem__, names), np.int32)


def counter() -> dict[str, int]:
    """Gives each new name the next number."""
    return defaultdict(count().__next__)


def union(*keys: Ints) -> Ints:
    """The sorted distinct ones, which are not negative. On nearly sorted keys, numpy's is much slower."""
    every = np.sort(np.concatenate(keys))
    return every[np.diff(every, prepend=-1) > 0]


def ranked(keys: Ints) -> tuple[Ints, np.ndarray]:
    """The sorted distinct ones of `keys`, which are not negative, and where each key is among them."""
    size = keys.max(initial=-1) + 1
    if size > 8 * len(keys):
        return np.unique(keys, return_inverse=True)
    occurs = np.zeros(size, np.bool_)
    occurs[keys] = True
    return np.flatnonzero(occurs), (occurs.cumsum(dtype=np.int32) - 1).take(keys)


def span_ids(*columns: Ints) -> tuple[Ints, int]:
    """A number for each distinct row of these columns, in their sorted order, and how many there are."""
    sizes = [int(column.max(initial=0)) + 1 for column in columns]
    if math.prod(sizes) < 2**62 and all(column.min(initial=0) >= 0 for column in columns):
        columns = (np.ravel_multi_index(columns, sizes),)
    order = np.lexsort(columns[::-1])
    new = np.zeros(len(order), dtype=np.bool_)
    for column in columns:
        new[1:] |= np.diff(column[order]) != 0
    ids = np.empty(len(order), dtype=np.int64)
    ids[order] = new.cumsum()
    return ids, int(ids.max(initial=-1)) + 1


def expand(starts: Ints, ends: Ints) -> Ints:
    """Every position in the ranges [start, end), one range after another."""
    offsets = offsets_of(ends - starts)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], ends - starts)


def coverage(starts: Ints, ends: Ints, size: int) -> Ints:
    """[position]: how many of the ranges [start, end) hold it."""
    return np.cumsum(np.bincount(starts, minlength=size + 1) - np.bincount(ends, minlength=size + 1))[:size]


def spell(starts: Ints, ends: Ints, labels: Ints) -> tuple[Ints, Ints]:
    """The position and the IOB2 tag of every token in these spans."""
    tags = np.repeat(2 * labels + 2, ends - starts)
    tags[offsets_of(ends - starts)[:-1]] -= 1
    return expand(starts, ends), tags


def on_token_before(values: np.ndarray, offsets: Ints, first: Any) -> np.ndarray:
    """For each token, the row of `values` of the one before it. A record's first token gets `first`."""
    before = np.roll(values, 1, axis=0)
    before[offsets[:-1][np.diff(offsets) > 0]] = first
    return before


def normalised(marginals: Floats) -> Floats:
    """Marginals with rounding error taken out, so that none exceeds one."""
    return marginals / marginals.sum(axis=1, keepdims=True)


def expit(log_odds: Any) -> Any:
    """This and the next are scipy's, without the time that importing its special functions takes."""
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-log_odds))


def logit(probability: Any) -> Any:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log(np.divide(probability, 1 - probability))


def added(*parts: Any) -> Any:
    """The sum of numbers, of arrays, or of tuples of such."""
    if isinstance(parts[0], tuple):
        return tuple(added(*column) for column in zip(*parts, strict=True))
    return reduce(lambda total, part: total + part, parts)


def sparse(values: Any, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> Any:
    """A table with `values`, one number or an array, at these places. Repeats add up."""
    return scipy.sparse.csr_array((np.broadcast_to(values, len(rows)).astype(np.float64), (rows, columns)), shape=shape)


def runs_of(offsets: Ints, size: int) -> Iterator[tuple[int, int]]:
    """The first and the stop of each run of whole records that holds about `size` tokens."""
    return pairwise(np.unique([0, *offsets.searchsorted(np.arange(0, offsets[-1], size)), len(offsets) - 1]).tolist())


def longest_first(lengths: Sequence[int] | Ints, budget: int) -> Iterator[list[int]]:
    """The numbers of the items that are not empty, in batches of like length that pad to about `budget`."""
    ordered, start = np.argsort(np.negative(lengths), kind="stable")[: np.count_nonzero(lengths)].tolist(), 0
    while start < len(ordered):
        yield ordered[start : (start := start + max(1, budget // lengths[ordered[start]]))]
