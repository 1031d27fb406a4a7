"""The first step of a suggestion: which memes may be sent."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plato2.acts.names import CLEAN
from plato2.chat.gist import RECENT_TURNS
from plato2.chat.options import Options
from plato2.dialogue.turn import Turn
from plato2.library import Filter
from plato2.library.chat_view import ChatView
from plato2.memes.labels import NON_MEME


class Offer(NamedTuple):
    """Each is a truth value for every row."""

    in_scope: np.ndarray  # this chat may have it, it passes the filters, and it is no non-meme
    allowed: np.ndarray  # and is neither excluded, nor a recent turn's meme, nor a near-duplicate of those
    matching: bool  # some meme would be in scope, but for its content rating

    @classmethod
    def of(cls, view: ChatView, turns: Sequence[Turn], options: Options) -> "Offer":
        # The library keeps each filter's answer, so few and common filters serve many chats.
        asked, non_meme, polite, *owned = view.passing(
            [
                Filter(options.collection or None, tag=options.tag or None, exclude_tags=options.exclude_tags or None),
                Filter(label=NON_MEME),
                Filter(content_rating=(CLEAN, *sorted(options.allow))),  # so never an unrated one
                Filter(options.chat_collections or None, approved=True),
                *([Filter(chat=options.chat)] if options.chat else []),
            ]
        )
        matching = np.any(owned, axis=0) & asked & ~non_meme
        in_scope = matching & polite
        allowed = in_scope.copy()
        if rows := list(view.rows([*options.exclude, *_sent_lately(turns)]).values()):
            avoided = np.concatenate([rows, *view.duplicates_of(rows)]).astype(np.int64)
            allowed[avoided[avoided < len(allowed)]] = False
        return cls(in_scope, allowed, bool(matching.any()))

    def why_empty(self, options: Options) -> str:
        if self.in_scope.any():
            return "every meme was sent recently or is excluded"
        if self.matching:
            return "no meme has an allowed content rating"
        if options.tag:
            return "no meme has that tag"
        if options.exclude_tags:
            return "every meme has an excluded tag"
        return f"the {'collection' if options.collection or options.chat_collections else 'library'} has no memes"


def _sent_lately(turns: Sequence[Turn]) -> list[str]:
    """A meme that is sent by itself does not count as a turn, or each would shorten the wait for a repeat."""
    spoken = [position for position, turn in enumerate(turns) if turn.text.strip()]
    start = spoken[-RECENT_TURNS] if len(spoken) >= RECENT_TURNS else 0
    return [turn.meme.id for turn in turns[start:] if turn.meme][-RECENT_TURNS:]


def among_allowed(rows: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    rows = rows[rows < len(allowed)]
    return rows[allowed[rows]]
