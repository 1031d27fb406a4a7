"""StickerChat (Gao et al., 2020), as its authors distribute it. Lines are kept and candidates chosen as their loader
does, so that figures can be compared with theirs."""

import logging
import sys
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from plato2.dialogue.candidates import WRONG_CANDIDATES, TurnWithCandidates
from plato2.dialogue.sources.source import Dialogues, Language, Source
from plato2.dialogue.turn import Turn, other_fields
from plato2.errors import UserError
from plato2.memes.catalogue import Catalogue
from plato2.memes.meme import Meme
from plato2.storage.cache import key_of
from plato2.storage.files import read_json_lines, read_text
from plato2.text.chinese import close_up
from plato2.text.emoji import emoji_to_words

log = logging.getLogger(__name__)

_TRAIN, _VALIDATION, _TEST = (f"release_{split}.json" for split in ("train", "val", "test"))
_STICKER = ("sticker_set_id", "sticker_id", "sticker_alt")


class StickerChat(Source):
    name = "StickerChat"
    is_benchmark = True
    needs_ocr = False  # its authors use none, and it has too many stickers to read

    @classmethod
    def open(cls, data: Path) -> "StickerChat | None":
        return cls(data) if data.name == _TRAIN or (data / _TRAIN).is_file() else None

    def conversations(self, language: Language = "auto") -> list[list[Turn]]:
        return self._read(_TRAIN, with_memes=True)

    def memes(self, task: int, table: Path | None) -> Catalogue:
        return Catalogue((meme for pack in self._packs.values() for meme in pack.values()), "npy_stickers")

    def dialogues(self, task: int, language: Language, memes: Catalogue | None) -> Dialogues:
        if task == 3:
            raise UserError(f"{self.data}: StickerChat has no emotions; it serves Task 2")
        train, validation, test = (self._read(name, memes is not None) for name in (_TRAIN, _VALIDATION, _TEST))
        return Dialogues(train, validation, test)

    @cached_property
    def _packs(self) -> dict[str, dict[str, Meme]]:
        """Each pack's stickers by their ids, in the order of its list."""
        if not (lists := sorted(self.folder.glob("npy_stickers/*/emoji_mapping.txt"))):
            raise UserError(f"{self.folder}: has no npy_stickers/SET/emoji_mapping.txt; unzip the stickers here")
        return {path.parent.name: dict(_listed_stickers(path)) for path in lists}

    @cached_property
    def _known_emoji(self) -> set[str]:
        lines = read_text(self.folder / "emoji_vocab").splitlines()
        return {words[0].lower() for words in map(str.split, lines) if words}

    def _read(self, name: str, with_memes: bool) -> list[list[Turn]]:
        if not (path := self.folder / name).exists():
            return []
        dialogues, dropped = [], 0
        for number, line in read_json_lines(path):
            try:
                turns = self._dialogue(line, with_memes, with_candidates=name != _TRAIN)
            except (KeyError, TypeError, AttributeError):
                wanted = f'"context", a list of messages with "text", and "current", with {", ".join(_STICKER)}'
                raise UserError(f"{path}, line {number}: expected {wanted}") from None
            dialogues += [turns] if turns else []
            dropped += not turns
        if not dialogues:
            raise UserError(f"{path}: no line has a context, a sticker in npy_stickers and an emoji in emoji_vocab")
        log.info(
            "%s: kept %d lines; %d lack a context, a listed sticker or a known emoji", name, len(dialogues), dropped
        )
        return dialogues

    def _dialogue(self, line: Any, with_memes: bool, with_candidates: bool) -> list[Turn]:
        """Empty for a line that is dropped. The sticker is a last turn with no text."""
        sent = line["current"]
        pack = self._packs.get(str(sent["sticker_set_id"]), {})
        meme = pack.get(str(sent["sticker_id"]))
        if meme is None or sent["sticker_alt"] not in self._known_emoji or not line["context"]:
            return []
        turns = [
            Turn(_speaker(message), text, extra=_extra(message))
            for message in line["context"]
            if (text := close_up(message["text"].strip()))
        ]
        if not (with_memes and with_candidates):
            return [*turns, Turn(_speaker(sent), meme=meme if with_memes else None, extra=_extra(sent))]
        wrong = islice((other.id for other in pack.values() if other is not meme), WRONG_CANDIDATES)
        return [*turns, TurnWithCandidates(_speaker(sent), meme=meme, extra=_extra(sent), candidates=(meme.id, *wrong))]


def _listed_stickers(path: Path) -> Iterator[tuple[str, Meme]]:
    for line in filter(str.strip, read_text(path).splitlines()):
        number, _, emoji = map(str.strip, line.partition("\t"))
        if not number.isdecimal():
            raise UserError(f'{path}: expected a sticker\'s number, a tab and its emoji, not "{line[:40]}"')
        id, image = f"{path.parent.name}/{number}", str(path.with_name(f"{number}.npy"))
        # Telegram's number names the picture, which spares hashing gigabytes of arrays.
        yield number, Meme(id, emoji, emoji_to_words(emoji), image, digest=key_of(id.encode()))


def _speaker(message: dict[str, Any]) -> str:
    return sys.intern(str(message.get("from_id")))


def _extra(message: dict[str, Any]) -> dict[str, Any]:
    """Millions of turns share these few keys. Nothing that tells the sticker is among them."""
    return {sys.intern(key): value for key, value in other_fields(message, ("text", "from_id", *_STICKER)).items()}
