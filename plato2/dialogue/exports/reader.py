"""Finding a chat export in a file, a folder or a zip, and reading it with its stickers."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import Protocol

from plato2.dialogue.exports import discord, telegram, whatsapp
from plato2.dialogue.exports.history import Attachment, ChatMessage, conversations_of
from plato2.dialogue.turn import Turn
from plato2.errors import UserError
from plato2.images.decoding import BrokenImage, blamed_on, read_image
from plato2.images.media import SUFFIXES, describe
from plato2.memes.catalogue import Catalogue
from plato2.memes.meme import Meme
from plato2.packs.archives import unpack
from plato2.storage.cache import ImageCache, key_of

log = logging.getLogger(__name__)

_START = 64 * 1024  # bytes by which a file is recognised
_IN_A_ZIP = (".txt", ".json", ".html", ".webp", ".webm", ".tgs", ".was", ".png", ".apng", ".gif")  # no photo or film


class App(Protocol):
    """What each app's module offers."""

    WITH_MEDIA: str  # how to export so that the stickers are included

    def recognises(self, start: str) -> bool: ...

    def read_chats(self, files: Sequence[Path]) -> Iterator[list[ChatMessage]]: ...


_APPS: tuple[App, ...] = (discord, telegram, whatsapp)


@dataclass
class Export:
    path: Path
    conversations: list[list[Turn]]  # a turn for each message; a sticker that was sent by itself has no text
    memes: list[Meme]  # each once, with the start of its digest as its id
    missing: int  # messages whose sticker, or other media, is not in the export
    with_media: str  # how to export again
    _warned: bool = field(default=False, init=False)

    def require_stickers(self) -> None:
        if not self.memes:
            fault = "was exported without its media" if self.missing else "has no stickers"
            raise UserError(f"{self.path}: {fault}; {self.with_media}")

    def warn_of_missing(self) -> None:
        if self.missing and not self._warned:
            log.warning("%s: lacks the media of %d of its messages; %s", self.path, self.missing, self.with_media)
        self._warned = True

    def for_training(self, memes: Catalogue | None) -> list[list[Turn]]:
        """A sticker that was sent by itself becomes the meme of the turn that it answers, as a ranker is asked to
        choose for that turn. Without `memes`, only the texts are kept."""
        dialogues = []
        for turns in self.conversations:
            joined: list[Turn] = []
            for turn in turns:
                meme = memes.find(turn.meme.id, str(self.path)) if turn.meme and memes is not None else None
                if meme and not turn.text and joined and not joined[-1].meme:
                    joined[-1] = replace(joined[-1], meme=meme)
                elif meme or turn.text:
                    joined.append(Turn(turn.speaker, turn.text, meme))
            dialogues.append(joined)
        return list(filter(None, dialogues))


def is_export(path: Path) -> bool:
    """Any zip counts, as only unpacking it can tell."""
    return _is_zip(path) or _is_telegram_html(path) or bool(_find(path))


def read_export(path: Path) -> Export:
    if not _is_zip(path):
        return _read(path, keep_copies=False)
    with TemporaryDirectory() as scratch:
        unpack(path, str(path), Path(scratch), _is_wanted)
        try:
            return replace(_read(Path(scratch), keep_copies=True), path=path)
        except UserError as error:
            raise UserError(str(error).replace(scratch, str(path))) from None


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def _is_wanted(file: PurePath) -> bool:
    return file.suffix.lower() in _IN_A_ZIP


def _is_telegram_html(path: Path) -> bool:
    return path.name == "messages.html" or any(
        (path / name).is_file() for name in ("messages.html", "export_results.html")
    )


def _find(path: Path) -> dict[App, list[Path]]:
    """In a folder, the files at its top, or else those one level down, where unzipping often puts them."""
    found: dict[App, list[Path]] = {}
    for files in [path.glob("[!.]*"), path.glob("[!._]*/[!.]*")] if path.is_dir() else [iter([path])]:
        for file in sorted(file for file in files if file == path or file.suffix.lower() in (".json", ".txt")):
            start = _start(file)
            if app := next((app for app in _APPS if app.recognises(start)), None):
                found.setdefault(app, []).append(file)
        if found:
            break
    return found


def _start(file: Path) -> str:
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as stream:
                return stream.read(_START).decode("utf-8-sig", errors="replace")
    return ""


def _read(path: Path, keep_copies: bool) -> Export:
    if not (found := _find(path)):
        if _is_telegram_html(path):
            raise UserError(f"{path}: is an export as HTML; {telegram.WITH_MEDIA}")
        raise UserError(f"{path}: holds no export of Telegram, WhatsApp or Discord; see docs/formats.md")
    chats = [chat for app, files in found.items() for chat in app.read_chats(files)]
    if undated := sum(message.time is None for chat in chats for message in chat):
        log.warning("%d of the export's messages have no readable date, so the pauses before them are missed", undated)
    attachments = [message.sticker for chat in chats for message in chat if message.sticker]
    memes = _memes_of(attachments, keep_copies)
    conversations = [turns for chat in chats for turns in conversations_of(chat, lambda one: memes.get(one.file))]
    missing = sum(attachment.file is None for attachment in attachments)
    return Export(
        path, conversations, list(dict.fromkeys(memes.values())), missing, "; ".join(app.WITH_MEDIA for app in found)
    )


def _memes_of(attachments: Sequence[Attachment], keep_copies: bool) -> dict[Path | None, Meme]:
    """An export holds a sticker again for each time that it was sent: files of the same content are one meme."""
    digests: dict[Path, str | None] = {}
    memes: dict[str, Meme] = {}
    for attachment in dict.fromkeys(attachments):
        if (file := attachment.file) is None:
            continue
        if file not in digests:
            digests[file] = None
            try:
                content = read_image(file)
                if (digest := key_of(content)) not in memes:
                    with blamed_on(file):
                        suffix = SUFFIXES[describe(content).content_type]
                    image = ImageCache("exported").put_file(digest + suffix, content) if keep_copies else file
                    memes[digest] = Meme(digest[:16], attachment.title, image=os.fspath(image), digest=digest)
                digests[file] = digest
            except BrokenImage as error:
                log.warning("%s: %s; going on without it", file.name, error.reason)
        if (known := digests[file]) and attachment.emoji and attachment.emoji not in memes[known].tags:
            memes[known] = replace(memes[known], tags=(*memes[known].tags, attachment.emoji))
    return {file: memes[digest] for file, digest in digests.items() if digest}
