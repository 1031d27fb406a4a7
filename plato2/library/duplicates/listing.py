"""The groups of near-duplicates, kept between calls, as finding them compares all pairs."""

from functools import lru_cache

import numpy as np

from plato2.library.duplicates import groups
from plato2.library.duplicates.fingerprint import BACKDROPS
from plato2.library.entry import Entry, Filter
from plato2.library.library import Library


class DuplicateListing:
    """Removed entries are grouped too, so that removing and restoring, the usual next steps, cost no new grouping."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._all_groups = lru_cache(maxsize=1)(self._find_groups)

    def groups(self, where: Filter) -> list[np.ndarray]:
        """The rows of each group that has two or more members within `where`."""
        passing = set(self._library._rows(where).tolist())
        kept = (
            [row for row in rows if row in passing] for rows in self._all_groups(self._library._store.content_key())
        )
        return [np.array(rows) for rows in kept if len(rows) > 1]

    def best_first(self, rows: np.ndarray) -> list[Entry]:
        """The copy to keep comes first: one that moves, then one that is transparent, then the largest, the oldest."""
        store = self._library._store
        transparent = np.any([store.vectors(kind, rows).any(axis=1) for kind in BACKDROPS], axis=0)
        entries = store.entries(rows)
        merits = [(one.animated, transparent[place], one.width * one.height) for place, one in enumerate(entries)]
        return [entries[place] for place in sorted(range(len(rows)), key=merits.__getitem__, reverse=True)]

    def _find_groups(self, content_key: int) -> list[list[int]]:
        rows = np.union1d(self._library._rows(Filter()), self._library._rows(Filter(removed=True)))
        return [rows[places].tolist() for places in groups.group(self._library._store, rows) if len(places) > 1]
