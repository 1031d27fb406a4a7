"""The first step of a suggestion: which memes may be sent."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plato2.chat.gist import RECENT_TURNS
from plato2.chat.options import Options
from plato2.dialogue.turn import Turn
from plato2.library import Filter
from plato2.library.chat_view import ChatView
from plato2.memes.labels import NON_MEME


class Offer(NamedTuple):
    """Each is a truth value for every row."""

    in_scope: np.ndarray  # it passes the filters, and is no non-meme
    allowed: np.ndarray  # and is neither excluded, nor a recent turn's meme, nor a near-duplicate of those

    @classmethod
    def of(cls, view: ChatView, turns: Sequence[Turn], options: Options) -> "Offer":
        in_scope = view.passing(Filter(options.collection, tag=options.tag))
        non_memes = np.flatnonzero(view.passing(Filter(label=NON_MEME)))
        in_scope[non_memes[non_memes < len(in_scope)]] = False
        ids = {*options.exclude, *(turn.meme.id for turn in turns[-RECENT_TURNS:] if turn.meme)}
        allowed = in_scope.copy()
        if rows := list(view.rows(list(ids)).values()):
            avoided = np.concatenate([rows, *view.duplicates_of(rows)]).astype(np.int64)
            allowed[avoided[avoided < len(allowed)]] = False
        return cls(in_scope, allowed)

    def why_empty(self, options: Options) -> str:
        if self.in_scope.any():
            return "every meme was sent recently or is excluded"
        if options.tag:
            return "no meme has that tag"
        return f"the {'collection' if options.collection else 'library'} has no memes"


def highest(values: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    """The `count` of `rows` that have the highest values, in no order."""
    return rows[np.argpartition(-values[rows], count)[:count]] if len(rows) > count else rows


def among_allowed(rows: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    rows = rows[rows < len(allowed)]
    return rows[allowed[rows]]
