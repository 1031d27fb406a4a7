"""Writing entries out as a table, which `image_tables.py` can read back."""

import json
import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from plato2.errors import UserError
from plato2.library.entry import FIELDS, Entry
from plato2.library.store import Store, pages
from plato2.library.store.rows import Rows
from plato2.memes.records import JSON_LINES
from plato2.storage.files import SCRATCH, atomic
from plato2.storage.tables import write_rows

# `id` and `sha256` tell which picture a row was about, and `revision` what its cells held when they were written.
COLUMNS = ("image", "id", *FIELDS[:6], "predicted_label", *FIELDS[6:], "sha256", "revision")
LABELLING_COLUMNS = ("image", "label", "predicted_label")
_ABANDONED_SECONDS = 600


def export_table(store: Store, rows: Rows, table: Path, columns: Sequence[str] = COLUMNS) -> int:
    """CSV, or JSON Lines if the name says so. Gives the number of entries."""
    if table.resolve() == store.path:
        raise UserError(f"{table}: is the library itself; name another file")
    start, revision = table.resolve().parent, store.revision
    entries = (entry for page in pages(rows) for entry in store.entries(page, media=False))
    lines = (_cells(entry, start, revision) for entry in entries)
    with _written_whole(table) as file:
        if table.suffix.lower() in JSON_LINES:
            file.writelines(
                json.dumps({name: line[name] for name in columns}, ensure_ascii=False) + "\n" for line in lines
            )
        else:
            flat = (line | {"tags": ", ".join(line["tags"])} for line in lines)
            write_rows(file, columns, ([line[name] for name in columns] for line in flat))
    return len(rows)


@contextmanager
def _written_whole(table: Path) -> Iterator[IO[str]]:
    """The long work goes into a file with no name, of which a kill leaves nothing. Only the final copy has one."""
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as nameless:
        yield nameless
        nameless.seek(0)
        for partial in table.resolve().parent.glob(f"{SCRATCH}*"):  # left by a kill during that copy
            with suppress(OSError):
                if partial.suffix == table.suffix and time.time() - partial.stat().st_mtime > _ABANDONED_SECONDS:
                    partial.unlink()
        with atomic(table) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
            shutil.copyfileobj(nameless, file)


def _cells(entry: Entry, start: Path, revision: int) -> dict[str, Any]:
    image = str(entry.image)
    with suppress(ValueError):  # on Windows, no relative path leads to another drive
        image = os.path.relpath(image, start)
    label, predicted = (entry.label, "") if entry.labelled else ("", entry.label)
    cells = {"image": Path(image).as_posix(), "label": label, "predicted_label": predicted, "sha256": entry.digest}
    return vars(entry) | cells | {"revision": revision}
