"""The libraries of folders and packs that are served as they are.

They lie in the user's data folder: the served one may be read-only, and they come to hold more than a cache would.
"""

import hashlib
import logging
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path

from filelock import FileLock
from platformdirs import user_data_path

from plato2.images.decoding import is_image
from plato2.images.folders import walk
from plato2.library.indexing.sources import packs_of
from plato2.library.store import Store, pages
from plato2.library.store.connecting import peek
from plato2.packs.unpacking import is_pack_file
from plato2.storage.files import content_hash

log = logging.getLogger(__name__)

_SERVED = "served folder"  # a setting. Libraries of formats 1 and 2 have only their file's name to tell it


def store_for(folder: Path) -> Store:
    home = user_data_path("plato2", ensure_exists=True)
    stem = f"{folder.name[:40]}-{hashlib.sha256(os.fsencode(folder)).hexdigest()[:8]}"
    with FileLock(home / ".lock"):
        served = {file: peek(file, _SERVED)[0] for file in sorted(home.glob("*.db"))}
        own = [file for file, place in served.items() if place == str(folder) or (not place and file.stem == stem)]
        moved = None if own else _left_behind(folder, list(served))
        unused = (file for n in count() if not (file := home / f"{stem}{f'-{n}' if n else ''}.db").exists())
        store = Store(own[0] if own else moved or next(unused), create=True)
        if moved:
            log.info("%s: has moved or been renamed, and keeps its library %s", folder, moved)
            _hide_lost_files(store)
        if store.setting(_SERVED) != str(folder):
            store.set(_SERVED, str(folder))
    return store


def _left_behind(folder: Path, libraries: list[Path]) -> Path | None:
    """The library that has lost most of its files, if this folder has them. A mere copy of a folder takes nothing."""
    here = cache(lambda: set(_contents(folder)))
    found = {}
    for library in libraries:
        uploads = library.with_name(f"{library.name}.uploads")
        files = {library.parent / path: digest for path, digest in peek(library, _SERVED, files=True)[1]}
        files = {file: digest for file, digest in files.items() if not file.is_relative_to(uploads)}
        files |= {pack: str(size) for pack, size in packs_of(library.parent, uploads).values()}
        lost = [content for file, content in files.items() if not os.path.exists(file)]  # noqa: PTH110 - it never raises
        if 2 * len(lost) > len(files) and 2 * (shared := len(here() & set(lost))) >= min(len(here()), len(set(lost))):
            found[library] = shared
    return max(found, key=found.__getitem__) if any(found.values()) else None


def _contents(folder: Path) -> Iterator[str]:
    """The hash of each image, and the size of each pack, which is all that a library keeps of its bytes."""
    for file in walk(folder) if folder.is_dir() else [folder]:
        with suppress(OSError):
            if is_pack_file(file):
                yield str(file.stat().st_size)
            elif file.is_file() and is_image(file):
                yield content_hash(file)


def _hide_lost_files(store: Store) -> None:
    """`index` brings back those that it finds in the new place, and would not look for the others in the old one."""
    for page in pages(range(1, 1 + (store.last_row or 0))):
        with store.transaction():
            for record in store.records(page):
                if not record.missing and not Path(store.file(record.path)).exists():
                    record.missing = True
                    store.save(record)
