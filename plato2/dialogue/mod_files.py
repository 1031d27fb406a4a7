"""Finding MOD's files, in one flat folder or in the nested folders of its download."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from plato2.errors import UserError
from plato2.storage.files import content_hash, read_json
from plato2.storage.splits import NAMES
from plato2.text.chinese import language_of

_DEPTH = 5  # folders below the one given; the download's files are at most three down
_PREFIXES = {"c": "zh", "e": "en"}
_TRAINING, _VALIDATION, _TEST = (
    re.compile(f"([ce]_)?({'|'.join(name for name in NAMES if NAMES[name] == split)})")
    for split in ("train", "validation", "test")
)
_SPLIT = re.compile(r"val|dev|test")
_OURS = ("run.json", "model.json")  # these mark a run's folder and a model's, whose predictions are no data


@dataclass(frozen=True)
class ModFiles:
    root: Path
    json_files: Sequence[Path]  # the nearest to `root` first

    @classmethod
    def find(cls, data: Path) -> "ModFiles | None":
        """From the folder of the files, any folder above it, the download's `train/`, or a training file itself."""
        if data.is_file() and not (data.suffix == ".json" and _TRAINING.fullmatch(data.stem)):
            return None
        root = data.parent if data.is_file() else data
        if root.resolve().name == "train" and (root / ".." / "supplementary").is_dir():
            root = root / ".."
        found = sorted(_json_files(root), key=lambda path: (len(path.parts), path))
        if data.is_file():
            found = [path for path in found if not _TRAINING.fullmatch(path.stem) or path.samefile(data)]
        names = {path.name for path in found}
        # Many data sets have a train.json, so that name alone proves nothing.
        is_mod = names & {"c_train.json", "e_train.json"} or names >= {"train.json", "img2id.json"}
        return cls(root, found) if is_mod else None

    @cached_property
    def languages(self) -> list[str]:
        """Those that have a training file, Chinese first."""
        return [language for language in _PREFIXES.values() if self.training(language)]

    @property
    def recognised(self) -> list[Path]:
        """Every file that has the name of one of MOD's."""
        splits = [
            path for path in self.json_files for name in (_TRAINING, _VALIDATION, _TEST) if name.fullmatch(path.stem)
        ]
        tables = [path for path in self.json_files if path.stem in ("img2id", "emotion_dict")]
        return [*splits, *tables, *(path for task in (1, 2, 3) for path in self._task_files(task))]

    def training(self, language: str) -> Path | None:
        return self._split(_TRAINING, language)

    def validation(self, language: str) -> Path | None:
        return self._split(_VALIDATION, language)

    def test(self, language: str) -> Path | None:
        return self._split(_TEST, language)

    def task_files(self, task: int, language: str) -> list[Path]:
        """Validation files first."""
        files = [path for path in self._task_files(task) if self._language_of(path) == language]
        return one_of_each_name(sorted(files, key=lambda path: ("val" not in path.stem, path.name)))

    def named(self, name: str) -> Path | None:
        """Such as `img2id.json`."""
        return _nearest([path for path in self.json_files if path.name == name])

    @cached_property
    def _language_of(self) -> Callable[[Path], str]:
        """Remembered, as a file with no prefix must be read whole to tell."""
        return cache(language_of_file)

    def _task_files(self, task: int) -> list[Path]:
        """Without a prefix, the name must tell a split, or a user's own submission would be taken for a task file."""
        asked = (path for path in self.json_files if f"task{task}" in path.stem)
        return [path for path in asked if _prefix(path) or _SPLIT.search(path.stem)]

    def _split(self, name: re.Pattern[str], language: str) -> Path | None:
        files = [path for path in self.json_files if name.fullmatch(path.stem)]
        prefixed = [path for path in files if _prefix(path) == language]
        return _nearest(
            prefixed or [path for path in files if not _prefix(path) and self._language_of(path) == language]
        )


def one_of_each_name(files: Sequence[Path]) -> list[Path]:
    """Scores and submissions go by a task file's name, so no two may share one."""
    names = dict.fromkeys(path.name for path in files)
    return [path for name in names if (path := _nearest([path for path in files if path.name == name]))]


def _nearest(files: Sequence[Path]) -> Path | None:
    """Of files that serve the same purpose, the one in the highest folder."""
    if not files:
        return None
    first, *others = sorted(files, key=lambda path: (len(path.parts), len(path.name)))
    for other in others:
        same_place = len(other.parts) == len(first.parts) and other.name == first.name
        if same_place and content_hash(other) != content_hash(first):
            raise UserError(f"{first} and {other} differ, and either could be meant; move one away, or give its folder")
    return first


def _json_files(root: Path) -> Iterator[Path]:
    for folder, inner, names in os.walk(root, followlinks=True):
        depth = len(Path(folder).parts) - len(root.parts)
        if depth and any(name in names for name in _OURS):
            inner.clear()
            continue
        inner[:] = [
            name for name in inner if depth < _DEPTH and name[0] != "." and name not in ("__MACOSX", "meme_set")
        ]
        yield from (Path(folder, name) for name in names if name.endswith(".json") and name[0] != ".")


def _prefix(path: Path) -> str | None:
    """The language that a name gives, as in `c_val.json` or `annotated_e_test_hard_task2.json`."""
    return next((_PREFIXES[word] for word in path.stem.split("_")[:-1] if word in _PREFIXES), None)


def language_of_file(path: Path) -> str:
    """The download's validation files have no prefix, so their text decides."""
    return _prefix(path) or language_of([text for text in _texts(read_json(path)) if text.strip()])


def _texts(content: object) -> Iterator[str]:
    """Of a dialogue file's turns, or of a task file's histories. A malformed file is refused later, by its reader."""
    entries: Iterable[object] = content.values() if isinstance(content, dict) else _as_list(content)
    for entry in entries:
        turns = _as_list(entry.get("history") if isinstance(entry, dict) else entry)
        yield from (str(turn.get("txt") or "") for turn in turns if isinstance(turn, dict))


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else []
