"""A user's own conversations, one on each line, beside their images."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from plato2.dialogue.logged_memes import LoggedMemes, UncheckedMemes
from plato2.dialogue.messages import read_conversations
from plato2.dialogue.sources.source import Dialogues, Language, Source
from plato2.dialogue.turn import Turn
from plato2.errors import UserError
from plato2.memes.catalogue import Catalogue
from plato2.storage.files import read_json_lines

_ABOUT_IMAGES = ("annotations", "labels", "posts")  # JSON Lines files that hold no conversations


class JsonLines(Source):
    name = "JSON Lines"

    def __init__(self, data: Path, files: Sequence[Path]) -> None:
        super().__init__(data)
        self._files = files

    @classmethod
    def open(cls, data: Path) -> "JsonLines | None":
        if data.is_file():
            return cls(data, [data]) if data.suffix.lower() == ".jsonl" or _starts_with_messages(data) else None
        files = sorted(path for path in data.glob("[!.]*.jsonl") if path.stem not in _ABOUT_IMAGES)
        return cls(data, files) if files and not any(data.glob("[ce]_train.json")) else None

    def conversations(self, language: Language = "auto") -> list[list[Turn]]:
        return self._read(UncheckedMemes(self._images))

    def memes(self, task: int, table: Path | None) -> Catalogue:
        return LoggedMemes(self._images, table)

    def dialogues(self, task: int, language: Language, memes: Catalogue | None) -> Dialogues:
        return Dialogues(self._read(memes))

    def _read(self, memes: Catalogue | None) -> list[list[Turn]]:
        return [turns for path in self._files for turns in read_conversations(path, memes)]

    @property
    def _images(self) -> Path:
        named = (self.folder / name for name in ("images", "memes", "stickers"))
        return next(filter(Path.is_dir, named), self.folder)


def _starts_with_messages(path: Path) -> bool:
    with suppress(UserError):
        for _, line in read_json_lines(path):
            messages = line.get("messages") if isinstance(line, dict) else line
            return isinstance(messages, list) and all(isinstance(one, dict) and "role" in one for one in messages)
    return False
