"""Discord, through discord.py, which keeps to the rate limits and resumes a dropped connection by itself."""

import io
import logging
from dataclasses import dataclass
from typing import NamedTuple

import aiohttp
import discord
from cachetools import TTLCache

from plato2.bots.core import Message, Server, StickerBot
from plato2.errors import UserError

log = logging.getLogger(__name__)

_UPLOADS, _UPLOAD_SECONDS = 5000, 3600  # an attachment's address is signed, and expires


class _Upload(NamedTuple):
    message: int
    url: str


@dataclass
class _Place:
    core: StickerBot
    uploads: TTLCache[tuple[int, str], _Upload]  # by channel and meme, as an address names its channel
    message: discord.Message

    async def send_sticker(self, meme: str) -> None:
        """As a picture, since Discord's own stickers must be installed in a guild. A link shows as the picture."""
        channel, guild = self.message.channel, self.message.guild
        upload = self.uploads.get((channel.id, meme))
        if upload and (not guild or channel.permissions_for(guild.me).embed_links):
            await channel.send(upload.url)
            return
        content, name = await self.core.picture(meme, "discord")
        sent = await channel.send(file=discord.File(io.BytesIO(content), name))
        self.uploads[channel.id, meme] = _Upload(sent.id, sent.attachments[0].url)

    async def say(self, text: str) -> None:
        await self.message.channel.send(text)

    async def sender_is_admin(self) -> bool:
        sender = self.message.author
        return sender.guild_permissions.manage_guild if isinstance(sender, discord.Member) else not self.message.guild


def _read(message: discord.Message) -> Message:
    replied = message.reference and message.reference.resolved
    sticker = next((one for one in message.stickers if one.format is not discord.StickerFormatType.lottie), None)
    return Message(
        chat=f"discord:{(message.guild or message.channel).id}",
        thread=str(message.channel.id),
        speaker=str(message.author.id),
        text=message.clean_content,
        quoted=replied.clean_content if isinstance(replied, discord.Message) else "" if message.reference else None,
        sticker=sticker.read if sticker else None,
    )


def run(token: str, server: Server, learn: bool) -> None:
    core = StickerBot(server, learn)
    uploads: TTLCache[tuple[int, str], _Upload] = TTLCache(_UPLOADS, _UPLOAD_SECONDS)
    discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False
    intents = discord.Intents(guilds=True, messages=True, message_content=True)
    client = discord.Client(intents=intents, allowed_mentions=discord.AllowedMentions.none(), max_messages=None)

    @client.event
    async def on_ready() -> None:
        log.info("Answering as %s", client.user)

    @client.event
    async def on_message(message: discord.Message) -> None:
        if not message.author.bot and not message.is_system():
            await core.hear(_read(message), _Place(core, uploads, message))

    @client.event
    async def on_raw_message_delete(deleted: discord.RawMessageDeleteEvent) -> None:
        for key in [key for key, upload in uploads.items() if upload.message == deleted.message_id]:
            del uploads[key]

    try:
        client.run(token, log_level=logging.WARNING)
    except discord.LoginFailure:
        raise UserError("DISCORD_TOKEN: Discord does not accept it; the developer portal's Bot page has it") from None
    except discord.PrivilegedIntentsRequired:
        raise UserError("this bot may not read messages; turn on Message Content Intent on its Bot page") from None
    except aiohttp.ClientError as error:
        raise UserError(f"Discord does not answer ({error}); check the network") from None
