"""The folder of one run's shards and finished steps. It is removed at the end, and found again after a kill.

It is resumed only if it belongs to this user and its mark holds this run's fingerprint, which covers the inputs'
inodes and times.
"""

import hashlib
import os
import secrets
import shutil
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bayesseq.support.errors import BayesseqError, OutputError
from bayesseq.support.version import __version__

_MARK = "bayesseq-work"
_LAYOUT = 4
"""Raise it when what the folder holds changes, so that an older run is not resumed."""


class CutShort(BayesseqError):
    """A run could not go on, and can be resumed."""


def fingerprint(paths: Sequence[str], options: object) -> str | None:
    """`None` if an input is no plain file, and so cannot be recognised again."""
    found: list[object] = [__version__, _LAYOUT, options]
    for path in paths:
        files = sorted(Path(path).rglob("*")) if os.path.isdir(path) else [Path(path)]
        for file in files:
            if path == "-" or not (file.is_file() or file.is_dir()):
                return None
            state = file.stat()
            found.append((str(file), state.st_ino, state.st_size, state.st_mtime_ns))
    return hashlib.sha256(repr(found).encode(errors="replace")).hexdigest()


class Workspace:
    def __init__(self, folder: str | os.PathLike[str] | None, key: str | None) -> None:
        """`key` is the run's `fingerprint`, if it has one."""
        from filelock import FileLock, Timeout

        self._resumable, key = key is not None, key or secrets.token_hex()
        user = os.getuid() if hasattr(os, "getuid") else ""  # Windows has a temporary folder for each user
        own = Path(tempfile.gettempdir()) / f"bayesseq-{user}-{key[:16]}"
        self.folder = Path(os.path.realpath(own if folder is None else folder))
        if folder is not None and self.folder.is_dir() and not (self.folder / _MARK).is_file():
            self.folder /= "bayesseq.work"  # the user's own folder stays, with all that is put in it
        mark = self.folder / _MARK
        try:
            self.folder.mkdir(0o700 if folder is None else 0o777, parents=True, exist_ok=True)
            is_mine = not hasattr(os, "getuid") or self.folder.stat().st_uid == os.getuid()
            if not is_mine or (not mark.exists() and any(self.folder.iterdir())):
                raise OutputError(f"{self.folder}: this folder is not bayesseq's own. Name a new one with --work.")
            mark.touch()
            self._lock = FileLock(self.folder / "lock", timeout=0, thread_local=False)
            self._lock.acquire()
        except Timeout:
            raise OutputError(
                f"{self.folder}: another run is at work here. Wait for it, or name another --work."
            ) from None
        except OSError as error:
            raise OutputError(f"{self.folder}: it cannot be made ({error.strerror}). Name another --work.") from None
        self.resumed = mark.read_bytes() == key.encode()
        if not self.resumed:
            for stale in set(self.folder.iterdir()) - {mark, self.folder / "lock"}:
                shutil.rmtree(stale) if stale.is_dir() and not stale.is_symlink() else stale.unlink()
            mark.write_bytes(key.encode())
        self._removal = weakref.finalize(self, _remove, self.folder, self._lock)

    def remove(self) -> None:
        """Done at the latest when nothing refers to the workspace, or Python ends. One that is kept stays."""
        self._removal() if self._removal.alive else self._lock.release()

    @contextmanager
    def kept_if_cut_short(self) -> Iterator[None]:
        """An interruption, or a loss of memory or of the cluster, leaves the folder to resume from."""
        try:
            yield
        except (KeyboardInterrupt, SystemExit, MemoryError, CutShort) as error:
            if self._resumable:
                error.add_note(f"The same command resumes from {self.folder}; delete that to give up.")
                self._removal.detach()
            raise
        except OSError as error:
            if isinstance(error, BrokenPipeError):
                raise
            raise OutputError(f"{self.folder}: the shards failed ({error.strerror}). Check its free space.") from None
        if self._lock.is_locked and not self._removal.alive:  # a second try got through
            self._removal = weakref.finalize(self, _remove, self.folder, self._lock)

    def require_space(self, needed: int) -> None:
        used = sum(file.stat().st_size for file in self.folder.iterdir())
        if (free := shutil.disk_usage(self.folder).free) + used < needed:
            raise OutputError(
                f"{self.folder}: the shards need about {needed / 1e6:,.0f} MB, and {free / 1e6:,.0f} MB are free. "
                "Make room, or name a folder on another disk with --work."
            )


def _remove(folder: Path, lock: Any) -> None:
    lock.release()
    shutil.rmtree(folder, ignore_errors=True)
