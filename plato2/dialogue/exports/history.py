"""A chat's messages, whatever the app, and how they become conversations."""

import hashlib
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from plato2.dialogue.turn import Turn
from plato2.memes.meme import Meme

PAUSE_SECONDS = 2 * 3600
MOST_TURNS = 200  # a busy group never pauses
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


@dataclass(frozen=True)
class ExportedTurn(Turn):
    key: str = field(default="", compare=False)  # names this use of a sticker, in every export that holds it


def conversations_of(
    messages: Iterable[ChatMessage], meme_of: Callable[[Attachment], Meme | None]
) -> Iterator[list[Turn]]:
    """One turn for each message that has text or a sticker, cut at pauses."""
    turns: list[Turn] = []
    last_time = None
    seen: Counter[str] = Counter()
    for message in _replies_in_place(list(messages)):
        if message.time is not None:
            if turns and last_time is not None and message.time - last_time > PAUSE_SECONDS:
                yield turns
                turns = []
            last_time = message.time
        if message.text and len(turns) >= MOST_TURNS:
            yield turns
            turns = []
        if meme := message.sticker and meme_of(message.sticker):
            seen[use := f"{message.id} {meme.digest}"] += 1
            key = hashlib.sha256(f"{use} {seen[use]}".encode(errors="replace")).hexdigest()[:32]
            turns.append(ExportedTurn(message.speaker, message.text, meme, key=key))
        elif message.text:
            turns.append(Turn(message.speaker, message.text))
    if turns:
        yield turns


def _replies_in_place(messages: Sequence[ChatMessage]) -> Iterator[ChatMessage]:
    """A sticker that was sent as a reply moves to just after the text that it replies to."""
    with_text = {message.id for message in messages if message.text}
    replies: dict[str, list[ChatMessage]] = {}
    staying = []
    for message in messages:
        if message.sticker and not message.text and message.reply_to in with_text:
            replies.setdefault(str(message.reply_to), []).append(replace(message, time=None))
        else:
            staying.append(message)
    for message in staying:
        yield message
        yield from replies.pop(message.id, [])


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
