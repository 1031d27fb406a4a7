"""A history that a chat app exported."""

from functools import cached_property
from pathlib import Path

from plato2.dialogue.exports import Export, is_export, read_export
from plato2.dialogue.sources.source import Dialogues, Language, Source
from plato2.dialogue.turn import Turn
from plato2.memes.catalogue import Catalogue


class ChatExport(Source):
    name = "chat export"

    @classmethod
    def open(cls, data: Path) -> "ChatExport | None":
        return cls(data) if is_export(data) else None

    @cached_property
    def export(self) -> Export:
        return read_export(self.data)

    def conversations(self, language: Language = "auto") -> list[list[Turn]]:
        self.export.warn_of_missing()
        return self.export.conversations

    def memes(self, task: int, table: Path | None) -> Catalogue | None:
        if task == 2:
            self.export.require_stickers()
        self.export.warn_of_missing()
        return Catalogue(self.export.memes, str(self.data)) if self.export.memes else None

    def dialogues(self, task: int, language: Language, memes: Catalogue | None) -> Dialogues:
        return Dialogues(self.export.for_training(memes))
