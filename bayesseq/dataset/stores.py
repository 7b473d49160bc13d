"""Where the shards lie, and who works on them. `cluster.py` has the third store.

A task is a function of a shard's number. Results come, and are added, in the order of the shards.
"""

import io
import os
import secrets
import shutil
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeVar

from bayesseq.dataset import budget
from bayesseq.dataset.codec import decode, encode
from bayesseq.dataset.workspace import Workspace
from bayesseq.support import progress, threads
from bayesseq.support.errors import OutputError, UsageError
from bayesseq.support.notes import Notes
from bayesseq.support.output import new_file, remove_drafts

T = TypeVar("T")

SPOOL = "spool"
_DISK_FOR_A_BYTE = 6
_WORTH_PROCESSES = 2**24


def unique_name(what: str) -> str:
    """For values that only this run will read."""
    return f"{what}-{secrets.token_hex(4)}"


class Store:
    """In memory, where all the input is one shard."""

    in_memory, is_closed = True, False
    memory: int | None = None
    """What a run is to keep within."""

    def __init__(self, n_threads: int | None = None) -> None:
        self.n_threads = n_threads
        self._held: dict[str, Any] = {}

    def get(self, name: str) -> Any:
        return self._held[name]

    def put(self, name: str, value: Any) -> None:
        self._held[name] = value

    def discard(self, name: str) -> None:
        self._held.pop(name, None)

    def spool(self, *, new: bool = False) -> AbstractContextManager[IO[bytes]]:
        """The copy of the input, to be read or, if `new`, also written. It is kept under the name `SPOOL`."""
        if new:
            self.put(SPOOL, io.BytesIO())
        return nullcontext(self.get(SPOOL))

    def once(self, name: str, compute: Callable[[], T]) -> T:
        """What `compute` gives, or gave under this name in a run that was cut short."""
        return compute()

    def step(self, compute: Callable[[], T]) -> T:
        """`once`, for the next of the steps that every run of the same command takes in the same order."""
        return compute()

    def expect(self, n_bytes: int) -> None:
        """Make ready for this much input."""

    def keep_to_one_process(self) -> None:
        """For tasks that hold a tagger, which is large and uses the cores itself."""

    def map(self, task: Callable[[int], T], shards: Sequence[int], *, light: bool = False) -> Iterator[T]:
        """A task that is cut short may be done again. A `light` one is not worth sending to other processes."""
        for shard in shards:
            with threads.using(self.n_threads):
                result = task(shard)
            yield result

    def track(self, results: Iterable[T], doing: str, shards: Sequence[int]) -> Iterable[T]:
        """The `results` of a task on each shard, with a bar unless all is one shard in memory."""
        return results if self.in_memory else progress.track(results, doing, len(shards))

    def total(self, task: Callable[[Sequence[int]], T], shards: Sequence[int]) -> T:
        """`task` gives a sum over some of the shards: a number, an array or a tuple of such."""
        return self.step(lambda: task(shards))

    def write(self, task: Callable[[IO[bytes], int], T], shards: Sequence[int], stream: IO[bytes]) -> Iterator[T]:
        """`map`, for a task that also writes. All that is written ends up in `stream`."""
        return self.map(partial(task, stream), shards)

    def working(self, output: str | None = None) -> AbstractContextManager[object]:
        """Long work, or the writing of `output`, goes inside this block."""
        return threads.using(self.n_threads)

    def describe(self, n_shards: int, notes: Notes) -> None:
        """Tell the user where the work was done."""

    def close(self) -> None:
        pass


class Folder(Store):
    """The files of a store on disk, which is all that another process needs of it."""

    in_memory = False

    def __init__(self, path: Path, n_threads: int | None = 1) -> None:
        self.path, self.n_threads = path, n_threads

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return Folder, (self.path,)

    def get(self, name: str) -> Any:
        try:
            return decode((self.path / name).read_bytes())
        except (ValueError, LookupError, TypeError):
            raise OutputError(f"{self.path}: the shard {name} is damaged. Run this again, to start afresh.") from None

    def put(self, name: str, value: Any) -> None:
        """Whole or not at all. Two workers that do the same task write the same values."""
        draft = self.path / f"{name}.{secrets.token_hex(4)}.tmp"
        draft.write_bytes(encode(value))
        os.replace(draft, self.path / name)

    def discard(self, name: str) -> None:
        (self.path / name).unlink(missing_ok=True)

    def spool(self, *, new: bool = False) -> AbstractContextManager[IO[bytes]]:
        return open(self.path / SPOOL, "w+b" if new else "rb", buffering=2**16)

    def once(self, name: str, compute: Callable[[], T]) -> T:
        with suppress(FileNotFoundError, OutputError):
            return self.get(name)
        self.put(name, result := compute())
        return result


class DiskStore(Folder):
    """In a work folder. Reading and writing JSON hold the interpreter's lock, so they are spread over processes."""

    memory: int
    place = "out of core"

    def __init__(self, workspace: Workspace, memory: int, n_threads: int | None) -> None:
        super().__init__(workspace.folder, n_threads)
        self.workspace, self.memory, self._steps, self._processes = workspace, memory, 0, 1

    def step(self, compute: Callable[[], T]) -> T:
        self._steps += 1
        return self.once(f"step-{self._steps}", compute)

    def expect(self, n_bytes: int) -> None:
        self.workspace.require_space(_DISK_FOR_A_BYTE * n_bytes)
        if n_bytes > _WORTH_PROCESSES:
            self._processes = min(threads.count(), budget.most_processes(self.memory))

    def keep_to_one_process(self) -> None:
        self._processes = 1

    def map(self, task: Callable[[int], T], shards: Sequence[int], *, light: bool = False) -> Iterator[T]:
        if light:
            yield from threads.in_order(task, shards)
        elif self._processes < 2 or len(shards) < 2:
            yield from super().map(task, shards)
        else:
            yield from _in_processes(task, shards, self._processes)

    def write(self, task: Callable[[IO[bytes], int], T], shards: Sequence[int], stream: IO[bytes]) -> Iterator[T]:
        for shard, result in zip(shards, self.map(partial(_into_part, task, self.path), shards), strict=True):
            with open(self.path / f"part-{shard}", "rb") as part:
                shutil.copyfileobj(part, stream)
            self.discard(f"part-{shard}")
            yield result

    @contextmanager
    def working(self, output: str | None = None) -> Iterator[None]:
        if self.is_closed:
            raise UsageError("this consensus was closed, and its shards are gone. Aggregate again.")
        if output is not None and self.path in Path(os.path.realpath(output)).parents:
            raise OutputError(f"{output}: this lies among the shards, which are removed at the end. Write elsewhere.")
        if output is not None and self.workspace.resumed:
            remove_drafts(output)
        with super().working(), self.workspace.kept_if_cut_short():
            yield

    def describe(self, n_shards: int, notes: Notes) -> None:
        resumed = ", resuming an earlier run" * self.workspace.resumed
        notes.tell(f"fitted {self.place}, from {n_shards:,} shard{'s' * (n_shards > 1)}{resumed}")

    def close(self) -> None:
        self.is_closed = True
        self.workspace.remove()


def _into_part(task: Callable[[IO[bytes], int], T], folder: Path, shard: int) -> T:
    with progress.listening(None), new_file(folder / f"part-{shard}") as stream:
        return task(stream, shard)


def on_one_thread(task: Callable[[Any], T], item: Any) -> T:
    with threads.using(1):
        return task(item)


def _end_with(parent: int) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _in_processes(task: Callable[[int], T], shards: Sequence[int], processes: int) -> Iterator[T]:
    from loky import ProcessPoolExecutor

    # A worker that has grown is replaced, which loses nothing.
    warnings.filterwarnings("ignore", "A worker (was restarted|stopped)", module="loky")
    pool = ProcessPoolExecutor(processes, initializer=_end_with, initargs=(os.getpid(),), env={"OMP_NUM_THREADS": "1"})
    try:
        yield from threads.ahead(pool, partial(on_one_thread, task), shards, processes + 1)
    except BrokenExecutor:
        raise MemoryError from None  # the usual reason for which a system ends a process
    finally:
        pool.shutdown()
