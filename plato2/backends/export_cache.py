"""Pretrained models exported to ONNX at their first use, as ONNX Runtime starts in a fraction of Paddle's time."""

import hashlib
import logging
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from plato2.errors import UserError
from plato2.storage.model_folder import FORMAT
from plato2.system.runtime import cache_folder, release_freed_memory

log = logging.getLogger(__name__)

_LAYOUT = 5  # raise it with any change to what an export holds


class CannotExport(UserError):
    """This machine cannot export this model, which still runs on Paddle."""


def export_folder(identity: str) -> Path:
    """Each format and layout has folders of its own, so that releases can share a cache."""
    return cache_folder() / "encoders" / f"{FORMAT}.{_LAYOUT}-{hashlib.sha256(identity.encode()).hexdigest()[:16]}"


def cached_export(identity: str, source: str | Path, write: Callable[[Path], None]) -> Path | None:
    """The folder that `write` has made for this identity, now or earlier. Nothing where export is impossible."""
    folder = export_folder(identity)
    if not folder.exists():
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{folder}.lock"):
                if not folder.exists():
                    log.info("Preparing %s, once", source)
                    write(folder)
                    release_freed_memory()
        except OSError as error:
            raise UserError(f"{folder.parent}: {error.strerror}; set PLATO2_CACHE to a folder with room") from None
        except CannotExport as error:
            log.info("%s runs on Paddle, which is slower: %s", source, error)
            return None
    return folder
