"""Runs side by side, each with its gain over the first: for the ablations, users' own runs and `plato2 compare`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from plato2.experiments.report.cases import ByCase, by_case, gain, intervals
from plato2.experiments.report.parts import Group, Row, Table
from plato2.experiments.report.published import EMOTION, GENERATION, RETRIEVAL
from plato2.experiments.report.results import Seeds
from plato2.metrics.generation import bleu_scores
from plato2.metrics.ranking import emotion_scores, retrieval_scores
from plato2.training.case_scores import read_case_scores

NETWORK = "network alone"
_COLUMNS = {"task1": GENERATION, "task2": RETRIEVAL, "task3": EMOTION}
_COUNTS = ("cases", "turns", "queries")
_UNPAIRED = "A run without a row of differences has no scores case by case here, or answered other cases."


class ScoredCases(NamedTuple):
    scores: ByCase
    cases: str | None  # their digest; None where they were read from the data's task file


def comparison_table(title: str, runs: Mapping[str, Seeds], note: str = "", whole_model: bool = True) -> Table:
    """Of runs of one task, by their labels. Each set of cases is a group, and so is the network alone on it."""
    task = next(iter(runs.values())).first.settings["task"]
    paths = dict.fromkeys(path for seeds in runs.values() for path in _sets(seeds))
    if task == "task2":
        paths = {path: None for path in paths if path[0] != "usage"}
    groups = [_group(path, runs) for path in paths if whole_model or NETWORK in path]
    measured = (name for group in groups for row in group.rows for name in row.cells if name not in _COUNTS)
    columns = _COLUMNS.get(task) or list(dict.fromkeys(measured))
    rows = [[row.kind for row in group.rows] for group in groups]
    if any(kinds.count("derived") < kinds.count("ours") - 1 for kinds in rows):
        note = f"{note} {_UNPAIRED}".strip()
    return Table(title, columns, groups, note, digits=2 if task == "task1" else 1)


def confounds(runs: Sequence[Seeds], switches: Sequence[str]) -> str:
    """A sentence to end an ablation's note, if its runs differ in more than `switches`."""
    others = sorted({key for seeds in runs for key in seeds.first.differences(runs[0].first, but=switches)})
    return f" This is no clean ablation: the runs also differ in {', '.join(others)}." if others else ""


def case_scores(seeds: Seeds, stem: str, network_alone: bool = False) -> ScoredCases | None:
    """As the runs kept them or, for older runs, from their submissions and the task file."""
    kept = [read_case_scores(run.folder, f"{stem}, {NETWORK}" if network_alone else stem) for run in seeds.runs]
    if len(whole := [one for one in kept if one]) == len(kept) and len({one.cases for one in whole}) == 1:
        return ScoredCases(
            {name: np.array([one.scores[name] for one in whole]) for name in whole[0].scores}, whole[0].cases
        )
    if not (submissions := seeds.submissions(stem, "network" if network_alone else "")):
        return None
    if (task := submissions[0].task) != 1:
        measure = retrieval_scores if task == 2 else emotion_scores
        return ScoredCases(by_case([one.ranks() for one in submissions], measure), None)
    bleu = [bleu_scores(one.predicted, list(map(str, one.answers)), seeds.summary.language) for one in submissions]
    return ScoredCases({name: np.array([[case[name] for case in seed] for seed in bleu]) for name in bleu[0][0]}, None)


def _sets(seeds: Seeds) -> Iterator[tuple[str, ...]]:
    """Where in a run's metrics its figures are."""
    for name, scores in seeds.first.metrics.items():
        if _has_figures(scores):
            yield (name,)
            if _has_figures(scores.get(NETWORK)):
                yield (name, NETWORK)


def _has_figures(scores: Any) -> bool:
    return isinstance(scores, dict) and any(isinstance(value, float) for value in scores.values())


def _group(path: tuple[str, ...], runs: Mapping[str, Seeds]) -> Group:
    having = {label: seeds for label, seeds in runs.items() if path in _sets(seeds)}
    scored = {label: case_scores(seeds, path[0], NETWORK in path) for label, seeds in having.items()}
    rows = [
        Row(label, having[label].cells(*path, intervals=intervals(one.scores) if one else {}))
        for label, one in scored.items()
    ]
    (first, before), *others = scored.items()
    for label, after in others:
        if before and after and _same_cases(before, after, having[first], having[label], path[0]):
            rows.append(Row(f"{label} − {first}", gain(after.scores, before.scores), "derived"))
    counts = dict.fromkeys(seeds.first.metrics[path[0]].get("cases") for seeds in having.values())
    return Group(", ".join(path), rows, "" if None in counts else f"{' or '.join(f'{n:,}' for n in counts)} cases")


def _same_cases(before: ScoredCases, after: ScoredCases, first: Seeds, second: Seeds, stem: str) -> bool:
    if before.cases and after.cases:
        return before.cases == after.cases
    return stem in first.task_files and first.task_files[stem] == second.task_files.get(stem)
