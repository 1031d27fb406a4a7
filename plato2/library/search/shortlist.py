"""The few hundred entries that get a query's exact score, found by rough ones."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from plato2.arrays import highest
from plato2.library import word_matching
from plato2.library.search.blends import Blend, Signals
from plato2.library.search.matrix import Matrix
from plato2.library.search.queries import Query
from plato2.library.store import Kind, Store

_COMMON = 4000  # a term in more entries than this says little, and would be slow to fetch
_MOST_LITERAL = 100_000  # entries fetched that have all of a query's words
_TERMS = 64
# Estimates keep this many times √(entries × shortlist): a twentieth of 500,000. On random vectors, the worst
# case, they correlate with the products by 0.75, and such a share then holds 99% of the first ten.
_POOL = 2
_FEW_SHOWN = 0.1  # the share of the lines that can be picked out and multiplied in the time of estimating all


def shortlist(
    store: Store, matrices: Mapping[Kind, Matrix], query: Query, count: int, hidden: np.ndarray, named: np.ndarray
) -> np.ndarray:
    """The best `count` by the vectors, as many of those that have some of the query's words, of those that have all,
    and of those that are `named`.

    The full-text index overrates a shared word, so in one list those would crowd out the best by the vectors.
    """
    if (total := len(hidden)) <= count:
        return np.flatnonzero(hidden == 0)
    terms = word_matching.terms(query.spelt)[:_TERMS]
    literal = store.rows_with_terms(terms, _MOST_LITERAL) if terms else np.zeros(0, np.int64)
    words = np.zeros(total, np.float32)
    for rows, part in _postings(store, terms, hidden):
        words[rows] += part
    groups = [rows[rows < total] for rows in (np.flatnonzero(words > 0), literal, named)]
    asked = [(kind, matrices[kind], vectors) for kind, vectors in query.vectors.items()]

    if (shown := np.count_nonzero(hidden == 0)) < _FEW_SHOWN * total:
        pool = np.flatnonzero(hidden == 0)
    elif query.typed and any(matrix.has_signs for _, matrix, _ in asked):
        estimates: Signals = {kind: matrix.estimates(vectors[0], total) for kind, matrix, vectors in asked}
        sizes = [round(_POOL * math.sqrt(count * size)) for size in (shown, *map(len, groups))]
        pool = _best_of_each(query.blend, estimates, words, hidden, groups, sizes)
    else:
        signals: Signals = {kind: matrix.products(vectors, total) for kind, matrix, vectors in asked}
        return _best_of_each(query.blend, signals, words, hidden, groups, [count] * 4)
    signals = {kind: matrix.products_at(vectors, pool) for kind, matrix, vectors in asked}
    groups = [np.flatnonzero(np.isin(pool, rows, kind="table")) for rows in groups]
    return pool[_best_of_each(query.blend, signals, words[pool], hidden[pool], groups, [count] * 4)]


def _best_of_each(
    blend: Blend,
    signals: Signals,
    words: np.ndarray,
    hidden: np.ndarray,
    groups: Sequence[np.ndarray],
    counts: Sequence[int],
) -> np.ndarray:
    """In ascending order, the places of the best of all by `signals`, and of each group with `words` too."""
    chosen = np.zeros(len(hidden), bool)
    chosen[highest(hidden + blend.scores(signals, rough=True), counts[0])] = True
    for places, count in zip(groups, counts[1:], strict=True):
        own = {name: values[places] for name, values in {**signals, "words": words}.items()}
        chosen[places[highest(hidden[places] + blend.scores(own, rough=True), count)]] = True
    return np.flatnonzero(chosen)


def _postings(store: Store, terms: Sequence[str], hidden: np.ndarray) -> list[tuple[np.ndarray, float]]:
    """For each telling term, the rows that have it and its part of the query's weight."""
    matches = [store.rows_with_terms([term], _COMMON) for term in terms]
    rare = [rows[rows < len(hidden)] for rows in matches if len(rows) < _COMMON]
    telling = [shown for rows in rare if len(shown := rows[hidden[rows] == 0])]
    rarities = [np.log1p(len(hidden) / len(rows)) for rows in telling]
    return [(rows, rarity / sum(rarities)) for rows, rarity in zip(telling, rarities, strict=True)]
