"""What every form of conversations on disk offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from plato2.dialogue.mod import Case
from plato2.dialogue.turn import Turn
from plato2.memes.catalogue import Catalogue

Language = Literal["auto", "zh", "en", "all"]


@dataclass(frozen=True)
class Dialogues:
    """What a source holds for one task."""

    train: list[list[Turn]]
    validation: list[list[Turn]] = field(default_factory=list)
    test: list[list[Turn]] = field(default_factory=list)
    emotions: dict[int, str] = field(default_factory=dict)
    task_files: dict[Path, list[Case]] = field(default_factory=dict)


class Source(ABC):
    """Conversations on disk. Reading them runs no OCR, so their memes have no texts yet."""

    name: str
    is_benchmark = False  # its splits are then used as they stand, or figures could not be compared with others'
    needs_ocr = True

    def __init__(self, data: Path) -> None:
        self.data = data
        self.folder = data.parent if data.is_file() else data

    @abstractmethod
    def conversations(self, language: Language = "auto") -> list[list[Turn]]:
        """All that can be learnt from, which leaves out any held-out split. A meme has its image where that is at
        hand, and otherwise only its id."""

    @abstractmethod
    def memes(self, task: int, table: Path | None) -> Catalogue | None:
        """Every meme on offer, or None if `task` can do without them and there are none."""

    @abstractmethod
    def dialogues(self, task: int, language: Language, memes: Catalogue | None) -> Dialogues:
        """Every meme that they name must be among `memes`. With None, memes are left out."""

    def language(self, asked: Language) -> Language:
        """Still "auto" where only the text can tell."""
        return asked

    @property
    def meme_table(self) -> Path | None:
        return table if (table := self.folder / "memes.csv").exists() else None
