"""The forms in which conversations come, and one table of their readers."""

from collections.abc import Callable
from pathlib import Path

from plato2.dialogue.sources.chat_export import ChatExport
from plato2.dialogue.sources.json_lines import JsonLines
from plato2.dialogue.sources.mod_data import Mod
from plato2.dialogue.sources.source import Language, Source
from plato2.dialogue.sources.stickerchat import StickerChat
from plato2.errors import UserError

__all__ = [
    "READERS",
    "ChatExport",
    "JsonLines",
    "Language",
    "Mod",
    "Source",
    "StickerChat",
    "find_source",
    "open_source",
]

# Each form, as the user would name it, and its reader, which gives None for data of another form. The first wins.
READERS: dict[str, Callable[[Path], Source | None]] = {
    "StickerChat's release_train.json": StickerChat.open,
    ".jsonl conversations": JsonLines.open,
    "MOD's c_train.json or e_train.json": Mod.open,
    "an export of Telegram, WhatsApp or Discord": ChatExport.open,
}


def find_source(data: Path) -> Source | None:
    return next(filter(None, (reader(data) for reader in READERS.values())), None)


def open_source(data: Path) -> Source:
    if not data.exists():
        raise UserError(f"{data}: no such file or folder")
    if (source := find_source(data)) is None:
        raise UserError(f"{data}: has none of these: {'; '.join(READERS)}. See docs/data.md")
    return source
