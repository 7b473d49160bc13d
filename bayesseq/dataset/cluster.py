"""The store whose work is done on a Dask cluster."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from bayesseq.core.arrays import added
from bayesseq.dataset.stores import DiskStore, on_one_thread
from bayesseq.dataset.workspace import CutShort
from bayesseq.support.errors import BayesseqError, optional, quote
from bayesseq.support.version import __version__

T = TypeVar("T")

_SECONDS_TO_CONNECT, _SECONDS_FOR_A_WORKER = 4, 20
_FAN_IN = 8


def _visit(path: Path) -> tuple[str, bool]:
    return __version__, path.exists()


class DaskStore(DiskStore):
    """In a work folder that all machines share. Dask schedules the tasks, and repeats those of a lost worker."""

    place = "on Dask"
    client: Any = None

    def connect(self, address: str) -> None:
        """The workers must have this bayesseq, and see the folder."""
        self.distributed, self.address = optional("distributed", "dask", "--scheduler"), address
        try:
            self.client = self.distributed.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
        except (OSError, ValueError) as error:
            raise BayesseqError(
                f"no Dask scheduler answers at {quote(address)} ({str(error).partition(chr(10))[0]}). "
                "Start one with: dask scheduler"
            ) from None
        try:
            self.client.wait_for_workers(1, timeout=_SECONDS_FOR_A_WORKER)
        except TimeoutError:
            raise BayesseqError(f"the scheduler has no workers. Start one with: dask worker {self.address}") from None
        with self._explained():
            found = self.client.run(_visit, self.path / "lock")
        for worker, (version, is_seen) in found.items():
            if version != __version__:
                raise BayesseqError(
                    f"the worker {worker} has bayesseq {version}, and this is {__version__}. Match them."
                )
            if not is_seen:
                raise BayesseqError(f"the worker {worker} cannot see {self.path}. Give --work a folder that all share.")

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
        return self.client.map(on_one_thread, [shared] * len(items), list(items), pure=False)

    def map(self, task: Callable[[int], T], shards: Sequence[int], *, light: bool = False) -> Iterator[T]:
        with self._explained():
            futures = self._submitted(task, shards)[::-1]
            while futures:
                yield futures.pop().result()

    def total(self, task: Callable[[Sequence[int]], T], shards: Sequence[int]) -> T:
        def in_a_tree() -> T:
            with self._explained():
                futures = self._submitted(task, [[shard] for shard in shards])
                while len(futures) > 1:
                    parts = (futures[start : start + _FAN_IN] for start in range(0, len(futures), _FAN_IN))
                    futures = [self.client.submit(added, *some, pure=False) for some in parts]
                return futures[0].result()

        return self.step(in_a_tree)

    def close(self) -> None:
        if self.client:
            self.client.close()
        super().close()
