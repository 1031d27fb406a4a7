"""A collection's memory, in SQLite: what was found, what is downloaded, and where each search stopped.

`posts.jsonl` and `accounts.csv` are written from it, whole, so neither is ever seen half-written.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from plato2.collect.responses import Account, Photo
from plato2.collect.searches import Cursor, PostSearch
from plato2.errors import UserError
from plato2.storage.files import atomic
from plato2.storage.tables import write_table

_VERSION = 1
_SCHEMA = f"""
BEGIN;
CREATE TABLE photos (
    post_id TEXT, position INTEGER, url TEXT, date TEXT, account TEXT, post_text TEXT,
    image TEXT,  -- the file's name; NULL until it is downloaded, and '' if it cannot be had
    UNIQUE (post_id, position)
);
CREATE INDEX waiting ON photos (image) WHERE image IS NULL;
CREATE TABLE accounts (account TEXT PRIMARY KEY COLLATE NOCASE, name TEXT, location TEXT, found_by TEXT);
CREATE TABLE cursors (search TEXT PRIMARY KEY, floor TEXT, newest TEXT, token TEXT);
PRAGMA user_version = {_VERSION};
COMMIT;
"""
_POST_COLUMNS = ("image", "post_id", "date", "account", "post_text")


class Totals(NamedTuple):
    images: int
    waiting: int
    gone: int
    accounts: int


class Ledger:
    def __init__(self, folder: Path, database: sqlite3.Connection) -> None:
        self.folder, self._database = folder, database

    def cursor(self, search: PostSearch) -> Cursor:
        query = "SELECT floor, newest, token FROM cursors WHERE search = ?"
        return Cursor(*self._database.execute(query, [_key(search)]).fetchone() or ())

    def move(self, search: PostSearch, cursor: Cursor) -> None:
        with self._database:
            self._database.execute("REPLACE INTO cursors VALUES (?, ?, ?, ?)", [_key(search), *cursor])

    def add_photos(self, photos: Iterable[Photo]) -> None:
        with self._database:
            self._database.executemany("INSERT OR IGNORE INTO photos VALUES (?, ?, ?, ?, ?, ?, NULL)", photos)

    def add_accounts(self, accounts: Iterable[Account]) -> None:
        with self._database:
            self._database.executemany("INSERT OR IGNORE INTO accounts VALUES (?, ?, ?, ?)", accounts)

    def waiting(self, after: int) -> dict[int, Photo]:
        """The next photos to download, by their numbers, which are above `after`."""
        query = f"SELECT rowid, {', '.join(Photo._fields)} FROM photos WHERE image IS NULL AND rowid > ? ORDER BY rowid"
        return {number: Photo(*row) for number, *row in self._database.execute(f"{query} LIMIT 100", [after])}

    def settle(self, images: dict[int, str]) -> None:
        rows = [(name, number) for number, name in images.items()]
        with self._database:
            self._database.executemany("UPDATE photos SET image = ? WHERE rowid = ?", rows)

    def totals(self) -> Totals:
        query = """SELECT count(*) FILTER (WHERE image > ''), count(*) FILTER (WHERE image IS NULL),
            count(*) FILTER (WHERE image = ''), (SELECT count(*) FROM accounts) FROM photos"""
        return Totals(*self._database.execute(query).fetchone())

    def write_posts(self) -> None:
        rows = self._database.execute(f"SELECT {', '.join(_POST_COLUMNS)} FROM photos WHERE image > '' ORDER BY rowid")
        with atomic(self.folder / "posts.jsonl") as scratch, scratch.open("w", encoding="utf-8") as file:
            for row in rows:
                if (self.folder / row[0]).exists():  # what a person has deleted stays deleted
                    file.write(json.dumps(dict(zip(_POST_COLUMNS, row, strict=True)), ensure_ascii=False) + "\n")

    def write_accounts(self) -> None:
        rows = self._database.execute("SELECT * FROM accounts ORDER BY rowid")
        write_table(self.folder / "accounts.csv", Account._fields, rows)


def _key(search: PostSearch) -> str:
    return json.dumps(search, default=str)


@contextmanager
def open_ledger(folder: Path) -> Iterator[Ledger]:
    path = folder / "collect.sqlite"
    for table in (folder / "posts.jsonl", folder / "accounts.csv"):
        if table.exists() and not path.exists():
            raise UserError(f"{table}: would be overwritten, as {path.name} is not beside it; choose another folder")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / ".collect.lock", timeout=0), closing(sqlite3.connect(path)) as database:
            [version] = database.execute("PRAGMA user_version").fetchone()
            if version > _VERSION:
                raise UserError(f"{path}: written by a newer plato2; upgrade to go on with it")
            if version == 0:
                database.executescript(_SCHEMA)
            yield Ledger(folder, database)
    except Timeout:
        raise UserError(f"{folder}: another `plato2 collect` is at work there; wait for it") from None
    except sqlite3.DatabaseError as error:
        raise UserError(f"{path}: {error}; check the file and the disk") from None
