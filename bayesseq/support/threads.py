"""Work spread over threads, with results that come in order and so do not depend on how many there are."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import chain, islice
from operator import call
from typing import Any, TypeVar

from bayesseq.support.options import whole_number

T = TypeVar("T")
R = TypeVar("R")

_threads: ContextVar[int | None] = ContextVar("bayesseq_threads", default=None)


@contextmanager
def using(threads: int | None) -> Iterator[None]:
    """Use this many threads inside the block. `None` is one for each core."""
    token = _threads.set(None if threads is None else whole_number("--threads", threads))
    try:
        yield
    finally:
        _threads.reset(token)


def is_limited() -> bool:
    return _threads.get() is not None


def count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(_threads.get() or cores, max(4, 2 * cores))


def in_order(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map`, on threads. Only a few results wait at a time, and work on those threads starts no more."""
    items, threads = iter(items), count()
    first = list(islice(items, 2))
    if threads == 1 or len(first) < 2:
        yield from map(function, chain(first, items))
        return
    with ThreadPoolExecutor(threads, initializer=_threads.set, initargs=(1,)) as pool:
        yield from ahead(pool, function, chain(first, items), 2 * threads)


def together(*tasks: Callable[[], Any]) -> list[Any]:
    """What each gives. They run side by side."""
    return list(in_order(call, tasks))


def ahead(pool: Executor, function: Callable[[T], R], items: Iterable[T], most: int) -> Iterator[R]:
    waiting: deque[Future[R]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > most:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()
