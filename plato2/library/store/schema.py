"""The tables of a library, and bringing an older one up to date. That needs no model and opens no image."""

import json
import sqlite3

from plato2.library import word_matching
from plato2.library.store.feedback import FEEDBACK_SCHEMA, upgrade_feedback
from plato2.library.store.record import UNKNOWN_TABLE, Record, imported_key
from plato2.system.progress import track

FORMAT = 3
APPLICATION = int.from_bytes(b"plt2", "big")
_PAGE = 2000
_FIELDS_1 = ("title", "text", "description", "tags", "collection", "label", "date", "account", "post_id", "post_text")

# A row is never deleted, so its number can index a matrix. The fields hold `given` over `found`, for queries.
FORMAT_1 = f"""
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE entries (
    row INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, path TEXT NOT NULL, hash TEXT NOT NULL, stamp TEXT NOT NULL,
    missing INTEGER NOT NULL, removed INTEGER NOT NULL, fault TEXT NOT NULL, todo INTEGER NOT NULL, doubt REAL,
    shown INTEGER NOT NULL, labelled INTEGER NOT NULL, revision INTEGER NOT NULL,
    {", ".join(f"{name} TEXT NOT NULL COLLATE NOCASE" for name in _FIELDS_1)},
    spelling TEXT NOT NULL, found TEXT NOT NULL, given TEXT NOT NULL, imported TEXT NOT NULL
);
CREATE INDEX by_path ON entries (path);
CREATE INDEX by_hash ON entries (hash);
CREATE INDEX by_revision ON entries (revision, shown);
CREATE INDEX by_facet ON entries (collection, label, account, date, tags) WHERE shown;
CREATE INDEX by_doubt ON entries (doubt) WHERE shown AND NOT labelled;
CREATE INDEX unfinished ON entries (row) WHERE todo;
CREATE TABLE fingerprint (row INTEGER PRIMARY KEY, vector BLOB NOT NULL);
CREATE TABLE meaning (row INTEGER PRIMARY KEY, vector BLOB NOT NULL);
CREATE TABLE picture (row INTEGER PRIMARY KEY, vector BLOB NOT NULL);
CREATE VIRTUAL TABLE terms USING fts5 (body, tokenize='porter ascii', detail=none, columnsize=0);
PRAGMA application_id = {APPLICATION}
"""

# `former_values` has a checksum of what a field held before revision `until`, to recognise an outdated export.
# `commits` has a random token for each recent transaction, to recognise that another file has taken this one's place.
ADDED_IN_FORMAT_2 = f"""
ALTER TABLE entries ADD COLUMN media TEXT NOT NULL DEFAULT 'null';
ALTER TABLE entries ADD COLUMN file_name TEXT NOT NULL DEFAULT '';
CREATE INDEX removed_entries ON entries (row) WHERE removed;
CREATE INDEX without_media ON entries (row) WHERE media = 'null';
CREATE TABLE on_white (row INTEGER PRIMARY KEY, vector BLOB NOT NULL);
CREATE TABLE on_black (row INTEGER PRIMARY KEY, vector BLOB NOT NULL);
CREATE TABLE former_values (
    row INTEGER NOT NULL, field TEXT NOT NULL, until INTEGER NOT NULL, checksum INTEGER NOT NULL,
    PRIMARY KEY (row, field, until)
) WITHOUT ROWID;
CREATE TABLE commits (number INTEGER PRIMARY KEY, token INTEGER NOT NULL);
INSERT INTO commits (token) VALUES (random());
{FEEDBACK_SCHEMA};
PRAGMA user_version = 2
"""

ADDED_IN_FORMAT_3 = """
ALTER TABLE entries ADD COLUMN acts TEXT NOT NULL DEFAULT '';
ALTER TABLE entries ADD COLUMN content_rating TEXT NOT NULL DEFAULT '';
ALTER TABLE entries ADD COLUMN described TEXT NOT NULL DEFAULT '{}';
ALTER TABLE entries ADD COLUMN chat TEXT NOT NULL DEFAULT '';
ALTER TABLE entries ADD COLUMN approved INTEGER NOT NULL DEFAULT 1;
CREATE INDEX by_rating ON entries (content_rating, approved, acts) WHERE shown;
CREATE INDEX unapproved ON entries (chat) WHERE NOT approved;
CREATE TABLE acts (row INTEGER PRIMARY KEY, vector BLOB NOT NULL);
UPDATE settings SET value = replace(value, '"source": "builtin-1"', '"source": "builtin"') WHERE name = 'models';
PRAGMA user_version = 3
"""


def stored_format(db: sqlite3.Connection) -> int:
    return db.execute("PRAGMA user_version").fetchone()[0]


def migrate(db: sqlite3.Connection, home: str) -> None:
    """In one transaction. An empty file becomes an empty library, made in the folder `home`."""
    with db:
        if not db.in_transaction:
            db.execute("BEGIN IMMEDIATE")  # before the format is read, as another program may have come first
        if new := not db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
            _run(db, FORMAT_1)
            db.execute("INSERT INTO settings VALUES ('home', ?)", [json.dumps(home)])
        if stored_format(db) < 2:
            _run(db, ADDED_IN_FORMAT_2)
            _rewrite_entries(db)
        if stored_format(db) < 3:
            _run(db, ADDED_IN_FORMAT_3)
            upgrade_feedback(db, new)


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
