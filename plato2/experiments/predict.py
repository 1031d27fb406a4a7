"""A model's answers to a task file, in the official submission layout."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import Field

from plato2.config import Strict, override, parse
from plato2.dialogue.mod import Reader, write_submission
from plato2.dialogue.turn import Turn
from plato2.errors import UserError
from plato2.metrics.ranking import CUTS
from plato2.storage.model_folder import find_model, model_kind


class _Decoding(Strict):
    decode: dict[str, Any] = Field(default_factory=dict)


def predict(model: Path, task_file: Path, out: Path, overrides: Sequence[str] = (), recipe: Path | None = None) -> None:
    folder = find_model(model)
    kind = model_kind(folder)
    if kind not in ("responder", "ranker", "emotion"):
        raise UserError(f'{model}: a model of kind "{kind}" answers no task file; give one from task1, task2 or task3')
    if kind != "responder" and overrides:
        raise UserError(f"{overrides[0]}: only a Task 1 model takes settings, such as decode.beams=5")
    if kind == "responder":
        decode = parse(_Decoding, override({}, overrides), "predict").decode
        write_submission(task_file, 1, _replies(folder, recipe, task_file, decode), out)
    elif kind == "ranker":
        write_submission(task_file, 2, _memes(folder, recipe, task_file), out)
    else:
        write_submission(task_file, 3, _emotions(folder, recipe, task_file), out)


def _replies(folder: Path, recipe: Path | None, task_file: Path, decode: dict[str, Any]) -> list[str]:
    from plato2.responder import Responder

    responder = Responder.load(folder, recipe=recipe)
    conversations = [case.history or [Turn("")] for case in Reader(responder.memes).cases(task_file, 1)]
    return responder.reply(conversations, **decode)


def _memes(folder: Path, recipe: Path | None, task_file: Path) -> list[list[str]]:
    from plato2.ranker import MemeRanker

    ranker = MemeRanker.load(folder, recipe=recipe)
    cases = Reader(ranker.memes).cases(task_file, 2)
    rankings = ranker.rank([case.history for case in cases], [case.candidates for case in cases])
    return [[ranked.meme.id for ranked in ranking] for ranking in rankings]


def _emotions(folder: Path, recipe: Path | None, task_file: Path) -> list[list[int]]:
    from plato2.emotion import EmotionClassifier

    classifier = EmotionClassifier.load(folder, recipe=recipe)
    cases = Reader(classifier.memes, classifier.emotions).cases(task_file, 3)
    rankings = classifier.classify([case.history for case in cases], max(CUTS))
    return [[emotion.id for emotion in ranking] for ranking in rankings]
