"""What was computed from an image, kept under the hash of its content."""

import hashlib
import logging
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from plato2.storage.files import content_hash
from plato2.system.runtime import cache_folder

log = logging.getLogger(__name__)

_FORMAT = 1
_SECONDS_TO_WAIT = 30


def key_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def key_of_files(paths: Iterable[Path]) -> str:
    """A short name for a model's files, wherever they are moved."""
    return key_of("".join(content_hash(path) for path in paths if path.is_file()).encode())[:16]


class ImageCache:
    """Bytes by key, for one model and its settings. Threads and processes may share it.

    It only saves time, so a cache that cannot be read or written gives one warning and the work goes on.
    """

    def __init__(self, identity: str) -> None:
        self.path = cache_folder() / f"images-{_FORMAT}" / f"{identity}.sqlite"
        self._warned = False

    def get(self, key: str) -> bytes | None:
        row = self._execute("SELECT value FROM results WHERE key = ?", key)
        return row[0] if row else None

    def put(self, key: str, value: bytes) -> None:
        self._execute("INSERT OR REPLACE INTO results VALUES (?, ?)", key, value)

    def _execute(self, statement: str, *values: str | bytes) -> tuple[bytes] | None:
        # A connection per call costs far less than any model, and none is left to cross a thread or a fork.
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=_SECONDS_TO_WAIT, isolation_level=None)) as database:
                database.execute("CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, value BLOB NOT NULL)")
                return database.execute(statement, values).fetchone()
        except (OSError, sqlite3.Error) as error:
            if not self._warned:
                log.warning("%s: going on without this cache (%s); remove it or set PLATO2_CACHE", self.path, error)
            self._warned = True
            return None
