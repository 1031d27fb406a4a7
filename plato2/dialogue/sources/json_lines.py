"""A user's own conversations, one on each line, beside their images."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from plato2.dialogue.logged_memes import LoggedMemes, UncheckedMemes
from plato2.dialogue.messages import SPEAKING_ROLES, content_text, is_silent
from plato2.dialogue.mod import is_blank
from plato2.dialogue.sources.source import Dialogues, Language, Source
from plato2.dialogue.turn import Turn, other_fields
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


def read_conversations(path: Path, memes: Catalogue | None) -> Iterator[list[Turn]]:
    """Each line is `{"messages": [{"role", "content", "meme", "emotion"}]}`, or the bare list."""
    for number, line in read_json_lines(path):
        fields = line if isinstance(line, dict) else {"messages": line}
        if not isinstance(fields.get("messages"), list):
            raise UserError(f'{path}, line {number}: expected {{"messages": [...]}}')
        shared = other_fields(fields, ["messages"])
        turns = [
            _turn(message, f"{path}, line {number}, message {index}", memes, shared)
            for index, message in enumerate(fields["messages"], 1)
            if not is_silent(message)
        ]
        if spoken := [turn for turn in turns if turn.text or turn.meme]:
            yield spoken


def _turn(message: Any, place: str, memes: Catalogue | None, shared: dict[str, Any]) -> Turn:
    role = str(message.get("role")).strip().casefold() if isinstance(message, dict) else None
    if role not in SPEAKING_ROLES:
        raise UserError(f'{place}: needs a "role" of user, assistant or system; a speaker\'s name goes in "name"')
    meme, emotion = message.get("meme"), message.get("emotion")
    return Turn(
        str(message.get("name") or role),
        content_text(message.get("content"), place),
        None if memes is None or is_blank(meme) else memes.find(str(meme).replace("\\", "/"), place),
        None if is_blank(emotion) else str(emotion).strip().casefold(),
        extra=shared | other_fields(message, ("role", "name", "content", "meme", "emotion")),
    )


def _starts_with_messages(path: Path) -> bool:
    with suppress(UserError):
        for _, line in read_json_lines(path):
            messages = line.get("messages") if isinstance(line, dict) else line
            return isinstance(messages, list) and all(isinstance(one, dict) and "role" in one for one in messages)
    return False
