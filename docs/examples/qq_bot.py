"""A QQ bot (NoneBot 2, OneBot v11) that answers with a sticker when one fits. docs/bots.md says how to run it."""

import os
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
qq_images = httpx.AsyncClient(timeout=60, follow_redirects=True)
histories: dict[tuple, deque[dict]] = defaultdict(lambda: deque(maxlen=40))  # by group or friend

nonebot.init()
nonebot.get_driver().register_adapter(Adapter)


async def ask(method: str, path: str, **request) -> httpx.Response:
    return (await plato2.request(method, path, **request)).raise_for_status()


@nonebot.on_message().handle()
async def answer(bot: Bot, event: MessageEvent) -> None:
    history = histories[event.message_type, getattr(event, "group_id", event.user_id)]
    said = {"role": "user", "name": event.get_user_id(), "content": event.get_plaintext().strip()[:10_000]}
    stickers = [one.data for one in event.message["image"] if any(str(one.data.get(key)) == "1" for key in STICKER)]
    quoted = event.reply and event.reply.message.extract_plain_text().strip()
    answered = [{"role": "user", "content": quoted}] if quoted and not said["content"] else list(history)
    if said["content"] or stickers:
        history.append(said)
    if LEARN and stickers:
        said["meme"] = await learn(stickers[0]["url"], [*answered, said] if said["content"] else answered)
    if stickers or not said["content"]:
        return
    suggestion = (await ask("POST", "/v1/suggest", json={"messages": list(history)})).json()
    if not suggestion["send"]:
        return
    meme = suggestion["results"][0]
    said["meme"] = meme["id"]  # so that it is not sent again soon
    image = await ask("GET", f"/media/{meme['id']}", params={"format": "qq"})
    segment = MessageSegment.image(image.content)
    segment.data.update(STICKER)
    await bot.send(event, segment)


async def learn(url: str, answered: list[dict]) -> str:
    """Keeps a sticker that someone sent, teaches that it suits the last of `answered`, and gives its id."""
    image = (await qq_images.get(url)).raise_for_status().content
    meme = (await ask("POST", "/v1/memes", files={"file": image}, data={"restore": False})).json()
    if meme["outcome"] == "new":
        await ask("PATCH", f"/v1/memes/{meme['id']}", json={"collection": "qq"})
    if answered and answered[-1]["content"] and not meme["removed"]:
        await ask("POST", "/v1/feedback", json={"messages": answered, "meme": meme["id"]})
    return meme["id"]


nonebot.run()
