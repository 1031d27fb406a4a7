"""A library's records, and the work that is still to do on them."""

import json
import sqlite3
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from plato2.library import word_matching
from plato2.library.entry import FIELDS
from plato2.library.store.entry_queries import EntryQueries
from plato2.library.store.record import Record, Todo
from plato2.library.store.rows import Rows, among, pages
from plato2.library.store.search_queries import SearchQueries

VECTOR_TABLES = ("fingerprint", "on_white", "on_black", "meaning", "picture", "acts")
_JSON = ("found", "given", "imported", "media", "described")
_PLAIN = tuple(name for name in Record.__annotations__ if name not in _JSON)


class Store(EntryQueries, SearchQueries):
    """Every question that the library asks of its file, by name."""

    @property
    def revision(self) -> int:
        return self.value("SELECT max(revision) FROM entries") or 0

    @property
    def last_row(self) -> int | None:
        return self.value("SELECT max(row) FROM entries")

    # Records

    def record(self, row: int | None) -> Record:
        with self.suspecting_damage():
            return self._records("row = ?", row)[0]

    def records(self, rows: Rows) -> list[Record]:
        return [record for page in pages(rows) for record in self._records(among(page))]

    def record_at(self, path: str) -> Record | None:
        return next(iter(self._records("path = ? AND NOT missing", path)), None)

    def records_with_content(self, digest: str, limit: int = -1) -> list[Record]:
        """The newest first."""
        return self._records("hash = ? ORDER BY row DESC LIMIT ?", digest, limit)

    def unchanged_file(self, path: str, stamp: str) -> tuple[int, str, dict[str, str]] | None:
        """The row, hash and imported fields of the entry at `path`, if its file still has this stamp."""
        query = "SELECT row, hash, imported FROM entries WHERE path = ? AND stamp = ? AND NOT missing"
        with self.suspecting_damage():
            return next(((row, hash, json.loads(said)) for row, hash, said in self.sql(query, path, stamp)), None)

    def record_with_id(self, id: str) -> Record | None:
        return next(iter(self._records("id = ?", id)), None) if id else None

    def _records(self, condition: str, *values: object) -> list[Record]:
        rows = self.sql(f"SELECT {', '.join(_PLAIN + _JSON)} FROM entries WHERE {condition}", *values)
        with self.suspecting_damage():
            return [Record(**dict(row) | {name: json.loads(row[name]) for name in _JSON}) for row in rows]

    def save(self, record: Record) -> int:
        """Write a record and all that follows from it, inside a transaction. Gives its row."""
        query = f"SELECT spelling, todo, labelled, {', '.join(FIELDS)} FROM entries WHERE row = ?"
        before = next(iter(self.sql(query, record.row)), None)
        spelt = record.spelling
        respelt = not before or spelt != before["spelling"]
        if respelt:
            record.todo |= Todo.MEANING
        if not before or any(record[name] != before[name] for name in ("title", "text", "description", "tags")):
            record.todo |= Todo.ACTS
        columns = {
            **{name: getattr(record, name) for name in _PLAIN},
            **{name: json.dumps(getattr(record, name), ensure_ascii=False) for name in _JSON},
            **{name: record[name] for name in FIELDS},
            "todo": int(record.todo),
            "shown": not (record.missing or record.removed or record.fault or record.todo & Todo.FINGERPRINT),
            "labelled": bool(record.given.get("label")),
            "revision": self.revision + 1,
            "spelling": spelt,
        }
        self.sql(
            f"REPLACE INTO entries ({','.join(columns)}) VALUES ({','.join('?' * len(columns))})", *columns.values()
        )
        record.row = row = self.value("SELECT last_insert_rowid()")
        if respelt:
            self.sql("REPLACE INTO terms (rowid, body) VALUES (?, ?)", row, " ".join(word_matching.terms(spelt)))
        if before and not before["todo"] & Todo.FINGERPRINT:  # or else no export has shown it yet
            self._keep_former_values(before, columns)
        return row

    def erase_collected(self, chat: str) -> list[Record]:
        """Overwrite a chat's unapproved entries, inside a transaction. Gives them as they were.

        Their rows stay, empty, as the numbers index arrays.
        """
        self.sql("PRAGMA secure_delete = ON")
        records = self._records("chat = ? AND NOT approved", chat)
        for record in records:
            self.save(Record(f"erased {record.row}", "", "", "", missing=True, todo=0, row=record.row))
            for table in (*VECTOR_TABLES, "former_values"):
                self.sql(f"DELETE FROM {table} WHERE row = ?", record.row)
        if records:
            self.sql("INSERT INTO terms (terms) VALUES ('optimize')")  # until then, the index keeps deleted words
        self.sql("UPDATE entries SET chat = '' WHERE chat = ?", chat)
        return records

    # What fields held earlier

    def _keep_former_values(self, before: sqlite3.Row, after: Mapping[str, Any]) -> None:
        for name in FIELDS:
            if (former := _exported(before, name)) != _exported(after, name):
                values = after["row"], name, after["revision"], _checksum(former)
                self.sql("INSERT INTO former_values VALUES (?, ?, ?, ?)", *values)

    def held_before(self, row: int | None, name: str, value: str, revision: int) -> bool:
        """Whether a field held `value` at that revision or later, and was then changed."""
        query = "SELECT 1 FROM former_values WHERE row = ? AND field = ? AND until > ? AND checksum = ?"
        return bool(self.sql(query, row, name, revision, _checksum(value)))

    # Work that is still to do

    def unfinished_rows(self, todo: int) -> np.ndarray:
        """The entries that lack any of `todo`."""
        query = "SELECT row FROM entries WHERE todo AND todo & ? AND NOT missing AND NOT removed AND fault = ''"
        return self.numbers(query, int(todo))

    def records_to_encode(self, rows: Rows) -> list[Record]:
        """Those of `rows` whose wording has changed since it was encoded."""
        return self._records(f"{among(rows)} AND shown AND todo & ?", int(Todo.MEANING))

    def unrated_rows(self, rows: Rows | None = None) -> np.ndarray:
        """One that awaits its picture's vector keeps any rating that it has, which may be owed to that picture."""
        return self.numbers(
            "SELECT row FROM entries WHERE todo AND todo & ? AND shown AND NOT (todo & ? AND content_rating != '')"
            + ("" if rows is None else f" AND {among(rows)}"),
            int(Todo.ACTS),
            int(Todo.PICTURE),
        )

    def undescribed_rows(self, after_revision: int = 0) -> list[int]:
        """The oldest first."""
        query = "SELECT row FROM entries WHERE revision > ? AND shown AND described = '{}'"
        return sorted(self.numbers(query, after_revision).tolist())

    def rows_without_media(self) -> np.ndarray:
        """The entries that were indexed in format 1, and not looked at since."""
        return self.numbers("SELECT row FROM entries WHERE media = 'null' AND shown")

    def redo(self, todo: Todo, unread_only: bool = False) -> None:
        """Mark work to be done again, for every entry or for those that OCR passed over."""
        unread = """ WHERE found NOT LIKE '%"text":%'""" if unread_only else ""
        self.sql(f"UPDATE entries SET todo = todo | ?{unread}", int(todo))

    def stored_vectors(self, table: str, rows: Rows) -> dict[int, bytes]:
        """Unparsed, as they may be damaged."""
        return dict(map(tuple, self.sql(f"SELECT row, CAST(vector AS BLOB) FROM {table} WHERE {among(rows)}")))

    def usual_vector_bytes(self, table: str) -> int:
        return self.value(f"SELECT length(vector) FROM {table} GROUP BY 1 ORDER BY count(*) DESC, 1 DESC LIMIT 1") or 0

    def faults(self) -> list[sqlite3.Row]:
        """The path and the fault of each file that cannot be decoded."""
        return self.sql("SELECT path, fault FROM entries WHERE fault != '' AND NOT missing")


def _exported(columns: sqlite3.Row | Mapping[str, Any], name: str) -> str:
    """An export holds only the labels that people gave."""
    return "" if name == "label" and not columns["labelled"] else columns[name]


def _checksum(value: str) -> int:
    return zlib.crc32(value.encode())
