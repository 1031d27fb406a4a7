"""The files that one run of `index` looks at: a folder's images, and those of its packs.

A pack's stickers are unpacked into a hidden folder among the library's uploads.
"""

import hashlib
import logging
import shutil
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock

from plato2.errors import UserError
from plato2.images.decoding import is_image
from plato2.images.folders import is_system_folder, printable, walk
from plato2.library.store import Store
from plato2.packs.archives import kind_of
from plato2.packs.notes import PackNotes
from plato2.packs.unpacking import Sticker, is_pack_file, stickers_in, unpack_pack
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


log = logging.getLogger(__name__)


class FolderSource:
    """`top` is a folder, or one pack."""

    def __init__(self, store: Store, top: Path) -> None:
        self._top = top
        self._unpacked = UnpackedPacks(store)
        self._earlier_packs = self._unpacked.taken_from(top)
        self._notes = PackNotes(top)
        self.places = [top, *self._earlier_packs]  # where the entries of earlier runs lie
        self.skipped: Counter[str] = Counter()

    def stickers(self) -> Iterator[Sticker]:
        """A file's collection is its pack's name, or else the sub-folder of `top` that it is in."""
        if is_pack_file(self._top):
            if not (stickers := self._stickers_of(self._top)):
                raise UserError(f"{self._top}: holds no images")
            yield from stickers
            return
        self._delete_copies_of_gone_packs()  # first, so that their stickers count as moved if they turn up elsewhere
        packs: list[Path] = []
        depth = len(self._top.parts)
        for sticker in stickers_in(self._top, self.skipped, packs):
            subfolders = sticker.file.parts[depth:-1]
            yield sticker._replace(collection=sticker.collection or "".join(subfolders[:1]))
        for pack in packs:
            if _is_unpacked_beside(pack):
                self.skipped["pack with a folder of its name"] += 1
                continue
            try:
                yield from self._stickers_of(pack)
            except UserError as error:
                log.warning("%s", printable(str(error)))
                self.skipped[kind_of(pack)] += 1

    def holds(self, file: Path) -> bool:
        return any(map(file.is_relative_to, self.places))

    def passes_over(self, file: Path) -> bool:
        """Whether a file that is in a library is by now known not to be a sticker."""
        if not file.is_relative_to(self._top) or file.is_relative_to(self._unpacked.folder):
            return False
        return any(map(is_system_folder, file.relative_to(self._top).parts)) or not self._notes[file].is_sticker

    def _stickers_of(self, pack: Path) -> list[Sticker]:
        folder = self._unpacked.unpack(pack, self.skipped)
        stickers = stickers_in(folder, self.skipped)
        return [sticker._replace(collection=sticker.collection or pack.stem) for sticker in stickers]

    def _delete_copies_of_gone_packs(self) -> None:
        gone = [
            folder
            for folder, pack in self._earlier_packs.items()
            if not is_pack_file(pack) or _is_unpacked_beside(pack)
        ]
        if gone and any(is_image(file) or is_pack_file(file) for file in walk(self._top)):  # else a drive is unplugged
            for folder in gone:
                shutil.rmtree(folder.parent, ignore_errors=True)


def _is_unpacked_beside(pack: Path) -> bool:
    return pack.with_suffix("").is_dir()
