"""What a bot does with a message, on any platform: answer it, learn from it, or obey an admin's command."""

import asyncio
import logging
import re
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol
from urllib.parse import quote

import httpx
from cachetools import TTLCache

from plato2.errors import UserError

log = logging.getLogger(__name__)

_MESSAGES, _CHARACTERS = 40, 2000  # kept of a conversation, and of a message; the chat reads less than that
_CONVERSATIONS = 10_000  # as many as a server has chats
_PAUSE = 2 * 3600  # seconds of silence that end a conversation, as in a chat's export
_WAITING = 8  # messages of one conversation; in a flood the rest are only heard, as their stickers would come too late
_COMMAND = re.compile(r"[/!]stickers(?:\s+(.*))?", re.IGNORECASE | re.DOTALL)
_RATE = re.compile(r"rate (0?\.\d+|[01](?:\.0*)?)|rate (100|\d\d?) ?%")

_WORDS = {
    "en": {
        "on": "Stickers are on, at the usual rate.",
        "rate": "Stickers are on, for about {:.0%} of messages.",
        "off": "Stickers are off. Nothing is collected or learnt here.",
        "erased": "This chat's messages, what was learnt from them and its unapproved stickers are erased.",
        "admins": "Only this chat's admins can change that.",
        "failed": "That did not work, and nothing has changed. Try again later.",
        "usage": "/stickers on, /stickers off, /stickers rate 20%, /stickers erase",
    },
    "zh": {
        "on": "表情包已开启，频率为默认值。",
        "rate": "表情包已开启，约 {:.0%} 的消息会收到。",
        "off": "表情包已关闭，这里不再收集或学习。",
        "erased": "已删除本聊天的消息、从中学到的内容和未审核的表情包。",
        "admins": "只有管理员可以更改。",
        "failed": "操作失败，没有任何更改。请稍后再试。",
        "usage": "/stickers on 开启，/stickers off 关闭，/stickers rate 20% 频率，/stickers erase 删除数据",
    },
}


class Server(NamedTuple):
    url: str
    token: str | None = None


class Picture(NamedTuple):
    content: bytes
    file_name: str


@dataclass(frozen=True)
class Message:
    """What a person sent."""

    chat: str  # whose settings, stickers and lessons apply
    speaker: str
    text: str = ""  # or a caption
    thread: str = ""  # a topic or a channel in the chat, which has a conversation of its own
    quoted: str | None = None  # in a reply, the text that it replies to, which may be empty
    sticker: Callable[[], Awaitable[bytes]] | None = None  # downloads it
    emoji: str = ""  # the sticker's


class Place(Protocol):
    """Where a message came from, and its answer goes."""

    async def send_sticker(self, meme: str) -> None: ...

    async def say(self, text: str) -> None: ...

    async def sender_is_admin(self) -> bool: ...


@dataclass
class _Conversation:
    said: deque[dict[str, str]] = field(default_factory=lambda: deque(maxlen=_MESSAGES))
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    waiting: int = 0


def check_server(server: Server) -> None:
    """So that a wrong address or token shows at the start, and not at the first message."""
    try:
        status = httpx.get(f"{server.url.rstrip('/')}/v1/chats/trial", **_connection(server)).status_code
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise UserError(f"{server.url}: no answer ({error}); start `plato2 serve` there, or correct --url") from None
    if status != httpx.codes.OK:
        cure = "set PLATO2_BOT_TOKEN to the server's" if status == httpx.codes.UNAUTHORIZED else "correct --url"
        raise UserError(f"{server.url}: answers with status {status}; {cure}")


def _connection(server: Server) -> dict[str, Any]:
    """The environment's proxy is for the platform, and could not reach a server on this machine."""
    return {"auth": ("bot", server.token or ""), "timeout": 120, "trust_env": server.url.startswith("https:")}


class StickerBot:
    def __init__(self, server: Server, learn: bool = False, language: str = "en") -> None:
        self._client = httpx.AsyncClient(base_url=server.url, **_connection(server))
        self._learn, self._words = learn, _WORDS[language]
        self._conversations: TTLCache[tuple[str, str], _Conversation] = TTLCache(_CONVERSATIONS, _PAUSE)

    async def hear(self, message: Message, place: Place) -> None:
        """A failure is logged, and costs only this message its answer."""
        try:
            if command := _COMMAND.fullmatch(message.text.strip()):
                await place.say(await self._obey(" ".join((command[1] or "").lower().split()), message.chat, place))
            elif not message.text.startswith("/"):  # another bot's command
                await self._take_part(message, place)
        except Exception as error:  # each platform's library has errors of its own
            log.warning("%s: a message was passed over (%s: %s)", message.chat, type(error).__name__, error)

    async def picture(self, meme: str, platform: str) -> Picture:
        """A sticker in the form that the platform takes."""
        image = await self._ask("GET", f"/media/{meme}", params={"format": platform})
        return Picture(image.content, f"sticker.{image.headers['Content-Type'].partition('/')[2]}")

    async def _take_part(self, message: Message, place: Place) -> None:
        key = message.chat, message.thread
        conversation = self._conversations[key] = self._conversations.get(key) or _Conversation()
        # A message without text is kept too: a sticker that follows a photo answers the photo, not what came before.
        said = _said(message.text, message.speaker)
        before = list(conversation.said)
        conversation.said.append(said)
        if conversation.waiting >= _WAITING:
            return
        conversation.waiting += 1
        try:
            async with conversation.turn:
                if message.sticker and self._learn:
                    answered = before if message.quoted is None else [_said(message.quoted, "quoted")]
                    await self._collect(message, message.sticker, [*before, said] if said["content"] else answered)
                elif said["content"] and not message.sticker:
                    asked = {"messages": _spoken([*before, said]), "chat": message.chat}
                    suggestion = (await self._ask("POST", "/v1/suggest", json=asked)).json()
                    if suggestion["send"]:
                        await place.send_sticker(suggestion["results"][0]["id"])
        finally:
            conversation.waiting -= 1

    async def _collect(
        self, message: Message, download: Callable[[], Awaitable[bytes]], answered: list[dict[str, str]]
    ) -> None:
        """Keep a sticker for its chat, and teach that it suits the last of `answered`."""
        if (await self._chat("GET", message.chat)).json()["settings"]["off"]:
            return
        fields = {"chat": message.chat} | ({"emoji": message.emoji} if message.emoji else {})
        meme = (await self._ask("POST", "/v1/memes", files={"file": await download()}, data=fields)).json()
        if meme["outcome"] != "removed" and answered and answered[-1]["content"]:
            lesson = {"messages": _spoken(answered), "meme": meme["id"], "chat": message.chat}
            await self._ask("POST", "/v1/feedback", json=lesson)

    async def _obey(self, order: str, chat: str, place: Place) -> str:
        """Gives the answer."""
        changes: dict[str, dict[str, Any]] = {"on": {"off": False}, "off": {"off": True}}
        if rate := _RATE.fullmatch(order):
            changes[order] = {"send_rate": float(rate[1]) if rate[1] else int(rate[2]) / 100}
        changing = order in changes or order == "erase"
        if changing and not await place.sender_is_admin():
            return self._words["admins"]
        try:
            if order == "erase":
                await self._chat("DELETE", chat)
                for key in [key for key in self._conversations if key[0] == chat]:
                    self._conversations.pop(key, None)
                return self._words["erased"]
            answer = await (self._chat("PATCH", chat, json=changes[order]) if changing else self._chat("GET", chat))
        except httpx.HTTPError as error:
            log.warning("%s: a command failed (%s)", chat, error)
            return self._words["failed"]
        settings = answer.json()["settings"]
        state = "off" if settings["off"] else "on" if settings["send_rate"] is None else "rate"
        return self._words[state].format(settings["send_rate"]) + ("" if changing else f"\n{self._words['usage']}")

    async def _chat(self, method: str, chat: str, **request: Any) -> httpx.Response:
        return await self._ask(method, f"/v1/chats/{quote(chat, safe='')}", **request)

    async def _ask(self, method: str, path: str, **request: Any) -> httpx.Response:
        answer = await self._client.request(method, path, **request)
        if not answer.is_success:
            raise httpx.HTTPError(f"{method} {path} got status {answer.status_code}, {answer.text[:200]}")
        return answer


def _said(text: str, speaker: str) -> dict[str, str]:
    whole = text.strip()[:_CHARACTERS].encode(errors="ignore").decode()  # without half of a cut emoji
    return {"role": "user", "name": speaker, "content": whole}


def _spoken(messages: list[dict[str, str]]) -> list[dict[str, str]]:
    return [message for message in messages if message["content"]]
