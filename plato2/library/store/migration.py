"""Bringing a library to the current format. It needs no model, opens no image, and marks nothing to do again."""

import json
import sqlite3

from plato2.library import word_matching
from plato2.library.store.record import UNKNOWN_TABLE, Record, imported_key
from plato2.library.store.schema import ADDED_IN_FORMAT_2, ADDED_IN_FORMAT_3, FORMAT_1
from plato2.system.progress import track

_PAGE = 2000


def stored_format(db: sqlite3.Connection) -> int:
    return db.execute("PRAGMA user_version").fetchone()[0]


def migrate(db: sqlite3.Connection, home: str) -> None:
    """In one transaction. An empty file becomes an empty library, made in the folder `home`."""
    with db:
        db.execute("BEGIN IMMEDIATE")  # before the format is read, as another program may have come first
        if not db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
            _run(db, FORMAT_1)
            db.execute("INSERT INTO settings VALUES ('home', ?)", [json.dumps(home)])
        if stored_format(db) < 2:
            _run(db, ADDED_IN_FORMAT_2)
            _rewrite_entries(db)
        if stored_format(db) < 3:
            _run(db, ADDED_IN_FORMAT_3)


def _run(db: sqlite3.Connection, statements: str) -> None:
    for statement in statements.split(";"):  # `executescript` would commit
        db.execute(statement)


def _rewrite_entries(db: sqlite3.Connection) -> None:
    """Format 2 spells traditional characters as simplified and emoji as words, and knows which table said what."""
    db.execute("DELETE FROM terms")
    last = db.execute("SELECT max(row) FROM entries").fetchone()[0] or 0
    starts = range(1, last + 1, _PAGE)
    for start in track(starts, "Upgrading the library") if len(starts) > 1 else starts:
        query = "SELECT row, spelling, found, given, imported FROM entries WHERE row >= ? AND row < ?"
        for row, former, found, given, imported in db.execute(query, [start, start + _PAGE]).fetchall():
            spelt = Record("", "", "", "", found=json.loads(found), given=json.loads(given)).spelling
            db.execute("INSERT INTO terms (rowid, body) VALUES (?, ?)", [row, " ".join(word_matching.terms(spelt))])
            if (said := json.loads(imported)) or spelt != former:
                keys = {imported_key(name, UNKNOWN_TABLE): value for name, value in said.items()}
                if "collection" in said:  # it may as well have come from the command line
                    keys["collection"] = said["collection"]
                values = [spelt, json.dumps(keys, ensure_ascii=False), row]
                db.execute("UPDATE entries SET spelling = ?, imported = ? WHERE row = ?", values)
