"""The few hundred entries that get a query's exact score, found by rough ones."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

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
_SLACK = 2.5  # times the usual size of an estimate; its usual error is two thirds of that size at most
_SAMPLE = 1000  # estimates that tell that size
_FEW_SHOWN = 0.1  # the share of the lines that can be picked out and multiplied in the time of estimating all


class _Lists(NamedTuple):
    """The candidates, which are known by their places in these arrays."""

    hidden: np.ndarray
    words: np.ndarray  # the share of the query's weight that the full-text index gives each
    groups: list[np.ndarray]  # those that have some of the query's words, that have all, and that are named

    def best(self, blend: Blend, signals: Signals, counts: Sequence[int]) -> np.ndarray:
        """In ascending order, the best of all by `signals`, and of each group with `words` too."""
        chosen = np.zeros(len(self.hidden), bool)
        chosen[highest(self.hidden + blend.scores(signals, rough=True), counts[0])] = True
        for places, count in zip(self.groups, counts[1:], strict=True):
            own = {name: values[places] for name, values in {**signals, "words": self.words}.items()}
            chosen[places[highest(self.hidden[places] + blend.scores(own, rough=True), count)]] = True
        return np.flatnonzero(chosen)

    def only(self, places: np.ndarray) -> "_Lists":
        groups = [np.flatnonzero(np.isin(places, group, kind="table")) for group in self.groups]
        return _Lists(self.hidden[places], self.words[places], groups)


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
    lists = _Lists(hidden, words, [rows[rows < total] for rows in (np.flatnonzero(words > 0), literal, named)])
    counts = [count] * (1 + len(lists.groups))

    signals: dict[str, np.ndarray]
    if (shown := np.count_nonzero(hidden == 0)) < _FEW_SHOWN * total:
        pool, signals = np.flatnonzero(hidden == 0), {}
    elif query.typed and any(matrices[kind].has_signs for kind in query.vectors):
        pool, signals = _pool_by_estimates(matrices, query, lists, count, shown)
    else:
        signals = {kind: matrices[kind].products(vectors, total) for kind, vectors in query.vectors.items()}
        return lists.best(query.blend, signals, counts)
    for kind, vectors in query.vectors.items():
        if kind not in signals:
            signals[kind] = matrices[kind].products_at(vectors, pool)
    return pool[lists.only(pool).best(query.blend, signals, counts)]


def _pool_by_estimates(
    matrices: Mapping[Kind, Matrix], query: Query, lists: _Lists, count: int, shown: int
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """For a text, the rows that may be among the best, and those of their products that were taken on the way."""
    total, blend = len(lists.hidden), query.blend
    estimates: Signals = {kind: matrices[kind].estimates(vector, total) for kind, [vector] in query.vectors.items()}
    sizes = [round(_POOL * math.sqrt(count * size)) for size in (shown, *map(len, lists.groups))]
    pool = lists.best(blend, estimates, sizes)
    if "picture" not in estimates:
        return pool, {}
    # Given their pictures' products, most would lose even if their meanings were estimated far too low.
    pictures, meanings = matrices["picture"].products_at(query.vectors["picture"], pool), estimates["meaning"][pool]
    sample = estimates["meaning"][:: 1 + total // _SAMPLE]
    slack = np.float32(_SLACK * math.sqrt(sample @ sample / max(np.count_nonzero(sample), 1))) * (meanings != 0)
    least, most = (blend.scores({"picture": pictures, "meaning": meanings + by}, rough=True) for by in (-slack, slack))
    kept = most >= least[highest(least, count)].min(initial=np.inf)
    kept |= np.isin(pool, np.concatenate(lists.groups), kind="table")
    return pool[kept], {"picture": pictures[kept]}


def _postings(store: Store, terms: Sequence[str], hidden: np.ndarray) -> list[tuple[np.ndarray, float]]:
    """For each telling term, the rows that have it and its part of the query's weight."""
    matches = [store.rows_with_terms([term], _COMMON) for term in terms]
    rare = [rows[rows < len(hidden)] for rows in matches if len(rows) < _COMMON]
    telling = [shown for rows in rare if len(shown := rows[hidden[rows] == 0])]
    rarities = [np.log1p(len(hidden) / len(rows)) for rows in telling]
    return [(rows, rarity / sum(rarities)) for rows, rarity in zip(telling, rarities, strict=True)]
