"""The tables that hold what a library has learnt from use."""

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
