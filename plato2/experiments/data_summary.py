"""What a data folder holds, learnt without reading an image or loading a model."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from plato2.dialogue.mod import Reader
from plato2.dialogue.sources import READERS, Language, Mod, Source, find_source
from plato2.dialogue.turn import Turn
from plato2.memes.catalogue import id_key
from plato2.memes.labels import LABELS, label_of
from plato2.memes.records import find_records
from plato2.text.chinese import language_of


@dataclass(frozen=True)
class DataSummary:
    data: Path
    asked: Language = "auto"

    def lack(self, task: str) -> str | None:
        """Why `task` cannot run on this data, or None if it can."""
        if task == "recognition":
            inner = [*self.data.glob("*/"), *self.data.glob("train*/*/")]
            folders = {label_of(entry.name) for entry in inner} & set(LABELS)
            # One alone is no set of labels: a bot's images are often in memes/ or stickers/.
            labelled = len(folders) > 1 or find_records(self.data, "labels")
            return None if labelled else "the data has no labels.csv, and no folder for each label"
        if task == "search":
            return None if find_records(self.data, "annotations") else "the data has no annotations.jsonl or .csv"
        if self.mod and (name := self.mod.lacking_file(self.asked)):
            return f"the data has no {name}, which language={self.asked} needs"
        if not self.dialogues:
            return f"the data has no dialogues: {'; '.join(READERS)}"
        if task == "task2" and self.memes < 2:
            return "the training dialogues use fewer than two memes"
        if task == "task3" and len({turn.emotion for turns in self.dialogues for turn in turns if turn.emotion}) < 2:
            unnamed = self.mod and self.mod.emotions is None
            return "the data has no emotion_dict.json" if unnamed else "the dialogues have fewer than two emotions"
        return None

    @cached_property
    def source(self) -> Source | None:
        return find_source(self.data)

    @property
    def mod(self) -> Mod | None:
        return self.source if isinstance(self.source, Mod) else None

    @cached_property
    def dialogues(self) -> list[list[Turn]]:
        """The training dialogues, or all conversations where the data names no splits."""
        return self.source.conversations(self.asked) if self.source else []

    @cached_property
    def memes(self) -> int:
        """How many are in use."""
        return len({id_key(turn.meme.id) for turns in self.dialogues for turn in turns if turn.meme})

    @cached_property
    def language(self) -> str:
        if (named := self.source.language(self.asked) if self.source else self.asked) != "auto":
            return named
        return language_of([turn.text for turns in self.dialogues for turn in turns])

    @cached_property
    def has_images(self) -> bool:
        if self.source is None or (self.mod and self.mod.files.named("img2id.json") is None):
            return False
        return any(meme.image for meme in self.source.memes(2, self.source.meme_table) or [])

    def task_files(self, task: int) -> list[Path]:
        return self.mod.task_files(task, self.asked) if self.mod else []

    def has_answers(self, task: int) -> bool:
        files = self.task_files(task)
        return any(all(case.answer is not None for case in Reader().cases(file, task)) for file in files)
