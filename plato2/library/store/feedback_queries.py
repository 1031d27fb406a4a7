"""Reading and writing the tables of `feedback.py`. Whatever writes is to be called inside a transaction."""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta, timezone
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from plato2.errors import UserError
from plato2.library.store.database import Database
from plato2.library.store.rows import Rows, among, pages

OWNER = ""  # in place of a chat's id
MAX_CHATS = 10_000  # that have anything stored

_LESSON_TABLES = ("lessons", "lesson_memes", "lesson_terms")
_EVENT = "feedback.number, conversation, position, row, rating, key IS NOT NULL, scope, term"

StoredTurns = list[dict[str, Any]]


class TooManyChats(UserError):
    """The library holds `MAX_CHATS` already."""


class Event(NamedTuple):
    """A rating as it is stored."""

    number: int
    conversation: int  # 0 once its messages have expired
    position: int  # of the turn that the meme went with
    row: int
    rating: int
    logged: bool
    scope: str
    term: str


def time_ago(days: float = 0) -> str:
    return (datetime.now(timezone.utc) - timedelta(days)).isoformat(timespec="seconds")


class FeedbackTables:
    """The chats, and the ratings and messages that came from each. Where `chat` may be `None`, that means all."""

    def __init__(self, database: Database) -> None:
        self._database, self._sql = database, database.sql

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """What it deletes or replaces is overwritten in the file, so that no message can be recovered from there."""
        with self._database.transaction():
            self._sql("PRAGMA secure_delete = ON")
            yield

    def lessons(self, scope: str) -> "LessonTables":
        return LessonTables(self._database, scope)

    def scopes(self) -> list[str]:
        return [scope for (scope,) in self._sql("SELECT scope FROM lessons")]

    # Chats

    def chats(self) -> dict[str, str]:
        """By id, when each was last stored."""
        return dict(map(tuple, self._sql("SELECT id, active FROM chats")))

    def chat(self, chat: str) -> tuple[dict[str, Any], str | None]:
        """Its settings, and when it was last stored, if ever."""
        found = self._sql("SELECT settings, active FROM chats WHERE id = ?", chat)
        return (json.loads(found[0][0]), found[0][1]) if found else ({}, None)

    def put_chat(self, chat: str, settings: dict[str, Any]) -> None:
        if not self.chat(chat)[1] and self._database.value("SELECT count(*) FROM chats") >= MAX_CHATS:
            raise TooManyChats(f"the library holds its limit of {MAX_CHATS:,} chats; erase one that is not in use")
        self._sql("REPLACE INTO chats VALUES (?, ?, ?)", chat, json.dumps(settings), time_ago())

    # Ratings and their messages

    def has_key(self, chat: str, key: str) -> bool:
        """A use that the owner has learnt counts in every chat already."""
        return bool(self._sql("SELECT 1 FROM feedback WHERE key IN (?, ?)", key, _key_in(chat, key)))

    def keys(self, chat: str) -> set[str]:
        found = self._sql("SELECT chat, key FROM feedback WHERE chat IN ('', ?) AND key IS NOT NULL", chat)
        return {key.removeprefix(_key_in(own, "")) for own, key in found}

    def add_conversation(self, chat: str, turns: StoredTurns) -> int:
        self._sql("INSERT INTO feedback_conversations VALUES (NULL, ?, ?, ?)", time_ago(), _as_text(turns), chat)
        return self._database.value("SELECT last_insert_rowid()")

    def add_event(self, chat: str, key: str | None, event: Event) -> None:
        values = event.conversation, event.position, event.row, event.rating, chat, event.scope, event.term
        self._sql("INSERT INTO feedback VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", key and _key_in(chat, key), *values)

    def last_rating(self, chat: str, turns: StoredTurns, row: int) -> Event | None:
        """The latest that a caller in this chat gave of this meme for these very messages."""
        found = self._sql(
            f"SELECT {_EVENT} FROM feedback INDEXED BY feedback_by_meme "
            "JOIN feedback_conversations AS said ON said.number = conversation "
            "WHERE row = ?1 AND scope IN ('', ?2) AND feedback.chat = ?2 AND key IS NULL AND term != '' AND turns = ?3 "
            "ORDER BY feedback.number DESC LIMIT 1",
            *(row, chat, _as_text(turns)),
        )
        return Event(*found[0]) if found else None

    def delete_event(self, event: Event) -> None:
        """With its messages, unless another rating needs them."""
        self._sql("DELETE FROM feedback WHERE number = ?", event.number)
        if not self._sql("SELECT 1 FROM feedback WHERE conversation = ? LIMIT 1", event.conversation):
            self._sql("DELETE FROM feedback_conversations WHERE number = ?", event.conversation)

    def counts(self, chat: str | None = None) -> dict[str, int]:
        where, values = _matching(chat=chat)
        counted = {
            "conversations": f"feedback_conversations WHERE {where}",
            "suited": f"feedback WHERE {where} AND rating > 0",
            "unsuited": f"feedback WHERE {where} AND rating < 0",
        }
        return {name: self._database.value(f"SELECT count(*) FROM {rows}", *values) for name, rows in counted.items()}

    def conversations(
        self, chat: str | None = None, scope: str | None = None
    ) -> Iterator[tuple[StoredTurns, list[Event]]]:
        """Those that have not expired, the oldest first, each with its ratings."""
        where, values = _matching(chat=chat, scope=scope)
        query = f"SELECT {_EVENT} FROM feedback WHERE {where} AND conversation > 0 ORDER BY conversation, number"
        events = (Event(*event) for event in self._sql(query, *values))
        for number, own in groupby(events, lambda event: event.conversation):
            if turns := self._database.value("SELECT turns FROM feedback_conversations WHERE number = ?", number):
                yield json.loads(turns), list(own)

    def erase(self, chat: str | None = None) -> None:
        """Ratings, messages and lessons. Settings stay."""
        for table in ("feedback", "feedback_conversations", *_LESSON_TABLES):
            where, values = _matching(scope=chat) if table in _LESSON_TABLES else _matching(chat=chat)
            self._sql(f"DELETE FROM {table} WHERE {where}", *values)
        where, values = _matching(id=chat)
        self._sql(f"DELETE FROM chats WHERE {where} AND settings = '{{}}'", *values)

    # Expiry

    @property
    def keep_days(self) -> int:
        """0 keeps messages for good."""
        return self._database.setting("keep_days") or 0

    def set_keep_days(self, days: int) -> None:
        self._database.set("keep_days", days)

    def expire(self) -> None:
        """Delete the messages that are past their time. It takes a transaction itself, if there are any."""
        old, before = "SELECT number FROM feedback_conversations WHERE time < ?", time_ago(days := self.keep_days)
        if days and self._sql(f"{old} LIMIT 1", before):
            with self.transaction():
                self._sql(f"UPDATE feedback SET conversation = 0 WHERE conversation IN ({old})", before)
                self._sql("DELETE FROM feedback_conversations WHERE time < ?", before)


class LessonTables:
    """The sums of one scope: the owner's, or a chat's."""

    def __init__(self, database: Database, scope: str) -> None:
        self._database, self._sql, self.scope = database, database.sql, scope

    def totals(self) -> tuple[str, np.ndarray, np.ndarray] | None:
        """The encoder's identity, the counts and the occasions, if anything was learnt."""
        if not (found := self._sql("SELECT encoder, counts, occasions FROM lessons WHERE scope = ?", self.scope)):
            return None
        encoder, counts, occasions = found[0]
        return encoder, np.frombuffer(zlib.decompress(counts), "<f4"), np.frombuffer(occasions, "<f4")

    def put_totals(self, encoder: str, counts: np.ndarray, occasions: np.ndarray) -> None:
        blobs = zlib.compress(counts.astype("<f4").tobytes(), 1), occasions.astype("<f4").tobytes()
        self._sql("REPLACE INTO lessons VALUES (?, ?, ?, ?)", self.scope, encoder, *blobs)

    def sums(self, rows: Rows) -> dict[int, np.ndarray]:
        query = "SELECT row, packed, sums FROM lesson_memes WHERE scope = ? AND "
        return {
            row: np.frombuffer(zlib.decompress(sums), "<f2").astype("f4") if packed else np.frombuffer(sums, "<f4")
            for page in pages(rows)
            for row, packed, sums in self._sql(query + among(page), self.scope)
        }

    def put_sums(self, row: int, sums: np.ndarray, packed: bool) -> None:
        """`packed` keeps three digits, in a quarter of the space."""
        blob = zlib.compress(sums.astype("<f2").tobytes(), 1) if packed else sums.astype("<f4").tobytes()
        revision = "(SELECT 1 + coalesce(max(revision), 0) FROM lesson_memes WHERE scope = ?1)"
        self._sql(f"REPLACE INTO lesson_memes VALUES (?1, ?2, {revision}, ?3, ?4)", self.scope, row, packed, blob)

    def delete_sums(self, row: int | None = None) -> None:
        where, values = _matching(scope=self.scope, row=row)
        self._sql(f"DELETE FROM lesson_memes WHERE {where}", *values)

    def lately_rated(self, limit: int = -1) -> np.ndarray:
        query = "SELECT row FROM lesson_memes WHERE scope = ? ORDER BY revision DESC LIMIT ?"
        return self._database.numbers(query, self.scope, limit)

    def term_weights(self, term: str, limit: int) -> dict[int, float]:
        """By row, the heaviest first."""
        query = "SELECT row, weight FROM lesson_terms WHERE scope = ? AND term = ? ORDER BY abs(weight) DESC LIMIT ?"
        return dict(map(tuple, self._sql(query, self.scope, term, limit)))

    def move_term_weight(self, term: str, row: int, target: float, step: float) -> None:
        """Move a weight, which starts at 0, by the share `step` of its way to `target`."""
        self._sql(
            "INSERT INTO lesson_terms VALUES (?1, ?2, ?3, ?4 * ?5, 0) "
            "ON CONFLICT (scope, term, row) DO UPDATE SET weight = weight + ?5 * (?4 - weight)",
            *(self.scope, term, row, target, step),
        )

    def reset_term_weight(self, term: str, row: int) -> list[Event]:
        """Gives the ratings that must then move it again, in order."""
        where, values = _matching(scope=self.scope, term=term, row=row)
        self._sql(f"UPDATE lesson_terms SET weight = settled WHERE {where}", *values)
        self._sql(f"DELETE FROM lesson_terms WHERE {where} AND settled = 0", *values)
        query = f"SELECT {_EVENT} FROM feedback WHERE {where} ORDER BY number"
        return [Event(*event) for event in self._sql(query, *values)]

    def hand_over(self, row: int, scope: str, heir: int) -> list[str]:
        """Give a meme's ratings and weights to the row `heir` of `scope`. Gives the terms whose weights to reset."""
        where, values = _matching(scope=self.scope, row=row)
        terms = self._sql(f"SELECT term, settled FROM lesson_terms WHERE {where}", *values)
        for term, settled in terms:
            self._sql(
                "INSERT INTO lesson_terms VALUES (?1, ?2, ?3, ?4, ?4) "
                "ON CONFLICT (scope, term, row) DO UPDATE SET settled = max(-1, min(1, settled + ?4))",
                *(scope, term, heir, settled),
            )
        self._sql(f"DELETE FROM lesson_terms WHERE {where}", *values)
        self._sql(f"UPDATE feedback SET scope = ?, row = ? WHERE {where}", scope, heir, *values)
        return [term for term, _ in terms]

    def delete(self) -> None:
        for table in _LESSON_TABLES:
            self._sql(f"DELETE FROM {table} WHERE scope = ?", self.scope)


def _matching(**columns: object) -> tuple[str, list[object]]:
    """An SQL condition on the columns that are not `None`, and its values."""
    given = {name: value for name, value in columns.items() if value is not None}
    return " AND ".join(f"{name} = ?" for name in given) or "1", list(given.values())


def _key_in(chat: str, key: str) -> str:
    return f"{json.dumps(chat)}{key}" if chat else key


def _as_text(turns: StoredTurns) -> str:
    return json.dumps(turns, ensure_ascii=False)
