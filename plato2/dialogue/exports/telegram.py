"""Telegram Desktop's `result.json`, of one chat or of a whole account."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from plato2.dialogue.exports.history import Attachment, ChatMessage, file_within, seconds_of
from plato2.errors import UserError
from plato2.packs.notes import objects_in, telegram_chats
from plato2.storage.files import read_json

WITH_MEDIA = (
    'in Telegram Desktop, export again with "Stickers" ticked and JSON as the format, and keep the whole folder'
)
_MARKS = re.compile(
    r'"(date_unixtime|text_entities|from_id|personal_information|left_chats)"\s*:|"chats"\s*:\s*\{'
    r'|"type"\s*:\s*"(message|service|personal_chat|saved_messages|(private|public)_\w+)"|"about"\s*:.*Telegram'
)


def recognises(start: str) -> bool:
    return start.lstrip().startswith("{") and bool(_MARKS.search(start))


def read_chats(files: Sequence[Path]) -> Iterator[list[ChatMessage]]:
    for file in files:
        if not (chats := telegram_chats(read_json(file))):
            raise UserError(f"{file}: has no chats; in Telegram Desktop, export again with some chats ticked")
        for chat in chats:
            messages = (message for message in objects_in(chat, "messages") if message.get("type") != "service")
            yield [_message(message, chat.get("id"), file.parent) for message in messages]


def _message(message: dict[str, Any], chat: Any, folder: Path) -> ChatMessage:
    sticker = None
    if message.get("media_type") == "sticker":
        sticker = Attachment(file_within(folder, message.get("file")), emoji=str(message.get("sticker_emoji") or ""))
    time = seconds_of(message.get("date_unixtime") or message.get("date"))
    reply_to = None if "reply_to_peer_id" in message else message.get("reply_to_message_id")  # not in another chat
    return ChatMessage(
        f"telegram {chat} {message.get('id', time)}",
        time,
        str(message.get("from") or message.get("from_id") or "Deleted Account"),
        _text(message.get("text")),
        sticker,
        f"telegram {chat} {reply_to}" if reply_to else None,
    )


def _text(text: Any) -> str:
    """Formatted text is a list of plain pieces and of objects with a `text`."""
    pieces = (
        piece.get("text") if isinstance(piece, dict) else piece for piece in (text if type(text) is list else [text])
    )
    return "".join(str(piece) for piece in pieces if piece is not None).strip()
