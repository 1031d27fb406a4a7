"""Messages in the shape of OpenAI's, and of the other vendors' that differ little from it."""

import re
from typing import Any

from plato2.errors import UserError

SENDER = "assistant"  # the speaker who sends the memes
SPEAKING_ROLES = ("user", SENDER)
_SILENT_ROLES = ("system", "developer", "tool", "function", "ipython")
_TEXT_PARTS = ("text", "input_text", "output_text")
_TOOL_PARTS = {"toolUse", "toolResult", "functionCall", "functionResponse", "function_call", "function_response"}
# A chat template may supply the opening tag, and a limit on tokens may cut off the closing one.
_THOUGHT = re.compile(r"<think(?:ing)?>.*?(?:</think(?:ing)?>|\Z)|\A(?:(?!<think).)*?</think(?:ing)?>", re.DOTALL)


def role_of(message: dict[str, Any]) -> str:
    role = str(message.get("role")).strip().casefold()
    return SENDER if role == "model" else role  # Gemini's word


def speaker_of(role: str, name: str | None) -> str:
    """The role alone says who sends the memes: a name can neither hide that nor claim it."""
    return role if role == SENDER or not name else f"{role}: {name}"


def is_user(speaker: str) -> bool:
    """Whether a speaker is known not to send the memes."""
    return speaker.partition(": ")[0] == "user"


def is_silent(message: Any) -> bool:
    """Whether a message is no part of the talk: an instruction, a call of a tool, or a tool's result.

    Nothing else about such a message is looked at, as each vendor shapes them differently.
    """
    if not isinstance(message, dict):
        return False
    if "role" not in message:  # OpenAI's Responses API: function_call, function_call_output, reasoning and so on
        return isinstance(message.get("type"), str) and message["type"] != "message"
    if role_of(message) in _SILENT_ROLES:
        return True
    content = _content(message)
    parts = [part for part in content if isinstance(part, dict)] if isinstance(content, list) else []
    uses_tool = message.get("tool_calls") or message.get("function_call") or any(map(_is_tool_part, parts))
    text = " ".join(map(_part_text, parts)) if parts else str(content or "")
    return bool(uses_tool) and not _THOUGHT.sub("", text).strip() and not message.get("meme")


def said_in(message: dict[str, Any], place: str) -> str:
    """A message's text, without a model's thoughts."""
    text = content_text(_content(message), place)
    return _THOUGHT.sub("", text).strip() if role_of(message) == SENDER else text


def content_text(content: Any, place: str) -> str:
    """The text of a message's `content`, which is text, nothing, or a list of parts."""
    if isinstance(content, list) and all(isinstance(part, dict) for part in content):
        return " ".join(filter(None, map(_part_text, content))).strip()
    if isinstance(content, list | dict):
        raise UserError(f'{place}: "content" must be text, or a list of parts such as {{"type": "text", "text": "hi"}}')
    return "" if content is None else str(content).strip()


def _content(message: dict[str, Any]) -> Any:
    if message.get("content") or not isinstance(parts := message.get("parts"), list):
        return message.get("content")
    return [{"text": part} if isinstance(part, str) else part for part in parts]


def _is_tool_part(part: dict[str, Any]) -> bool:
    return "tool" in str(part.get("type")) or any(part.get(name) is not None for name in _TOOL_PARTS)


def _part_text(part: dict[str, Any]) -> str:
    spoken = (part.get("type") or "text") in _TEXT_PARTS and not part.get("thought")
    return str(part.get("text") or "") if spoken else ""
