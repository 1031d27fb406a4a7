"""Bringing the entries into line with a folder: what is new, changed, renamed or gone. It needs no model."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import count, islice, takewhile
from pathlib import Path

from plato2.errors import UserError
from plato2.images.decoding import BrokenImage, read_image
from plato2.images.folders import printable
from plato2.library.duplicates.fingerprint import SAME_PICTURE, fingerprint
from plato2.library.entry import storable, tidy
from plato2.library.indexing.file_names import usable_title
from plato2.library.indexing.sources import FolderSource
from plato2.library.store import Record, Store, Todo, pages
from plato2.library.tables import take_note
from plato2.packs.unpacking import Sticker, describe_skipped
from plato2.storage.cache import key_of
from plato2.system.progress import track

log = logging.getLogger(__name__)

_BATCH = 256
_TWINS = 64


def scan(store: Store, folder: Path, collection: str | None, zip_encoding: str | None) -> Counter[str]:
    """Counts the files that were `added`, `changed`, `moved`, `gone`, `unchanged`, `unreadable` or `skipped`.

    `folder` may also be one pack.
    """
    if printable(store.name(folder)) != store.name(folder):
        raise UserError(f"{printable(folder)}: its name is not UTF-8; rename it")
    counts: Counter[str] = Counter()
    source = FolderSource(store, folder, zip_encoding)
    # Rows past this one are added during the scan, perhaps by another program, and cannot count as gone.
    seen = bytearray(1 + (store.last_row or 0))
    files = _unknown(store, source.stickers(), collection, seen, counts)
    while batch := list(islice(files, _BATCH)):
        with store.transaction():
            for sticker, stamp, digest in batch:
                record, outcome = _record_for(store, sticker.file, digest)
                record.path, record.stamp, record.missing = store.name(sticker.file), stamp, False
                record.found |= _found(store, sticker)
                if collection:
                    take_note(record, {"collection": collection})
                if (row := store.save(record)) < len(seen):
                    seen[row] = True
                counts[outcome] += 1
    if source.skipped.total():
        log.warning("Skipped %s", describe_skipped(source.skipped))
    rows = {int(row) for place in source.places for row in store.rows_near(place)}
    if rows and not counts:
        raise UserError(
            f"{folder}: has no images, though the library knows {len(rows)} there; is the drive plugged in? "
            "Nothing was changed"
        )
    for page in pages(sorted(row for row in rows if row < len(seen) and not seen[row])):
        with store.transaction():
            for record in store.records(page):
                file = store.path.parent / record.path
                if source.holds(file) and (source.passes_over(file) or not _in_place(store, record)):
                    record.missing = True  # kept whole, so that a file that comes back costs and loses nothing
                    store.save(record)
                    counts["gone"] += 1
    return counts + Counter(skipped=source.skipped.total())


def _unknown(
    store: Store, stickers: Iterable[Sticker], collection: str | None, seen: bytearray, counts: Counter[str]
) -> Iterator[tuple[Sticker, str, str]]:
    """The files whose entry needs work, each with its stamp and hash."""
    for sticker in track(stickers, "Scanning"):
        file = sticker.file
        try:
            stamp = stamp_of(file)
            row, digest, imported = store.unchanged_file(store.name(file), stamp) or (0, "", {})
            in_collection = not collection or collection == imported.get("collection")
            if digest and in_collection and _has_notes(store, row, sticker):
                counts["unchanged"] += 1
                if row < len(seen):
                    seen[row] = True
            else:
                yield sticker, stamp, digest or key_of(read_image(file))
        except (BrokenImage, OSError, UnicodeEncodeError) as error:
            reason = getattr(error, "strerror", None) or getattr(error, "reason", "")
            shown = printable(file)
            log.warning("%s: %s", shown, reason if shown == str(file) else "its name is not UTF-8; rename it")
            counts["unreadable"] += 1


def _has_notes(store: Store, row: int, sticker: Sticker) -> bool:
    """What a pack says of a file can change while the file does not."""
    return not sticker.in_pack or _found(store, sticker).items() <= store.record(row).found.items()


def stamp_of(file: Path) -> str:
    status = file.stat()
    return f"{status.st_size}@{status.st_mtime_ns}"


def _in_place(store: Store, record: Record) -> bool:
    try:
        return not record.missing and stamp_of(store.path.parent / record.path) == record.stamp
    except OSError:
        return False


def _record_for(store: Store, file: Path, digest: str) -> tuple[Record, str]:
    """The entry that this file continues, or a new one. Content decides before the path does."""
    name = store.name(file)
    former = store.record_at(name)
    if former and former.hash == digest:
        return former, "unchanged"
    twins = [twin for twin in store.records_with_content(digest, _TWINS) if twin.approved]
    # Among identical files, the likeliest is the one that was just here, with the path that ends most alike.
    twins.sort(key=lambda twin: (twin.path != name, twin.missing, -_shared_ending(twin.path, name)))
    moved = next((twin for twin in twins if _is_link_to(store, twin, file) or not _holds(store, twin)), None)
    if former and not moved and looks_the_same(store, former, file):
        former.hash, former.todo, former.fault = digest, Todo.ALL, ""
        return former, "changed"
    if former:
        former.missing = True
        store.save(former)
    if moved:
        return moved, "moved"
    record = new_record(store, name, digest)
    record.removed = bool(twins) and all(twin.removed for twin in twins)  # as when its pack is added again
    return record, "changed" if former else "added"


def _shared_ending(one: str, other: str) -> int:
    return len(list(takewhile(bool, map(str.__eq__, reversed(one), reversed(other)))))


def _is_link_to(store: Store, record: Record, file: Path) -> bool:
    """Whether the entry is this very file, reached through a link to its folder."""
    known = store.path.parent / record.path
    return known.name == file.name and os.path.realpath(known.parent) == os.path.realpath(file.parent)


def content_of(file: str | Path, record: Record) -> bytes | None:
    """Nothing if the file is out of reach, or no longer has the entry's bytes."""
    try:
        return content if key_of(content := read_image(file)) == record.hash else None
    except BrokenImage:
        return None


def _holds(store: Store, record: Record) -> bool:
    """Whether the entry's own file is still there, if only touched."""
    file = store.path.parent / record.path
    return not record.missing and (_in_place(store, record) or bool(content_of(file, record)))


def looks_the_same(store: Store, record: Record, file: Path) -> bool:
    """A picture that was saved again keeps its id and corrections; another picture under its name does not."""
    try:
        [stored] = store.vectors("fingerprint", [record.row or 0])
        return bool(stored.size and stored @ fingerprint(file) >= SAME_PICTURE)
    except BrokenImage:
        return False


def new_record(store: Store, name: str, digest: str, chat: str = "") -> Record:
    """Its id comes from its content and its chat, so that a library built again gives the same addresses."""
    ids = (key_of(f"{digest}{chat or name}{n}".encode()) if n or chat else digest for n in count())
    id = next(id[:16] for id in ids if not store.record_with_id(id[:16]))
    return Record(id, name, digest, stamp="", chat=chat, approved=not chat)


def _found(store: Store, sticker: Sticker) -> dict[str, str]:
    """The title, the collection and the tags that follow from where a file lies."""
    if sticker.file.parent == store.uploads:
        return {}
    found = {"collection": storable(sticker.collection)}
    if not sticker.unnamed:  # or else it keeps any title that it had
        found["title"] = usable_title(sticker.file.name)
    return found | ({"tags": tidy("tags", sticker.tags)} if sticker.tags else {})
