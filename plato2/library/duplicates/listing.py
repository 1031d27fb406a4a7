"""The groups of near-duplicates, kept between calls, as finding them compares all pairs."""

import numpy as np
from cachetools.func import lru_cache

from plato2.library.duplicates import groups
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
        return groups.best_first(self._library._store, rows)

    def _find_groups(self, content_key: int) -> list[list[int]]:
        rows = np.union1d(self._library._rows(Filter()), self._library._rows(Filter(removed=True)))
        return [rows[places].tolist() for places in groups.group(self._library._store, rows) if len(places) > 1]
