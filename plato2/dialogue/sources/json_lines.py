"""A user's own conversations, one on each line, beside their images."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from plato2.dialogue.candidates import TurnWithCandidates
from plato2.dialogue.logged_memes import LoggedMemes, UncheckedMemes
from plato2.dialogue.messages import SPEAKING_ROLES, is_silent, role_of, said_in
from plato2.dialogue.mod import is_blank
from plato2.dialogue.sources.source import Dialogues, Language, Source
from plato2.dialogue.turn import Turn, other_fields
from plato2.errors import UserError
from plato2.memes.catalogue import Catalogue
from plato2.memes.meme import Meme
from plato2.storage.files import read_json_lines
from plato2.storage.splits import NAMES, Split, split_of_field, split_of_file

log = logging.getLogger(__name__)

_ABOUT_IMAGES = ("annotations", "labels", "posts")  # JSON Lines files that hold no conversations


class JsonLines(Source):
    name = "JSON Lines"

    def __init__(self, data: Path, files: Sequence[Path]) -> None:
        super().__init__(data)
        self.files = files

    @classmethod
    def open(cls, data: Path) -> "JsonLines | None":
        if data.is_file():
            return cls(data, [data]) if data.suffix.lower() == ".jsonl" or _starts_with_messages(data) else None
        folders = [data, *(folder for folder in data.glob("*/") if folder.name.casefold() in NAMES)]
        found = (path for folder in folders for path in folder.glob("[!.]*.jsonl"))
        files = sorted(path for path in found if path.stem not in _ABOUT_IMAGES)
        return cls(data, files) if files and not any(data.glob("[ce]_train.json")) else None

    def conversations(self, language: Language = "auto") -> list[list[Turn]]:
        """A file that is given by itself is meant, whatever its name."""
        return self._read(UncheckedMemes(self._images), by_name=self.data.is_dir())["train"]

    def memes(self, task: int, table: Path | None) -> Catalogue:
        return LoggedMemes(self._images, table)

    def dialogues(self, task: int, language: Language, memes: Catalogue | None) -> Dialogues:
        splits = self._read(memes, by_name=True)
        return Dialogues(splits["train"], splits["validation"], splits["test"])

    def _read(self, memes: Catalogue | None, by_name: bool) -> dict[Split, list[list[Turn]]]:
        splits: dict[Split, list[list[Turn]]] = defaultdict(list)
        for path in self.files:
            named = split_of_file(path.relative_to(self.folder).as_posix()) if by_name else None
            if named:
                log.info("%s is in the %s split", path, named)
            for split, turns in _conversations(path, memes):
                if named and split and named != split:
                    raise UserError(f"{path}: its name says {named}, and one of its lines says {split}; change one")
                splits[split or named or "train"].append(turns)
        return splits

    @property
    def _images(self) -> Path:
        named = (self.folder / name for name in ("images", "memes", "stickers"))
        return next(filter(Path.is_dir, named), self.folder)


def _conversations(path: Path, memes: Catalogue | None) -> Iterator[tuple[Split | None, list[Turn]]]:
    """Each line is `{"messages": [{"role", "content", "meme", "emotion", "candidates"}], "split"}`, or the list."""
    for number, line in read_json_lines(path):
        place, fields = f"{path}, line {number}", line if isinstance(line, dict) else {"messages": line}
        if not isinstance(fields.get("messages"), list):
            raise UserError(f'{place}: expected {{"messages": [...]}}')
        if "candidates" in fields:
            raise UserError(f'{place}: "candidates" belongs in the message whose meme is asked for; move it there')
        shared = other_fields(fields, ("messages", "split"))
        turns = [
            _turn(message, f"{place}, message {index}", memes, shared)
            for index, message in enumerate(fields["messages"], 1)
            if not is_silent(message)
        ]
        if spoken := [turn for turn in turns if turn.text or turn.meme or isinstance(turn, TurnWithCandidates)]:
            yield split_of_field(fields.get("split"), place), spoken


def _turn(message: Any, place: str, memes: Catalogue | None, shared: dict[str, Any]) -> Turn:
    role = role_of(message) if isinstance(message, dict) else None
    if role is None or role not in SPEAKING_ROLES:
        raise UserError(f'{place}: needs a "role" of user, assistant or system; a speaker\'s name goes in "name"')
    speaker, text = str(message.get("name") or role), said_in(message, place)
    meme = None if memes is None or is_blank(message.get("meme")) else _meme(message["meme"], place, memes)
    emotion = None if is_blank(message.get("emotion")) else str(message["emotion"]).strip().casefold()
    extra = shared | other_fields(message, ("role", "name", "content", "parts", "meme", "emotion", "candidates"))
    if memes is None or not (listed := message.get("candidates")):
        return Turn(speaker, text, meme, emotion, extra=extra)
    if not isinstance(listed, list):
        raise UserError(f'{place}: "candidates" must be a list of memes, such as ["hug.png", "wave.gif"]')
    ids = tuple(dict.fromkeys(_meme(id, place, memes).id for id in listed))
    if meme and meme.id not in ids:
        raise UserError(f'{place}: its meme "{meme.id}" is not among its candidates; add it')
    return TurnWithCandidates(speaker, text, meme, emotion, extra=extra, candidates=ids)


def _meme(id: object, place: str, memes: Catalogue) -> Meme:
    return memes.find(str(id).replace("\\", "/"), place)


def _starts_with_messages(path: Path) -> bool:
    with suppress(UserError):
        for _, line in read_json_lines(path):
            messages = line.get("messages") if isinstance(line, dict) else line
            return isinstance(messages, list) and all(isinstance(one, dict) and "role" in one for one in messages)
    return False
