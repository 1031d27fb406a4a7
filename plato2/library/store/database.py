"""The connection to a library's file: transactions, settings, and how paths are stored."""

import json
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from os.path import join, normpath
from pathlib import Path
from typing import Any

import numpy as np

from plato2.errors import UserError
from plato2.library.store.connecting import (
    PATIENCE_SECONDS,
    ReadOnly,
    connect,
    copy_file,
    explaining,
    is_damaged,
    migrated_copy,
    set_patience,
    warn_if_damaged,
)

_TRY_SECONDS, _PAUSE_SECONDS = 0.01, 0.04
_COMMITS_KEPT = 10_000


class Database:
    """One connection, which threads take in turn. It follows the file's name, should another file come to bear it.

    Transactions are short and use a rollback journal: unlike a write-ahead log, it leaves a single file, which also
    opens in a read-only folder.
    """

    def __init__(self, path: Path, create: bool = False) -> None:
        if path.is_dir():
            raise UserError(f"{path}: is a folder, and a library is a file; make one with `plato2 index FOLDER FILE`")
        if not (create or path.exists()):
            raise UserError(f"{path}: no such library; make one with `plato2 index FOLDER {path}`")
        self.path = path.resolve()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.uploads = self.path.with_name(f"{self.path.name}.uploads")
        self._folder = str(self.path.parent)
        self._lock = threading.RLock()
        self._generation, self._closed = 0, False
        self._connect(create)
        self._note_history()
        warn_if_damaged(self.path, self._db)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._db.close()

    def is_damaged(self) -> bool:
        with self._locked():
            return is_damaged(self._db)

    def copy_to(self, file: Path, uploads: Path) -> None:
        """The copy looks for its uploads in `uploads`, which is beside it, and for other images where they are now."""
        query = "SELECT path FROM entries WHERE shown AND path NOT LIKE '/%' AND path NOT LIKE '%.uploads/%' LIMIT 1"
        sample = self.value(query)
        home = self._folder if sample and Path(self._folder, sample).exists() else self._home
        with explaining(file):
            copy_file(self.path, file)
            with closing(sqlite3.connect(file)) as copy, copy:
                copy.execute("UPDATE settings SET value = ? WHERE name = 'home'", [json.dumps(home)])
                copy.execute("DELETE FROM settings WHERE name = 'served folder'")
                copy.execute(
                    "UPDATE entries SET path = ?2 || substr(path, length(?1) + 1) WHERE instr(path, ?1) = 1",
                    [f"{self.uploads.name}/", f"{uploads.name}/"],
                )

    # Following the file

    @property
    def generation(self) -> int:
        """Grows when the file is replaced, as by a backup. What was read from it before no longer holds."""
        with self._locked():
            return self._generation

    def _file_state(self) -> tuple[int, ...] | None:
        try:
            status = self.path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def _connect(self, create: bool = False, to_write: bool = False) -> None:
        before = self._file_state()
        self._db, self.is_copy = connect(self.path, create, to_write)
        self._state = self._file_state() if self.is_copy else before  # a failed migration may have touched the file

    def _reconnect(self, to_write: bool = False) -> None:
        """An open connection would go on reading a replaced file, or its cached pages of an overwritten one."""
        former = self._db
        self._connect(to_write=to_write)
        former.close()
        with explaining(self.path, self._db):
            query = "SELECT 1 FROM commits WHERE number = ? AND token = ?"
            if not self._db.execute(
                query, self._last_commit
            ).fetchall():  # another history, or an earlier point of ours
                self._generation += 1
        self._note_history()

    def _note_history(self) -> None:
        with explaining(self.path, self._db):
            self._last_commit = self._newest_commit()
            home = self._db.execute("SELECT value FROM settings WHERE name = 'home'").fetchall()
            self._home = json.loads(home[0][0])

    def _newest_commit(self) -> tuple[int, int]:
        return tuple(self._db.execute("SELECT max(number), token FROM commits").fetchone())

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with self._lock:
            if not (self._closed or self._db.in_transaction) and self._file_state() not in (None, self._state):
                self._reconnect()
            with explaining(self.path, self._db):
                yield

    @contextmanager
    def suspecting_damage(self) -> Iterator[None]:
        """Around code that takes rows apart: a damaged file can give missing or garbled rows with no error."""
        try:
            yield
        except UserError:
            raise
        except Exception:
            with self._locked():
                raise

    # Reading and writing

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Inside another, it is a part of that one. While it waits for another program, other threads go on reading."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            with self._locked():
                if self._db.in_transaction:
                    yield
                    return
                if self.is_copy:
                    self._reconnect(to_write=True)
                if self._begin(last_try=time.monotonic() > deadline):
                    with self._committing():
                        yield
                    return
            time.sleep(_PAUSE_SECONDS)

    @contextmanager
    def transaction_or_copy(self) -> Iterator[None]:
        """For results that can be computed again. If the file cannot be written, a temporary copy takes its place."""
        with ExitStack() as stack:
            if not self.is_copy:
                with suppress(ReadOnly), ExitStack() as attempt:
                    attempt.enter_context(self.transaction())
                    self.sql("UPDATE settings SET value = value WHERE name = 'home'")  # beginning alone may not tell
                    stack.push(attempt.pop_all())
            stack.enter_context(self._locked())
            if not self._db.in_transaction:
                if not self.is_copy:
                    with closing(self._db) as file:
                        self._db, self.is_copy = migrated_copy(file, self.path), True
                self._db.execute("PRAGMA query_only = OFF")
                stack.callback(self._db.execute, "PRAGMA query_only = ON")
                self._db.execute("BEGIN")
                stack.enter_context(self._committing())
            yield

    def _begin(self, last_try: bool) -> bool:
        set_patience(self._db, _TRY_SECONDS)
        try:
            self._db.execute("BEGIN EXCLUSIVE")  # fails during another program's long read, which a commit would await
            self._db.execute("ROLLBACK")
            self._db.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            if last_try or "locked" not in str(error):
                raise
        finally:
            set_patience(self._db, PATIENCE_SECONDS)
        return self._db.in_transaction

    @contextmanager
    def _committing(self) -> Iterator[None]:
        changes = self._db.total_changes
        with self._db:
            yield
            if self._db.total_changes != changes:
                self.sql("INSERT INTO commits (token) VALUES (random())")
                self.sql("DELETE FROM commits WHERE number <= last_insert_rowid() - ?", _COMMITS_KEPT)
            newest = self._newest_commit()
        self._last_commit, state = newest, self._file_state()
        if state and self._state and state[0] == self._state[0]:  # the same file still, so the change is our own
            self._state = state

    def sql(self, statement: str, *values: object) -> list[sqlite3.Row]:
        with self._locked():
            return self._db.execute(statement, values).fetchall()

    def value(self, statement: str, *values: object) -> Any:
        rows = self.sql(statement, *values)
        return rows[0][0] if rows else None

    def numbers(self, query: str, *values: object) -> np.ndarray:
        """The `row` column of a query. As one string, it crosses into Python several times faster."""
        return np.fromstring(self.value(f"SELECT group_concat(row) FROM ({query})", *values) or "", np.int64, sep=",")

    def setting(self, name: str) -> Any:
        with self.suspecting_damage():
            return json.loads(self.value("SELECT value FROM settings WHERE name = ?", name) or "null")

    def set(self, name: str, value: object) -> None:
        with self.transaction():
            self.sql("REPLACE INTO settings VALUES (?, ?)", name, json.dumps(value))

    def name(self, file: Path) -> str:
        """How an absolute path is stored: relative if it is under the library's folder, so that both can move."""
        return (file.relative_to(self.path.parent) if file.is_relative_to(self.path.parent) else file).as_posix()

    def file(self, name: str) -> str:
        beside = normpath(join(self._folder, name))  # noqa: PTH118 - pathlib would take half of a small search's time
        first, _, rest = name.partition("/")
        if first.endswith(".uploads") and first != self.uploads.name and (self.uploads / rest).exists():
            return str(self.uploads / rest)  # the library was renamed with its uploads, as when a backup is restored
        if self._home != self._folder and not Path(beside).exists() and Path(self._home, name).exists():
            return str(Path(self._home, name))  # the library has moved without its images
        return beside
