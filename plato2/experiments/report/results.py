"""The finished runs in a folder, with each name's seeds taken together."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from operator import getitem
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from plato2.errors import UserError
from plato2.experiments.data_summary import DataSummary
from plato2.experiments.plan import RUNS
from plato2.experiments.report.parts import Estimate
from plato2.experiments.run import FORMAT, flat, is_finished
from plato2.experiments.score import Submission, read_submission
from plato2.memes.catalogue import Catalogue
from plato2.metrics.intervals import Interval
from plato2.metrics.ranking import RECALL
from plato2.storage.files import content_hash, read_json
from plato2.storage.model_folder import MANIFEST, check_format
from plato2.storage.yaml_files import read_yaml
from plato2.text.chinese import language_of
from plato2.training.case_scores import NETWORK, TASK_FILES

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Finished:
    folder: Path
    settings: dict[str, Any]
    record: dict[str, Any]
    metrics: dict[str, Any]
    curves: dict[str, Any]
    is_trained: ClassVar[bool] = True

    @classmethod
    def read(cls, folder: Path) -> "Finished":
        check_format(record := read_json(folder / "run.json"), FORMAT, folder / "run.json")
        curves = read_json(folder / "curves.json") if (folder / "curves.json").exists() else {}
        return cls(folder, read_yaml(folder / "settings.yaml"), record, read_json(folder / "metrics.json"), curves)

    @property
    def model(self) -> dict[str, Any]:
        return read_json(self.folder / "model" / MANIFEST)["settings"]

    @property
    def origin(self) -> str:
        """The pretrained model that it started from."""
        named = self.settings.get("backbone") or self.settings.get("descriptor") or ""
        return self.model.get("origin", named) if named == "auto" else named

    @property
    def recipe(self) -> str | None:
        """The user's own file, with the start of its hash, which tells two versions apart."""
        own = self.record.get("recipe")
        return own and f"{own['file']} ({own['sha256'][:8]})"

    @property
    def choices(self) -> dict[str, Any]:
        """Every setting by its dotted key, and the recipe."""
        return dict(flat(self.settings)) | {"recipe": self.recipe}

    @property
    def task_files(self) -> dict[str, Path]:
        """The copies that it kept, by their stems."""
        return {path.stem: path for path in sorted(self.folder.glob(f"{TASK_FILES}/[!.]*.json"))}

    def predictions(self, stem: str, within: str = "") -> Path | None:
        return file if (file := self.folder / "predictions" / within / f"{stem}.json").exists() else None

    def language_for(self, answers: Sequence[str]) -> str:
        return language_of(answers) if (language := self.settings.get("language", "auto")) == "auto" else language

    def is_another_seed_of(self, other: "Finished") -> bool:
        same = self.choices.keys() == other.choices.keys() and not self.differences(other)
        return same and self.settings.get("seed") != other.settings.get("seed")

    def changed_data(self, data: Path) -> list[str]:
        """What it ran on and `data` no longer holds. A folder of images need only be there."""
        return [
            name
            for name, digest in self.record["data"].items()
            if not (data / name).exists() or ((data / name).is_file() and content_hash(data / name) != digest)
        ]

    def differences(self, other: "Finished", but: Sequence[str] = ()) -> list[str]:
        """The settings in which two runs differ, and "data" if that does."""
        mine, theirs = (run.choices | {"data": run.record["data"]} for run in (self, other))
        return [key for key in mine if key not in ("seed", *but) and mine[key] != theirs.get(key, mine[key])]


@dataclass(frozen=True)
class Seeds:
    """Runs that differ in their seed alone."""

    name: str
    data: Path | None  # None where it is not at hand
    runs: list[Finished]
    _submissions: dict[tuple[str, str], list[Submission]] = field(default_factory=dict, repr=False, compare=False)

    @property
    def first(self) -> Finished:
        return self.runs[0]

    def has(self, *path: str) -> bool:
        try:
            return all(isinstance(scores, dict) for scores in self.scores(*path))
        except (KeyError, TypeError):
            return False

    def case_count(self, *path: str) -> int | None:
        return self.scores(*path)[0].get("cases", self.scores(path[0])[0].get("cases"))

    def among(self, *path: str) -> str:
        """The number of candidates. Runs of format 1 may say 10 whatever it was, so a task file is believed first."""
        scores = self.scores(*path)[0]
        if len(path) == 1 or path[1] == NETWORK:
            scores = found[0].measure(np.ones(1)) if (found := self.submissions(path[0])) else scores
        return next((match[1] for name in scores if (match := RECALL.match(name))), "")

    def scores(self, *path: str) -> list[dict[str, Any]]:
        """Each seed's metrics under `path`."""
        return [reduce(getitem, path, run.metrics) for run in self.runs]

    def cells(self, *path: str, intervals: Mapping[str, Interval] | None = None) -> dict[str, Estimate]:
        scores = [{plain_name(name): value for name, value in one.items()} for one in self.scores(*path)]
        return cells_of(scores, intervals or {})

    def scored(self, metric: str) -> list[str]:
        """The sets of cases that have this metric, task files by their stems."""
        return [
            name for name, scores in self.first.metrics.items() if self.has(name) and metric in map(plain_name, scores)
        ]

    @cached_property
    def summary(self) -> DataSummary:
        assert self.data is not None
        return DataSummary(self.data, self.first.settings.get("language", "auto"))

    @cached_property
    def memes(self) -> Catalogue | None:
        """With their images, if the data is at hand."""
        source = self.summary.source if self.data else None
        return source.memes(3, source.meme_table) if source else None

    @cached_property
    def task_files(self) -> dict[str, Path]:
        """By their stems: those that the run kept, or else the data's."""
        task = self.first.settings["task"]
        if self.first.task_files or self.data is None or not task.startswith("task"):
            return self.first.task_files
        return {path.stem: path for path in self.summary.task_files(int(task[-1]))}

    def submissions(self, stem: str, within: str = "") -> list[Submission]:
        """Each seed's answers to a task file, or none if a seed lacks them."""
        if (stem, within) not in self._submissions:
            self._submissions[stem, within] = self._read_submissions(stem, within)
        return self._submissions[stem, within]

    def _read_submissions(self, stem: str, within: str) -> list[Submission]:
        if (task_file := self.task_files.get(stem)) is None:
            return []
        if len(files := [file for run in self.runs if (file := run.predictions(stem, within))]) < len(self.runs):
            return []
        try:
            return [read_submission(file, task_file) for file in files]
        except UserError as error:  # such as a file in which only some cases have answers
            log.warning("%s; reporting it without intervals", error)
            return []


def plain_name(metric: str) -> str:
    """R@1 for R10@1 or R306@1, so that sets with different numbers of candidates can share a column."""
    return RECALL.sub("R@", metric) if RECALL.match(metric) else metric


def cells_of(scores: Sequence[Mapping[str, Any]], intervals: Mapping[str, Interval]) -> dict[str, Estimate]:
    names = [name for name in scores[0] if all(isinstance(one.get(name), int | float) for one in scores)]
    return {name: Estimate.over_seeds([one[name] for one in scores], intervals.get(name)) for name in names}


def read_results(data: Path, out: Path) -> tuple[dict[str, Seeds], dict[str, str]]:
    """The runs by name and, by folder name, why any finished one is left out. A user's own runs come last."""
    results, left_out = {}, {}
    finished = sorted(filter(is_finished, out.glob("runs/*")), key=lambda path: (len(path.name), path.name))
    for name in dict.fromkeys([*RUNS, *sorted(map(_name_of, finished))]):
        runs: list[Finished] = []
        for folder in (path for path in finished if _name_of(path) == name):
            try:
                run = Finished.read(folder)
            except UserError as error:
                left_out[folder.name] = str(error)
                continue
            if name in RUNS and run.settings.get("task") != RUNS[name][0]:
                left_out[folder.name] = f"it holds a run of {run.settings.get('task')}"
            elif changed := run.changed_data(data):
                left_out[folder.name] = f"it ran on other data ({changed[0]} has changed)"
            elif runs and (changed := run.differences(runs[0])):
                left_out[folder.name] = f"it differs from {runs[0].folder.name} in {', '.join(changed)}"
            else:
                runs.append(run)
        if runs:
            results[name] = Seeds(name, data, runs)
    return results, left_out


def _name_of(folder: Path) -> str:
    """That of all seeds of a run. A folder that only has the name of one of ours is not taken for it."""
    name = re.sub(r"-seed\d+$", "", folder.name)
    return f"runs/{name}" if name == folder.name and name in RUNS else name
