"""The official metrics of a submission, which need no model."""

import logging
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from plato2.dialogue.candidates import by_popularity
from plato2.dialogue.logged_memes import UncheckedMemes
from plato2.dialogue.mod import ANSWER_KEYS, Reader, is_blank, read_task_file, task_of
from plato2.dialogue.mod_files import language_of_file
from plato2.errors import UserError
from plato2.memes.catalogue import id_key
from plato2.metrics.ranking import Measure, counted_scores, emotion_scores, ranks_of, retrieval_measure
from plato2.text.chinese import language_of

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Submission:
    """A submission's answers beside the true ones, case by case."""

    task: int
    predicted: list[Any]
    answers: list[Any]
    candidates: list[list[Any]]
    memes: list[Any]  # the one that each case is about: Task 2's answer, or that of Task 3's last turn
    questions: list[Any]  # equal for submissions that answer the same cases, from whichever copy of the task file
    unparsed: int  # answers that a language model gave in no usable form

    @property
    def measure(self) -> Measure:
        return retrieval_measure(self.candidates) if self.task == 2 else emotion_scores

    def ranks(self, orders: list[list[Any]] | None = None) -> np.ndarray:
        keys = [list(map(id_key, order)) for order in orders or self.predicted]
        return ranks_of(list(map(id_key, self.answers)), keys)


def read_submission(predictions: Path, task_file: Path) -> Submission:
    asked, answered = read_task_file(task_file), read_task_file(predictions)
    if (task := task_of(asked)) is None:
        raise UserError(f"{task_file}: has no answers to score against")
    if len(asked) != len(answered):
        raise UserError(f"{predictions}: has {len(answered)} cases, and {task_file} has {len(asked)}")
    key = ANSWER_KEYS[task]
    submission = Submission(task, [], [], [], [], [], sum("unparsed" in case for case in answered))
    for number, (case, ours) in enumerate(zip(asked, answered, strict=True), 1):
        answer, predicted = case["answer"].get(key), ours["answer"].get(key)
        if is_blank(answer) or isinstance(answer, list):
            raise UserError(f"{task_file}, case {number}: has no true answer; the second file must have them")
        place = f"{predictions}, case {number}"
        if not isinstance(predicted, str if task == 1 else list):
            raise UserError(f'{place}: "{key}" must be {"text" if task == 1 else "a list, best first"}')
        if "history" in ours and _texts(ours) != _texts(case):
            raise UserError(f"{place}: its history is not that of the same case in {task_file}")
        candidates = case.get("candidate", {}).get("set", [])
        if task == 2 and not set(map(id_key, predicted)) <= set(map(id_key, candidates)):
            raise UserError(f"{place}: ranks memes that are not its candidates in {task_file}")
        submission.predicted.append(predicted)
        submission.answers.append(answer)
        submission.candidates.append(offered := list(dict.fromkeys(candidates)))
        submission.questions.append((_texts(case), sorted(map(id_key, offered)), id_key(answer)))
        submission.memes.append(answer if task == 2 else _last_meme(case))
    return submission


def _last_meme(case: dict[str, Any]) -> Any:
    history = case.get("history")
    last = history[-1] if isinstance(history, list) and history and isinstance(history[-1], dict) else {}
    is_asked = case["answer"].get("speaker_id") in (None, "", last.get("speaker_id"))
    return last.get("img_id") if is_asked else None


def _texts(case: dict[str, Any]) -> list[str]:
    history = case.get("history")
    turns = history if isinstance(history, list) else []
    return [str(turn.get("txt") or "").strip() for turn in turns if isinstance(turn, dict)]


def submission_scores(submission: Submission, language: str = "auto") -> dict[str, Any]:
    scores: dict[str, Any] = {"cases": len(submission.answers)}
    scores |= {"unparsed": submission.unparsed} if submission.unparsed else {}
    if submission.task != 1:
        return scores | submission.measure(submission.ranks())
    from plato2.metrics.generation import generation_scores

    answers = list(map(str, submission.answers))
    return scores | generation_scores(
        submission.predicted, answers, language_of(answers) if language == "auto" else language
    )


def score(predictions: Path, task_file: Path, train: Path | None = None) -> dict[str, Any]:
    """`train` tells how popular each meme is, and which are unseen. By default it is the one near `task_file`."""
    submission = read_submission(predictions, task_file)
    scores = submission_scores(submission)
    if submission.task == 1:
        return scores
    measure, ranks = submission.measure, submission.ranks()
    if not (train := train or _training_file(task_file)):
        log.info("For the baseline and the unseen memes, give the training file with --train")
        return scores
    dialogues = Reader(UncheckedMemes()).dialogues(train)
    uses = Counter(id_key(turn.meme.id) for turns in dialogues for turn in turns if turn.meme)
    if submission.task == 2:
        orders = [by_popularity(ids, Counter({id: uses[id_key(id)] for id in ids})) for ids in submission.candidates]
        scores["popularity"] = measure(submission.ranks(orders))
    unseen = ranks[[not is_blank(meme) and not uses[id_key(meme)] for meme in submission.memes]]
    return scores | {"unseen memes": counted_scores(unseen, measure)}


def _training_file(task_file: Path) -> Path | None:
    """Beside the task file or, in MOD's download, in the `train/` beside its folder."""
    folder = task_file.resolve().parent
    found = [path for near in (folder, folder.parent / "train") for path in sorted(near.glob("[ce]_train.json"))]
    language = language_of_file(task_file)
    return min(found, key=lambda path: language_of_file(path) != language, default=None)
