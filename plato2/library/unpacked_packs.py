"""The packs that `index` has unpacked. Their stickers lie in a hidden folder among the library's uploads."""

import hashlib
import shutil
from collections import Counter
from pathlib import Path
from typing import Any

from filelock import FileLock

from plato2.errors import UserError
from plato2.library.store import Store
from plato2.memes.folders import printable
from plato2.memes.packs import unpack_pack
from plato2.storage.files import atomic, read_json, write_json

_FILES = "files"
_SOURCE = "source.json"  # beside the files: the pack's path as the library stores it, its stamp, and what was left out


class UnpackedPacks:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.folder = store.uploads / ".packs"

    def unpack(self, pack: Path, skipped: Counter[str]) -> Path:
        """The folder with the pack's files. They are written again only if the pack has changed."""
        name, stamp = self._store.name(pack), [pack.stat().st_size, pack.stat().st_mtime_ns]
        if printable(name) != name:
            raise UserError(f"{printable(pack)}: its name is not UTF-8; rename it")
        folder = self.folder / hashlib.sha256(name.encode()).hexdigest()[:16]
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / ".lock"):  # every worker scans
            if (source := _source_of(folder)).get("stamp") != stamp or not (folder / _FILES).is_dir():
                with atomic(folder) as scratch:
                    source = {"pack": name, "stamp": stamp, "skipped": unpack_pack(pack, str(pack), scratch / _FILES)}
                    write_json(scratch / _SOURCE, source)
                    shutil.rmtree(folder, ignore_errors=True)
        skipped.update(source["skipped"])
        return folder / _FILES

    def taken_from(self, place: Path) -> dict[Path, Path]:
        """Each folder whose pack is, or was, at or under `place`, with that pack."""
        sources = {folder: _source_of(folder) for folder in self.folder.glob("[!.]*")}
        packs = {folder: self._store.path.parent / source["pack"] for folder, source in sources.items() if source}
        return {folder / _FILES: pack for folder, pack in packs.items() if pack.is_relative_to(place)}

    def name_of(self, file: str) -> str:
        """A file as its owner knows it, for messages: a pack's sticker goes by the pack's path and its place there."""
        if not Path(file).is_relative_to(self.folder):
            return file
        folder, _, *inside = Path(file).relative_to(self.folder).parts
        pack = _source_of(self.folder / folder).get("pack")
        return str(Path(self._store.path.parent, pack, *inside)) if pack else file


def _source_of(folder: Path) -> dict[str, Any]:
    try:
        return read_json(folder / _SOURCE)
    except UserError:
        return {}
