"""A QQ bot (NoneBot 2, OneBot v11) that answers with a sticker when one fits. docs/bots.md says how to run it."""

import os
import ssl
from collections import defaultdict, deque

import httpx
import nonebot
from nonebot.adapters.onebot.v11 import Adapter, Bot, MessageEvent, MessageSegment

LEARN = os.environ.get("PLATO2_LEARN") == "1"
STICKER = {"sub_type": 1, "subType": 1}  # tells a sticker from a photo; OneBot's implementations differ on the name

plato2 = httpx.AsyncClient(
    base_url=os.environ.get("PLATO2_URL", "http://127.0.0.1:8000"),
    auth=("bot", os.environ.get("PLATO2_TOKEN", "")),
    timeout=60,
)
older_ciphers = ssl.create_default_context()
older_ciphers.set_ciphers("DEFAULT")  # QQ's media host has no others
qq_images = httpx.AsyncClient(verify=older_ciphers, timeout=60, follow_redirects=True)
histories: dict[str, deque[dict]] = defaultdict(lambda: deque(maxlen=40))  # by chat

nonebot.init()
nonebot.get_driver().register_adapter(Adapter)


async def ask(method: str, path: str, **request) -> httpx.Response:
    return (await plato2.request(method, path, **request)).raise_for_status()


def is_sticker(image: dict) -> bool:
    """One from QQ's store has `emoji_id` instead."""
    return any(str(image.get(key)) == "1" for key in STICKER) or bool(image.get("emoji_id"))


@nonebot.on_message().handle()
async def answer(bot: Bot, event: MessageEvent) -> None:
    chat = f"qq:{event.group_id}" if event.message_type == "group" else f"qq:user:{event.user_id}"
    history = histories[chat]
    said = {"role": "user", "name": event.get_user_id(), "content": event.get_plaintext().strip()[:10_000]}
    stickers = [one.data for one in event.message["image"] if is_sticker(one.data)]
    quoted = event.reply and event.reply.message.extract_plain_text().strip()
    answered = [{"role": "user", "content": quoted}] if event.reply and not said["content"] else list(history)
    if said["content"] or stickers:
        history.append(said)
    if LEARN and stickers:
        said["meme"] = await learn(chat, stickers[0]["url"], [*answered, said] if said["content"] else answered)
    if stickers or not said["content"]:
        return
    suggestion = (await ask("POST", "/v1/suggest", json={"messages": list(history), "chat": chat})).json()
    if not suggestion["send"]:
        return
    meme = suggestion["results"][0]
    image = await ask("GET", f"/media/{meme['id']}", params={"format": "qq"})
    segment = MessageSegment.image(image.content)
    segment.data.update(STICKER)
    await bot.send(event, segment)


async def learn(chat: str, url: str, answered: list[dict]) -> str:
    """Keeps a sticker that someone sent, teaches that it suits the last of `answered`, and gives its id."""
    image = (await qq_images.get(url)).raise_for_status().content
    meme = (await ask("POST", "/v1/memes", files={"file": image}, data={"chat": chat})).json()
    if meme["outcome"] == "new":
        await ask("PATCH", f"/v1/memes/{meme['id']}", json={"collection": "qq"})
    if answered and answered[-1]["content"] and not meme["removed"]:
        await ask("POST", "/v1/feedback", json={"messages": answered, "meme": meme["id"], "chat": chat})
    return meme["id"]


nonebot.run()
