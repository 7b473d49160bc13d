"""Who does the work on shards: this machine, or a Dask cluster. Results come, and are added, in a fixed order."""

from __future__ import annotations

import os
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from functools import partial, reduce
from pathlib import Path
from typing import Any, Protocol

from bayesseq.dataset.workspace import CutShort
from bayesseq.support import threads
from bayesseq.support.errors import BayesseqError, quote
from bayesseq.support.extras import optional
from bayesseq.support.version import __version__

_SECONDS_TO_CONNECT, _SECONDS_FOR_A_WORKER = 4, 20
_FAN_IN = 8


def added(*parts: Any) -> Any:
    """The sum of numbers, of arrays, or of tuples of such."""
    if isinstance(parts[0], tuple):
        return tuple(added(*column) for column in zip(*parts, strict=True))
    return reduce(lambda total, part: total + part, parts)


class Runner(Protocol):
    is_remote: bool

    def each(self, task: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        """`task` of each item. A task that is cut short can be done again."""

    def total(self, task: Callable[[Any], Any], items: Sequence[Any]) -> Any: ...

    def close(self) -> None: ...


def _on_one_thread(task: Callable[[Any], Any], item: Any) -> Any:
    with threads.using(1):
        return task(item)


def _end_with(parent: int) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


class Local:
    """Reading and writing JSON hold the interpreter's lock, so they are spread over processes."""

    is_remote = False

    def __init__(self, processes: int) -> None:
        self.processes, self.threads = processes, threads.count()

    def each(self, task: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        if self.processes < 2 or len(items) < 2:
            for item in items:
                with threads.using(self.threads):
                    result = task(item)
                yield result
            return
        # A worker that has grown is replaced, which loses nothing.
        warnings.filterwarnings("ignore", "A worker (was restarted|stopped)", module="loky")
        from loky import ProcessPoolExecutor

        pool = ProcessPoolExecutor(
            self.processes, initializer=_end_with, initargs=(os.getpid(),), env={"OMP_NUM_THREADS": "1"}
        )
        try:
            yield from threads.ahead(pool, partial(_on_one_thread, task), items, self.processes + 1)
        except BrokenExecutor:
            raise MemoryError from None  # the usual reason for which a system ends a process
        finally:
            pool.shutdown()

    def total(self, task: Callable[[Any], Any], items: Sequence[Any]) -> Any:
        return reduce(added, map(task, items))

    def close(self) -> None:
        pass


def _visit(path: Path) -> tuple[str, bool]:
    return __version__, path.exists()


class OnDask:
    """Dask schedules the tasks, and does again those of a worker that is lost."""

    is_remote = True

    def __init__(self, address: str) -> None:
        self.distributed, self.address = optional("distributed", "dask", "--scheduler"), address
        try:
            self.client = self.distributed.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
        except (OSError, ValueError) as error:
            raise BayesseqError(
                f"no Dask scheduler answers at {quote(address)} ({str(error).partition(chr(10))[0]}). "
                "Start one with: dask scheduler"
            ) from None

    def check(self, shared: Path) -> None:
        """The workers must have this bayesseq, and see this file."""
        try:
            self.client.wait_for_workers(1, timeout=_SECONDS_FOR_A_WORKER)
        except TimeoutError:
            raise BayesseqError(f"the scheduler has no workers. Start one with: dask worker {self.address}") from None
        with self._explained():
            found = self.client.run(_visit, shared)
        for worker, (version, is_seen) in found.items():
            if version != __version__:
                raise BayesseqError(
                    f"the worker {worker} has bayesseq {version}, and this is {__version__}. Match them."
                )
            if not is_seen:
                raise BayesseqError(
                    f"the worker {worker} cannot see {shared.parent}. Give --work a folder that all share."
                )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        lost = (self.distributed.KilledWorker, self.distributed.comm.CommClosedError, ConnectionError, TimeoutError)
        try:
            yield
        except ImportError as error:
            raise BayesseqError(f"a worker lacks a library ({error}). Install bayesseq on every worker.") from None
        except (*lost, self.distributed.CancelledError, self.distributed.client.ClosedClientError) as error:
            cause = "workers keep dying" if isinstance(error, lost[0]) else f"the scheduler at {self.address} was lost"
            raise CutShort(f"{cause}. Mend the cluster, and run this again to resume.") from None

    def _submitted(self, task: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        """The task, with its tables, is sent once. As the result of another, Dask can make it again if it is lost."""
        import cloudpickle

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # the tables, which the user cannot shrink
            shared = self.client.submit(cloudpickle.loads, cloudpickle.dumps(task), pure=False)
        return self.client.map(_on_one_thread, [shared] * len(items), list(items), pure=False)

    def each(self, task: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        with self._explained():
            futures = self._submitted(task, items)[::-1]
            while futures:
                yield futures.pop().result()

    def total(self, task: Callable[[Any], Any], items: Sequence[Any]) -> Any:
        with self._explained():
            futures = self._submitted(task, items)
            while len(futures) > 1:
                futures = [self.client.submit(added, *some, pure=False) for some in batched(futures, _FAN_IN)]
            return futures[0].result()

    def close(self) -> None:
        self.client.close()


def batched(items: Sequence[Any], size: int) -> Iterable[Sequence[Any]]:
    return (items[start : start + size] for start in range(0, len(items), size))
