"""The one cache on disk: readings, vectors and converted images, each under the hash of what it was made from."""

import hashlib
import io
import logging
import re
import sqlite3
from collections.abc import Collection, Iterable
from functools import lru_cache
from pathlib import Path, PurePath
from typing import Any

import diskcache

from plato2.errors import UserError
from plato2.storage.files import content_hash
from plato2.system.runtime import cache_folder

log = logging.getLogger(__name__)

MAX_CACHE_BYTES = 4 * 1024**3  # the readings and vectors of 500,000 images take over half of it
_FOLDER = "results-1"  # a new layout gets a new number, so that two releases can share the cache folder
_DIGEST = re.compile("[0-9a-f]{64}")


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
        self.identity, self.path = identity, cache_folder() / _FOLDER
        self._warned = False

    def get(self, key: str) -> bytes | None:
        return self._try("get", key)

    def put(self, key: str, value: bytes) -> None:
        self._try("set", key, bytes(value))

    def get_file(self, key: str) -> Path | None:
        """Where `put_file` has kept this key's content."""
        if not (file := self._try("get", key, read=True)):
            return None
        with file:
            return Path(file.name)

    def put_file(self, key: str, content: bytes) -> Path:
        if not self.get_file(key):  # another thread may have made it meanwhile, and be sending it
            self._try("set", key, io.BytesIO(content), read=True)
        if not (path := self.get_file(key)):
            raise UserError(f"{self.path}: the cache cannot be written; set PLATO2_CACHE to another folder")
        return path

    def _try(self, method: str, key: str, *value: object, read: bool = False) -> Any:
        try:
            return getattr(_opened(self.path), method)(f"{self.identity}/{key}", *value, read=read)
        except (OSError, sqlite3.Error, diskcache.Timeout) as error:
            if not self._warned:
                log.warning("%s: going on without this cache (%s); remove it or set PLATO2_CACHE", self.path, error)
            self._warned = True
            return None


def forget(digests: Collection[str]) -> None:
    """Delete all that was made from the contents with these hashes, by whichever model."""
    if not (wanted := set(digests)):
        return
    try:
        store = _opened(cache_folder() / _FOLDER)
        for key in [key for key in store if not wanted.isdisjoint(_DIGEST.findall(key))]:
            store.delete(key)
    except (OSError, sqlite3.Error, diskcache.Timeout) as error:
        log.warning("%s: may still hold copies of erased images (%s); remove it", cache_folder() / _FOLDER, error)


@lru_cache(maxsize=4)
def _opened(folder: Path) -> diskcache.Cache:
    limits = {"size_limit": MAX_CACHE_BYTES, "eviction_policy": "least-recently-used"}
    # Each thread has a connection, which by default may take 96 MB of memory.
    return diskcache.Cache(folder, disk=_BytesOnly, sqlite_mmap_size=0, sqlite_cache_size=256, **limits)


class _BytesOnly(diskcache.Disk):
    """diskcache would unpickle what a row tells it to, and others may be able to write to a cache folder."""

    def get(self, key: Any, raw: bool) -> str:
        return str(key)

    def fetch(self, mode: int, filename: str | None, value: Any, read: bool) -> Any:
        if mode != (diskcache.core.MODE_BINARY if read or filename else diskcache.core.MODE_RAW):
            raise OSError("not plain bytes")  # which diskcache takes for a miss
        return super().fetch(mode, filename, value, read)

    def filename(self, key: str, value: object = None) -> tuple[str, str]:
        """With the key's extension, by which other programs tell a converted image's format."""
        name, path = super().filename()
        return name + PurePath(key).suffix, path + PurePath(key).suffix
