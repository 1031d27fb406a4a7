"""A chat's messages, whatever the app, and how they become conversations."""

import hashlib
import os
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from plato2.dialogue.exports.whatsapp_times import stamp_at
from plato2.dialogue.turn import Turn
from plato2.memes.meme import Meme

PAUSE_SECONDS = 2 * 3600
MOST_TURNS = 200  # a busy group never pauses
_SHIFTS = range(-26 * 60, 26 * 60 + 1, 15)  # minutes between any two time zones
_TIME = TypeAdapter(datetime)


@dataclass(frozen=True)
class Attachment:
    file: Path | None  # None where the export was made without it
    title: str = ""
    emoji: str = ""


@dataclass(frozen=True)
class ChatMessage:
    id: str  # the same in every export of the chat, though perhaps not unique
    time: float | None  # seconds
    speaker: str
    text: str = ""
    sticker: Attachment | None = None
    reply_to: str | None = None
    local_time: bool = False  # the id is only the time, in an unknown zone


class DatedUse(NamedTuple):
    """A use of a sticker in an export that has no ids, and whose times are those of wherever the phone was."""

    minute: int
    digest: str
    number: int  # among that minute's uses of that sticker
    context: str  # a hash of the sticker and the text before it
    time_key: str  # by the time and the sticker alone, as libraries of format 2 have it

    def key(self, shift: int = 0) -> str:
        return f"{self.context}-{self.minute + shift}-{self.number}"

    def shifted_time_key(self, shift: int) -> str:
        return _key(stamp_at(self.minute + shift).id, self.digest, self.number) if shift else self.time_key


@dataclass(frozen=True)
class ExportedTurn(Turn):
    key: str = field(default="", compare=False)  # names this use of a sticker, in every export that holds it
    dated: DatedUse | None = field(default=None, compare=False)  # if the key holds only within one time zone


def conversations_of(
    messages: Iterable[ChatMessage], meme_of: Callable[[Attachment], Meme | None]
) -> Iterator[list[Turn]]:
    """One turn for each message that has text or a sticker, cut at pauses."""
    seen: Counter[tuple[str, str]] = Counter()
    for thread in _threads(list(messages)):
        turns: list[Turn] = []
        last_time, last_text = None, ""
        for message in thread:
            paused = message.time is not None and last_time is not None and message.time - last_time > PAUSE_SECONDS
            if turns and (paused or (message.text and len(turns) >= MOST_TURNS)):
                yield turns
                turns = []
            last_time, last_text = last_time if message.time is None else message.time, message.text or last_text
            if meme := message.sticker and meme_of(message.sticker):
                seen[message.id, meme.digest] += 1
                turns.append(_use(message, meme, seen[message.id, meme.digest], last_text))
            elif message.text:
                turns.append(Turn(message.speaker, message.text))
        if turns:
            yield turns


def _use(message: ChatMessage, meme: Meme, count: int, last_text: str) -> ExportedTurn:
    key = _key(message.id, meme.digest, count)
    if not message.local_time or message.time is None:
        return ExportedTurn(message.speaker, message.text, meme, key=key)
    dated = DatedUse(int(message.time // 60), meme.digest, count, _key(last_text, meme.digest)[:20], key)
    return ExportedTurn(message.speaker, message.text, meme, key=dated.key(), dated=dated)


def _key(*parts: object) -> str:
    return hashlib.sha256(" ".join(map(str, parts)).encode(errors="replace")).hexdigest()[:32]


def learnt_under_dated_keys(conversations: Iterable[Sequence[Turn]], known: Container[str]) -> set[str]:
    """The keys of the uses that `known` holds already, from an export in this time zone or in any other."""
    uses = [turn.dated for turns in conversations for turn in turns if isinstance(turn, ExportedTurn) and turn.dated]
    learnt: set[str] = set()
    claimed: set[str] = set()  # a stored use stands for only one of the export's
    for key_at in (DatedUse.key, DatedUse.shifted_time_key):
        uses = [use for use in uses if use.key() not in learnt]
        found = {shift: [(use, key) for use in uses if (key := key_at(use, shift)) in known] for shift in _SHIFTS}
        shifts = sorted(found, key=lambda shift: (-len(found[shift]), abs(shift)))
        if key_at is not DatedUse.key:  # without the text, a match may be chance: keep to one zone and its summer time
            shifts = [shift for shift in shifts if shift == 0 or abs(shift - shifts[0]) in (0, 60)]
        for use, key in (match for shift in shifts for match in found[shift]):
            if key not in claimed and use.key() not in learnt:
                learnt.add(use.key())
                claimed.add(key)
    return learnt


def _threads(messages: Sequence[ChatMessage]) -> list[list[ChatMessage]]:
    """A sticker that was sent as a reply moves to just after the text that it replies to.

    One that replies to a bare photo, or to a message that the export lacks, answers no known text and stands alone.
    """
    with_text = {message.id for message in messages if message.text}
    replies: dict[str, list[ChatMessage]] = {}
    staying, alone = [], []
    for message in messages:
        if not (message.sticker and not message.text and message.reply_to):
            staying.append(message)
        elif message.reply_to in with_text:
            replies.setdefault(message.reply_to, []).append(replace(message, time=None))
        else:
            alone.append([message])
    return [[one for message in staying for one in (message, *replies.pop(message.id, []))], *alone]


def file_within(folder: Path, name: Any) -> Path | None:
    """The export's file of that name. An export may come from anyone, so a name that leads elsewhere gives none."""
    if not isinstance(name, str):
        return None
    try:
        file = Path(os.path.normpath(folder.absolute() / name.replace("\\", "/")))
        return file if file.is_relative_to(os.path.normpath(folder.absolute())) and file.is_file() else None
    except (OSError, ValueError):
        return None


def seconds_of(time: Any) -> float | None:
    """Of a time in ISO 8601 or Unix form. One with no zone counts as UTC, as only the gaps matter."""
    try:
        moment = _TIME.validate_python(time)
    except ValidationError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()
