"""Write the sample's task files from its validation dialogues: `python tools/derive_sample_tasks.py`."""

import json
import random
from collections.abc import Iterator
from typing import Any

from plato2.sample import FOLDER
from plato2.storage.files import read_json, write_text

CANDIDATES = 10
Record = dict[str, Any]


def pick(turn: Record, *keys: str) -> Record:
    return {key: turn[key] for key in ("speaker_id", *keys)}


def cases(dialogues: list[list[Record]], memes: set[str]) -> Iterator[tuple[int, Record]]:
    """Each case with its task's number. Wrong candidates are drawn uniformly from `memes`."""
    rng = random.Random(0)
    for turns in dialogues:
        for index, turn in enumerate(turns):
            before = turns[:index]
            if before and turn["txt"]:
                yield 1, {"history": before, "answer": pick(turn, "txt")}
            if "img_id" in turn:
                wrong = rng.sample(sorted(memes - {turn["img_id"]}), CANDIDATES - 1)
                candidate = pick(turn) | {"set": sorted([turn["img_id"], *wrong])}
                history = [*before, pick(turn, "txt")]
                yield 2, {"history": history, "candidate": candidate, "answer": pick(turn, "img_id")}
            if "emotion_id" in turn:
                yield 3, {"history": [*before, pick(turn, "txt", "img_id")], "answer": pick(turn, "emotion_id")}


def task_files() -> Iterator[tuple[str, str]]:
    """Each file's name and text. Candidates are the memes of the file's language, so that language is no clue."""
    for language in "ce":
        train, val = (list(read_json(FOLDER / f"{language}_{split}.json").values()) for split in ("train", "val"))
        memes = {turn["img_id"] for turns in train for turn in turns if "img_id" in turn}
        for task in (1, 2, 3):
            lines = [json.dumps(case, ensure_ascii=False) for number, case in cases(val, memes) if number == task]
            yield f"{language}_val_task{task}.json", "[\n" + ",\n".join(lines) + "\n]\n"


if __name__ == "__main__":
    for name, text in task_files():
        write_text(FOLDER / name, text)
