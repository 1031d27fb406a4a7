"""Telegram Desktop's `result.json`, of one chat or of a whole account."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from plato2.dialogue.exports.history import Attachment, ChatMessage, file_within, seconds_of
from plato2.errors import UserError
from plato2.packs.notes import objects_in, telegram_chats

WITH_MEDIA = (
    'in Telegram Desktop, export again with "Stickers" ticked and JSON as the format, and keep the whole folder'
)
_MARKS = re.compile(
    r'"(date_unixtime|text_entities|from_id|personal_information|left_chats)"\s*:|"chats"\s*:\s*\{'
    r'|"type"\s*:\s*"(message|service|personal_chat|saved_messages|(private|public)_\w+)"|"about"\s*:.*Telegram'
)
_ELSEWHERE = "a message in another chat"
_FEWEST_IN_A_TOPIC = 3  # fewer replies to a message that the export lacks are more likely to a deleted one
_BLOCKS = ("blocks", "items", "rows", "cells")
_DEEPEST = 50


def recognises(start: str) -> bool:
    return start.lstrip().startswith("{") and bool(_MARKS.search(start))


def read_chats(files: Sequence[Path]) -> Iterator[list[ChatMessage]]:
    for file in files:
        if not (chats := telegram_chats(file)):
            raise UserError(f"{file}: has no chats; in Telegram Desktop, export again with some chats ticked")
        for chat in chats:
            for topic, messages in _by_topic(objects_in(chat, "messages")).items():
                yield [_message(message, chat.get("id"), topic, file.parent) for message in messages]


def _by_topic(messages: list[dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    """In a forum, a message replies to its topic's first message, or to another of that topic. "" is the main one."""
    topic_of = {str(one.get("id")): str(one.get("id")) for one in messages if one.get("action") == "topic_created"}
    present = {"", _ELSEWHERE, *(str(message.get("id")) for message in messages)}
    for id, count in Counter(map(_reply_to, messages)).items():
        if id not in present and count >= _FEWEST_IN_A_TOPIC:  # the export starts after the topic did
            topic_of[id] = id
    topics: dict[str, list[dict[str, Any]]] = {}
    for message in messages:
        topic = topic_of.get(_reply_to(message), "")
        topic_of.setdefault(str(message.get("id")), topic)
        if message.get("type") != "service":
            topics.setdefault(topic, []).append(message)
    return topics


def _reply_to(message: dict[str, Any]) -> str:
    return _ELSEWHERE if "reply_to_peer_id" in message else str(message.get("reply_to_message_id") or "")


def _message(message: dict[str, Any], chat: Any, topic: str, folder: Path) -> ChatMessage:
    sticker = None
    if message.get("media_type") == "sticker":
        sticker = Attachment(file_within(folder, message.get("file")), emoji=str(message.get("sticker_emoji") or ""))
    time = seconds_of(message.get("date_unixtime") or message.get("date"))
    return ChatMessage(
        f"telegram {chat} {message.get('id', time)}",
        time,
        str(message.get("from") or message.get("from_id") or "Deleted Account"),
        _text(message.get("text") or message.get("rich_message")).strip(),
        sticker,
        f"telegram {chat} {reply_to}" if (reply_to := _reply_to(message)) not in ("", topic) else None,
    )


def _text(text: Any, depth: int = 0) -> str:
    """Formatted text is a list of plain pieces and of objects with a `text`. A rich message has blocks of such text."""
    if text is None or depth > _DEEPEST:
        return ""
    if isinstance(text, list):
        return "".join(_text(piece, depth + 1) for piece in text)
    if not isinstance(text, dict):
        return str(text)
    blocks = (block for key in _BLOCKS for block in objects_in(text, key))
    parts = (text.get("title"), text.get("text"), *blocks, text.get("caption"))
    return "\n".join(filter(None, (_text(part, depth + 1) for part in parts)))
