"""A Telegram bot that answers with a sticker when one fits. docs/bots.md says how to run it."""

import os
from collections import defaultdict, deque

import httpx
from telegram import InputFile, Message, Update
from telegram.ext import Application, ContextTypes, MessageHandler, filters

LEARN = os.environ.get("PLATO2_LEARN") == "1"
TELEGRAM = os.environ.get("TELEGRAM_URL", "https://api.telegram.org")

plato2 = httpx.AsyncClient(
    base_url=os.environ.get("PLATO2_URL", "http://127.0.0.1:8000"),
    auth=("bot", os.environ.get("PLATO2_TOKEN", "")),
    timeout=60,
)
histories: dict[tuple, deque[dict]] = defaultdict(lambda: deque(maxlen=40))  # by chat and topic


async def ask(method: str, path: str, **request) -> httpx.Response:
    return (await plato2.request(method, path, **request)).raise_for_status()


def place_of(message: Message) -> tuple[str, int | None]:
    return f"telegram:{message.chat_id}", message.message_thread_id if message.is_topic_message else None


async def answer(update: Update, context: ContextTypes.DEFAULT_TYPE) -> None:
    message, (chat, topic) = update.message, place_of(update.message)
    text, history = message.text or message.caption or "", histories[chat, topic]
    history.append({"role": "user", "name": str(message.from_user.id), "content": text})
    if not text:
        return
    suggestion = (await ask("POST", "/v1/suggest", json={"messages": list(history), "chat": chat})).json()
    if not suggestion["send"]:
        return
    meme = suggestion["results"][0]
    image = await ask("GET", f"/media/{meme['id']}", params={"format": "telegram"})
    suffix = image.headers["Content-Type"].partition("/")[2]  # webp, or webm if it moves
    await message.chat.send_sticker(InputFile(image.content, f"sticker.{suffix}"), message_thread_id=topic)


async def learn(update: Update, context: ContextTypes.DEFAULT_TYPE) -> None:
    """Keeps a sticker that someone sent, and teaches that it suits the message that it answers."""
    message, sticker, (chat, topic) = update.message, update.message.sticker, place_of(update.message)
    image = bytes(await (await sticker.get_file()).download_as_bytearray())
    meme = (await ask("POST", "/v1/memes", files={"file": image}, data={"chat": chat})).json()
    if meme["removed"]:
        return
    if meme["outcome"] == "new":
        await ask("PATCH", f"/v1/memes/{meme['id']}", json={"collection": sticker.set_name, "tags": sticker.emoji})
    history, quoted = histories[chat, topic], message.reply_to_message
    answered = list(history)
    if quoted and not quoted.forum_topic_created:  # in a topic, a plain message replies to the topic's first
        answered = [{"role": "user", "content": quoted.text or quoted.caption or ""}]
    if answered and answered[-1]["content"]:
        await ask("POST", "/v1/feedback", json={"messages": answered, "meme": meme["id"], "chat": chat})
    history.append({"role": "user", "name": str(message.from_user.id), "content": "", "meme": meme["id"]})


builder = Application.builder().token(os.environ["TELEGRAM_TOKEN"])
bot = builder.base_url(f"{TELEGRAM}/bot").base_file_url(f"{TELEGRAM}/file/bot").build()
bot.add_handler(MessageHandler(filters.UpdateType.MESSAGE & ~filters.Sticker.ALL & ~filters.COMMAND, answer))
if LEARN:
    bot.add_handler(MessageHandler(filters.UpdateType.MESSAGE & filters.Sticker.ALL, learn))
bot.run_polling(allowed_updates=[Update.MESSAGE], drop_pending_updates=True)
