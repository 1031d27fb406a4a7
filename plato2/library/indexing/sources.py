"""The files that one run of `index` looks at: a folder's images, and those of its packs.

A pack's stickers are unpacked into a hidden folder among the library's uploads.
"""

import logging
import os
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from plato2.errors import UserError
from plato2.images.decoding import is_image
from plato2.images.folders import is_system_folder, printable, walk
from plato2.library.store import Store
from plato2.packs.archives import kind_of
from plato2.packs.notes import PackNotes
from plato2.packs.unpacking import Sticker, is_pack_file, stickers_in, unknown_encoding, unpack_pack
from plato2.storage.cache import key_of
from plato2.storage.files import atomic, content_hash, delete_abandoned, read_json, write_json

log = logging.getLogger(__name__)

_PACKS = ".packs"
_FILES = "files"
_SOURCE = "source.json"  # beside the files: the pack's path as the library stores it, its stamp, and what was left out


def packs_of(home: Path, uploads: Path) -> dict[Path, tuple[Path, int]]:
    """Each folder of unpacked files, with its pack and that pack's size. `home` is the library's own folder."""
    sources = {folder: _source_of(folder) for folder in (uploads / _PACKS).glob("[!.]*")}
    return {folder / _FILES: (home / one["pack"], one["stamp"][0]) for folder, one in sources.items() if one}


class UnpackedPacks:
    """`encoding` is that of the names in zips that do not state theirs. Each pack remembers the last one given."""

    def __init__(self, store: Store, encoding: str | None = None) -> None:
        self._store, self._encoding = store, encoding
        self.folder = store.uploads / _PACKS

    def unpack(self, pack: Path, skipped: Counter[str], unzipped: Sequence[Path]) -> Path:
        """The folder with the pack's files, less those among `unzipped`. They are written again only after a change."""
        name = self._store.name(pack)
        if printable(name) != name:
            raise UserError(f"{printable(pack)}: its name is not UTF-8; rename it")
        stamp: list[object] = [pack.stat().st_size, pack.stat().st_mtime_ns]
        if unzipped:
            stamp.append(key_of(ascii([(file.name, file.stat().st_size) for file in unzipped]).encode()))
        folder = self.folder / key_of(name.encode())[:16]
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / ".lock"):
            source = _source_of(folder)
            encoding = self._encoding or source.get("encoding")
            if (source.get("stamp"), source.get("encoding")) != (stamp, encoding) or not (folder / _FILES).is_dir():
                delete_abandoned(self.folder, idle_seconds=0)
                with atomic(folder) as scratch:
                    left_out = unpack_pack(pack, str(pack), scratch / _FILES, encoding)
                    source = {"pack": name, "stamp": stamp, "encoding": encoding, "skipped": left_out}
                    write_json(scratch / _SOURCE, source)
                    self._delete_other_copies(pack, scratch / _FILES, unzipped)
                    shutil.rmtree(folder, ignore_errors=True)
        skipped.update(source["skipped"])
        return folder / _FILES

    def _delete_other_copies(self, pack: Path, folder: Path, unzipped: Sequence[Path]) -> None:
        """Each sticker keeps one file, so that its entry moves there and is not doubled."""
        fresh = _hashes(_images_in(folder))
        for earlier, (place, size) in packs_of(self._store.path.parent, self._store.uploads).items():
            has_moved_here = size == pack.stat().st_size and not is_pack_file(place)
            if has_moved_here and set(_hashes(_images_in(earlier)).values()) <= set(fresh.values()):
                shutil.rmtree(earlier.parent, ignore_errors=True)
        if unzipped:
            beside, loose = self._store.name(pack.with_suffix("")) + "/", set(_hashes(unzipped).values())
            for file, digest in fresh.items():  # one that was deleted from the unzipped folder stays away
                if digest in loose or any(
                    one.path.startswith(beside) for one in self._store.records_with_content(digest)
                ):
                    file.unlink()

    def taken_from(self, place: Path) -> dict[Path, Path]:
        """Each folder whose pack is, or was, at or under `place`, with that pack."""
        packs = packs_of(self._store.path.parent, self._store.uploads)
        return {folder: pack for folder, (pack, _) in packs.items() if pack.is_relative_to(place)}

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


def _images_in(folder: Path) -> list[Path]:
    return [file for file in walk(folder) if is_image(file) and file.is_file()] if folder.is_dir() else []


def _hashes(files: Iterable[Path]) -> dict[Path, str]:
    return {file: content_hash(file) for file in files if os.access(file, os.R_OK)}


class FolderSource:
    """`top` is a folder, or one pack."""

    def __init__(self, store: Store, top: Path, zip_encoding: str | None = None) -> None:
        self._top = top
        self._unpacked = UnpackedPacks(store, zip_encoding)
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
        self._update_earlier_packs()  # first, so that their stickers count as moved if they turn up elsewhere
        packs: list[Path] = []
        depth = len(self._top.parts)
        for sticker in stickers_in(self._top, self.skipped, packs):
            subfolders = sticker.file.parts[depth:-1]
            yield sticker._replace(collection=sticker.collection or "".join(subfolders[:1]))
        for pack in packs:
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
        folder = self._unpacked.unpack(pack, self.skipped, self._unzipped(pack))
        stickers = list(stickers_in(folder, self.skipped))
        if any(sticker.unnamed for sticker in stickers):
            log.warning("%s", unknown_encoding(pack))
        return [sticker._replace(collection=sticker.collection or pack.stem) for sticker in stickers]

    def _unzipped(self, pack: Path) -> list[Path]:
        """The images in a folder of the pack's name, if this run indexes them."""
        return [] if pack == self._top else _images_in(pack.with_suffix(""))

    def _update_earlier_packs(self) -> None:
        for folder, pack in self._earlier_packs.items():
            if is_pack_file(pack):
                with suppress(UserError):  # it is reported in its turn
                    self._unpacked.unpack(pack, Counter(), self._unzipped(pack))
            elif any(is_image(file) or is_pack_file(file) for file in walk(self._top)):  # else a drive is unplugged
                shutil.rmtree(folder.parent, ignore_errors=True)
