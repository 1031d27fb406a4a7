"""Taking single images into a library, which keeps a copy of each unless it has the same bytes in a file already."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from plato2.images.decoding import BrokenImage, ImageSource, read_image
from plato2.images.media import SUFFIXES, describe
from plato2.library.entry import Entry, storable
from plato2.library.indexing import analysis
from plato2.library.indexing.file_names import usable_title
from plato2.library.indexing.scanning import new_record, stamp_of
from plato2.library.models import Models
from plato2.library.store import Record, Store, Todo
from plato2.storage.cache import key_of
from plato2.storage.files import atomic

Outcome = Literal["new", "known", "restored", "removed"]


class Added(NamedTuple):
    entry: Entry
    outcome: Outcome


def add_image(
    store: Store,
    models: Models,
    image: ImageSource,
    name: str,
    given: Mapping[str, str | None],
    revive: bool,
    found: Mapping[str, str],
) -> Added:
    """`given` is a person's word, and `found` is what came with a new image, such as its pack's name."""
    findings = analysis.examine(models, image, Todo.ALL)
    digest = key_of(findings.content)
    path = "" if isinstance(image, bytes) else store.name(Path(image).resolve())
    file_name = storable(name or path)[-255:].replace("\\", "/").rpartition("/")[2]
    outcome: Outcome = "known"
    with store.transaction():
        twins = store.records_with_content(digest)
        twins.sort(key=lambda twin: _preference(twin, path, file_name, given.get("collection"), revive))
        record = next(iter(twins), None)
        if record and record.removed and not revive:
            return Added(store.entries([record.row or 0])[0], "removed")
        if not (record and not record.missing and _file_holds(store, record)):
            suffix = SUFFIXES[describe(findings.content).content_type]
            file = store.uploads / f"{digest[:16]}{suffix}"
            with atomic(file) as scratch:
                scratch.write_bytes(findings.content)
            if not record:
                record, outcome = new_record(store, store.name(file), digest), "new"
                record.found |= {"title": usable_title(file_name), **found}
                record.file_name = file_name and Path(file_name).stem + suffix
            record.file_name = record.file_name or record.path.rpartition("/")[2]
            outcome = "restored" if record.missing else outcome
            record.path, record.stamp, record.missing = store.name(file), stamp_of(file), False
        if record.removed:
            record.removed, outcome = False, "restored"
        record.correct(given)
        row = analysis.keep(store, record, findings)
    analysis.embed(store, models, [row])
    return Added(store.entries([row])[0], outcome)


def _preference(twin: Record, path: str, file_name: str, collection: str | None, revive: bool) -> tuple[object, ...]:
    """Sorts first, among entries with the same content, the one that the caller most likely means."""
    return (
        twin.path != path,
        twin.missing,
        twin.removed != revive,
        twin["collection"].casefold() != (collection or "").casefold(),
        twin.path.rpartition("/")[2] != file_name,
        twin.row,
    )


def _file_holds(store: Store, record: Record) -> bool:
    try:
        return key_of(read_image(store.file(record.path))) == record.hash
    except BrokenImage:
        return False
