"""MOD's dialogue files, task files and submissions."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from plato2.dialogue.turn import Turn, other_fields
from plato2.errors import UserError
from plato2.memes.catalogue import Catalogue, id_key
from plato2.memes.meme import Meme
from plato2.storage.files import read_json, write_json

ANSWER_KEYS = {1: "txt", 2: "img_id", 3: "emotion_id"}


@dataclass(frozen=True)
class Case:
    """One question of a task file. For Tasks 2 and 3 it is about the last turn of `history`."""

    history: list[Turn]
    speaker: str
    candidates: list[Meme]
    answer: str | None  # the reply, the meme's id or the emotion's name; None where the file holds it back


@dataclass(frozen=True)
class Reader:
    """Reads turns, and looks up their ids. Without a catalogue it ignores memes, and without names, emotions."""

    memes: Catalogue | None = None
    emotions: Mapping[int, str] | None = None

    def dialogues(self, path: Path) -> list[list[Turn]]:
        named = read_json(path)
        if not isinstance(named, dict):
            raise UserError(f'{path}: expected each dialogue under its name, as in {{"dialogue 1": [turns]}}')
        return [turns for name, raw in named.items() if (turns := self._turns(raw, f"{path}, {name}"))]

    def cases(self, path: Path, task: int) -> list[Case]:
        raw = read_task_file(path)
        if (found := task_of(raw)) not in (task, None):
            raise UserError(f"{path}: is a Task {found} file, and this model does Task {task}")
        return [self._case(case, task, f"{path}, case {number}") for number, case in enumerate(raw, 1)]

    def _case(self, raw: dict[str, Any], task: int, place: str) -> Case:
        history = self._turns(raw.get("history"), place)
        asked = raw["answer"] | raw.get("candidate", {})
        speaker = str(asked.get("speaker_id") or "").strip()
        if task != 1 and (not history or speaker not in ("", history[-1].speaker)):
            history.append(Turn(speaker))  # the turn in question is a meme with no text
        if of_case := other_fields(raw, ("history", "candidate", "answer")):
            history = [replace(turn, extra={**of_case, **turn.extra}) for turn in history]
        answer = raw["answer"].get(ANSWER_KEYS[task])
        if is_blank(answer) or isinstance(answer, list):
            answer = None
        elif task == 1:
            answer = _text(answer, place)
        else:
            answer = self._meme(answer, place).id if task == 2 else self._emotion(answer, place)
        candidates = []
        if task == 2:
            if not isinstance(asked.get("set"), list) or not asked["set"]:
                raise UserError(f'{place}: needs its candidates, as in "candidate": {{"set": ["001", "002"]}}')
            candidates = list(dict.fromkeys(self._meme(id, place) for id in asked["set"]))
            if answer is not None and answer not in [meme.id for meme in candidates]:
                raise UserError(f'{place}: its answer "{answer}" is not among its candidates')
        return Case(history, speaker, candidates, answer)

    def _turns(self, raw: Any, place: str) -> list[Turn]:
        if not isinstance(raw, list):
            raise UserError(f"{place}: expected a list of turns")
        return [self._turn(turn, f"{place}, turn {number}") for number, turn in enumerate(raw, 1)]

    def _turn(self, raw: Any, place: str) -> Turn:
        if not isinstance(raw, dict) or "speaker_id" not in raw or not raw.keys() & {"txt", "img_id"}:
            raise UserError(f'{place}: a turn needs a "speaker_id", and a "txt" or an "img_id"')
        meme, emotion = raw.get("img_id"), raw.get("emotion_id")
        return Turn(
            str(raw["speaker_id"]).strip(),
            _text(raw.get("txt"), place),
            None if self.memes is None or is_blank(meme) else self._meme(meme, place),
            None if self.emotions is None or is_blank(emotion) else self._emotion(emotion, place),
            extra=other_fields(raw, ("speaker_id", "txt", "img_id", "emotion_id")),
        )

    def _meme(self, id: object, place: str) -> Meme:
        return Meme(str(id)) if self.memes is None else self.memes.find(id, place)

    def _emotion(self, id: object, place: str) -> str:
        if self.emotions is None or (number := _whole_number(id)) not in self.emotions:
            raise UserError(f'{place}: emotion "{id}" is not in emotion_dict.json')
        return self.emotions[number]


def is_blank(value: object) -> bool:
    """Meme 0 and emotion 0 are real, so falsehood is no test."""
    return value is None or (isinstance(value, str) and not value.strip())


def _text(value: object, place: str) -> str:
    if isinstance(value, list | dict):
        raise UserError(f'{place}: "txt" must be text')
    return "" if value is None else str(value).strip()


def _whole_number(value: object) -> int:
    """-1 where it is none."""
    size, digits = id_key(value)
    return int(digits or 0) if size < 10 else -1


def read_emotions(path: Path) -> dict[int, str]:
    """`emotion_dict.json`, turned round: each id's name."""
    ids = read_json(path)
    if not isinstance(ids, dict) or len(ids) < 2 or any(_whole_number(id) < 0 for id in ids.values()):
        raise UserError(f'{path}: expected at least two emotions and their numbers, as in {{"calm": 0, "angry": 1}}')
    names = {_whole_number(id): name.strip() for name, id in ids.items()}
    if len(set(names.values())) < len(ids):
        raise UserError(f"{path}: two emotions share a number or a name; give each its own")
    return dict(sorted(names.items()))


def read_task_file(path: Path) -> list[dict[str, Any]]:
    cases = read_json(path)
    if not isinstance(cases, list) or not cases:
        raise UserError(f'{path}: a task file is a list of one or more cases, each with its "history" and "answer"')
    for number, case in enumerate(cases, 1):
        if not isinstance(case, dict) or not all(
            isinstance(part, dict) for part in (case.setdefault("answer", {}), case.get("candidate", {}))
        ):
            raise UserError(f'{path}, case {number}: a case, its "answer" and its "candidate" must each be an object')
    return cases


def task_of(cases: Sequence[dict[str, Any]]) -> int | None:
    """The task that a file's cases ask about, whatever the file is called."""
    if "set" in cases[0].get("candidate", {}):
        return 2
    return next((task for task in (1, 3, 2) if ANSWER_KEYS[task] in cases[0]["answer"]), None)


def write_task_file(cases: Sequence[Case], task: int, emotions: Mapping[int, str], path: Path) -> None:
    """Cases from any data in MOD's layout. Neither the history nor the candidates' order tells the answer."""
    numbers, shuffler = {name: id for id, name in emotions.items()}, random.Random(0)

    def written(turn: Turn) -> dict[str, Any]:
        known = {"img_id": turn.meme and turn.meme.id, "emotion_id": numbers.get(turn.emotion or "")}
        given = {key: value for key, value in known.items() if value is not None}
        return {**other_fields(turn.extra, known), "speaker_id": turn.speaker, "txt": turn.text, **given}

    records = []
    for case in cases:
        record: dict[str, Any] = {"history": list(map(written, case.history))}
        if task != 1:
            record["history"][-1].pop(ANSWER_KEYS[task], None)
        if task == 2:
            ids = [meme.id for meme in case.candidates]
            record["candidate"] = {"speaker_id": case.speaker, "set": shuffler.sample(ids, len(ids))}
        answer = "" if case.answer is None else numbers[case.answer] if task == 3 else case.answer
        records.append(record | {"answer": {"speaker_id": case.speaker, ANSWER_KEYS[task]: answer}})
    write_json(path, records)


def write_submission(
    task_file: Path, task: int, answers: Sequence[object], path: Path, unparsed: Mapping[int, str] | None = None
) -> None:
    """The task file, with `answers` in place of its own. `unparsed` has, by index, what a system said in vain."""
    if path.exists() and path.samefile(task_file):
        raise UserError(f"{path}: is the task file itself, whose answers would be lost; choose another name")
    cases = read_task_file(task_file)
    for case, answer in zip(cases, answers, strict=True):
        case["answer"][ANSWER_KEYS[task]] = answer
    for index, said in (unparsed or {}).items():
        cases[index]["unparsed"] = said
    write_json(path, cases)
