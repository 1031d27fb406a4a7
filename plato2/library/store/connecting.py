"""Opening a library's file, and putting SQLite's failures into words."""

import json
import logging
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from plato2.errors import UserError
from plato2.library import word_matching
from plato2.library.store.schema import APPLICATION, FORMAT, migrate, stored_format
from plato2.storage.files import atomic, delete_abandoned

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 120
_MIGRATION_PATIENCE_SECONDS = 3
_EXAMINED_BYTES = 16 * 1024**2
_RESTORE = "restore a copy, or index into a new library"
_CURES = {
    "full": "free some space and run this again; nothing is lost",
    "I/O": "check the disk and its free space, and run this again",
    "readonly": "make the library and its folder writable, or work on a copy",
    "unable to open": "check that its folder exists and that you may write there",
    "locked": "another program is holding it; try again when that has finished",
    "not a database": "give a file made by `plato2 index`",
    "malformed": _RESTORE,
    "decode to UTF-8": _RESTORE,
}


class ReadOnly(UserError):
    """The library's file, or its folder, cannot be written."""


def connect(path: Path, create: bool = False, to_write: bool = False) -> tuple[sqlite3.Connection, bool]:
    """A connection to a library in today's format, and whether that is only a temporary copy.

    An older file is migrated. If it cannot be written, a copy is, unless the connection is wanted `to_write`.
    """
    with explaining(path), ExitStack() as on_failure:
        db = on_failure.enter_context(closing(_open(str(path))))
        with explaining(path, db):
            if create and not db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                migrate(db, str(path.parent))
            if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION:
                raise UserError(f"{path}: not a library; give a file made by `plato2 index`")
            if (stored := stored_format(db)) > FORMAT:
                raise UserError(f"{path}: has format {stored} and this plato2 reads up to {FORMAT}; upgrade plato2")
            if stored < FORMAT:
                try:
                    set_patience(db, PATIENCE_SECONDS if to_write else _MIGRATION_PATIENCE_SECONDS)
                    _upgrade(db, path)
                except (sqlite3.OperationalError, OSError) as error:
                    if to_write:
                        raise
                    log.info("%s: stays in format %d (%s); reading an upgraded temporary copy", path, stored, error)
                    return migrated_copy(db, path), True
                finally:
                    set_patience(db, PATIENCE_SECONDS)
        on_failure.pop_all()
        return db, False


def _upgrade(db: sqlite3.Connection, path: Path) -> None:
    with db:
        db.execute("BEGIN IMMEDIATE")  # no other program writes between the copy and the upgrade
        if (stored := stored_format(db)) == FORMAT:  # another program came first
            return
        db.execute(f"PRAGMA user_version = {stored}")  # a file that cannot be written needs no copy
        kept = path.with_name(f"{path.name}.format-{stored}")
        delete_abandoned(path.parent, kept.suffix)
        with atomic(kept) as scratch:
            copy_file(path, scratch)
        migrate(db, str(path.parent))
    log.info("%s: upgraded to format %d; %s is a copy of it as it was", path, FORMAT, kept)


def copy_file(path: Path, to: Path) -> None:
    """A library's file as its last commit left it, for no more readers than it has itself."""
    to.touch(mode=path.stat().st_mode & 0o666 | 0o600)
    with closing(_open(str(path))) as source, closing(_open(str(to))) as copy:
        source.backup(copy)


def peek(path: Path, setting: str, files: bool = False) -> tuple[Any, list[sqlite3.Row]]:
    """A setting and, with `files`, the entries' paths and hashes, from a library of any format, not upgrading it."""
    with suppress(sqlite3.DatabaseError, ValueError), closing(_open(str(path))) as db:
        [value] = db.execute("SELECT value FROM settings WHERE name = ?", [setting]).fetchone() or ["null"]
        return json.loads(value), db.execute(
            "SELECT path, hash FROM entries WHERE NOT missing AND ?", [files]
        ).fetchall()
    return None, []


def _open(name: str) -> sqlite3.Connection:
    db = sqlite3.connect(name, PATIENCE_SECONDS, isolation_level=None, check_same_thread=False)
    db.row_factory = sqlite3.Row
    db.create_function("fold", 1, word_matching.fold, deterministic=True)
    db.execute("PRAGMA trusted_schema = OFF")
    return db


def migrated_copy(db: sqlite3.Connection, path: Path) -> sqlite3.Connection:
    copy = _open("")  # SQLite's name for a file that vanishes when it is closed
    db.backup(copy)
    migrate(copy, str(path.parent))
    copy.execute("PRAGMA query_only = ON")
    return copy


def set_patience(db: sqlite3.Connection, seconds: float) -> None:
    """How long a statement waits for another program's lock."""
    db.execute(f"PRAGMA busy_timeout = {round(1000 * seconds)}")


@contextmanager
def explaining(path: Path, db: sqlite3.Connection | None = None) -> Iterator[None]:
    """Turns a failure that the user can mend into a `UserError`. With `db`, the file is examined after any other."""
    try:
        yield
    except (sqlite3.DatabaseError, LookupError, ValueError, TypeError, AttributeError) as error:
        signs = _CURES.items() if isinstance(error, sqlite3.DatabaseError) else ()
        cure = next((cure for sign, cure in signs if sign in str(error)), None)
        if cure == _RESTORE or (db and not cure and is_damaged(db)):
            raise UserError(f"{path}: the library's file is damaged; {_RESTORE}") from None
        if cure:
            raise (ReadOnly if "readonly" in str(error) else UserError)(f"{path}: {error}; {cure}") from None
        raise


def warn_if_damaged(path: Path, db: sqlite3.Connection) -> None:
    """Some damage only hides entries, and fails no query. A large file would take too long to examine."""
    if path.stat().st_size <= _EXAMINED_BYTES and is_damaged(db):
        log.warning("%s: the library's file is damaged, so entries may be missing; %s", path, _RESTORE)


def is_damaged(db: sqlite3.Connection) -> bool:
    """Reads the whole file. SQLite checks its own structure, but not what the cells hold, nor the full-text index."""
    try:
        if db.execute("PRAGMA integrity_check(1)").fetchone()[0] != "ok":
            return True
        for table in ("settings", "entries"):
            for row in db.execute(f"SELECT * FROM {table}"):
                if any(isinstance(cell, str) and "\0" in cell for cell in row):  # none is ever stored
                    return True
        db.execute("SELECT rowid FROM terms WHERE terms MATCH 'a*'").fetchall()
    except sqlite3.ProgrammingError:  # such as a closed connection
        return False
    except sqlite3.DatabaseError as error:
        return not any(sign in str(error) for sign in ("locked", "readonly"))
    return False
