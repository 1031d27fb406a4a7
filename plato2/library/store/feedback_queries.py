"""Reading and writing the tables of `feedback.py`."""

import json
from collections.abc import Iterator
from datetime import datetime, timezone
from typing import Any

import numpy as np

from plato2.library.store.database import Database
from plato2.library.store.rows import Rows, among, pages

_TABLES = ("feedback", "feedback_conversations", "feedback_memes", "feedback_terms", "feedback_totals")

StoredTurns = list[dict[str, Any]]
StoredRating = tuple[int, int, int]  # the turn's position, the meme's row, and 1 or -1


class FeedbackTables:
    """Whatever writes is to be called inside a transaction."""

    def __init__(self, database: Database) -> None:
        self._database, self._sql = database, database.sql

    # Events

    def has_key(self, key: str) -> bool:
        return bool(self._sql("SELECT 1 FROM feedback WHERE key = ?", key))

    def add_conversation(self, turns: StoredTurns) -> int:
        now = datetime.now(timezone.utc).isoformat(timespec="seconds")
        self._sql("INSERT INTO feedback_conversations VALUES (NULL, ?, ?)", now, json.dumps(turns, ensure_ascii=False))
        return self._database.value("SELECT last_insert_rowid()")

    def add_event(self, key: str | None, conversation: int, rating: StoredRating) -> None:
        self._sql("INSERT INTO feedback VALUES (NULL, ?, ?, ?, ?, ?)", key, conversation, *rating)

    def counts(self) -> dict[str, int]:
        return {
            "conversations": self._database.value("SELECT count(*) FROM feedback_conversations"),
            "suited": self._database.value("SELECT count(*) FROM feedback WHERE rating > 0"),
            "unsuited": self._database.value("SELECT count(*) FROM feedback WHERE rating < 0"),
        }

    def conversations(self) -> Iterator[tuple[StoredTurns, list[StoredRating]]]:
        """The oldest first."""
        ratings: dict[int, list[StoredRating]] = {}
        for number, *rating in self._sql("SELECT conversation, position, row, rating FROM feedback ORDER BY number"):
            ratings.setdefault(number, []).append(tuple(rating))
        for number, own in ratings.items():
            if turns := self._database.value("SELECT turns FROM feedback_conversations WHERE number = ?", number):
                yield json.loads(turns), own

    def erase(self) -> None:
        """Everything, overwritten in the file so that no message can be recovered from it."""
        self._sql("PRAGMA secure_delete = ON")
        for table in _TABLES:
            self._sql(f"DELETE FROM {table}")

    # Sums

    def totals(self) -> dict[str, bytes]:
        return dict(map(tuple, self._sql("SELECT name, value FROM feedback_totals")))

    def put_total(self, name: str, value: bytes) -> None:
        self._sql("REPLACE INTO feedback_totals VALUES (?, ?)", name, value)

    def sums(self, rows: Rows) -> dict[int, np.ndarray]:
        statements = (f"SELECT row, sums FROM feedback_memes WHERE {among(page)}" for page in pages(rows))
        return {row: np.frombuffer(sums, "<f4") for statement in statements for row, sums in self._sql(statement)}

    def put_sums(self, row: int, sums: np.ndarray) -> None:
        revision = "(SELECT 1 + coalesce(max(revision), 0) FROM feedback_memes)"
        self._sql(f"REPLACE INTO feedback_memes VALUES (?, {revision}, ?)", row, sums.astype("<f4").tobytes())

    def delete_sums(self) -> None:
        self._sql("DELETE FROM feedback_memes")

    def lately_rated(self, limit: int) -> np.ndarray:
        return self._database.numbers("SELECT row FROM feedback_memes ORDER BY revision DESC LIMIT ?", limit)

    def term_weights(self, term: str, limit: int) -> dict[int, float]:
        """By row, the heaviest first."""
        query = "SELECT row, weight FROM feedback_terms WHERE term = ? ORDER BY abs(weight) DESC LIMIT ?"
        return dict(map(tuple, self._sql(query, term, limit)))

    def move_term_weight(self, term: str, row: int, target: float, step: float) -> None:
        """Move a weight, which starts at 0, by the share `step` of its way to `target`."""
        self._sql(
            "INSERT INTO feedback_terms VALUES (?1, ?2, ?3 * ?4) "
            "ON CONFLICT (term, row) DO UPDATE SET weight = weight + ?4 * (?3 - weight)",
            *(term, row, target, step),
        )
