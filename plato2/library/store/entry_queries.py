"""Entries as callers see them, and the rows that meet a condition."""

import json
import sqlite3
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from plato2.images.decoding import BrokenImage
from plato2.images.media import describe
from plato2.library.entry import FIELDS, LIST_FIELDS, Entry, Filter, UnknownEntry, items_of, storable, tidy
from plato2.library.store.database import Database
from plato2.library.store.record import Todo
from plato2.library.store.rows import Rows, among, pages

_REMOVED = f"removed AND NOT missing AND fault = '' AND NOT todo & {Todo.FINGERPRINT.value}"  # and otherwise shown
_HAS = "instr(',' || {} || ',', ',' || ? || ',')"
_SHOWN = f"row, id, path, hash, labelled, doubt, removed, media, file_name, chat, approved, {', '.join(FIELDS)}"
_LISTED = "(SELECT value FROM json_each(?))"  # a list of any length, as one value
_MEDIA = ("content_type", "width", "height", "animated")


class EntryQueries(Database):
    def entries(self, rows: Rows, media: bool = True) -> list[Entry]:
        """Without `media`, no image file is opened to learn an older entry's type and size."""
        with self.suspecting_damage():
            stored = {row["row"]: row for row in self.sql(f"SELECT {_SHOWN} FROM entries WHERE {among(rows)}")}
            return [self._entry(stored[row], media) for row in rows]

    def _entry(self, row: sqlite3.Row, media: bool) -> Entry:
        image = self.file(row["path"])
        fields: dict[str, Any] = {name: row[name] for name in (*FIELDS, "doubt")}
        fields |= {name: bool(row[name]) for name in ("labelled", "removed", "approved")}
        fields |= {name: items_of(row[name]) for name in LIST_FIELDS}
        fields["chat"] = "" if row["approved"] else row["chat"]
        if media:
            fields |= zip(_MEDIA, json.loads(row["media"]) or _read_media(image, row["hash"]), strict=False)
        fields["file_name"] = row["file_name"] or row["path"].rpartition("/")[2]
        return Entry(row["id"], image=image, digest=row["hash"], **fields)

    def rows(self, ids: Sequence[str], removed_too: bool = False) -> dict[str, int]:
        """The rows of those ids that are shown, in the order of `ids`."""
        if not ids:
            return {}
        wanted = f"(shown OR {_REMOVED})" if removed_too else "shown"
        query = f"SELECT id, row FROM entries WHERE id IN {_LISTED} AND {wanted}"
        found: dict[str, int] = dict(map(tuple, self.sql(query, json.dumps(list(map(storable, ids))))))
        return {id: found[id] for id in ids if id in found}

    def row(self, id: str, removed_too: bool = False) -> int:
        if not (rows := self.rows([id], removed_too)):
            raise UnknownEntry(f'{self.path.name} has no image with the id "{storable(id)[:40]}"')
        return rows[id]

    def ids(self, rows: Rows) -> list[str]:
        with self.suspecting_damage():
            queries = (f"SELECT row, id FROM entries WHERE {among(page)}" for page in pages(rows))
            stored = {row: id for query in queries for row, id in self.sql(query)}
            return [stored[row] for row in map(int, rows)]

    def rows_with_content(self, digests: Sequence[str]) -> np.ndarray:
        """The shown entries whose files have one of these hashes."""
        return self.numbers(f"SELECT row FROM entries WHERE hash IN {_LISTED} AND +shown", json.dumps(list(digests)))

    def rows_where(self, where: Filter) -> np.ndarray:
        """In no order."""
        condition, values = self._condition(where)
        return self.numbers(f"SELECT row FROM entries WHERE {condition}", *values)

    def rows_changed_since(self, revision: int) -> np.ndarray:
        return np.sort(self.numbers("SELECT row FROM entries WHERE revision > ?", revision))

    def rows_near(self, folder: Path) -> np.ndarray:
        """Every entry whose file was last seen under `folder`, and perhaps others."""
        bounds = self.name(folder) + "/", self.name(folder) + chr(ord("/") + 1)
        if self.path.is_relative_to(folder):  # then some of its paths are stored relative, so take them all
            bounds = "", "\U0010ffff"
        return self.numbers("SELECT row FROM entries WHERE NOT missing AND path >= ? AND path < ?", *bounds)

    def doubtful_rows(self, where: Filter, limit: int) -> np.ndarray:
        """Those that no person has labelled, the most doubtful first."""
        condition, values = self._condition(where)
        query = f"SELECT row FROM entries WHERE {condition} AND NOT labelled ORDER BY doubt DESC, id LIMIT ?"
        return np.array([row for (row,) in self.sql(query, *values, limit)], np.int64)

    def value_counts(self, field: str) -> dict[str, int]:
        """Each value of a field, or each item of a list, with its number of entries, the largest first."""
        counts: Counter[str] = Counter()
        counted = "shown AND NOT approved" if field == "chat" else "shown"
        query = f"SELECT {field}, count(*) FROM entries WHERE {counted} AND {field} != '' GROUP BY 1"
        with self.suspecting_damage():
            for value, count in self.sql(query):
                counts.update(dict.fromkeys(value.split(",") if field in LIST_FIELDS else [value], count))
        return dict(counts.most_common())

    def content_key(self) -> int:
        """Changes when an entry is added or its file or OCR text changes, but not when one is corrected or removed."""
        query = "SELECT group_concat(row || hash || (todo & ?)) FROM entries WHERE NOT missing"
        return hash((self.generation, self.value(query, int(Todo.FINGERPRINT | Todo.TEXT))))

    def _condition(self, where: Filter) -> tuple[str, list[str]]:
        """`where` as SQL, and its values."""
        tests = [
            ("collection = ?", "collection", where.collection),
            ("label = ?", "label", where.label),
            (_HAS.format("tags"), "tags", where.tag),
            (_HAS.format("acts"), "acts", where.act),
            ("content_rating = ?", "content_rating", where.content_rating),
            ("account = ?", "account", where.account),
            ("date >= ?", "date", where.since),
            ("date != '' AND date <= ? || '~'", "date", where.until),  # every time of a day sorts before "day~"
            ("instr(fold(post_text), fold(?))", "post_text", where.post_text),
        ]
        conditions, values = [_REMOVED if where.removed else "shown"], []
        for test, name, asked in tests:
            if names := [tidy(name, one) for one in ([asked] if isinstance(asked, str) else asked or ()) if one]:
                conditions.append(f"({' OR '.join([test] * len(names))})")
                values += names
        for tag in items_of(tidy("tags", where.exclude_tags or "")):
            conditions.append(f"NOT {_HAS.format('tags')}")
            values.append(tag)
        if where.chat:
            conditions.append("NOT approved AND chat = ?")
            values.append(storable(where.chat))
        if where.exclude:
            conditions.append(f"NOT {among(list(self.rows(list(where.exclude), True).values()))}")
        if where.textless:
            conditions.append("title || text || description || tags = ''")
        flags = {"labelled": where.labelled, "approved": where.approved}
        conditions += [name if wanted else f"NOT {name}" for name, wanted in flags.items() if wanted is not None]
        return " AND ".join(conditions), values


@lru_cache(4096)
def _read_media(file: str, digest: str) -> tuple[Any, ...]:
    """For an entry of format 1, until the next `index` stores them. `digest` only keeps the cache true."""
    try:
        return describe(file)
    except BrokenImage:
        return ()
