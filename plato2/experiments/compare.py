"""Any finished runs, side by side: the settings that differ, the scores, and the differences case by case."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.cells import cell_len

from plato2.errors import UserError
from plato2.experiments.rating import refuse_repeats
from plato2.experiments.report.comparison import comparison_table
from plato2.experiments.report.parts import Estimate, Table
from plato2.experiments.report.results import Finished, Seeds
from plato2.experiments.run import is_finished

_READING = "Brackets hold 95% bootstrap intervals over the cases. A difference compares each case with itself."
_NO_DATA = "For a run with no cases/ folder, give its data with --data."


def compare(folders: Sequence[Path], data: Path | None = None) -> Iterator[str]:
    """Lines of text. Differences are from the first run of each task. `data` serves runs that kept no case scores."""
    refuse_repeats(folders)
    if unfinished := [folder for folder in folders if not is_finished(folder)]:
        raise UserError(f"{unfinished[0]}: holds no finished run; give folders that `plato2 train` wrote")
    runs = dict(zip(_labels(folders), map(Finished.read, folders), strict=True))
    if data and all(run.changed_data(data) for run in runs.values()):
        raise UserError(f"{data}: none of these runs was made on this data, as it is now; give the folder that was")

    for task in dict.fromkeys(run.settings["task"] for run in runs.values()):
        of_task = {label: run for label, run in runs.items() if run.settings["task"] == task}
        yield from _differing_settings(task, of_task)
        usable = {label: data if data and not run.changed_data(data) else None for label, run in of_task.items()}
        table = comparison_table(task, {label: Seeds(label, usable[label], [run]) for label, run in of_task.items()})
        yield from _scores(table)
        if table.note:
            yield from ("", table.note if data or not task.startswith("task") else f"{table.note} {_NO_DATA}")
        yield ""
    yield _READING


def _labels(folders: Sequence[Path]) -> list[str]:
    """The folders' names, or their paths as given where two share a name."""
    names = [Path(os.path.abspath(folder)).name for folder in folders]  # noqa: PTH100 - resolving would rename a link
    return names if len(set(names)) == len(names) else list(map(str, folders))


def _differing_settings(task: str, runs: dict[str, Finished]) -> Iterator[str]:
    choices = [run.choices for run in runs.values()]
    data = [run.record["data"] for run in runs.values()]
    rows = [
        [key, *("–" if one.get(key) is None else str(one[key]) for one in choices)]
        for key in dict.fromkeys(key for one in choices for key in one)
        if any(one.get(key) != choices[0].get(key) for one in choices)
    ]
    if any(one != data[0] for one in data):
        rows.append(["data", *(f"as {list(runs)[data.index(one)]}" for one in data)])
    yield from (
        _aligned([[f"Settings of {task} that differ", *runs], *rows]) if rows else [f"{task}: no setting differs"]
    )


def _scores(table: Table) -> Iterator[str]:
    if not table.groups:
        yield from ("", f"No run of {table.title} was scored.")
    for group in table.groups:
        columns = [column for column in table.columns if any(column in row.cells for row in group.rows)]
        rows = [
            [row.label, *(_figure(row.cells.get(column), table.digits, row.kind == "derived") for column in columns)]
            for row in group.rows
        ]
        yield from ("", ", ".join(filter(None, (group.title, group.note))), *_aligned([["", *columns], *rows]))


def _figure(cell: Estimate | None, digits: int, signed: bool) -> str:
    if cell is None:
        return ""
    form = f"{'+' * signed}.{digits}f"
    return f"{cell.value:{form}}" + (
        f" [{cell.interval[0]:{form}}, {cell.interval[1]:{form}}]" if cell.interval else ""
    )


def _aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
