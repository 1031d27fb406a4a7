"""The near-duplicates that have been looked up, kept for as long as no change to the library touches them."""

from collections.abc import Callable, Sequence

import numpy as np

from plato2.library.store import Store


class KnownDuplicates:
    """A chat asks about the same rows at every turn, and each costs a product with the whole library."""

    def __init__(self, store: Store, find: Callable[[np.ndarray], list[np.ndarray]]) -> None:
        self._store, self._find = store, find
        self._known: tuple[int, dict[int, np.ndarray]] = (0, {})  # one value, so that threads need no lock

    def of(self, rows: Sequence[int]) -> list[np.ndarray]:
        """For each of `rows`, which are shown, the rows of its near-duplicates."""
        (earlier, known), revision = self._known, self._store.revision
        if revision != earlier:
            known = self._unaffected(dict(known), earlier) if known and revision > earlier else {}
            self._known = revision, known
        if new := [row for row in rows if row not in known]:
            known.update(zip(new, self._find(np.array(new)), strict=True))
        return [known[row] for row in rows]

    def _unaffected(self, known: dict[int, np.ndarray], revision: int) -> dict[int, np.ndarray]:
        """Less the entries that changed after `revision`, and those that were or are now duplicates of one."""
        changed = self._store.rows_changed_since(revision)
        if len(changed) >= len(known):  # looking them all up again is less work
            return {}
        edited = set(changed.tolist())
        affected = edited.union(*(rows.tolist() for rows in self._find(changed)))
        return {row: rows for row, rows in known.items() if row not in affected and edited.isdisjoint(rows.tolist())}
