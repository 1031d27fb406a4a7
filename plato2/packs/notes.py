"""What a sticker pack or a chat export says about its images: the pack's name, their emoji, and which are icons."""

import json
import logging
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from plato2.errors import UserError
from plato2.images.decoding import BrokenImage
from plato2.images.folders import printable
from plato2.images.media import describe
from plato2.storage.files import MAX_TEXT_BYTES, read_json, read_text

log = logging.getLogger(__name__)

NOTE_FILES = ("contents.json", "result.json", "title.txt", "author.txt")
_LEVELS = 4  # a Telegram account's result.json names chats/chat_01/stickers/sticker.webp
_THUMBNAIL = re.compile(r"(\.\w{3,4}|@[\d_-]+)_thumb( ?\(\d+\))?\.\w+$")  # sticker.webp_thumb.jpg
_TRAY = re.compile(r"(tray.*|cover|icon)\.(png|webp)", re.IGNORECASE)
# A control character as \x0C, or a line separator's escape with its last two bytes after it. A backslash stays one.
_TELEGRAM_FAULT = re.compile(rb"\\\\|\\x([0-9A-Fa-f]{2})|(\\u202[89])\x80[\xa8\xa9]")
_TRAY_SIZE = (96, 96)
_LONGEST_NAME = 128  # WhatsApp's limit
_MOST_TAGS = 20  # Telegram's limit


class PackNote(NamedTuple):
    collection: str = ""
    tags: tuple[str, ...] = ()
    is_sticker: bool = True  # false for a tray icon or a thumbnail


class PackNotes:
    """The notes for images under `top`. Each folder's files of notes are read once."""

    def __init__(self, top: Path) -> None:
        self._top = top.parent if top.name == "stickers" else top  # the stickers of a Telegram export
        self._notes_in = cache(_notes_in)
        self._notes_for = cache(self._notes_at_and_above)

    def __getitem__(self, image: Path) -> PackNote:
        if _THUMBNAIL.search(image.name):
            return PackNote(is_sticker=False)
        for prefix, notes in self._notes_for(os.path.dirname(image)):  # noqa: PTH120 - Path.parent would slow a scan
            if note := notes.get(f"{prefix}{image.name}".casefold()):
                return note
        if _TRAY.fullmatch(image.name):
            with suppress(BrokenImage):
                return PackNote(is_sticker=describe(image)[1:3] != _TRAY_SIZE)
        return PackNote()

    def _notes_at_and_above(self, name: str) -> list[tuple[str, dict[str, PackNote]]]:
        """Each folder's notes, with the way from there to this folder."""
        found, folder, prefix = [], Path(name), ""
        for _ in range(_LEVELS):
            if notes := self._notes_in(folder):
                found.append((prefix, notes))
            if folder == self._top:
                break
            folder, prefix = folder.parent, f"{folder.name}/{prefix}"
        return found


def _notes_in(folder: Path) -> dict[str, PackNote]:
    """By each image's path from the folder, whatever its case."""
    notes: dict[str, PackNote] = {}
    for name, read in (("title.txt", _wastickers), ("contents.json", _whatsapp), ("result.json", _telegram)):
        try:
            if (folder / name).is_file():
                notes |= {path.casefold(): note for path, note in read(folder / name)}
        except (UserError, OSError) as error:
            log.warning("%s; going on without its names and emoji", printable(str(error)))
    return notes


def _wastickers(title: Path) -> Iterator[tuple[str, PackNote]]:
    """WebP stickers beside `title.txt`. The tray icon is a PNG of any name."""
    names = [path.name for path in title.parent.iterdir()]
    pngs, webps = ([name for name in names if name.lower().endswith(end)] for end in (".png", ".webp"))
    if webps or "author.txt" in names:
        collection = _pack_name(read_text(title))
        for name in names:
            yield name, PackNote(collection, is_sticker=not (_TRAY.fullmatch(name) or (webps and pngs == [name])))


def _whatsapp(contents: Path) -> Iterator[tuple[str, PackNote]]:
    """A pack's files are in a folder named after its identifier, or else beside `contents.json`."""
    document = read_json(contents)
    for pack in objects_in(document, "sticker_packs") or [document]:
        if not (stickers := objects_in(pack, "stickers")):
            continue
        notes = {str(pack.get("tray_image_file")): PackNote(is_sticker=False)}  # unless it is among the stickers too
        for sticker in stickers:
            emoji = sticker.get("emojis")
            tags = tuple(one for one in (emoji if isinstance(emoji, list) else [emoji]) if isinstance(one, str))
            notes[str(sticker.get("image_file"))] = PackNote(_pack_name(pack.get("name")), _short(tags))
        for name, note in notes.items():
            yield name, note
            yield f"{pack.get('identifier')}/{name}", note


def _telegram(result: Path) -> Iterator[tuple[str, PackNote]]:
    emoji: dict[str, dict[str, None]] = {}
    for chat in telegram_chats(result):
        for message in objects_in(chat, "messages"):
            file, thumbnail = message.get("file"), message.get("thumbnail")
            if isinstance(thumbnail, str) and thumbnail != file:
                yield thumbnail, PackNote(is_sticker=False)
            if isinstance(file, str) and isinstance(sign := message.get("sticker_emoji"), str):
                emoji.setdefault(file, {})[sign] = None
    yield from ((file, PackNote(tags=_short(signs))) for file, signs in emoji.items())


def _read_telegram(result: Path) -> Any:
    """Older versions of Telegram Desktop write what is not quite JSON, and may give a message's text twice."""

    def mended(fault: re.Match[bytes]) -> bytes:
        return rb"\u00" + fault[1] if fault[1] else fault[2] or fault[0]

    def with_the_fuller(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        return members if len(members := dict(pairs)) == len(pairs) else members | {k: v for k, v in pairs if v}

    try:
        if result.stat().st_size <= MAX_TEXT_BYTES:
            return json.loads(_TELEGRAM_FAULT.sub(mended, result.read_bytes()), object_pairs_hook=with_the_fuller)
    except json.JSONDecodeError as error:
        raise UserError(f"{result}, line {error.lineno}: not valid JSON ({error.msg}); export it again") from None
    except (OSError, ValueError, RecursionError):
        pass
    return read_json(result)  # which names the fault


def telegram_chats(result: Path) -> list[dict[str, Any]]:
    """The chats in the export of one chat, or of a whole account."""
    document = _read_telegram(result)
    if not isinstance(document, dict):
        return []
    if "messages" in document:
        return [document]
    return [chat for part in ("chats", "left_chats") for chat in objects_in(document.get(part), "list")]


def objects_in(parent: Any, key: str) -> list[dict[str, Any]]:
    """The JSON objects in the list under `key`; none if the document has another shape."""
    items = parent.get(key) if isinstance(parent, dict) else None
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _pack_name(name: Any) -> str:
    return " ".join(name.split())[:_LONGEST_NAME] if isinstance(name, str) else ""


def _short(tags: Iterable[str]) -> tuple[str, ...]:
    return tuple(tag[:_LONGEST_NAME] for tag in tags)[:_MOST_TAGS]
