"""Scoring entries against a query."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, get_args

import numpy as np
from cachetools.func import lru_cache

from plato2.arrays import highest
from plato2.images.decoding import ImageSource
from plato2.library import word_matching
from plato2.library.duplicates import copies
from plato2.library.duplicates.copies import KnownDuplicates
from plato2.library.entry import Filter
from plato2.library.models import Models, remembered
from plato2.library.search.matrix import LARGE, SEARCHED_BY_TEXT, Matrix
from plato2.library.search.places import Places
from plato2.library.search.queries import Query, QueryMaker, Statistics, is_negated
from plato2.library.search.shortlist import shortlist
from plato2.library.store import Kind, Store

_SHORTLIST = 300  # entries of each list that get the exact score
_SPARE = 10  # of a large library's shortlist, twice as many as are wanted and these more are scored in full precision
_UNWANTED_WEIGHT = 0.5


class Ranking(NamedTuple):
    rows: np.ndarray
    scores: np.ndarray
    matches: np.ndarray  # whether each is a real match. Those come first, and the rest is filler


class Searcher:
    """Every entry gets a rough score, from matrix products and the full-text index; the best get the exact one."""

    def __init__(self, store: Store, models: Models) -> None:
        self._store, self.models = store, models
        self._queries, self._places = QueryMaker(models), Places(store)
        self.matrices: dict[Kind, Matrix] = {kind: Matrix(store, kind) for kind in get_args(Kind)}
        self.hidden_at = lru_cache(maxsize=64)(self._find_hidden)
        self._statistics = lru_cache(maxsize=1)(self._gather_statistics)
        self._duplicates = KnownDuplicates(store, self._find_duplicates)

    def prepare(self) -> None:
        """Compute what the first search would, and the cache can keep."""
        if reactions := self._queries.reactions:
            reactions.prepare()
        if (self._store.last_row or 0) >= LARGE:
            for kind in SEARCHED_BY_TEXT:
                self.matrices[kind].current()

    def text_queries(self, texts: Sequence[str]) -> Iterator[Query]:
        return self._queries.for_texts(texts, self._statistics(self._store.revision))

    def image_query(self, image: ImageSource) -> Query:
        return self._queries.for_image(image)

    def similar(self, row: int) -> Query:
        return self._queries.for_entry(self._store, row)

    def rank(self, query: Query, count: int, hidden: np.ndarray) -> Ranking:
        named = self._named(query)
        rows = shortlist(self._store, self.matrices, query, max(_SHORTLIST, 2 * count), hidden, named)
        scores, matches = self._judged(query, rows, named, 2 * count + _SPARE if len(hidden) > LARGE else None)
        order = np.lexsort((rows, -scores))
        if query.typed:  # the thresholds tell how many match, and the scores tell better which
            matches = np.arange(len(rows)) < np.count_nonzero(matches)
        else:  # whatever outranks a copy is one too
            matches = np.logical_or.accumulate(matches[order][::-1])[::-1]
        return Ranking(rows[order][:count], scores[order][:count], matches[:count])

    def scores(self, query: Query, rows: np.ndarray) -> np.ndarray:
        return self._judged(query, rows, self._named(query))[0]

    def _named(self, query: Query) -> np.ndarray:
        return self._places.rows(query.spelt) if query.typed else np.zeros(0, np.int64)

    def _judged(
        self, query: Query, rows: np.ndarray, named: np.ndarray, precise: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Exact scores, and which are matches. Having the very words gains 2, and being in a place of that name 1.

        With `precise`, only so many of the best have their vectors read, which in a large file lie far apart. The rest
        go by their vectors in 8 bits.
        """
        spellings = self._store.spellings(rows) if query.spelt else [""] * len(rows)
        grams, parts = self._statistics(self._store.revision).grams, [query, *filter(None, [query.unwanted])]
        signals = [{"words": grams.overlaps(part.spelt, spellings)} if part.spelt else {} for part in parts]
        literal = [word_matching.have_words(spellings, part.spelt if part.typed else "") for part in parts]
        placed = np.isin(rows, named)

        def blended() -> tuple[np.ndarray, np.ndarray]:
            scores = query.blend.scores(signals[0]) + np.maximum(2 * literal[0], placed)
            matches = query.blend.matches(signals[0]) | literal[0] | placed
            if query.unwanted:  # a caption such as "life without you" is not about what it lacks
                plain, blend = ~np.array(list(map(is_negated, spellings)), bool), query.unwanted.blend
                ruled_out = blend.matches(signals[1]) | literal[1]
                scores -= plain * (_UNWANTED_WEIGHT * np.maximum(blend.scores(signals[1]), 0) + ruled_out)
                matches &= ~(plain & ruled_out)
            return scores, matches

        asked = [(own, *pair) for own, part in zip(signals, parts, strict=True) for pair in part.vectors.items()]
        for own, kind, vectors in asked:
            own[kind] = self.matrices[kind].products_at(vectors, rows) if precise else np.zeros(len(rows), np.float32)
        places = highest(blended()[0], precise) if precise else np.arange(len(rows))
        stored = {kind: self._store.vectors(kind, rows[places]) for kind in query.vectors}
        for own, kind, vectors in asked:
            if stored[kind].size:
                own[kind][places] = (stored[kind] @ vectors.T).max(axis=1)
        return blended()

    def _gather_statistics(self, revision: int) -> Statistics:
        """Of the approved entries alone, so that what one chat collects cannot change what another finds."""
        return Statistics.of(self._store, np.flatnonzero(self.hidden_at(revision, Filter(approved=True)) == 0))

    def duplicates_of(self, rows: Sequence[int] | np.ndarray) -> list[np.ndarray]:
        """For each, the rows of the other entries that show and say the same."""
        return self._duplicates.of(list(map(int, rows)))

    def _find_duplicates(self, rows: np.ndarray) -> list[np.ndarray]:
        return copies.duplicates_of(self._store, self.matrices, rows, self.hidden(Filter()) == 0)

    def hidden(self, where: Filter) -> np.ndarray:
        """By row, 0 for the entries that pass and minus infinity for all else."""
        hidden = self.hidden_at(self._store.revision, replace(where, exclude=()))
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
