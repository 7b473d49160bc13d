"""Values that are made shard by shard, and then read in another order from a temporary file."""

import tempfile
import weakref
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import IO, Any, TypeVar

import numpy as np

from bayesseq.core.arrays import Ints, offsets_of
from bayesseq.dataset.codec import decode, encode
from bayesseq.dataset.stores import Folder, Store, unique_name

T = TypeVar("T")

Maker = Callable[[int], Callable[[int], T]]
"""Given a shard, it gives the function that makes the value of a record from its number there."""


class Made(Sequence[T]):
    """Each value is made when it is read."""

    def __init__(self, make: Callable[[Any], T], keys: Sequence[Any] | Ints) -> None:
        self._make, self._keys = make, keys

    def __len__(self) -> int:
        return len(self._keys)

    def __getitem__(self, index: Any) -> Any:
        return Made(self._make, self._keys[index]) if isinstance(index, slice) else self._make(self._keys[index])

    def __iter__(self) -> Iterator[T]:
        return map(self._make, self._keys.data if isinstance(self._keys, np.ndarray) else self._keys)


def picked(store: Store, starts: Sequence[int], records: Ints, maker: Maker[T], doing: str) -> Sequence[T]:
    """The value of each of these `records`. `starts` is [shard + 1]: where each shard's records start."""
    if not isinstance(store, Folder):
        return Made(maker(0), np.ascontiguousarray(records))
    order, name = np.argsort(records, kind="stable"), unique_name("picked")
    bounds = records[order].searchsorted(starts)
    shards = np.flatnonzero(np.diff(bounds)).tolist()
    for shard in shards:
        store.put(f"{name}-{shard}", records[order[bounds[shard] : bounds[shard + 1]]] - starts[shard])
    stream = tempfile.TemporaryFile(dir=store.path)  # noqa: SIM115
    sizes = store.track(store.write(partial(_write, store, name, maker), shards, stream), doing, shards)
    offsets, places = offsets_of(np.concatenate([records[:0], *sizes])), np.empty_like(order)
    places[order] = np.arange(len(order))
    for shard in shards:
        store.discard(f"{name}-{shard}")

    def read(place: int) -> T:
        stream.seek(offsets[place])
        return decode(stream.read(offsets[place + 1] - offsets[place]))

    weakref.finalize(read, stream.close)
    return Made(read, places)


def _write(store: Store, name: str, maker: Maker[T], stream: IO[bytes], shard: int) -> Ints:
    make = maker(shard)
    return np.array([stream.write(encode(make(index))) for index in store.get(f"{name}-{shard}").tolist()])
