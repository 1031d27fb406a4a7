"""What the chat knows of each sticker whatever is said, kept in step with the library."""

import threading
import zlib
from typing import NamedTuple

import numpy as np

from plato2.acts import heads
from plato2.acts.names import ACTS
from plato2.acts.stickers import SCRIPT
from plato2.library import word_matching
from plato2.library.chat_view import ChatView

_PAGE = 5000  # rows that are read, and by which the arrays grow, at a time


class Stickers(NamedTuple):
    """Each has a line for every row."""

    vectors: np.ndarray  # of its acts and its caption
    lots: np.ndarray  # looks random, and is fixed by its id
    usual: np.ndarray  # the log odds with which an average turn calls for its acts


def terms_of(text: str) -> frozenset[str]:
    return frozenset(word_matching.terms(word_matching.words_of(text)))


class Profiles:
    def __init__(self, view: ChatView) -> None:
        self._view, self._revision = view, 0
        self._vectors, self._lots = np.zeros((0, SCRIPT + 1), np.float32), np.zeros(0, np.uint32)
        self._usual = np.zeros(0, np.float32)
        self._lock = threading.Lock()

    def first(self, count: int) -> Stickers:
        with self._lock:
            if (revision := self._view.revision) != self._revision or count > len(self._lots):
                changed = self._view.rows_changed_since(self._revision)
                if (lacking := max(count, changed.max(initial=0) + 1) - len(self._lots)) > 0:
                    self._vectors = np.asfortranarray(np.pad(self._vectors, ((0, lacking + _PAGE), (0, 0))))
                    self._lots = np.pad(self._lots, (0, lacking + _PAGE))
                    self._usual = np.pad(self._usual, (0, lacking + _PAGE))
                for page in np.split(changed, range(_PAGE, len(changed), _PAGE)):
                    stored = self._view.vectors("acts", page)
                    self._vectors[page] = stored if stored.size else 0
                    self._usual[page] = self._vectors[page, : len(ACTS)] @ heads.stored("clashes")["usual"]
                    self._lots[page] = [zlib.crc32(id.encode()) for id in self._view.ids(page)]
                self._revision = revision
            return Stickers(self._vectors[:count], self._lots[:count], self._usual[:count])
