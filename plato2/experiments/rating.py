"""Human rating of Task 1's replies: a blind sheet, its key, and the scores of filled sheets."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from plato2.config import parse
from plato2.dialogue.mod import Case, Reader, read_task_file, task_of
from plato2.dialogue.turn import Turn
from plato2.errors import UserError
from plato2.metrics.agreement import krippendorff_alpha
from plato2.metrics.intervals import mean_interval
from plato2.storage.files import read_json, write_json
from plato2.storage.model_folder import check_format
from plato2.storage.tables import read_table, write_table

CRITERIA = ("grammar", "informativeness", "naturalness", "relevance", "overall")
_FORMAT = 1
_TURNS_SHOWN = 12
_MARKS = {f"{mark}{ending}": mark for mark in range(1, 6) for ending in ("", ".0", ".00", ",0", ",00")}


class _Item(BaseModel):
    case: int  # its place in the submissions, from 1
    systems: list[str]  # all that gave this reply


class _Key(BaseModel):
    format: int = _FORMAT
    items: dict[str, _Item]


def write_sheet(submissions: Sequence[Path], sheet: Path, key: Path, cases: int, seed: int) -> int:
    """Each submission's replies to the same random cases, in a random order. Gives the number of rows."""
    if sheet.resolve() == key.resolve():
        raise UserError(f"{key}: the key must be kept apart from the sheet; name another file")
    if taken := [path for path in (sheet, key) if path.exists()]:
        raise UserError(f"{taken[0]}: already exists, and ratings may depend on it; name another file")
    systems = _read_systems(submissions)
    asked = next(iter(systems.values()))
    generator = np.random.default_rng(seed)
    authors = defaultdict(list)  # a reply that several systems gave is rated once
    for index in generator.permutation(len(asked))[:cases].tolist():
        for name, answered in systems.items():
            authors[index, answered[index].answer or "(no reply)"].append(name)
    replies = list(authors.items())
    replies = [replies[place] for place in generator.permutation(len(replies))]

    # The ids carry a mark of this sheet, so that another sheet's key cannot be used by mistake.
    mark = hashlib.sha256(ascii(replies).encode()).hexdigest()[:5]
    items, rows = {}, []
    for number, ((index, reply), names) in enumerate(replies, 1):
        items[id := f"r{mark}-{number:04}"] = _Item(case=index + 1, systems=names)
        rows.append([id, *_script(asked[index], reply), *[""] * len(CRITERIA)])
    write_table(sheet, ["item", "conversation", "reply", *CRITERIA], rows)
    try:
        write_json(key, _Key(items=items).model_dump())
    except OSError:
        sheet.unlink()  # or it might be rated, and could never be scored
        raise
    return len(rows)


def refuse_repeats(paths: Sequence[Path]) -> None:
    resolved = [path.resolve() for path in paths]
    if twice := [path for path in paths if resolved.count(path.resolve()) > 1]:
        raise UserError(f"{twice[0]}: is given twice; give each file once")


def _read_systems(submissions: Sequence[Path]) -> dict[str, list[Case]]:
    refuse_repeats(submissions)
    systems: dict[str, list[Case]] = {}
    for path in submissions:
        if task_of(read_task_file(path)) != 1 or not any(case.answer for case in Reader().cases(path, 1)):
            raise UserError(f"{path}: holds no replies; give a Task 1 submission, as `plato2 predict` writes it")
        systems[str(path)] = Reader().cases(path, 1)
        if [case.history for case in systems[str(path)]] != [case.history for case in systems[str(submissions[0])]]:
            raise UserError(f"{path}: answers other cases than {submissions[0]}; give submissions of one task file")
    return systems


def _script(case: Case, reply: str) -> tuple[str, str]:
    """The conversation and the reply, with a letter for each speaker."""
    turns = [*case.history[-_TURNS_SHOWN:], Turn(case.speaker, reply)]
    speakers = list(dict.fromkeys(turn.speaker for turn in turns))
    *earlier, last = (f"{chr(ord('A') + speakers.index(turn.speaker))}: {turn.text or '(a meme)'}" for turn in turns)
    return "\n".join(["…"] * (len(case.history) > _TURNS_SHOWN) + earlier), last


def score_sheets(sheets: Sequence[Path], key: Path) -> dict[str, Any]:
    """Each sheet is one rater's. A reply counts once, with the mean of those who rated it."""
    refuse_repeats(sheets)
    check_format(stored := read_json(key), _FORMAT, key)
    items = parse(_Key, stored, key).items
    raters = {str(sheet): _read_marks(sheet, items, key) for sheet in sheets}
    by_system: dict[str, list[np.ndarray]] = {name: [] for item in items.values() for name in item.systems}
    for id, item in items.items():
        if given := [marks[id] for marks in raters.values() if id in marks]:
            for name in item.systems:
                by_system[name].append(np.mean(given, axis=0))

    def alpha(value_of: Callable[[list[int]], int]) -> float | None:
        values = {rater: {id: value_of(row) for id, row in marks.items()} for rater, marks in raters.items()}
        return krippendorff_alpha(values, "interval")

    return {
        "raters": len(raters),
        "unrated": len(items.keys() - {id for marks in raters.values() for id in marks}),
        "systems": {name: _summary(np.array(by_system[name])) for name in sorted(by_system)},
        "alpha": {name: alpha(itemgetter(place)) for place, name in enumerate(CRITERIA)} | {"score": alpha(sum)},
    }


def _read_marks(sheet: Path, items: dict[str, _Item], key: Path) -> dict[str, list[int]]:
    marks: dict[str, list[int]] = {}
    for place, cells in read_table(sheet, ["item", *CRITERIA]):
        if not any(cells[name] for name in CRITERIA):
            continue
        if (id := cells["item"].casefold()) not in items:
            raise UserError(f'{place}: item "{cells["item"]}" is not in {key}; give the key made with this sheet')
        if id in marks:
            raise UserError(f"{place}: item {id} is rated twice; give each rater a copy of the sheet")
        if wrong := [name for name in CRITERIA if cells[name] not in _MARKS]:
            raise UserError(f'{place}: {wrong[0]} is "{cells[wrong[0]]}"; write a whole number from 1 to 5')
        marks[id] = [_MARKS[cells[name]] for name in CRITERIA]
    if not marks:
        raise UserError(f"{sheet}: has no ratings; fill in {', '.join(CRITERIA)}, each from 1 to 5")
    return marks


def _summary(marks: np.ndarray) -> dict[str, Any]:
    """`marks` is [replies, criteria]."""
    if not len(marks):
        return {"replies": 0}
    return {
        "replies": len(marks),
        **dict(zip(CRITERIA, marks.mean(axis=0).round(2).tolist(), strict=True)),
        "score": round(float(marks.mean()), 2),
        "interval": [round(end, 2) for end in mean_interval(marks.mean(axis=1))],
    }
