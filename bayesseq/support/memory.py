"""Making millions of small objects quickly, and holding few at a time."""

import gc
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

T = TypeVar("T")

_lock = threading.Lock()
_were_on: list[bool] = []
"""One for each pause that is under way, in any thread. The first says how the collector was before them all."""


@contextmanager
def paused_collector() -> Iterator[None]:
    """Records have no cycles, and scanning them again and again as they pile up can double the time of reading."""
    with _lock:
        _were_on.append(gc.isenabled())
        gc.disable()
    try:
        yield
    finally:
        with _lock:
            if _were_on.pop() and not _were_on:
                gc.enable()


class Last(Generic[T]):
    """Remembers the one value that was last asked for. A copy for another process starts empty."""

    def __init__(self) -> None:
        self._held: tuple[object, T] | None = None

    def get(self, key: object, make: Callable[[], T]) -> T:
        if (held := self._held) is None or held[0] != key:
            held = self._held = None  # so that the two are never in memory together
            held = self._held = key, make()
        return held[1]

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Last, ()
