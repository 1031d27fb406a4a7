"""Telegram, through python-telegram-bot."""

import logging
import os
from dataclasses import dataclass

import telegram
from cachetools import LRUCache
from telegram.error import BadRequest, InvalidToken
from telegram.ext import AIORateLimiter, Application, ContextTypes, MessageHandler, filters

from plato2.bots.core import Message, Server, StickerBot
from plato2.errors import UserError

log = logging.getLogger(__name__)

_RETRIES = 3  # after Telegram has said how long to wait
_FILE_IDS = 20_000


@dataclass
class _Place:
    core: StickerBot
    file_ids: LRUCache[str, str]  # of the stickers that this bot has uploaded
    message: telegram.Message

    async def send_sticker(self, meme: str) -> None:
        if file_id := self.file_ids.get(meme):
            try:
                await self._send(file_id)
                return
            except BadRequest:  # such as an id that Telegram no longer knows
                self.file_ids.pop(meme, None)
        sent = await self._send(telegram.InputFile(*await self.core.picture(meme, "telegram")))
        if sent.sticker:
            self.file_ids[meme] = sent.sticker.file_id

    async def _send(self, sticker: str | telegram.InputFile) -> telegram.Message:
        return await self.message.chat.send_sticker(sticker, message_thread_id=_topic(self.message))

    async def say(self, text: str) -> None:
        await self.message.chat.send_message(text, message_thread_id=_topic(self.message))

    async def sender_is_admin(self) -> bool:
        chat, sender = self.message.chat, self.message.from_user
        if self.message.sender_chat:  # an anonymous admin speaks as the group, and anyone may speak as their channel
            return self.message.sender_chat.id == chat.id
        if chat.type == chat.PRIVATE:
            return True
        return sender is not None and (await chat.get_member(sender.id)).status in ("creator", "administrator")


def _topic(message: telegram.Message) -> int | None:
    """Outside a forum, a reply has a thread's id too."""
    return message.message_thread_id if message.is_topic_message else None


def _read(message: telegram.Message) -> Message:
    sticker, replied, sender = message.sticker, message.reply_to_message, message.sender_chat or message.from_user

    async def download() -> bytes:
        assert sticker
        return bytes(await (await sticker.get_file()).download_as_bytearray())

    quoted = "" if message.external_reply or message.reply_to_story else None
    if replied and not replied.forum_topic_created:  # in a topic, a plain message replies to the topic's first
        quoted = replied.text or replied.caption or ""
    text = message.text or message.caption or ""
    command, space, rest = text.partition(" ")
    if command.lower() == f"/stickers@{message.get_bot().username}".lower():
        text = f"/stickers{space}{rest}"
    return Message(
        chat=f"telegram:{message.chat_id}",
        thread=str(_topic(message) or ""),
        speaker=str(sender.id if sender else ""),
        text=text,
        quoted=quoted,
        sticker=download if sticker else None,
        emoji=(sticker and sticker.emoji) or "",
    )


def run(token: str, server: Server, learn: bool) -> None:
    core, file_ids = StickerBot(server, learn), LRUCache[str, str](_FILE_IDS)

    async def hear(update: telegram.Update, _: ContextTypes.DEFAULT_TYPE) -> None:
        if update.message:
            await core.hear(_read(update.message), _Place(core, file_ids, update.message))

    async def complain(_: object, context: ContextTypes.DEFAULT_TYPE) -> None:
        log.warning("Telegram: %s; trying again", str(context.error).replace(token, "TOKEN"))

    async def greet(application: Application) -> None:
        log.info("Answering as @%s", application.bot.username)
        if application.bot.bot.can_read_all_group_messages is False:
            log.info("To see ordinary messages in groups, it needs /setprivacy, Disable, from @BotFather")

    address = os.environ.get("TELEGRAM_URL", "https://api.telegram.org").rstrip("/")
    builder = Application.builder().token(token).base_url(f"{address}/bot").base_file_url(f"{address}/file/bot")
    limiter = AIORateLimiter(max_retries=_RETRIES)
    application = builder.rate_limiter(limiter).concurrent_updates(True).post_init(greet).build()
    application.add_handler(MessageHandler(filters.UpdateType.MESSAGE & ~filters.StatusUpdate.ALL, hear))
    application.add_error_handler(complain)
    logging.getLogger("telegram").setLevel(logging.CRITICAL)  # its tracebacks would show the token
    try:
        application.run_polling(
            allowed_updates=[telegram.Update.MESSAGE], drop_pending_updates=True, bootstrap_retries=3
        )
    except InvalidToken:
        raise UserError(
            "TELEGRAM_TOKEN: Telegram does not accept it; @BotFather's /token gives the right one"
        ) from None
    except telegram.error.NetworkError as error:
        raise UserError(f"{address}: no answer ({error}); check the network, or set HTTPS_PROXY") from None
