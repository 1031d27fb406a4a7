"""Scoring entries against a query."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple, get_args

import numpy as np

from plato2.images.decoding import ImageSource
from plato2.library import word_matching
from plato2.library.duplicates import copies
from plato2.library.duplicates.copies import KnownDuplicates
from plato2.library.entry import Filter
from plato2.library.models import Models, remembered
from plato2.library.search.blends import Signals
from plato2.library.search.matrix import Matrix
from plato2.library.search.queries import Query, QueryMaker, Statistics
from plato2.library.store import Kind, Store

_SHORTLIST = 300  # entries of each list that get the exact score
_COMMON = 4000  # a term in more entries than this says little, and would be slow to fetch
_TERMS = 64


class Ranking(NamedTuple):
    rows: np.ndarray
    scores: np.ndarray
    matches: np.ndarray  # whether each is a real match. Those come first, and the rest is filler


class Searcher:
    """Every entry gets a rough score, from matrix products and the full-text index; the best get the exact one."""

    def __init__(self, store: Store, models: Models) -> None:
        self._store, self.models = store, models
        self._queries = QueryMaker(store, models)
        self.matrices: dict[Kind, Matrix] = {kind: Matrix(store, kind) for kind in get_args(Kind)}
        self._hidden = lru_cache(maxsize=8)(self._find_hidden)
        self._statistics = lru_cache(maxsize=1)(self._gather_statistics)
        self._duplicates = KnownDuplicates(store, self._find_duplicates)

    def prepare(self) -> None:
        """Compute what the first search would, and the cache can keep."""
        if reactions := self._queries.reactions:
            reactions.prepare()

    def text_queries(self, texts: Sequence[str]) -> Iterator[Query]:
        return self._queries.for_texts(texts, self._statistics(self._store.revision))

    def image_query(self, image: ImageSource) -> Query:
        return self._queries.for_image(image)

    def similar(self, row: int) -> Query:
        return self._queries.for_entry(row)

    def rank(self, query: Query, count: int, hidden: np.ndarray) -> Ranking:
        rows = self._shortlist(query, max(_SHORTLIST, 2 * count), hidden)
        signals = self._signals(query, rows)
        scores = query.blend.scores(signals)
        order = np.lexsort((rows, -scores))
        # Whatever outranks a match is one too.
        matches = np.logical_or.accumulate(query.blend.matches(signals)[order][::-1])[::-1]
        return Ranking(rows[order][:count], scores[order][:count], matches[:count])

    def scores(self, query: Query, rows: np.ndarray) -> np.ndarray:
        return query.blend.scores(self._signals(query, rows))

    def _signals(self, query: Query, rows: np.ndarray) -> Signals:
        signals: dict[str, np.ndarray] = {}
        for kind, vectors in query.vectors.items():
            stored = self._store.vectors(kind, rows)
            signals[kind] = (stored @ vectors.T).max(axis=1) if stored.size else np.zeros(len(rows))
        if query.spelt:
            grams = self._statistics(self._store.revision).grams
            signals["words"] = grams.overlaps(query.spelt, self._store.spellings(rows))
        return signals

    def _shortlist(self, query: Query, count: int, hidden: np.ndarray) -> np.ndarray:
        """The best `count` by the vectors, and as many of those that have the query's words.

        The full-text index overrates a shared word, so in one list those would crowd out the best by the vectors.
        """
        if (total := len(hidden)) <= count:
            return np.flatnonzero(hidden == 0)
        signals: dict[str, np.ndarray] = {
            kind: self.matrices[kind].products(vectors, total) for kind, vectors in query.vectors.items()
        }
        by_vectors = _highest(hidden + query.blend.scores(signals, rough=True), count)
        words = np.zeros(total, np.float32)
        for rows, part in self._postings(query.spelt, total):
            words[rows[rows < total]] += part
        rows = np.flatnonzero(words > 0)
        signals = {name: values[rows] for name, values in (signals | {"words": words}).items()}
        return np.union1d(by_vectors, rows[_highest(hidden[rows] + query.blend.scores(signals, rough=True), count)])

    def _postings(self, spelt: str, total: int) -> list[tuple[np.ndarray, float]]:
        """For each telling term, the rows that have it and its part of the query's weight."""
        terms = word_matching.terms(spelt)[:_TERMS]
        matches = [self._store.rows_with_terms([term], _COMMON) for term in terms]
        telling = [rows for rows in matches if 0 < len(rows) < _COMMON]
        if terms and not telling:
            telling = [rows for rows in [self._store.rows_with_terms(terms, _COMMON)] if len(rows)]
        rarities = [np.log1p(total / len(rows)) for rows in telling]
        return [(rows, rarity / sum(rarities)) for rows, rarity in zip(telling, rarities, strict=True)]

    def _gather_statistics(self, revision: int) -> Statistics:
        return Statistics(self._store, np.flatnonzero(self._hidden(revision, Filter()) == 0))

    def duplicates_of(self, rows: Sequence[int] | np.ndarray) -> list[np.ndarray]:
        """For each, the rows of the other entries that show and say the same."""
        return self._duplicates.of(list(map(int, rows)))

    def _find_duplicates(self, rows: np.ndarray) -> list[np.ndarray]:
        return copies.duplicates_of(self._store, self.matrices, rows, self.hidden(Filter()) == 0)

    def reactions(self, rows: Sequence[int] | np.ndarray) -> np.ndarray:
        """For each, a sentence vector of what its picture seems to say. Without sight, the dimension is zero."""
        if (reactions := self._queries.reactions) and (pictures := self._store.vectors("picture", rows)).size:
            return reactions.meanings(pictures)
        return np.zeros((len(rows), 0), np.float32)

    def reaction_scores(self, meaning: np.ndarray, count: int) -> np.ndarray:
        """For each of the first `count` rows, roughly how well its picture shows the reaction of a sentence vector."""
        if not (reactions := self._queries.reactions):
            return np.zeros(count, np.float32)
        return self.matrices["picture"].products(reactions.nearest(meaning[None])[0], count)

    def hidden(self, where: Filter) -> np.ndarray:
        """By row, 0 for the entries that pass and minus infinity for all else."""
        hidden = self._hidden(self._store.revision, replace(where, exclude=()))
        excluded = self._store.rows(list(where.exclude), removed_too=True).values()
        if rows := [row for row in excluded if row < len(hidden)]:
            hidden = hidden.copy()
            hidden[rows] = -np.inf
        return hidden

    def _find_hidden(self, revision: int, where: Filter) -> np.ndarray:
        rows = self._store.rows_where(where)
        hidden = np.full(rows.max(initial=0) + 1, -np.inf, np.float32)
        hidden[rows] = 0
        return hidden


def _highest(scores: np.ndarray, count: int) -> np.ndarray:
    """The places of the `count` highest finite scores, in no order."""
    sample = scores[::32]  # its `count`th highest is a floor for theirs, and spares partitioning them all
    floor = np.partition(sample, -count)[-count] if len(sample) > count else -np.inf
    rows = np.flatnonzero(scores >= max(floor, np.finfo(np.float32).min))
    return rows[np.argpartition(scores[rows], -count)[-count:]] if len(rows) > count else rows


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
