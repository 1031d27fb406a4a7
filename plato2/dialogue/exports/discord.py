"""DiscordChatExporter's JSON: a file for each channel, or for each part of one."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any
from urllib.parse import unquote

from plato2.dialogue.exports.history import Attachment, ChatMessage, file_within, seconds_of
from plato2.packs.notes import objects_in
from plato2.storage.files import read_json

WITH_MEDIA = "run DiscordChatExporter again with `-f Json --media`, and keep the folder of media beside the file"
_SPOKEN = ("default", "reply", "0", "19")  # the other kinds are joins, pins, calls and bots' answers to commands
_MARKS = re.compile(r'"(guild|channel)"\s*:\s*\{|"timestampEdited"\s*:')


def recognises(start: str) -> bool:
    return start.lstrip().startswith("{") and bool(_MARKS.search(start))


def read_chats(files: Sequence[Path]) -> Iterator[list[ChatMessage]]:
    channels: dict[str, dict[str, ChatMessage]] = {}
    for file in files:
        document = read_json(file)
        channel = channels.setdefault(str(_field(document, "channel", "id") or file), {})
        for number, message in enumerate(objects_in(document, "messages")):
            if str(message.get("type", "default")).strip().lower() in _SPOKEN:
                channel[str(message.get("id") or (file, number))] = _message(message, file.parent)
    for channel in channels.values():
        yield sorted(channel.values(), key=lambda message: message.time or 0)


def _message(message: dict[str, Any], folder: Path) -> ChatMessage:
    sticker = None
    if stickers := objects_in(message, "stickers"):  # Discord's apps send one at a time
        sticker = Attachment(_file(folder, str(stickers[0].get("sourceUrl"))), str(stickers[0].get("name") or ""))
    return ChatMessage(
        f"discord {message.get('id') or message.get('timestamp')}",
        seconds_of(message.get("timestamp")),
        str(_field(message, "author", "name") or _field(message, "author", "id") or "Deleted User"),
        str(message.get("content") or "").strip(),
        sticker,
        f"discord {reply_to}" if (reply_to := _field(message, "reference", "messageId")) else None,
    )


def _file(folder: Path, source: str) -> Path | None:
    """Older versions escape the path as in a URL. `--media-dir` writes a whole path, of which the end may be here."""
    names = (source, unquote(source), "/".join(PureWindowsPath(source).parts[-2:]))
    return next(filter(None, (file_within(folder, name) for name in names)), None)


def _field(parent: Any, outer: str, inner: str) -> Any:
    child = parent.get(outer) if isinstance(parent, dict) else None
    return child.get(inner) if isinstance(child, dict) else None
