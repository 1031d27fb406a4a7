"""Backing a library up, and finding and mending damage."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from plato2.acts.names import ACTS
from plato2.errors import UserError
from plato2.library.indexing import analysis
from plato2.library.indexing.scanning import content_of, stamp_of
from plato2.library.models import Models
from plato2.library.store import Kind, Record, Store, Todo, pages
from plato2.storage.files import SCRATCH, atomic, delete_abandoned
from plato2.system.progress import track

_COMPUTED_BY: dict[Kind, Todo] = {
    "fingerprint": Todo.FINGERPRINT,
    "on_white": Todo.FINGERPRINT,
    "on_black": Todo.FINGERPRINT,
    "picture": Todo.PICTURE,
    "meaning": Todo.MEANING,
    "acts": Todo.ACTS,
}
_LENGTH_TOLERANCE = 0.002  # rounding to half precision moves a unit vector's length by under 0.0005


@dataclass(frozen=True)
class Problem:
    id: str
    image: str
    fault: str
    mended: bool


def delete_unfinished_uploads(store: Store) -> None:
    """Uploads are written within a transaction, so within ours, any that is unfinished was left by a kill."""
    if not store.is_copy and any(store.uploads.glob(f"{SCRATCH}*")):
        with suppress(UserError), store.transaction():  # a library that cannot be written still opens
            delete_abandoned(store.uploads, idle_seconds=0)


def back_up(store: Store, file: Path) -> None:
    """The file is copied first, so that every upload that it names is there to copy, and gets its name last."""
    uploads = file.with_name(f"{file.name}.uploads")
    if taken := [path for path in (file, uploads) if path.exists()]:
        raise UserError(f"{taken[0]}: already exists, and a backup replaces nothing; name another file")
    if file.resolve().is_relative_to(store.uploads):
        raise UserError(f"{file}: is among the library's own uploads; name a file elsewhere")

    def copy(source: str, target: str) -> None:
        with suppress(FileNotFoundError):  # erased meanwhile
            shutil.copy2(source, target)

    with atomic(file) as scratch:
        store.copy_to(scratch, uploads)
        if store.uploads.is_dir():
            with atomic(uploads) as folder:
                shutil.copytree(store.uploads, folder, ignore=shutil.ignore_patterns(f"{SCRATCH}*"), copy_function=copy)


def check(store: Store, models: Models) -> list[Problem]:
    if store.is_damaged():
        raise UserError(f"{store.path}: the library's file is damaged; restore a backup, or index into a new library")
    sizes = {kind: store.usual_vector_bytes(kind) for kind in _COMPUTED_BY}
    problems: list[Problem] = []
    damaged = []
    for page in track(list(pages(range(1, 1 + (store.last_row or 0)))), "Checking"):
        vectors = {kind: store.stored_vectors(kind, page) for kind in _COMPUTED_BY}
        for record in store.records(page):
            problems += _check_file(store, record)
            for kind, todo in _COMPUTED_BY.items():
                vector = vectors[kind].get(record.row or 0)
                if _is_lacking(record, kind, models) if vector is None else not _is_whole(vector, kind, sizes[kind]):
                    damaged.append((record.row, kind))
                    with store.transaction():
                        current = store.record(record.row)
                        current.todo |= todo
                        store.put_vector(kind, store.save(current), None)
    if damaged:
        analysis.complete(store, models)
    for row, kind in damaged:
        record = store.record(row)
        fault = f"its {kind} vector was damaged or lost"
        problems.append(Problem(record.id, store.file(record.path), fault, not record.todo & _COMPUTED_BY[kind]))
    return problems


def _is_whole(vector: bytes, kind: Kind, size: int) -> bool:
    """A vector is of length one, and the chances of the acts add up to one, which damage hardly leaves so."""
    if len(vector) != size or size % 2:
        return False
    with np.errstate(all="ignore"):
        values = np.frombuffer(vector, "<f2").astype(np.float32)
        length = np.abs(values[: len(ACTS)]).sum() if kind == "acts" else np.linalg.norm(values)
        return bool(abs(length - 1) < _LENGTH_TOLERANCE and np.isfinite(values).all())


def _is_lacking(record: Record, kind: Kind, models: Models) -> bool:
    needed = {
        "fingerprint": True,
        "picture": models.chosen.encoder,
        "meaning": record.wording,
        "acts": record.found.get("acts"),
    }.get(kind)
    return bool(needed) and not (
        record.missing or record.fault or record.todo & (_COMPUTED_BY[kind] | Todo.FINGERPRINT)
    )


def _check_file(store: Store, record: Record) -> Iterator[Problem]:
    """An entry without its file is hidden, and loses nothing. No `index` looks at uploads, so those come back here."""
    file = Path(store.file(record.path))
    is_upload = file.parent == store.uploads
    if record.missing and not is_upload:
        return
    try:
        whole = (stamp_of(file) == record.stamp and not is_upload) or bool(content_of(file, record))
    except OSError:
        whole = False
    if whole != record.missing:
        return
    if not (whole or is_upload or file.parent.is_dir()):
        yield Problem(
            record.id, str(file), "its folder is out of reach; plug its drive in, or index its new place", False
        )
        return
    with store.transaction():
        if (current := store.record(record.row)).stamp == record.stamp:  # it may have been indexed meanwhile
            current.missing = not whole
            store.save(current)
    cure = "put it back from a backup and check again" if is_upload else "index its folder again"
    fault = "its file was missing, and is back" if whole else f"its file is missing or changed, so it is hidden; {cure}"
    yield Problem(record.id, str(file), fault, whole)
