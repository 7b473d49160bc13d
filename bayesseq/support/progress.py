"""Progress reporting. The library only announces work; a listener, if there is one, shows it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Advance = Callable[[float], None]
Listener = Callable[[str, float | None], AbstractContextManager[Advance]]
"""Called with a task's description and size. The context's value is called with each amount done."""

_listener: ContextVar[Listener | None] = ContextVar("bayesseq_progress", default=None)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send the progress of the work inside this block to `listener`. `None` silences it."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def task(description: str, total: float | None) -> AbstractContextManager[Advance]:
    """Announce a piece of work of size `total`, which is `None` when it is not known."""
    listener = _listener.get()
    return listener(description, total) if listener else nullcontext(lambda amount: None)


def track(items: Iterable[T], description: str, total: int) -> Iterator[T]:
    """Yield `items`, counting each as one unit of a task."""
    with task(description, total) as advance:
        for item in items:
            yield item
            advance(1)
