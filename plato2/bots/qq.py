"""QQ, through NoneBot 2 and OneBot v11. A program such as NapCat connects to it, and again if the connection drops."""

import logging
import ssl
from dataclasses import dataclass
from functools import partial

import httpx
import nonebot
from aiolimiter import AsyncLimiter
from nonebot.adapters.onebot.v11 import Adapter, Bot, GroupMessageEvent, MessageEvent, MessageSegment

from plato2.bots.core import Message, Server, StickerBot
from plato2.errors import UserError

log = logging.getLogger(__name__)

_STICKER = {"sub_type": 1, "subType": 1}  # tells a sticker from a photo; OneBot's implementations differ on the name
_MAX_BYTES = 20 * 1024**2  # of an upload to the server
_BURST = 5  # messages at once, and then one a second. QQ states no limit, but blocks accounts that send in floods


@dataclass
class _Place:
    core: StickerBot
    limiter: AsyncLimiter
    bot: Bot
    event: MessageEvent

    async def send_sticker(self, meme: str) -> None:
        """OneBot gives no id for an uploaded picture, so its bytes go each time."""
        segment = MessageSegment.image((await self.core.picture(meme, "qq")).content)
        segment.data.update(_STICKER)
        await self._send(segment)

    async def say(self, text: str) -> None:
        await self._send(MessageSegment.text(text))

    async def _send(self, segment: MessageSegment) -> None:
        async with self.limiter:
            await self.bot.send(self.event, segment)

    async def sender_is_admin(self) -> bool:
        return not isinstance(self.event, GroupMessageEvent) or self.event.sender.role in ("owner", "admin")


def _is_sticker(segment: MessageSegment) -> bool:
    """One from QQ's store has `emoji_id` instead, and some implementations give it a type of its own."""
    marked = any(str(segment.data.get(key)) == "1" for key in _STICKER) or segment.data.get("emoji_id")
    return segment.type in ("image", "mface") and bool(marked and segment.data.get("url"))


def _read(event: MessageEvent, images: httpx.AsyncClient) -> Message:
    sticker = next(filter(_is_sticker, event.message), None)
    is_reply = any(segment.type == "reply" for segment in event.original_message)
    return Message(
        chat=f"qq:{event.group_id}" if isinstance(event, GroupMessageEvent) else f"qq:user:{event.user_id}",
        speaker=event.get_user_id(),
        text=event.get_plaintext(),
        quoted=event.reply.message.extract_plain_text() if event.reply else "" if is_reply else None,
        sticker=partial(_download, images, sticker.data["url"]) if sticker else None,
    )


async def _download(images: httpx.AsyncClient, url: str) -> bytes:
    content = bytearray()
    async with images.stream("GET", url) as answer:
        async for part in answer.raise_for_status().aiter_bytes():
            content += part
            if len(content) > _MAX_BYTES:
                raise UserError(f"the sticker is larger than the limit of {_MAX_BYTES >> 20} MiB")
    return bytes(content)


def run(token: str, server: Server, learn: bool) -> None:
    core, limiter = StickerBot(server, learn, "zh"), AsyncLimiter(_BURST, _BURST)
    context = ssl.create_default_context()
    context.set_ciphers("DEFAULT")  # QQ's media host has only older ones than httpx offers
    images = httpx.AsyncClient(verify=context, timeout=60, follow_redirects=True)
    # The adapter also takes events by HTTP, which only a secret guards. Below WARNING, its log has people's messages.
    nonebot.init(driver="~fastapi", onebot_v11_access_token=token, onebot_v11_secret=token, log_level="WARNING")
    driver = nonebot.get_driver()
    driver.register_adapter(Adapter)

    @nonebot.on_message().handle()
    async def hear(bot: Bot, event: MessageEvent) -> None:
        if event.user_id != event.self_id:
            await core.hear(_read(event, images), _Place(core, limiter, bot, event))

    @driver.on_bot_connect
    async def greet(bot: Bot) -> None:
        log.info("Answering as %s", bot.self_id)

    log.info("Waiting for OneBot at ws://%s:%d/onebot/v11/ws", driver.config.host, driver.config.port)
    nonebot.run()
