"""A history that a chat app exported, or one for each split."""

import zipfile
from functools import cached_property
from pathlib import Path

from plato2.dialogue.exports import Export, is_export, read_export
from plato2.dialogue.sources.source import Dialogues, Language, Source
from plato2.dialogue.turn import Turn
from plato2.errors import UserError
from plato2.memes.catalogue import Catalogue
from plato2.storage.splits import NAMES, Split


class ChatExport(Source):
    name = "chat export"

    @classmethod
    def open(cls, data: Path) -> "ChatExport | None":
        return cls(data) if _named_splits(data) or is_export(data) else None

    @cached_property
    def _exports(self) -> list[tuple[Split, Export]]:
        named = _named_splits(self.data)
        if held_out := _zipped_splits(self.data):
            raise UserError(f"{self.data}: has a folder {held_out[0]}, which is never trained on; unpack the zip")
        if named and "train" not in named.values():
            cure = "move the export to learn from into a folder named train"
            raise UserError(f"{self.data}: has {next(iter(named)).name}, which is never trained on; {cure}")
        return [(split, read_export(path)) for path, split in named.items()] or [("train", read_export(self.data))]

    @property
    def export(self) -> Export:
        return self._of("train")[0]

    def conversations(self, language: Language = "auto") -> list[list[Turn]]:
        for export in self._of("train"):
            export.warn_of_missing()
        return [turns for export in self._of("train") for turns in export.conversations]

    def memes(self, task: int, table: Path | None) -> Catalogue | None:
        for split, export in self._exports:
            if task == 2 and split == "train":
                export.require_stickers()
            export.warn_of_missing()
        memes = {meme.id: meme for _, export in self._exports for meme in export.memes}
        return Catalogue(memes.values(), str(self.data)) if memes else None

    def dialogues(self, task: int, language: Language, memes: Catalogue | None) -> Dialogues:
        def read(split: Split) -> list[list[Turn]]:
            return [turns for export in self._of(split) for turns in export.for_training(memes)]

        return Dialogues(read("train"), read("validation"), read("test"))

    def _of(self, split: Split) -> list[Export]:
        return [export for its_split, export in self._exports if its_split == split]


def _zipped_splits(data: Path) -> list[str]:
    """The folders in a zip that are named as held-out splits."""
    if not zipfile.is_zipfile(data):
        return []
    with zipfile.ZipFile(data) as archive:
        folders = {folder for name in archive.namelist() for folder in name.split("/")[:-1]}
    return sorted(folder for folder in folders if NAMES.get(folder.casefold(), "train") != "train")


def _named_splits(data: Path) -> dict[Path, Split]:
    """By the whole name alone, as `WhatsApp Chat with Val.txt` is no split."""
    entries = sorted(data.iterdir()) if data.is_dir() else []
    return {path: NAMES[name] for path in entries if (name := path.stem.casefold()) in NAMES and is_export(path)}
