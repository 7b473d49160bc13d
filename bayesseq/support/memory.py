"""Making millions of small objects quickly."""

from __future__ import annotations

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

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
