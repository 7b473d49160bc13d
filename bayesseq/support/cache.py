"""What is costly to get again, such as frozen features and a language model's replies: on disk, under a size limit."""

import logging
import os
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import diskcache

from bayesseq.support.errors import UsageError, quote

logger = logging.getLogger(__name__)

DEFAULT_GB = 10.0


def cache_folder() -> Path:
    """It still begins with ~ for a user who has no home."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("BAYESSEQ_CACHE") or Path(home) / "bayesseq")


class _BytesAlone(diskcache.Disk):
    """An entry is the bytes in its row. Whatever the row says, nothing is unpickled."""

    def fetch(self, mode: int, filename: str, value: Any, read: bool) -> bytes:
        return value if isinstance(value, bytes) else b""


def _checksum(key: bytes, data: bytes) -> bytes:
    return zlib.crc32(data, zlib.crc32(key)).to_bytes(4)


class Cache:
    """Entries that were used least recently go first. A damaged one is missing, and a broken cache is done without."""

    def __init__(self, what: str) -> None:
        """`what` it holds, in the plural, names its folder."""
        given = os.environ.get("BAYESSEQ_CACHE_GB") or DEFAULT_GB
        try:
            self.limit = int(float(given) * 1e9)
        except (ValueError, OverflowError):
            raise UsageError(f"BAYESSEQ_CACHE_GB is {quote(given)}. Give a number, or 0 for no cache.") from None
        self.what, self.folder = what, cache_folder() / what
        if self.limit > 0 and self.folder.parts[0] == "~":
            logger.warning("%s are not cached, since there is no home folder; set BAYESSEQ_CACHE to a folder", what)
            self.limit = 0

    def _opened(self) -> diskcache.Cache:
        options = {"eviction_policy": "least-recently-used", "disk_min_file_size": 2**62, "sqlite_mmap_size": 0}
        # `put` culls once it is done. Inside its transaction the file cannot shrink, and everything would be dropped.
        return diskcache.Cache(os.fspath(self.folder), disk=_BytesAlone, size_limit=self.limit, cull_limit=0, **options)

    @contextmanager
    def _or_without(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, diskcache.Timeout, TypeError, ValueError, AttributeError) as error:
            logger.warning("%s are not cached, since %s cannot be used (%s); delete it", self.what, self.folder, error)
            self.limit = 0

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        found = {}
        if self.limit > 0:
            with self._or_without(), self._opened() as cache, cache.transact():
                for key in keys:
                    entry = cache.get(key, b"")
                    if entry[:4] == _checksum(key, data := entry[4:]):
                        found[key] = data
        return found

    def put(self, entries: Mapping[bytes, bytes]) -> None:
        if self.limit > 0:
            with self._or_without(), self._opened() as cache:
                with cache.transact():
                    for key, data in entries.items():
                        cache[key] = _checksum(key, data) + data
                cache.cull()
