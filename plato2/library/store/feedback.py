"""The tables that hold what a library has learnt from use, and its chats."""

import sqlite3
import zlib

KEEP_DAYS = 30  # for which a new library keeps the messages that came with ratings

# `feedback` and `feedback_conversations` are what callers said. The other tables are sums over them, so that a
# suggestion never reads the events.
FEEDBACK_SCHEMA = """
CREATE TABLE feedback_conversations (number INTEGER PRIMARY KEY, time TEXT NOT NULL, turns TEXT NOT NULL);
CREATE TABLE feedback (
    number INTEGER PRIMARY KEY, key TEXT UNIQUE, conversation INTEGER NOT NULL, position INTEGER NOT NULL,
    row INTEGER NOT NULL, rating INTEGER NOT NULL
);
CREATE TABLE feedback_memes (row INTEGER PRIMARY KEY, revision INTEGER NOT NULL, sums BLOB NOT NULL);
CREATE INDEX feedback_by_revision ON feedback_memes (revision);
CREATE TABLE feedback_terms (
    term TEXT NOT NULL, row INTEGER NOT NULL, weight REAL NOT NULL, PRIMARY KEY (term, row)
) WITHOUT ROWID;
CREATE TABLE feedback_totals (name TEXT PRIMARY KEY, value BLOB NOT NULL)
"""

# `chat` says where a message or a rating came from, and `scope` whose sums it went into. Each is empty for the owner.
# `settled` is the part of a weight that came from ratings of format 2, which have no `term` to be found by.
_ADDED_IN_FORMAT_3 = """
CREATE TABLE chats (id TEXT PRIMARY KEY, settings TEXT NOT NULL, active TEXT NOT NULL) WITHOUT ROWID;
ALTER TABLE feedback_conversations ADD COLUMN chat TEXT NOT NULL DEFAULT '';
CREATE INDEX conversations_by_chat ON feedback_conversations (chat);
CREATE INDEX conversations_by_time ON feedback_conversations (time);
ALTER TABLE feedback ADD COLUMN chat TEXT NOT NULL DEFAULT '';
ALTER TABLE feedback ADD COLUMN scope TEXT NOT NULL DEFAULT '';
ALTER TABLE feedback ADD COLUMN term TEXT NOT NULL DEFAULT '';
CREATE INDEX feedback_by_chat ON feedback (chat, rating);
CREATE INDEX feedback_by_meme ON feedback (row, scope, term);
CREATE INDEX feedback_by_conversation ON feedback (conversation);
CREATE TABLE lessons (scope TEXT PRIMARY KEY, encoder TEXT NOT NULL, counts BLOB NOT NULL, occasions BLOB NOT NULL);
CREATE TABLE lesson_memes (
    scope TEXT NOT NULL, row INTEGER NOT NULL, revision INTEGER NOT NULL, packed INTEGER NOT NULL, sums BLOB NOT NULL,
    UNIQUE (scope, row)
);
CREATE INDEX lessons_by_revision ON lesson_memes (scope, revision, row);
CREATE TABLE lesson_terms (
    scope TEXT NOT NULL, term TEXT NOT NULL, row INTEGER NOT NULL, weight REAL NOT NULL, settled REAL NOT NULL,
    PRIMARY KEY (scope, term, row)
) WITHOUT ROWID;
INSERT INTO lesson_memes SELECT '', row, revision, 0, sums FROM feedback_memes;
INSERT INTO lesson_terms SELECT '', term, row, weight, weight FROM feedback_terms;
DROP TABLE feedback_memes;
DROP TABLE feedback_terms;
DROP TABLE feedback_totals
"""


def upgrade_feedback(db: sqlite3.Connection, new: bool) -> None:
    """From format 2 to 3, inside the migration's transaction. What was learnt becomes the owner's."""
    totals = dict(map(tuple, db.execute("SELECT name, value FROM feedback_totals")))
    for statement in _ADDED_IN_FORMAT_3.split(";"):
        db.execute(statement)
    if totals:
        values = totals["encoder"].decode(), zlib.compress(totals["counts"]), totals["occasions"]
        db.execute("INSERT INTO lessons VALUES ('', ?, ?, ?)", values)
    if new:  # the owner of an older library was told that its messages stay
        db.execute("INSERT INTO settings VALUES ('keep_days', ?)", [str(KEEP_DAYS)])
