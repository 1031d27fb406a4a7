"""Scores case by case, from which the intervals and the p-values come."""

from collections.abc import Mapping, Sequence, Sized
from statistics import fmean
from typing import NamedTuple

import numpy as np

from plato2.experiments.report.parts import Estimate, Row
from plato2.experiments.report.results import Seeds, plain_name
from plato2.metrics.generation import bleu_scores
from plato2.metrics.intervals import Interval, difference, holm, mean_interval
from plato2.metrics.ranking import Measure, retrieval_scores, scores_by_rank
from plato2.training.case_scores import NETWORK, CaseDetails, read_case_scores

ByCase = Mapping[str, np.ndarray]  # each metric's [seeds, cases], whose mean is the metric


class ScoredCases(NamedTuple):
    scores: ByCase
    digest: str | None  # of the cases; None where the scores were worked out from submissions
    details: Sequence[CaseDetails] = ()


def case_scores(seeds: Seeds, *path: str) -> ScoredCases | None:
    """Of the metrics under `path`: as the runs kept them, or else from their submissions and the task file."""
    kept = [read_case_scores(run.folder, ", ".join(path)) for run in seeds.runs]
    if len(whole := [one for one in kept if one]) == len(kept) and len({one.cases for one in whole}) == 1:
        return ScoredCases(_stacked([one.scores for one in whole]), whole[0].cases, whole[0].details)
    stem, *part = path
    if part not in ([], [NETWORK]) or not (submissions := seeds.submissions(stem, "network" if part else "")):
        return None
    if submissions[0].task != 1:
        return ScoredCases(by_case([one.ranks() for one in submissions], submissions[0].measure), None)
    answers = list(map(str, submissions[0].answers))
    bleu = [bleu_scores(one.predicted, answers, seeds.first.language_for(answers)) for one in submissions]
    return ScoredCases(_stacked([{name: [case[name] for case in seed] for name in seed[0]} for seed in bleu]), None)


def same_cases(first: Seeds, second: Seeds, *path: str) -> tuple[ScoredCases, ScoredCases] | None:
    """Both systems' scores, if they answered the same cases."""
    if not (one := case_scores(first, *path)) or not (other := case_scores(second, *path)):
        return None
    if one.digest and other.digest:
        return (one, other) if one.digest == other.digest else None
    mine, theirs = first.submissions(path[0]), second.submissions(path[0])
    return (one, other) if mine and theirs and mine[0].questions == theirs[0].questions else None


def by_case(ranks: Sequence[np.ndarray], measure: Measure) -> ByCase:
    """`ranks` has an array for each seed."""
    return _stacked([scores_by_rank(one, measure) for one in ranks])


def _stacked(seeds: Sequence[Mapping[str, Sequence[float]]]) -> ByCase:
    plain = [{plain_name(name): values for name, values in one.items()} for one in seeds]
    shared = [name for name in plain[0] if all(name in one for one in plain)]
    return {name: np.array([one[name] for one in plain], float) for name in shared}


def intervals(scores: ByCase) -> dict[str, Interval]:
    """All of these metrics are percentages, and few seeds may widen an interval past their range."""
    found = {name: mean_interval(values) for name, values in scores.items()}
    return {name: (max(0.0, low), min(100.0, high)) for name, (low, high) in found.items()}


def recorded_cells(seeds: Seeds, *path: str) -> dict[str, Estimate]:
    """The runs' metrics under `path`, with an interval wherever the scores are known case by case."""
    scored = case_scores(seeds, *path)
    return seeds.cells(*path, intervals=intervals(scored.scores) if scored else {})


def case_cells(scores: ByCase) -> dict[str, Estimate]:
    found = intervals(scores)
    return {name: Estimate.over_seeds(values.mean(axis=1).tolist(), found[name]) for name, values in scores.items()}


def chance_cells(candidates: Sequence[Sized]) -> dict[str, Estimate]:
    """What a random order of each case's candidates scores on average."""
    by_size = {size: retrieval_scores(np.arange(1, size + 1), among="") for size in set(map(len, candidates))}
    scores = [by_size[len(offered)] for offered in candidates]
    return {name: Estimate(fmean(one[name] for one in scores)) for name in scores[0]}


def gain(after: Seeds, before: Seeds, path: Sequence[str], metrics: Sequence[str]) -> dict[str, Estimate]:
    """Empty unless both answered the same cases. One seed cannot tell a method from its luck, and gets no p-value."""
    if not (both := same_cases(after, before, *path)):
        return {}
    ours, theirs = (one.scores for one in both)
    found = {name: difference(ours[name], theirs[name]) for name in metrics if name in ours and name in theirs}
    testable = all(len(seeds.runs) > 1 or not seeds.first.is_trained for seeds in (after, before))
    return {name: Estimate(one.value, one.interval, p=one.p if testable else None) for name, one in found.items()}


def corrected(rows: Sequence[Row]) -> list[Row]:
    """With every p-value corrected for how many these rows have."""
    tested = {
        (at, name): cell.p for at, row in enumerate(rows) for name, cell in row.cells.items() if cell.p is not None
    }
    after = dict(zip(tested, holm(list(tested.values())), strict=True))
    return [
        row._replace(cells={name: cell._replace(holm=after.get((at, name))) for name, cell in row.cells.items()})
        for at, row in enumerate(rows)
    ]
