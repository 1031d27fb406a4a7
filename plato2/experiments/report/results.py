"""The finished runs in a folder, with each name's seeds taken together."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import getitem
from pathlib import Path
from typing import Any

from plato2.errors import UserError
from plato2.experiments.data_summary import DataSummary
from plato2.experiments.plan import RUNS
from plato2.experiments.report.parts import Estimate
from plato2.experiments.run import FORMAT, flat, is_finished
from plato2.experiments.score import Submission, read_submission
from plato2.metrics.intervals import Interval
from plato2.storage.files import content_hash, read_json
from plato2.storage.model_folder import MANIFEST, check_format
from plato2.storage.yaml_files import read_yaml

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Finished:
    folder: Path
    settings: dict[str, Any]
    record: dict[str, Any]
    metrics: dict[str, Any]
    curves: dict[str, Any]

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

    @property
    def first(self) -> Finished:
        return self.runs[0]

    def scores(self, *path: str) -> list[dict[str, Any]]:
        """Each seed's metrics under `path`."""
        return [reduce(getitem, path, run.metrics) for run in self.runs]

    def cells(self, *path: str, intervals: Mapping[str, Interval] | None = None) -> dict[str, Estimate]:
        return cells_of(self.scores(*path), intervals or {})

    def scored(self, metric: str) -> list[str]:
        """The sets of cases that have this metric, task files by their stems."""
        return [name for name, scores in self.first.metrics.items() if isinstance(scores, dict) and metric in scores]

    @cached_property
    def summary(self) -> DataSummary:
        assert self.data is not None
        return DataSummary(self.data, self.first.settings.get("language", "auto"))

    @cached_property
    def task_files(self) -> dict[str, Path]:
        """By their stems."""
        task = self.first.settings["task"]
        if self.data is None or not task.startswith("task"):
            return {}
        return {path.stem: path for path in self.summary.task_files(int(task[-1]))}

    def submissions(self, stem: str, within: str = "") -> list[Submission]:
        """Each seed's answers to a task file. Empty for cases that a run drew for itself."""
        if (task_file := self.task_files.get(stem)) is None:
            return []
        files = [run.folder / "predictions" / within / task_file.name for run in self.runs]
        if not all(map(Path.exists, files)):
            return []
        try:
            return [read_submission(file, task_file) for file in files]
        except UserError as error:  # such as a file in which only some cases have answers
            log.warning("%s; reporting it without intervals", error)
            return []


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
