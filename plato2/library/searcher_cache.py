"""The searcher that suits a library's file as it is now."""

import threading

from plato2.library.chosen_models import Models, remembered
from plato2.library.search import Searcher
from plato2.library.store import Store


class SearcherCache:
    """Its lock is never held while waiting for the store's, so it can be used inside a transaction."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._searcher: Searcher | None = None
        self._generation, self._earlier_revisions, self._last_revision = store.generation, 0, 0

    def current(self, loaded: Models | None = None) -> Searcher:
        """A new one once the models have changed or the file was replaced. It reuses `loaded` if those are right."""
        generation, chosen = self._store.generation, remembered(self._store)
        with self._lock:
            self._notice_replacement(generation)
            if not self._searcher or self._searcher.models.chosen != chosen:
                self._searcher = Searcher(self._store, loaded if loaded and loaded.chosen == chosen else Models(chosen))
            return self._searcher

    @property
    def revision(self) -> int:
        """Unlike the file's own, it also grows when an older file takes that one's place."""
        generation, revision = self._store.generation, self._store.revision
        with self._lock:
            self._notice_replacement(generation)
            self._last_revision = max(self._last_revision, self._earlier_revisions + revision)
            return self._last_revision

    def _notice_replacement(self, generation: int) -> None:
        if generation > self._generation:
            self._generation, self._earlier_revisions, self._searcher = generation, self._last_revision + 1, None
