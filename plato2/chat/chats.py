"""The chats that share a library: the settings of each, what it was just sent, and what it has left behind."""

import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from cachetools import TTLCache

from plato2.chat.gist import MAX_CHARACTERS, RECENT_TURNS
from plato2.chat.learning.export import export_feedback
from plato2.chat.learning.recording import Rated, Recorder
from plato2.chat.options import Settings, checked_chat
from plato2.dialogue.turn import Turn
from plato2.errors import UserError
from plato2.library import Entry, Filter, Library
from plato2.library.store.feedback_queries import OWNER, FeedbackTables, time_ago

log = logging.getLogger(__name__)

_PICKED_TURNS = 3  # kept with a pick: enough for a person to judge it, and for a rating to be learnt
_MEMORY_BYTES, _MEMORY_SECONDS = 40 << 20, 24 * 3600
_OBJECT_BYTES = 300  # roughly, for a pick or a turn besides its text


class Pick(NamedTuple):
    """A meme that a chat was told to send."""

    time: str
    number: int  # of that chat's suggestions
    id: str
    turns: tuple[Turn, ...]
    intent: str


class _Lately(NamedTuple):
    time: str | None = None
    suggestions: int = 0
    picks: tuple[Pick, ...] = ()

    def size(self) -> int:
        texts = [text for pick in self.picks for text in (pick.intent, *(turn.text for turn in pick.turns))]
        return _OBJECT_BYTES + sum(_OBJECT_BYTES + 2 * len(text) for text in texts)


@dataclass(frozen=True)
class Summary:
    id: str
    settings: Settings
    counts: dict[str, int]  # conversations, suited, unsuited and unapproved
    active: str | None  # when it last asked, taught or was changed


class Chats:
    """Picks are kept in memory alone, for a day: a message reaches the disk only with a rating."""

    def __init__(self, library: Library, recorder: Callable[[], Recorder]) -> None:
        self._library, self._recorder = library, recorder
        self._lately: TTLCache[str, _Lately] = TTLCache(_MEMORY_BYTES, _MEMORY_SECONDS, getsizeof=_Lately.size)
        self._lock = threading.Lock()

    @cached_property
    def _tables(self) -> FeedbackTables:
        return self._library.chat_view().feedback

    def ids(self) -> list[str]:
        """The most lately active first."""
        times = dict.fromkeys(self._library.facets()["chat"], "") | self._tables.chats()
        with self._lock:
            times |= {id: max(lately.time or "", times.get(id, "")) for id, lately in self._lately.items()}
        return sorted(times, key=lambda id: (times[id], id), reverse=True)

    def get(self, chat: str | int) -> Summary:
        """One that was never seen has the default settings, and nothing to count."""
        settings, stored = self._tables.chat(id := checked_chat(chat))
        counts = self._tables.counts(id) | {"unapproved": self._library.count(Filter(chat=id))}
        active = max(filter(None, [stored, self._recalled(id).time]), default=None)
        return Summary(id, Settings.of(settings), counts, active)

    def settings(self, chat: str | int | None) -> Settings:
        return Settings() if chat is None else Settings.of(self._tables.chat(checked_chat(chat))[0])

    def change(self, chat: str | int, **settings: Any) -> None:
        """Set fields of `Settings`; `None` restores the default. With none, it only counts the chat as stored."""
        with self._tables.transaction():
            former, _ = self._tables.chat(id := checked_chat(chat))
            now, default = vars(Settings.of(former | settings)), vars(Settings())
            self._tables.put_chat(id, {name: value for name, value in now.items() if value != default[name]})

    def adopt(self, chat: str | int) -> None:
        """What it has taught so far applies in every chat from now on."""
        self._recorder().adopt(checked_chat(chat))

    def export(self, chat: str | int, folder: str | Path) -> None:
        """Its rated conversations and its stickers, as a folder that `plato2 train` takes."""
        self.expire()
        export_feedback(self._library, Path(folder), checked_chat(chat))

    def erase(self, chat: str | int) -> None:
        """Its messages, what was learnt from them and its unapproved stickers, for good. Its settings stay."""
        shared = any(self._tables.conversations(id := checked_chat(chat), OWNER))
        recorder = self._recorder() if shared else None  # it loads a model
        with self._tables.transaction():
            if recorder:
                recorder.withdraw_shared(id)
            self._tables.erase(id)
            self._library.erase_collected(id)
        with self._lock:
            self._lately.pop(id, None)

    @property
    def keep_days(self) -> int:
        """For which the messages that came with ratings are stored; 0 is for good."""
        return self._tables.keep_days

    def expire(self) -> None:
        """Delete the stored messages that are past their time, unless the library cannot be written just now."""
        try:
            self._tables.expire()
        except UserError as error:
            log.warning("old messages could not be deleted: %s", error)

    # What each was just sent

    def just_sent(self, chat: str) -> tuple[str, ...]:
        lately = self._recalled(chat)
        return tuple(pick.id for pick in lately.picks if pick.number > lately.suggestions - RECENT_TURNS)

    def note(self, chat: str, turns: Sequence[Turn], intent: str, sent: Entry | None) -> None:
        """Count one suggestion."""
        with self._lock:
            _, suggestions, picks = self._lately.get(chat, _Lately())
            if sent:
                said = [turn for turn in turns if turn.text][-_PICKED_TURNS:]
                kept = tuple(replace(turn, text=turn.text[:MAX_CHARACTERS], meme=None) for turn in said)
                picks = (Pick(time_ago(), suggestions + 1, sent.id, kept, intent), *picks)[:RECENT_TURNS]
            self._lately[chat] = _Lately(time_ago(), suggestions + 1, picks)

    def picks(self, chat: str | int) -> list[tuple[Pick, Entry, int]]:
        """The newest first, each with its meme and the rating that it was given, or 0."""
        view, found = self._library.chat_view(), []
        for pick in self._recalled(id := checked_chat(chat)).picks:
            if (row := view.rows([pick.id]).get(pick.id)) is not None and (pick.turns or pick.intent):
                event = self._tables.last_rating(id, Rated.by_caller(pick.turns, pick.intent, row, 0).stored, row)
                found.append((pick, view.entries([row])[0], event.rating if event else 0))
        return found

    def _recalled(self, chat: str) -> _Lately:
        with self._lock:
            return self._lately.get(chat, _Lately())
