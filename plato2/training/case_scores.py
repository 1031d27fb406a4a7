"""What a run keeps of each set of cases: the questions, its answers and their scores, so that it can be compared with
any other system case by case, without its data."""

import hashlib
import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from plato2.config import parse
from plato2.dialogue.candidates import meme_counts
from plato2.dialogue.corpus import Corpus
from plato2.dialogue.mod import Case, write_submission, write_task_file
from plato2.metrics.generation import bleu_scores
from plato2.metrics.ranking import Measure, emotion_scores, ranks_of, retrieval_measure, scores_by_rank
from plato2.storage.files import atomic, read_json, write_json
from plato2.storage.tables import write_table
from plato2.training import workers

TASK_FILES = "task_files"
NETWORK, CATALOGUE, UNSEEN = "network alone", "whole catalogue", "unseen memes"  # parts of a set's metrics
_FOLDER = "cases"


class CaseDetails(BaseModel):
    case: int  # its place in the task file, from 1
    id: str  # the data's own, if it has any
    context: str
    turns: int
    meme: str  # Task 2's answer, or else the meme of the last turn
    title: str
    uses: int  # of that meme, in training
    answer: str
    predicted: str  # the reply, or the first choice


class CaseScores(BaseModel):
    cases: str  # a digest, which tells whether two runs answered the same cases
    scores: dict[str, list[float]]  # for each metric, a value per case, whose mean is the metric
    details: list[CaseDetails] = []


def keep_answers(out: Path, corpus: Corpus, task: int, path: Path, cases: Sequence[Case], said: Sequence[Any]) -> None:
    """`path` and `cases` are an item of `case_sets`. `said` has a reply for each case, or memes' ids or emotions'
    names, best first."""
    if not workers.leads():
        return
    task_file = out / TASK_FILES / f"{path.stem}.json"
    if path in corpus.task_files:
        with atomic(task_file) as scratch:
            shutil.copyfile(path, scratch)
    else:
        write_task_file(cases, task, corpus.emotions, task_file)
    numbers = {name: id for id, name in corpus.emotions.items()}
    submitted = [[numbers[name] for name in names] for names in said] if task == 3 else said
    write_submission(task_file, task, submitted, out / "predictions" / task_file.name)
    if any(case.answer is None for case in cases):
        return

    answers, uses = [str(case.answer) for case in cases], meme_counts(corpus.train)
    if task == 1:
        bleu = bleu_scores(said, answers, corpus.language)
        scores = {name: [one[name] for one in bleu] for name in bleu[0]}
    else:
        measure = retrieval_measure([case.candidates for case in cases]) if task == 2 else emotion_scores
        scores = scores_by_rank(ranks_of(answers, said), measure)
    firsts = said if task == 1 else [order[0] for order in said]
    details = [_details(number, *one, uses) for number, one in enumerate(zip(cases, firsts, strict=True), 1)]
    _keep(out, path.stem, cases, scores, details)
    rows = ([*one.model_dump().values(), *own] for one, *own in zip(details, *scores.values(), strict=True))
    write_table(out / _FOLDER / f"{path.stem}.csv", [*CaseDetails.model_fields, *scores], rows)


def keep_ranks(out: Path, name: str, cases: Sequence[Case], ranks: np.ndarray, measure: Measure) -> None:
    """The scores alone, of a baseline or a part. `name` is its path in the metrics, such as "test, popularity"."""
    if workers.leads() and len(ranks):
        _keep(out, name, cases, scores_by_rank(ranks, measure), [])


def read_case_scores(out: Path, name: str) -> CaseScores | None:
    path = out / _FOLDER / f"{name}.json"
    return parse(CaseScores, read_json(path), path) if path.exists() else None


def _keep(
    out: Path, name: str, cases: Sequence[Case], scores: dict[str, list[float]], details: list[CaseDetails]
) -> None:
    asked = [([turn.text for turn in case.history], sorted(meme.id for meme in case.candidates)) for case in cases]
    kept = CaseScores(cases=hashlib.sha256(ascii(asked).encode()).hexdigest(), scores=scores, details=details)
    write_json(out / _FOLDER / f"{name}.json", kept.model_dump())


def _details(number: int, case: Case, predicted: str, uses: Counter[str]) -> CaseDetails:
    last = case.history[-1] if case.history else None
    meme = next((one for one in case.candidates if one.id == case.answer), last and last.meme)
    texts = {
        "id": str(last.extra.get("id", "")) if last else "",
        "context": "\n".join(f"{turn.speaker}: {turn.text}" for turn in case.history),
        "meme": meme.id if meme else "",
        "title": meme.title if meme else "",
        "answer": str(case.answer),
        "predicted": predicted,
    }
    # JSON may carry half of a surrogate pair, which a table in UTF-8 may not.
    storable = {name: text.encode(errors="replace").decode() for name, text in texts.items()}
    return CaseDetails(case=number, turns=len(case.history), uses=uses[texts["meme"]], **storable)
