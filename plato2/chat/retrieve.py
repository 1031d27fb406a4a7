"""The first step of a suggestion: which memes may be sent, and which of them are worth scoring."""

from collections.abc import Collection, Sequence

import numpy as np

from plato2.chat.gist import MAX_CHARACTERS, Gist
from plato2.chat.profiles import terms_of
from plato2.dialogue.tokens import meme_words
from plato2.dialogue.turn import Turn
from plato2.library import Filter
from plato2.library.search.searcher import Searcher
from plato2.library.store import Store
from plato2.memes.labels import NON_MEME

RECENT_TURNS = 20

_ALL = 500  # of so few memes, each is scored
BY_MEANING = 120  # and a third as many by their pictures
_TERMS, _RARE = 12, 2000  # a turn's terms that are looked up, and the most entries that a telling one is in
_TERM_BONUS = 0.1  # as a cosine


def said_lately(turns: Sequence[Turn]) -> list[str]:
    """The last two things said, the later first: each a turn's text or else its meme's words."""
    said = (turn.text.strip() or (meme_words(turn.meme) if turn.meme else "") for turn in turns[-RECENT_TURNS:][::-1])
    return [text[:MAX_CHARACTERS] for text in said if text][:2]


def memes_in_scope(searcher: Searcher, collection: str | None, tag: str | None) -> np.ndarray:
    """By row, whether an entry passes the filters and is no non-meme."""
    in_scope = searcher.hidden(Filter(collection, tag=tag)) == 0
    non_memes = np.flatnonzero(searcher.hidden(Filter(label=NON_MEME)) == 0)
    in_scope[non_memes[non_memes < len(in_scope)]] = False
    return in_scope


def without_repeats(
    store: Store, searcher: Searcher, in_scope: np.ndarray, turns: Sequence[Turn], exclude: Collection[str]
) -> np.ndarray:
    """`in_scope` less `exclude`, the recent turns' memes, and their near-duplicates."""
    ids = {*exclude, *(turn.meme.id for turn in turns[-RECENT_TURNS:] if turn.meme)}
    allowed = in_scope.copy()
    if rows := list(store.rows(list(ids)).values()):
        avoided = np.concatenate([rows, *searcher.duplicates_of(rows)]).astype(np.int64)
        allowed[avoided[avoided < len(allowed)]] = False
    return allowed


def candidates(store: Store, searcher: Searcher, turn: Gist, allowed: np.ndarray, count: int) -> np.ndarray:
    """The rows to score: all that are allowed or, of many, `count` or more that are near the turn."""
    rows = np.flatnonzero(allowed)
    if len(rows) <= max(_ALL, count):
        return rows
    nearness = searcher.matrices["meaning"].products(turn.vector[None], len(allowed))
    for term in sorted(terms_of(turn.text), key=lambda term: (-len(term), term))[:_TERMS]:
        if len(having := store.rows_with_terms([term], _RARE)) < _RARE:
            nearness[having[having < len(allowed)]] += _TERM_BONUS
    found = highest(nearness, rows, count)
    return np.union1d(found, highest(searcher.reaction_scores(turn.vector, len(allowed)), rows, count // 3))


def highest(values: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    """The `count` of `rows` that have the highest values, in no order."""
    return rows[np.argpartition(-values[rows], count)[:count]] if len(rows) > count else rows


def among_allowed(rows: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    rows = rows[rows < len(allowed)]
    return rows[allowed[rows]]
