"""Work that is done on a Dask cluster: the shards of a store, or any stream of items."""

import secrets
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from bayesseq.core.arrays import added
from bayesseq.dataset.stores import DiskStore, on_one_thread
from bayesseq.dataset.workspace import CutShort
from bayesseq.support.errors import BayesseqError, optional, quote
from bayesseq.support.options import instance
from bayesseq.support.version import __version__

T = TypeVar("T")
R = TypeVar("R")

_SECONDS_TO_CONNECT, _SECONDS_FOR_A_WORKER = 4, 20
_FAN_IN = 8
_made = threading.local()


def _visit(path: Path | None) -> tuple[str, bool]:
    return __version__, path is None or path.exists()


class Cluster:
    """Dask schedules the tasks, and repeats those of a lost worker."""

    def __init__(self, address: str, shared: Path | None = None) -> None:
        """The workers must have this bayesseq, and see the file `shared`."""
        self.distributed, self.address = optional("distributed", "dask", "--scheduler"), address
        try:
            self.client = self.distributed.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
        except (OSError, ValueError) as error:
            raise BayesseqError(
                f"no Dask scheduler answers at {quote(address)} ({str(error).partition(chr(10))[0]}). "
                "Give its address as tcp://HOST:PORT, or start one with: dask scheduler"
            ) from None
        try:
            self._check_workers(shared)
        except BaseException:
            self.close()
            raise

    def _check_workers(self, shared: Path | None) -> None:
        try:
            self.client.wait_for_workers(1, timeout=_SECONDS_FOR_A_WORKER)
        except TimeoutError:
            raise BayesseqError(f"the scheduler has no workers. Start one with: dask worker {self.address}") from None
        with self.explained():
            found, self.n_threads = self.client.run(_visit, shared), sum(self.client.nthreads().values())
        for worker, (version, is_seen) in found.items():
            if version != __version__:
                raise BayesseqError(
                    f"the worker {worker} has bayesseq {version}, and this is {__version__}. Match them."
                )
            if shared and not is_seen:
                raise BayesseqError(
                    f"the worker {worker} cannot see {shared.parent}. Give --work a folder that all share."
                )

    @contextmanager
    def explained(self) -> Iterator[None]:
        lost = (self.distributed.KilledWorker, self.distributed.comm.CommClosedError, ConnectionError, TimeoutError)
        try:
            yield
        except ImportError as error:
            raise BayesseqError(f"a worker lacks a library ({error}). Install bayesseq on every worker.") from None
        except (*lost, self.distributed.CancelledError, self.distributed.client.ClosedClientError) as error:
            cause = "workers keep dying" if isinstance(error, lost[0]) else f"the scheduler at {self.address} was lost"
            raise CutShort(f"{cause}. Mend the cluster, and run this again.") from None

    def submitted(self, task: Callable[[T], Any], items: Iterable[T]) -> Iterator[Any]:
        """The task, with its tables, is sent once. As the result of another, Dask can make it again if it is lost."""
        import cloudpickle

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # the tables, which the user cannot shrink
            shared = self.client.submit(cloudpickle.loads, cloudpickle.dumps(task), pure=False)
        return (self.client.submit(on_one_thread, shared, item, pure=False) for item in items)

    def map(self, task: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """In order. Only a few items for each worker are under way at a time."""
        waiting: deque[Any] = deque()
        with self.explained():
            for future in self.submitted(task, items):
                waiting.append(future)
                if len(waiting) > 4 * self.n_threads:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()

    def spread(self, make: Callable[[], Callable[[T], R]], items: Iterable[T]) -> Iterator[R]:
        """`map`, for a task that loads models. Each thread of a worker calls `make` once to get it."""
        import cloudpickle

        return self.map(partial(_with_own, secrets.token_hex(), cloudpickle.dumps(make)), map(cloudpickle.dumps, items))

    def close(self) -> None:
        self.client.close()


def _with_own(name: str, make: bytes, item: bytes) -> Any:
    import cloudpickle

    if getattr(_made, "name", None) != name:
        _made.name = _made.task = None  # so that the last run's models are freed first
        _made.task, _made.name = cloudpickle.loads(make)(), name
    return _made.task(cloudpickle.loads(item))


@contextmanager
def cluster_at(scheduler: str | None) -> Iterator[Cluster | None]:
    """For a function's argument `scheduler`."""
    cluster = None if scheduler is None else Cluster(instance("scheduler", scheduler, str, "its address"))
    try:
        yield cluster
    finally:
        if cluster:
            cluster.close()


class DaskStore(DiskStore):
    """In a work folder that all machines share."""

    place = "on Dask"
    cluster: Any = None

    def connect(self, address: str) -> None:
        self.cluster = Cluster(address, self.path / "lock")

    def map(self, task: Callable[[int], T], shards: Sequence[int], *, light: bool = False) -> Iterator[T]:
        return self.cluster.map(task, shards)

    def total(self, task: Callable[[Sequence[int]], T], shards: Sequence[int]) -> T:
        def in_a_tree() -> T:
            with self.cluster.explained():
                futures = list(self.cluster.submitted(task, [[shard] for shard in shards]))
                while len(futures) > 1:
                    parts = (futures[start : start + _FAN_IN] for start in range(0, len(futures), _FAN_IN))
                    futures = [self.cluster.client.submit(added, *some, pure=False) for some in parts]
                return futures[0].result()

        return self.step(in_a_tree)

    def close(self) -> None:
        if self.cluster:
            self.cluster.close()
        super().close()
