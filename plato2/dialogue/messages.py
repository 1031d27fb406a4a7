"""Conversations in the shape of OpenAI's `messages`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from plato2.dialogue.mod import is_blank
from plato2.dialogue.turn import Turn
from plato2.errors import UserError
from plato2.memes.catalogue import Catalogue
from plato2.storage.files import read_json_lines

SPEAKING_ROLES = ("user", "assistant")
_SILENT_ROLES = ("system", "developer", "tool", "function", "ipython")
_TEXT_PARTS = ("text", "input_text", "output_text")


def is_silent(message: Any) -> bool:
    """Whether a message is no part of the talk: an instruction, a call of a tool, or a tool's result.

    Nothing else about such a message is looked at, as each vendor shapes them differently.
    """
    if not isinstance(message, dict):
        return False
    if "role" not in message:  # OpenAI's Responses API: function_call, function_call_output, reasoning and so on
        return isinstance(message.get("type"), str) and message["type"] != "message"
    if str(message["role"]).strip().casefold() in _SILENT_ROLES:
        return True
    content = message.get("content")
    parts = [part for part in content if isinstance(part, dict)] if isinstance(content, list) else []
    uses_tool = message.get("tool_calls") or message.get("function_call") or any(map(_is_tool_part, parts))
    has_text = any(map(_part_text, parts)) if parts else bool(content)
    return bool(uses_tool) and not has_text and not message.get("meme")


def _is_tool_part(part: dict[str, Any]) -> bool:
    return "tool" in str(part.get("type")) or "toolUse" in part or "toolResult" in part


def _part_text(part: dict[str, Any]) -> str:
    return str(part.get("text") or "") if part.get("type", "text") in _TEXT_PARTS else ""


def content_text(content: Any, place: str) -> str:
    """The text of a message's `content`, which is text, nothing, or a list of parts."""
    if isinstance(content, list) and all(isinstance(part, dict) for part in content):
        return " ".join(filter(None, map(_part_text, content))).strip()
    if isinstance(content, list | dict):
        raise UserError(f'{place}: "content" must be text, or a list of parts such as {{"type": "text", "text": "hi"}}')
    return "" if content is None else str(content).strip()


def read_conversations(path: Path, memes: Catalogue | None) -> Iterator[list[Turn]]:
    """JSON Lines, each `{"messages": [{"role", "content", "meme", "emotion"}]}` or the bare list."""
    for number, line in read_json_lines(path):
        messages = line.get("messages") if isinstance(line, dict) else line
        if not isinstance(messages, list):
            raise UserError(f'{path}, line {number}: expected {{"messages": [...]}}')
        places = (f"{path}, line {number}, message {index}" for index in range(1, len(messages) + 1))
        turns = [_turn(message, place, memes) for message, place in zip(messages, places, strict=True)]
        if spoken := [turn for turn in turns if turn and (turn.text or turn.meme)]:
            yield spoken


def _turn(message: Any, place: str, memes: Catalogue | None) -> Turn | None:
    if is_silent(message):
        return None
    role = str(message.get("role")).strip().casefold() if isinstance(message, dict) else None
    if role not in SPEAKING_ROLES:
        raise UserError(f'{place}: needs a "role" of user, assistant or system; a speaker\'s name goes in "name"')
    meme, emotion = message.get("meme"), message.get("emotion")
    return Turn(
        str(message.get("name") or role),
        content_text(message.get("content"), place),
        None if memes is None or is_blank(meme) else memes.find(str(meme).replace("\\", "/"), place),
        None if is_blank(emotion) else str(emotion).strip().casefold(),
    )
