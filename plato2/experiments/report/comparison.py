"""Systems side by side, each with its gain over the first: for the ablations, users' own runs and `plato2 compare`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from plato2.experiments.report.cases import corrected, gain, recorded_cells
from plato2.experiments.report.parts import Group, Row, Table
from plato2.experiments.report.published import EMOTION, GENERATION, RETRIEVAL
from plato2.experiments.report.results import Seeds, plain_name
from plato2.training.case_scores import CATALOGUE, NETWORK

Place = tuple[str, ...]  # of a set of figures, within a run's metrics

COLUMNS = {"task1": GENERATION, "task2": RETRIEVAL, "task3": EMOTION}
BASELINES = {
    "baseline": "Commonest reply",
    "popularity": "Popularity",
    "speaker's last": "The speaker's last emotion",
    "commonest": "Commonest emotions",
}
_UNPAIRED = "A run without a row of differences has no scores case by case here, or answered other cases."
_ONE_SEED = "With one seed, an interval leaves out the luck of training, and there is no p-value; train three."


def comparison_table(
    title: str, runs: Mapping[str, Seeds], note: str = "", places: Sequence[Place] = (), metrics: Sequence[str] = ()
) -> Table:
    """Of systems for one task, by their labels, with a group for each set of figures. By default it has them all."""
    task = next(iter(runs.values())).first.settings["task"]
    places = places or figure_sets(runs)
    columns = metrics or measured(runs, places)
    groups = [_group(place, runs, columns) for place in places]
    rows = [[row.kind for row in group.rows] for group in groups]
    if any(kinds.count("derived") < kinds.count("ours") - 1 for kinds in rows):
        note = f"{note} {_UNPAIRED}".strip()
    gains = [cell for group in groups for row in group.rows if row.kind == "derived" for cell in row.cells.values()]
    if any(cell.p is None for cell in gains):
        note = f"{note} {_ONE_SEED}".strip()
    return Table(title, columns, groups, note, digits=2 if task == "task1" else 1)


def figure_sets(runs: Mapping[str, Seeds]) -> list[Place]:
    """Each set of cases, and after it the network alone on them, and the whole catalogue."""
    return list(dict.fromkeys(place for seeds in runs.values() for place in _places(seeds)))


def measured(runs: Mapping[str, Seeds], places: Sequence[Place]) -> list[str]:
    """The task's usual metrics first, and then any others, such as a user's own."""
    usual = COLUMNS.get(next(iter(runs.values())).first.settings["task"], ())
    found = [seeds.scores(*place)[0] for seeds in runs.values() for place in _places(seeds) if place in places]
    names = dict.fromkeys(plain_name(name) for scores in found for name in scores if isinstance(scores[name], float))
    return list(dict.fromkeys([*(name for name in usual if name in names), *names]))


def confounds(runs: Sequence[Seeds], switches: Sequence[str]) -> str:
    """A sentence to end an ablation's note, if its runs differ in more than `switches`."""
    others = sorted({key for seeds in runs for key in seeds.first.differences(runs[0].first, but=switches)})
    return f" This is no clean ablation: the runs also differ in {', '.join(others)}." if others else ""


def baseline_rows(seeds: Seeds, *place: str) -> list[Row]:
    return [
        Row(label, recorded_cells(seeds, *place, key), "baseline")
        for key, label in BASELINES.items()
        if seeds.has(*place, key)
    ]


def _places(seeds: Seeds) -> Iterator[Place]:
    for name, scores in seeds.first.metrics.items():
        if _has_figures(scores) and name != "usage":
            within = [(name, part) for part in (NETWORK, CATALOGUE) if _has_figures(scores.get(part))]
            yield from (place for place in [(name,), *within] if seeds.has(*place))


def _has_figures(scores: Any) -> bool:
    return isinstance(scores, dict) and any(isinstance(value, float) for value in scores.values())


def _group(place: Place, runs: Mapping[str, Seeds], columns: Sequence[str]) -> Group:
    having = {label: seeds for label, seeds in runs.items() if place in _places(seeds)}
    rows = [Row(label, recorded_cells(seeds, *place), seeds=len(seeds.runs)) for label, seeds in having.items()]
    rows += next(filter(None, (baseline_rows(seeds, *place) for seeds in having.values())), [])
    (first, before), *others = having.items()
    for label, after in others:
        if cells := gain(after, before, place, columns):
            rows.append(Row(f"{label} − {first}", cells, "derived"))
    counts = dict.fromkeys(seeds.case_count(*place) for seeds in having.values())
    note = "" if None in counts else f"{' or '.join(f'{count:,}' for count in counts)} cases"
    for label, seeds in having.items():
        if unparsed := seeds.scores(*place)[0].get("unparsed"):
            note += f", {unparsed:,} of {label}'s answers unparsed"
    among = {seeds.among(*place) for seeds in having.values()}
    return Group(", ".join(place), corrected(rows), note, among=among.pop() if len(among) == 1 else "")
