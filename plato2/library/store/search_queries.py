"""What searches read: the full-text index, names of places, spellings and vectors."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from plato2.library.store.database import Database
from plato2.library.store.rows import Rows, among, pages

Kind = Literal["fingerprint", "on_white", "on_black", "meaning", "picture", "acts"]


class SearchQueries(Database):
    def rows_with_terms(self, terms: Sequence[str], limit: int) -> np.ndarray:
        """The entries that have all of `terms`."""
        quoted = " ".join(f'"{term}"' for term in terms)  # so that none is an operator
        return self.numbers("SELECT rowid AS row FROM terms WHERE terms MATCH ? LIMIT ?", quoted, limit)

    def places(self, since: int) -> tuple[list[str], list[str]]:
        """The collections, and the folders with a final slash, of the entries that changed after a revision."""
        changed, values = ("revision > ?", [since]) if since else ("1", [])  # so that an index alone can answer
        queries = (
            f"SELECT DISTINCT collection FROM entries WHERE {changed if since else 'shown'}"
            " UNION SELECT collection FROM entries WHERE removed",
            f"SELECT DISTINCT rtrim(path, replace(path, '/', '')) FROM entries WHERE {changed}",
        )
        collections, folders = ([name for (name,) in self.sql(query, *values)] for query in queries)
        return collections, folders

    def rows_in_places(self, collections: Sequence[str], folders: Sequence[str]) -> np.ndarray:
        """The entries, removed ones too, of any of these collections or under any of these folders."""
        found = [
            self.numbers(f"SELECT row FROM entries WHERE {state} AND collection = ?", name)
            for name in collections
            for state in ("shown", "removed")
        ]
        under = "SELECT row FROM entries WHERE path >= ? AND path < ?"
        found += [self.numbers(under, folder, folder[:-1] + chr(ord("/") + 1)) for folder in folders]
        return np.unique(np.concatenate([np.zeros(0, np.int64), *found]))

    def mark(self) -> tuple[int, ...]:
        """The revision, and the number and token of the last commit."""
        query = "SELECT (SELECT coalesce(max(revision), 0) FROM entries), max(number), token FROM commits"
        return tuple(self.sql(query)[0])

    def has_passed(self, mark: Sequence[int]) -> bool:
        """Whether this file was once at that mark, as far as it remembers."""
        return bool(self.value("SELECT 1 FROM commits WHERE number = ? AND token = ?", *mark[1:]))

    def spellings(self, rows: Rows) -> list[str]:
        return self._texts("spelling", rows)

    def texts_read(self, rows: Rows) -> list[str]:
        """What OCR read in each, whatever a person has made of it since."""
        return self._texts("coalesce(json_extract(found, '$.text'), '')", rows)

    def _texts(self, expression: str, rows: Rows) -> list[str]:
        statements = (f"SELECT row, {expression} FROM entries WHERE {among(page)}" for page in pages(rows))
        stored = {row: text for statement in statements for row, text in self.sql(statement)}
        with self.suspecting_damage():
            return [stored[row] for row in map(int, rows)]

    def put_vector(self, kind: Kind, row: int | None, vector: np.ndarray | None) -> None:
        """To go with a `save` of that row, which tells searches of the change."""
        if vector is None:
            self.sql(f"DELETE FROM {kind} WHERE row = ?", row)
        else:
            self.sql(f"REPLACE INTO {kind} VALUES (?, ?)", row, vector.astype("<f2").tobytes())

    def vectors(self, kind: Kind, rows: Rows) -> np.ndarray:
        """[rows, dimension], with zeros for a row that has none. If none has, the dimension is zero."""
        statements = (f"SELECT row, vector FROM {kind} WHERE {among(page)}" for page in pages(rows))
        stored = {row: vector for statement in statements for row, vector in self.sql(statement)}
        with self.suspecting_damage():
            zeros = bytes(len(next(iter(stored.values()), b"")))
            joined = b"".join([stored.get(row, zeros) for row in map(int, rows)])
            return np.frombuffer(joined, "<f2").reshape(len(rows), len(zeros) // 2).astype(np.float32)

    def delete_vectors(self, kind: Kind) -> None:
        self.sql(f"DELETE FROM {kind}")
