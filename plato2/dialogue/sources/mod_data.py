"""MOD, and any data in its layout."""

import logging
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from plato2.dialogue.logged_memes import UncheckedMemes
from plato2.dialogue.mod import Reader, read_emotions
from plato2.dialogue.mod_files import ModFiles, one_of_each_name
from plato2.dialogue.sources.source import Dialogues, Language, Source
from plato2.dialogue.turn import Turn
from plato2.errors import UserError
from plato2.memes.catalogue import Catalogue, list_mod_memes

log = logging.getLogger(__name__)


class Mod(Source):
    name = "MOD"
    is_benchmark = True

    def __init__(self, data: Path, files: ModFiles) -> None:
        super().__init__(data)
        self.files = files

    @classmethod
    def open(cls, data: Path) -> "Mod | None":
        return cls(data, files) if (files := ModFiles.find(data)) else None

    def conversations(self, language: Language = "auto") -> list[list[Turn]]:
        ids = self.files.named("img2id.json")
        reader = Reader(list_mod_memes(ids.parent) if ids else UncheckedMemes(), self.emotions)
        return [turns for path in self.training_files(language) for turns in reader.dialogues(path)]

    def memes(self, task: int, table: Path | None = None) -> Catalogue | None:
        if (ids := self.files.named("img2id.json")) is None and task == 2:
            raise UserError(f"{self.data}: has no img2id.json, which names the memes; give the download's top folder")
        return list_mod_memes(ids.parent) if ids else None

    def dialogues(self, task: int, language: Language, memes: Catalogue | None) -> Dialogues:
        if task == 3 and self.emotions is None:
            raise UserError(f"{self.data}: has no emotion_dict.json, which names the emotions")
        emotions = self.emotions if task == 3 else None
        training, tasks = self.training_files(language), self.task_files(task, language)
        validation = [path for one in self._languages(language) if (path := self.files.validation(one))]
        test = [path for one in self._languages(language) if (path := self.files.test(one))]
        ids = self.files.named("img2id.json") if memes is not None else None
        names = emotions and self.files.named("emotion_dict.json")
        self._name_files([*training, *validation, *test, *tasks, ids, names])
        reader, train = Reader(memes, emotions), []
        for path in training:
            if not (dialogues := reader.dialogues(path)):
                raise UserError(f"{path}: holds no dialogues")
            train += dialogues
        held_out = [[turns for path in paths for turns in reader.dialogues(path)] for paths in (validation, test)]
        return Dialogues(
            train, held_out[0], held_out[1], emotions or {}, {path: reader.cases(path, task) for path in tasks}
        )

    def language(self, asked: Language) -> Language:
        if asked != "auto":
            return asked
        return "zh" if "zh" in self.files.languages else "en"

    @cached_property
    def emotions(self) -> dict[int, str] | None:
        return read_emotions(path) if (path := self.files.named("emotion_dict.json")) else None

    @property
    def meme_table(self) -> Path | None:
        beside_ids = (ids := self.files.named("img2id.json")) and ids.with_name("memes.csv")
        return super().meme_table or (beside_ids if beside_ids and beside_ids.exists() else None)

    def lacking_file(self, language: Language) -> str | None:
        """The name of a training file that `language` needs and the data does not have."""
        lacking = [one for one in self._languages(language) if one not in self.files.languages]
        return {"zh": "c_train.json", "en": "e_train.json"}[lacking[0]] if lacking else None

    def training_files(self, language: Language) -> list[Path]:
        if name := self.lacking_file(language):
            raise UserError(f"{self.data}: has no {name}, which language={language} needs")
        return [path for one in self._languages(language) if (path := self.files.training(one))]

    def task_files(self, task: int, language: Language) -> list[Path]:
        return one_of_each_name(
            [path for one in self._languages(language) for path in self.files.task_files(task, one)]
        )

    def _languages(self, asked: Language) -> list[str]:
        return ["zh", "en"] if asked == "all" else [self.language(asked)]

    def _name_files(self, files: Sequence[object]) -> None:
        names = (path.relative_to(self.files.root).as_posix() for path in files if isinstance(path, Path))
        log.info("Found in %s: %s", self.files.root, ", ".join(names))
