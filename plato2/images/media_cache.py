"""Converted images on disk. Past a limit, those that were used longest ago are deleted."""

import os
import time
from contextlib import suppress
from pathlib import Path

from plato2.errors import UserError
from plato2.storage.files import atomic
from plato2.system.runtime import cache_folder

MAX_CACHE_BYTES = 2 * 1024**3
_FOLDER = "media-1"  # raise the number with any change to what a conversion gives
_written_since_pruning = 0


def cached_file(name: str) -> Path | None:
    path = _path(name)
    if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises where it may not look
        return None
    with suppress(OSError):  # the time of change stays, as browsers' copies are checked against it
        os.utime(path, ns=(time.time_ns(), path.stat().st_mtime_ns))
    return path


def store_file(name: str, content: bytes) -> Path:
    global _written_since_pruning
    _written_since_pruning += len(content)
    if _written_since_pruning > MAX_CACHE_BYTES // 32:
        _written_since_pruning = 0
        _prune()
    try:
        with atomic(_path(name)) as scratch:
            scratch.write_bytes(content)
    except OSError as error:
        raise UserError(f"the cache cannot be written ({error.strerror}); set PLATO2_CACHE to another folder") from None
    return _path(name)


def _path(name: str) -> Path:
    return cache_folder() / _FOLDER / name[:2] / name


def _prune() -> None:
    files = []
    for path in (cache_folder() / _FOLDER).glob("*/*"):
        with suppress(OSError):  # another process may be pruning too
            status = path.stat()
            files.append((status.st_atime_ns, status.st_size, path))
    total = 0
    for _, size, path in sorted(files, reverse=True):
        if (total := total + size) > MAX_CACHE_BYTES:
            with suppress(OSError):
                path.unlink()
