"""Recording in a library which memes suited which turns, and taking that back or passing it on."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from plato2.chat.gist import MAX_CHARACTERS, RECENT_TURNS, GistReader, said_lately
from plato2.chat.learning.learnt import Learnt
from plato2.chat.learning.lessons import Lessons, Occasion
from plato2.dialogue.messages import SENDER
from plato2.dialogue.turn import Turn
from plato2.errors import UserError
from plato2.library.chat_view import ChatView
from plato2.library.entry import storable
from plato2.library.store.feedback_queries import OWNER, Event, StoredTurns
from plato2.memes.meme import Meme

_NAME_CHARACTERS = 100
_RECORDED_TURNS = 8  # of the conversation that comes with a caller's rating


class Rating(NamedTuple):
    position: int  # of the turn that the meme goes with
    row: int
    value: int  # 1 or -1
    key: str | None = None  # names a use in a log, so that it is counted once


class Rated(NamedTuple):
    turns: Sequence[Turn]
    ratings: Sequence[Rating]
    intent: bool = False  # the one turn holds an intent, which nobody said

    @classmethod
    def by_caller(cls, turns: Sequence[Turn], intent: str, row: int, rating: int) -> "Rated":
        """A rating for an intent is about that alone, and keeps none of the messages."""
        recent = [Turn(SENDER, intent)] if intent else history(turns, len(turns) - 1)[-_RECORDED_TURNS:]
        return cls(recent, [Rating(len(recent) - 1, row, rating)], bool(intent))

    @classmethod
    def restored(cls, stored: StoredTurns, events: Sequence[Event]) -> "Rated":
        turns = [
            Turn(
                SENDER if turn["speaker"] == 0 else f"speaker {turn['speaker']}",
                turn["text"],
                Meme(turn["meme"], turn["words"]) if "meme" in turn else None,
            )
            for turn in stored
        ]
        return cls(turns, [Rating(event.position, event.row, event.rating) for event in events], "intent" in stored[0])

    @property
    def stored(self) -> StoredTurns:
        """Speakers are kept as numbers, not by name. The stickers' sender is 0."""
        speakers = {SENDER: 0}
        return [
            {"speaker": speakers.setdefault(turn.speaker, len(speakers)), "text": _cut(turn.text, MAX_CHARACTERS)}
            | ({"meme": _cut(turn.meme.id), "words": _cut(turn.meme.title or turn.meme.text)} if turn.meme else {})
            | ({"intent": True} if self.intent else {})
            for turn in self.turns[: self.ratings[-1].position + 1]
        ]


def _cut(text: str, characters: int = _NAME_CHARACTERS) -> str:
    return storable(text[:characters])


def history(turns: Sequence[Turn], position: int) -> list[Turn]:
    """The recent turns as they were when the meme of the turn at `position` was yet to be chosen."""
    return [*turns[max(position + 1 - RECENT_TURNS, 0) : position], replace(turns[position], meme=None)]


class Recorder:
    """Each change is made whole or not at all."""

    def __init__(self, view: ChatView, reader: GistReader) -> None:
        self._view, self._tables, self._reader = view, view.feedback, reader

    def learnt(self, chat: str, rows: int) -> Learnt:
        """What applies in a chat, for the first `rows` rows."""
        return Learnt([self._readable(scope, rows) for scope in dict.fromkeys([OWNER, chat])], rows)

    def record(self, conversations: Sequence[Rated], offered: np.ndarray | None = None, chat: str = OWNER) -> None:
        """`offered` are the rows that could have been chosen, by default the whole library."""
        occasions = [self._occasions(one) for one in conversations]  # before the file is locked, as encoding is slow
        with self._tables.transaction():
            settings, _ = self._tables.chat(chat)
            if chat:
                self._tables.put_chat(chat, settings)
            scope = OWNER if settings.get("share") else chat
            lessons, uses = self._writable(scope), 0
            for rated, own in zip(conversations, occasions, strict=True):
                number = None
                for (position, row, value, key), occasion in zip(rated.ratings, own, strict=True):
                    if key is None or not self._tables.has_key(chat, key):
                        number = number or self._tables.add_conversation(chat, rated.stored)
                        event = Event(0, number, position, row, value, key is not None, scope, occasion.term)
                        self._tables.add_event(chat, key, event)
                        lessons.count(event, occasion)
                        uses += value > 0
            lessons.offer(np.arange(self._view.size) if offered is None else offered, uses)
            lessons.save()
            self._tables.expire()

    def rate(self, rated: Rated, chat: str) -> None:
        """A caller's one rating. It replaces an opposite one for the same messages, which 0 only withdraws."""
        [rating], [occasion] = rated.ratings, self._occasions(rated)
        with self._tables.transaction():
            former = self._tables.last_rating(chat, rated.stored, rating.row)
            if former and former.rating != rating.value:
                self._withdraw(former.scope, [(former, occasion)])
            if rating.value:
                self.record([rated], chat=chat)

    def withdraw_shared(self, chat: str) -> None:
        """Take out of the owner's lessons what came from a chat, as far as its messages are still there to tell."""
        with self._tables.transaction():
            self._withdraw(OWNER, self._stored_events(chat, OWNER))

    def adopt(self, chat: str) -> None:
        with self._tables.transaction():
            lessons = self._writable(OWNER)
            lessons.adopt(self._writable(chat))
            lessons.save()

    def _withdraw(self, scope: str, events: Iterable[tuple[Event, Occasion]]) -> None:
        lessons = self._writable(scope)
        for event, occasion in events:
            self._tables.delete_event(event)
            lessons.withdraw(event, occasion)
        lessons.save()

    def _readable(self, scope: str, rows: int) -> Lessons:
        if (lessons := Lessons(self._view, scope, rows)).is_outdated:
            with suppress(UserError), self._tables.transaction():  # a read-only library goes by its counts alone
                self._writable(scope)
            return Lessons(self._view, scope, rows)
        return lessons

    def _writable(self, scope: str) -> Lessons:
        """After a change of the text encoder, the stored messages are encoded again."""
        if (lessons := Lessons(self._view, scope, self._view.size)).is_outdated:
            lessons.forget_occasions()
            for event, occasion in self._stored_events(scope or None, scope):
                lessons.add_occasion(event, occasion)
            lessons.save()
        return lessons

    def _stored_events(self, chat: str | None, scope: str) -> Iterable[tuple[Event, Occasion]]:
        for stored, events in self._tables.conversations(chat, scope):
            yield from zip(events, self._occasions(Rated.restored(stored, events)), strict=True)

    def _occasions(self, rated: Rated) -> list[Occasion]:
        if rated.intent:
            return [Occasion.of_intent(self._reader.read([rated.turns[0].text])[0])]
        histories = [history(rated.turns, rating.position) for rating in rated.ratings]
        self._reader.read([text for turns in histories for text in said_lately(turns)])  # in one batch
        return [Occasion.of(self._reader.read(said_lately(turns)), turns) for turns in histories]


def pass_on(view: ChatView, heirs: Mapping[int, int]) -> None:
    """Give what the owner and each chat have learnt of some rows to other rows."""
    with view.feedback.transaction():
        for scope in view.feedback.scopes():
            lessons = Lessons(view, scope, view.size)
            if rated := [row for row, heir in heirs.items() if row != heir and lessons.counts[row, :2].any()]:
                for row in rated:
                    lessons.inherit(lessons, row, heirs[row])
                lessons.save()
