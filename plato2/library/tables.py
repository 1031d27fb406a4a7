"""Tables about images: reading a person's, an export or the posts that `collect` wrote, and writing an export."""

import json
import logging
import os
import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

from dateutil.parser import parse as parse_date

from plato2.errors import UserError
from plato2.library.entry import FIELDS, LIST_FIELDS, Entry, label_warning, storable, tidy
from plato2.library.store import Record, Store, pages
from plato2.library.store.record import UNKNOWN_TABLE, imported_key
from plato2.library.store.rows import Rows
from plato2.memes.records import JSON_LINES, image_of, read_records, text_of
from plato2.storage.files import atomic, delete_abandoned
from plato2.storage.tables import write_rows

log = logging.getLogger(__name__)

POSTS = "posts.jsonl"
_BATCH = 1000
_LABELS_NAMED = 5
_NO_IMAGE = "%d of the table's rows name no image of the library, such as %s"
_OTHER_IMAGE = (
    "%d of the table's rows were passed over, as another picture now has their file's name, such as %s; "
    "to apply such a row all the same, empty its id and sha256"
)
_OUTDATED = (
    "%d of the table's rows have cells that the library held earlier and has changed since, such as %s; "
    "the changes stay, unless you add --force-table"
)
_YEAR_LAST = re.compile(r"\s*(\d\d?)[-/.](\d\d?)[-/.]\d{4}\b")


class Note(NamedTuple):
    place: str
    image: str
    fields: dict[str, str]
    id: str
    sha256: str
    exported: bool  # by a library
    revision: int | None  # the library's, at that time


def read_notes(table: Path) -> Iterator[Note]:
    """An empty cell says nothing, and a column that we don't know is the user's own."""
    understood, day_first = None, cache(lambda: _is_day_first(table))
    for place, cells in read_records(table):
        understood = understood or any(name in cells for name in FIELDS)
        try:
            if _YEAR_LAST.match(date := str(cells.get("date"))):
                cells = {**cells, "date": _year_first(date, day_first())}
            fields = {name: tidy(name, cells[name]) for name in FIELDS if cells.get(name) is not None}
        except UserError as error:
            raise UserError(f"{place}: {error}") from None
        if not (image := storable(text_of(cells, "image", place))):
            raise UserError(f'{place}: names no image; give its path under "image"')
        id, sha256, revision = (storable(str(cells.get(name) or "")) for name in ("id", "sha256", "revision"))
        exported = "id" in cells and "predicted_label" in cells and "title" in cells
        yield Note(
            place,
            image,
            {name: value for name, value in fields.items() if value},
            id,
            sha256.lower() if re.fullmatch("(?i)[0-9a-f]{64}", sha256) and "id" in cells else "",
            exported,
            int(revision) if "id" in cells and re.fullmatch("[0-9]{1,15}", revision) else None,
        )
    if understood is False:
        raise UserError(f"{table}: has none of the columns {', '.join(FIELDS)}")


def _is_day_first(table: Path) -> bool | None:
    """Of the dates that end with the year, as a spreadsheet saves them. `None` if the column does not settle it."""
    dates = filter(None, (_YEAR_LAST.match(str(cells.get("date"))) for _, cells in read_records(table)))
    pairs = {(int(date[1]), int(date[2])) for date in dates}
    day_first, month_first = (all(pair[month] <= 12 for pair in pairs) for month in (1, 0))
    return day_first if day_first != month_first or all(one == other for one, other in pairs) else None


def _year_first(date: str, day_first: bool | None) -> str:
    if day_first is None:
        raise UserError(
            f'the column does not show whether "{date[:40]}" starts with the day or the month; '
            "save the dates with the year first, as 2024-01-31"
        )
    try:
        moment = parse_date(date, dayfirst=day_first)
    except (ValueError, OverflowError):
        raise UserError(f'"{date[:40]}" is not a date') from None
    return moment.date().isoformat() if _YEAR_LAST.fullmatch(date.rstrip()) else moment.isoformat()


def import_notes(store: Store, notes: Iterator[Note], table: Path, folder: Path, force: bool = False) -> None:
    """Images are looked for from the table's folder, then from `folder`."""
    starts = [table.resolve().parent, folder]
    source = POSTS if table == folder / POSTS else storable(store.name(table.resolve()))  # posts move with the folder
    passed_over: dict[str, list[str]] = defaultdict(list)
    labels: dict[str, str] = {}
    while batch := list(islice(notes, _BATCH)):
        with store.transaction():
            for note in batch:
                at_path = _record_at(store, note, starts)
                if not (record := _record_meant(store, note, at_path)):
                    passed_over[_OTHER_IMAGE if at_path else _NO_IMAGE].append(f"{note.image} ({note.place})")
                    continue
                fields = {
                    name: value
                    for name, value in note.fields.items()
                    if force or not _outdated(store, record, note, name, source)
                }
                if len(fields) < len(note.fields):
                    passed_over[_OUTDATED].append(f"{note.image} ({note.place})")
                if take_note(record, fields, source, force, note.exported or note.revision is not None):
                    store.save(record)
                    if warning := label_warning(fields.get("label")):
                        labels.setdefault(warning, note.place)
    for message, places in passed_over.items():
        log.warning(message, len(places), places[0])
    for warning, place in islice(labels.items(), _LABELS_NAMED):
        log.warning("%s: %s", place, warning)


def take_note(
    record: Record, fields: Mapping[str, str], table: str | None = None, force: bool = False, exported: bool = False
) -> bool:
    """Apply what this table did not say before, so that giving it again undoes no correction. True if any was."""
    before, news = dict(record.imported), {}
    for name, value in fields.items():
        said = record.imported.get(imported_key(name, table))
        if table and said is None:  # the first table to come counts as the one that format 1 remembered
            said = record.imported.pop(imported_key(name, UNKNOWN_TABLE), None)
        record.imported[imported_key(name, table)] = value
        # An export repeats what was computed, which must not turn into a person's word. Its labels are people's alone.
        confirms = name == "label" or (name in ("acts", "content_rating") and not exported)
        if (force or value != said) and (confirms or value != record[name]):
            news[name] = value
    record.correct(news)
    return bool(news) or record.imported != before


def _outdated(store: Store, record: Record, note: Note, name: str, table: str) -> bool:
    """Whether the field once held this cell, and has changed since. That holds under any name and with any columns."""
    value, said = note.fields[name], record.imported.get(imported_key(name, table))
    if value in (record[name], said):  # it changes nothing
        return False
    if note.revision is None:
        if said == record[name]:  # the table takes back its own word
            return False
        if name != "label" and value == record.computed(name):  # format 1 kept no record of changes
            return True
    return store.held_before(record.row, name, value, note.revision or 0)


def _record_at(store: Store, note: Note, starts: Iterable[Path]) -> Record | None:
    for start in starts:
        try:
            file = image_of({"image": note.image}, start, note.place)
        except (UserError, OSError):
            continue
        for path in (Path(os.path.normpath(file)), file.parent.resolve() / file.name):  # with links, then without
            if record := store.record_at(store.name(path)):
                return record
    return None


def _record_meant(store: Store, note: Note, at_path: Record | None) -> Record | None:
    """The picture that the row is about. An id that is not a library's is the user's own, and says nothing."""
    if at_path and (note.id in (at_path.id, at_path.hash[:16]) or note.sha256 == at_path.hash):
        return at_path
    if named := store.record_with_id(note.id):  # moved since, or gone
        return at_path if at_path and at_path.hash == named.hash else None if named.missing else named
    if note.sha256:
        return next((twin for twin in store.records_with_content(note.sha256) if not twin.missing), None)
    if at_path and note.exported and note.id:  # the id of a twin differs from one library to the next
        return at_path if len(store.records_with_content(at_path.hash, 2)) > 1 else None
    return at_path


# `id` and `sha256` tell which picture a row was about, and `revision` what its cells held when they were written.
COLUMNS = ("image", "id", *FIELDS[:6], "predicted_label", *FIELDS[6:], "sha256", "revision")
LABELLING_COLUMNS = ("image", "label", "predicted_label")


def export_table(store: Store, rows: Rows, table: Path, columns: Sequence[str] = COLUMNS) -> int:
    """CSV, or JSON Lines if the name says so. Gives the number of entries."""
    if table.resolve() == store.path:
        raise UserError(f"{table}: is the library itself; name another file")
    if table.is_file() and table.stat().st_size and not _is_export(table):
        raise UserError(f"{table}: already exists, and is not an export as a library wrote it; name another file")
    start, revision = table.resolve().parent, store.revision
    entries = (entry for page in pages(rows) for entry in store.entries(page, media=False))
    lines = (_cells(entry, start, revision) for entry in entries)
    with _written_whole(table) as file:
        if table.suffix.lower() in JSON_LINES:
            file.writelines(
                json.dumps({name: line[name] for name in columns}, ensure_ascii=False) + "\n" for line in lines
            )
        else:
            flat = (line | {name: ", ".join(line[name]) for name in LIST_FIELDS} for line in lines)
            write_rows(file, columns, ([line[name] for name in columns] for line in flat))
    return len(rows)


def _is_export(table: Path) -> bool:
    """One with a column of the user's own holds more than a new export would."""
    try:
        return all(
            {"id", "predicted_label"} <= set(cells) <= set(COLUMNS) for _, cells in islice(read_records(table), 1)
        )
    except UserError:
        return False


@contextmanager
def _written_whole(table: Path) -> Iterator[IO[str]]:
    """The long work goes into a file with no name, of which a kill leaves nothing. Only the final copy has one."""
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as nameless:
        yield nameless
        nameless.seek(0)
        delete_abandoned(table.resolve().parent, table.suffix or ".csv")  # by a kill during that copy
        with atomic(table) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
            shutil.copyfileobj(nameless, file)


def _cells(entry: Entry, start: Path, revision: int) -> dict[str, Any]:
    image = str(entry.image)
    with suppress(ValueError):  # on Windows, no relative path leads to another drive
        image = os.path.relpath(image, start)
    label, predicted = (entry.label, "") if entry.labelled else ("", entry.label)
    cells = {"image": Path(image).as_posix(), "label": label, "predicted_label": predicted, "sha256": entry.digest}
    return vars(entry) | cells | {"revision": revision}
