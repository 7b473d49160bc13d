"""Frozen features on disk, one entry a sentence, under a size limit."""

from __future__ import annotations

import logging
import os
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from bayesseq.errors import UsageError, quote

logger = logging.getLogger(__name__)

DEFAULT_GB = 10.0
_SCHEMA = """
PRAGMA auto_vacuum = FULL;
PRAGMA page_size = 16384;
CREATE TABLE IF NOT EXISTS features (key BLOB PRIMARY KEY, data BLOB);
CREATE TABLE IF NOT EXISTS uses (key BLOB PRIMARY KEY, size INTEGER, used REAL) WITHOUT ROWID;
"""


def cache_folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("BAYESSEQ_CACHE") or Path(home) / "bayesseq")


class FeatureCache:
    """Entries that were used least recently go first. A cache that cannot be used is done without."""

    def __init__(self) -> None:
        given = os.environ.get("BAYESSEQ_CACHE_GB") or DEFAULT_GB
        try:
            self.limit = int(float(given) * 1e9)
        except (ValueError, OverflowError):
            raise UsageError(f"BAYESSEQ_CACHE_GB is {quote(given)}. Give a number, or 0 for no cache.") from None
        self.path = cache_folder() / "features.sqlite"

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.path, timeout=60)) as connection:
            connection.executescript(_SCHEMA)
            with connection:
                yield connection

    def _give_up(self, error: Exception) -> None:
        logger.warning("features are not cached, since %s cannot be used (%s)", self.path, error)
        self.limit = 0

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        found = {}
        try:
            if self.limit > 0:
                with self._transaction() as connection:
                    for key in keys:
                        for (data,) in connection.execute("SELECT data FROM features WHERE key = ?", (key,)):
                            found[key] = data
                    connection.executemany(
                        "UPDATE uses SET used = ? WHERE key = ?", ((time.time(), key) for key in found)
                    )
        except (OSError, sqlite3.Error) as error:
            self._give_up(error)
        return found

    def put(self, entries: Mapping[bytes, bytes]) -> None:
        try:
            if self.limit > 0:
                with self._transaction() as connection:
                    uses = ((key, len(data), time.time()) for key, data in entries.items())
                    connection.executemany("REPLACE INTO features VALUES (?, ?)", entries.items())
                    connection.executemany("REPLACE INTO uses VALUES (?, ?, ?)", uses)
                    self._evict(connection)
        except (OSError, sqlite3.Error) as error:
            self._give_up(error)

    def _evict(self, connection: sqlite3.Connection) -> None:
        if connection.execute("SELECT TOTAL(size) FROM uses").fetchone()[0] > self.limit:
            newer = "SELECT key, SUM(size) OVER (ORDER BY used DESC, key) AS held FROM uses"
            stale = connection.execute(f"SELECT key FROM ({newer}) WHERE held > ?", (self.limit,)).fetchall()
            connection.executemany("DELETE FROM features WHERE key = ?", stale)
            connection.executemany("DELETE FROM uses WHERE key = ?", stale)
