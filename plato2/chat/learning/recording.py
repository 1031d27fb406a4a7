"""Recording in a library which memes suited which turns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from plato2.chat.gist import MAX_CHARACTERS, RECENT_TURNS, GistReader, said_lately
from plato2.chat.learning.learnt import Learnt, Occasion
from plato2.dialogue.turn import Turn
from plato2.library.chat_view import ChatView
from plato2.library.entry import storable
from plato2.library.store.feedback_queries import StoredTurns
from plato2.memes.meme import Meme

_NAME_CHARACTERS = 100


class Rating(NamedTuple):
    position: int  # of the turn that the meme goes with
    row: int
    value: int  # 1 or -1
    key: str | None = None  # names a use in a log, so that it is counted once


class Rated(NamedTuple):
    turns: Sequence[Turn]
    ratings: Sequence[Rating]


def history(turns: Sequence[Turn], position: int) -> list[Turn]:
    """The recent turns as they were when the meme of the turn at `position` was yet to be chosen."""
    return [*turns[max(position + 1 - RECENT_TURNS, 0) : position], replace(turns[position], meme=None)]


class Recorder:
    def __init__(self, view: ChatView, reader: GistReader) -> None:
        self._view, self._tables, self._reader, self._encoder = view, view.feedback, reader, view.encoder_identity

    def is_new(self, rating: Rating) -> bool:
        return rating.key is None or not self._tables.has_key(rating.key)

    def record(self, conversations: Sequence[Rated], offered: np.ndarray | None = None) -> None:
        """All or nothing. `offered` are the rows that could have been chosen, by default the whole library."""
        occasions = [self._occasions(one) for one in conversations]  # before the file is locked, as encoding is slow
        with self._view.transaction():
            rows = self._view.size
            learnt = Learnt(self._tables, self._encoder, rows)
            if learnt.is_outdated:
                self._encode_again(learnt)
            uses = 0
            for (turns, ratings), own in zip(conversations, occasions, strict=True):
                number = None
                for rating, occasion in zip(ratings, own, strict=True):
                    if self.is_new(rating):
                        number = number or self._tables.add_conversation(_stored(turns[: ratings[-1].position + 1]))
                        self._tables.add_event(rating.key, number, rating[:3])
                        learnt.count(occasion, rating.row, rating.value, logged=rating.key is not None)
                        uses += rating.value > 0
            learnt.offer(np.arange(rows) if offered is None else offered, uses)
            learnt.save()

    def _occasions(self, rated: Rated) -> list[Occasion]:
        histories = [history(rated.turns, rating.position) for rating in rated.ratings]
        self._reader.read([text for turns in histories for text in said_lately(turns)])  # in one batch
        return [Occasion.of(self._reader.read(said_lately(turns)), turns) for turns in histories]

    def _encode_again(self, learnt: Learnt) -> None:
        learnt.forget_occasions()
        for stored, ratings in self._tables.conversations():
            rated = Rated(restored(stored), [Rating(*rating) for rating in ratings])
            for rating, occasion in zip(rated.ratings, self._occasions(rated), strict=True):
                learnt.add_occasion(occasion, rating.row, rating.value, logged=True)


def _stored(turns: Sequence[Turn]) -> StoredTurns:
    """Speakers are kept as numbers, not by name."""
    speakers: dict[str, int] = {}
    return [
        {"speaker": speakers.setdefault(turn.speaker, len(speakers) + 1), "text": storable(turn.text[:MAX_CHARACTERS])}
        | ({"meme": _short(turn.meme.id), "words": _short(turn.meme.title or turn.meme.text)} if turn.meme else {})
        for turn in turns
    ]


def _short(text: str) -> str:
    return storable(text[:_NAME_CHARACTERS])


def restored(stored: StoredTurns) -> list[Turn]:
    return [
        Turn(f"speaker {turn['speaker']}", turn["text"], Meme(turn["meme"], turn["words"]) if "meme" in turn else None)
        for turn in stored
    ]
