"""Taking single images into a library, which keeps a copy of each unless it has the same bytes in a file already."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from plato2.images.decoding import ImageSource
from plato2.images.media import SUFFIXES
from plato2.library.entry import Entry, storable, tidy_all
from plato2.library.indexing import analysis
from plato2.library.indexing.file_names import usable_title
from plato2.library.indexing.scanning import content_of, new_record, stamp_of
from plato2.library.models import Models
from plato2.library.store import Record, Store, Todo
from plato2.storage.files import atomic

Outcome = Literal["new", "known", "restored", "removed"]


class Added(NamedTuple):
    entry: Entry
    outcome: Outcome


@dataclass(frozen=True)
class Upload:
    image: ImageSource
    name: str = ""  # only suggests a title and a file name
    corrections: Mapping[str, Any] = field(default_factory=dict)  # a person's word
    found: Mapping[str, Any] = field(default_factory=dict)  # what came with a new image, such as its pack's name
    chat: str = ""  # that collects it
    restore: bool = False  # whether an image that was removed comes back


def add_image(store: Store, models: Models, upload: Upload) -> Added:
    """Each chat gets an entry and a file of its own, so that none sees, changes or erases what another collected."""
    given, found, chat = tidy_all(upload.corrections), tidy_all(upload.found), storable(upload.chat)
    findings = analysis.examine(models, upload.image, Todo.ALL)
    assert findings.media
    path = "" if isinstance(upload.image, bytes) else store.name(Path(upload.image).resolve())
    file_name = storable(upload.name or path)[-255:].replace("\\", "/").rpartition("/")[2]

    def preference(twin: Record) -> tuple[object, ...]:
        """Sorts first, among entries with the same content, the one that the caller most likely means."""
        return (
            twin.path != path,
            twin.missing and not twin.removed,
            twin.removed != upload.restore,
            twin.missing,
            twin["collection"].casefold() != (given.get("collection") or "").casefold(),
            twin.path.rpartition("/")[2] != file_name,
            twin.row,
        )

    outcome: Outcome = "known"
    with _deleted_on_failure() as written, store.transaction():
        twins = [twin for twin in store.records_with_content(findings.digest) if twin.approved or twin.chat == chat]
        if chat:  # it does not bring back to all the chats a file that the owner deleted
            twins = [twin for twin in twins if twin.removed or not (twin.missing and twin.approved)]
        record = min(twins, key=preference, default=None)
        if record and record.removed and not upload.restore:
            return Added(store.entries([record.row or 0])[0], "removed")
        if not (record and not record.missing and content_of(store.file(record.path), record)):
            suffix = SUFFIXES[findings.media.content_type]
            if not record:
                record, outcome = new_record(store, store.name(store.uploads), findings.digest, chat), "new"
                record.found |= {"title": usable_title(file_name)} | {name: found[name] or "" for name in found}
                record.file_name = file_name and Path(file_name).stem + suffix
            file = store.uploads / f"{record.id}{suffix}"
            written += [] if file.exists() else [file]
            with atomic(file) as scratch:
                scratch.write_bytes(findings.content)
            record.file_name = record.file_name or (file.name if outcome == "new" else record.path.rpartition("/")[2])
            outcome = "restored" if record.missing else outcome
            record.path, record.stamp, record.missing = store.name(file), stamp_of(file), False
        if record.removed:
            record.removed, outcome = False, "restored"
        if not chat or outcome == "new":
            record.correct(given)
        row = analysis.keep(store, record, findings)
    analysis.embed(store, models, [row])
    return Added(store.entries([row])[0], outcome)


@contextmanager
def _deleted_on_failure() -> Iterator[list[Path]]:
    files: list[Path] = []
    try:
        yield files
    except BaseException:
        for file in filter(Path.exists, files):
            file.unlink()
        raise
