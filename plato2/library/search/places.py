"""Finding entries by the name of their collection, or of a folder that they are in."""

import threading
from itertools import compress

import numpy as np

from plato2.library import word_matching
from plato2.library.store import Store

_MOST = 100  # places for one query; a word in more names than that tells nothing


class Places:
    """It only ever gains names. One that is no longer in use finds no entries."""

    def __init__(self, store: Store) -> None:
        self._store, self._lock, self._revision = store, threading.Lock(), 0
        self._collections: dict[str, str] = {}  # each with its spelling
        self._folders: dict[str, str] = {}  # the same, for those that hold images and all above them
        self._holding: set[str] = set()

    def rows(self, spelt: str) -> np.ndarray:
        """In ascending order, those of the places whose names have all of these words."""
        with self._lock:
            self._catch_up()
            collections, folders = (
                list(compress(places, word_matching.have_words(list(places.values()), spelt)))
                for places in (self._collections, self._folders)
            )
            # A folder above all the images, such as someone's home, says nothing of any.
            folders = [
                folder
                for folder in folders[:_MOST]
                if folder in self._holding or not all(one.startswith(folder) for one in self._holding)
            ]
        return self._store.rows_in_places(collections[:_MOST], folders)

    def _catch_up(self) -> None:
        if (revision := self._store.revision) == self._revision:
            return
        collections, folders = self._store.places(since=self._revision)
        self._collections |= {name: word_matching.spelling(name) for name in collections}
        for folder in folders:
            if folder and not folder.startswith(f"{self._store.uploads.name}/"):
                self._holding.add(folder)
                while folder.strip("/") and folder not in self._folders:
                    above, slash, name = folder[:-1].rpartition("/")
                    self._folders[folder], folder = word_matching.spelling(name), above + slash
        self._revision = revision
