"""What a chat needs of a library. Entries go by their row numbers here, which index arrays."""

from collections.abc import Sequence

import numpy as np

from plato2.library.entry import Entry, Filter
from plato2.library.search.searcher import Searcher
from plato2.library.store import Kind, Store
from plato2.library.store.feedback_queries import FeedbackTables

Rows = Sequence[int] | np.ndarray


class ChatView:
    """It holds while the library keeps its models and its file. After that, `Library.chat_view` gives another."""

    def __init__(self, store: Store, searcher: Searcher) -> None:
        self._store, self.searcher = store, searcher
        self.feedback = FeedbackTables(store)
        self.encode = searcher.models.encode_layers
        self.encoder_identity = searcher.models.chosen.text_encoder.identity
        self.transaction = store.transaction
        self.row, self.rows, self.rows_with_content = store.row, store.rows, store.rows_with_content
        self.rows_with_terms, self.rows_changed_since = store.rows_with_terms, store.rows_changed_since
        self.ids = store.ids
        self.duplicates_of = searcher.duplicates_of

    @property
    def revision(self) -> int:
        return self._store.revision

    @property
    def size(self) -> int:
        """One more than the last row."""
        return (self._store.last_row or 0) + 1

    def entries(self, rows: Rows, media: bool = True) -> list[Entry]:
        return self._store.entries(rows, media)

    def vectors(self, kind: Kind, rows: Rows) -> np.ndarray:
        return self._store.vectors(kind, rows)

    def passing(self, filters: Sequence[Filter]) -> np.ndarray:
        """[filters, size]: whether each entry passes. The filters' `exclude` must be empty."""
        revision, passing = self.revision, np.zeros((len(filters), self.size), bool)
        for own, where in zip(passing, filters, strict=True):
            hidden = self.searcher.hidden_at(revision, where)[: len(own)]
            own[: len(hidden)] = hidden == 0
        return passing

    def closeness(self, meaning: np.ndarray, count: int) -> np.ndarray:
        """For each of the first `count` rows, the cosine of its words with a sentence vector."""
        return self.searcher.matrices["meaning"].products(meaning[None], count)

    def matches(self, text: str, allowed: np.ndarray, count: int) -> dict[int, float]:
        """The allowed rows that are real matches of a search, each with its score as a share of the best."""
        hidden = np.where(allowed, 0, -np.inf).astype(np.float32)
        rows, scores, real = self.searcher.rank(next(self.searcher.text_queries([text])), count, hidden)
        return dict(zip(rows[real].tolist(), np.clip(scores[real] / max(scores[0], 1e-6), 0, 1).tolist(), strict=True))
