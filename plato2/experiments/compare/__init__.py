"""Any finished runs and files of predictions, side by side: their scores, and their differences case by case."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from plato2.errors import UserError, did_you_mean
from plato2.experiments.rating import refuse_repeats
from plato2.experiments.report.comparison import comparison_table, figure_sets, measured
from plato2.experiments.report.outside import read_outside
from plato2.experiments.report.parts import Table
from plato2.experiments.report.results import Finished, Seeds, plain_name
from plato2.experiments.run import is_finished

_NO_DATA = "For a run with no cases/ folder, give its data with --data."


@dataclass(frozen=True)
class Comparison:
    """Of one task. Differences are from the first system."""

    systems: dict[str, Seeds]  # by label
    table: Table


def compare(
    paths: Sequence[Path], data: Path | None = None, sets: Sequence[str] = (), metrics: Sequence[str] = ()
) -> list[Comparison]:
    """`sets` and `metrics` narrow the tables. `data` has the pictures, and the answers that no run has kept."""
    systems = _read_systems(paths, data)
    tasks = dict.fromkeys(seeds.first.settings["task"] for seeds in systems)
    by_task = {task: {one.name: one for one in systems if one.first.settings["task"] == task} for task in tasks}
    places = {task: {", ".join(place): place for place in figure_sets(runs)} for task, runs in by_task.items()}
    known = {task: measured(runs, list(places[task].values())) for task, runs in by_task.items()}
    metrics = [plain_name(name) for name in metrics]
    for option, asked, offered in (("--set", sets, places), ("--metric", metrics, known)):
        names = [name for of_task in offered.values() for name in of_task]
        if unknown := [name for name in asked if name not in names]:
            raise UserError(f"{option} {unknown[0]}: no system has it; {did_you_mean(unknown[0], names)}")

    comparisons = []
    for task, runs in by_task.items():
        chosen = [places[task][name] for name in dict.fromkeys(sets or places[task]) if name in places[task]]
        columns = [name for name in dict.fromkeys(metrics) if name in known[task]]
        if (sets and not chosen) or (metrics and not columns):
            continue
        table = comparison_table(task, runs, places=chosen, metrics=columns)
        if not data and any(
            seeds.first.is_trained and not (seeds.first.folder / "cases").exists() for seeds in runs.values()
        ):
            table = table._replace(note=f"{table.note} {_NO_DATA * task.startswith('task')}".strip())
        comparisons.append(Comparison(runs, table))
    return comparisons


def _read_systems(paths: Sequence[Path], data: Path | None) -> list[Seeds]:
    """In the order given. Runs that differ in their seed alone are one system."""
    refuse_repeats(paths)
    for path in paths:
        if not path.exists():
            raise UserError(f"{path}: no such file or folder")
        if (path / "run.json").exists() and not is_finished(path):
            raise UserError(f"{path}: holds no finished run; give its `plato2 train` command again")
    labels = dict(zip(paths, _labels(paths), strict=True))
    runs = [Finished.read(path) for path in paths if is_finished(path)]
    if runs and data and data.is_dir() and all(run.changed_data(data) for run in runs):
        raise UserError(f"{data}: none of these runs was made on this data, as it is now; give the folder that was")

    groups: list[list[Finished]] = []
    for run in runs:
        if group := next((group for group in groups if all(map(run.is_another_seed_of, group))), None):
            group.append(run)
        else:
            groups.append([run])
    names = [_shared_label([labels[run.folder] for run in group]) for group in groups]
    systems = {}
    for name, group in zip(names, groups, strict=True):
        if names.count(name) > 1 or (len(group) > 1 and name in labels.values()):
            name = "+".join(labels[run.folder] for run in group)
        usable = data if data and not group[0].changed_data(data) else None
        systems[group[0].folder] = Seeds(name, usable, group)
    trained = list(systems.values())
    for path in (path for path in paths if not is_finished(path)):
        systems[path] = Seeds(labels[path], None, [read_outside(path, trained, data)])
    return [systems[path] for path in paths if path in systems]


def _labels(paths: Sequence[Path]) -> list[str]:
    """The names, or the paths as given where two share a name."""
    # Resolving would rename a link.
    names = [Path(os.path.abspath(path)).name.removesuffix(".json") for path in paths]  # noqa: PTH100
    return names if len(set(names)) == len(names) else list(map(str, paths))


def _shared_label(labels: Sequence[str]) -> str:
    """`focal` for `focal-seed0` and `focal-seed1`, or for `focal/0` and `focal/1`."""
    stems = {re.sub(r"[-_./]?(seed[-_=]?|(?<![a-z])s)?\d+$", "", label) for label in labels}
    return stem if len(labels) > 1 and len(stems) == 1 and (stem := stems.pop()) else "+".join(labels)
