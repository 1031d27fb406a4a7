"""A run's scores case by case, kept so that two runs can be compared on each case without their data."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from plato2.config import parse
from plato2.dialogue.mod import Case
from plato2.storage.files import read_json, write_text
from plato2.training import workers

_FOLDER = "cases"


class CaseScores(BaseModel):
    cases: str  # a digest, which tells whether two runs answered the same cases
    scores: dict[str, list[float]]  # for each metric, a value per case, whose mean is the metric


def keep_case_scores(out: Path, name: str, cases: Sequence[Case], scores: Sequence[Mapping[str, float]]) -> None:
    """`name` is the set's name in the run's metrics, and `scores` has each case's own metrics."""
    asked = [([turn.text for turn in case.history], sorted(meme.id for meme in case.candidates)) for case in cases]
    by_metric = {metric: [one[metric] for one in scores] for metric in scores[0]} if scores else {}
    kept = CaseScores(cases=hashlib.sha256(ascii(asked).encode()).hexdigest(), scores=by_metric)
    if workers.leads():
        write_text(out / _FOLDER / f"{name}.json", kept.model_dump_json())


def keep_ranks(
    out: Path, name: str, cases: Sequence[Case], ranks: np.ndarray, measure: Callable[[np.ndarray], dict[str, float]]
) -> None:
    """The same, from the place that each case's right answer got."""
    by_rank = {rank: measure(np.array([rank])) for rank in np.unique(ranks)}
    keep_case_scores(out, name, cases, [by_rank[rank] for rank in ranks])


def read_case_scores(out: Path, name: str) -> CaseScores | None:
    path = out / _FOLDER / f"{name}.json"
    return parse(CaseScores, read_json(path), path) if path.exists() else None
