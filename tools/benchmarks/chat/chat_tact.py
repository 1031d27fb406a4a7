"""The parts of chat.py's benchmark that are about whether a meme is sent."""

import json
from pathlib import Path

import numpy as np

from plato2 import Chat, Turn
from plato2.chat.tone import judge_tone
from plato2.dialogue.candidates import histories
from plato2.dialogue.mod import Reader
from plato2.metrics.ranking import percent

TESTS = Path(__file__).parents[2] / "chat_examples/test"
RATES, LENGTHS = (0.05, 0.3, 0.8), (2, 20, 200)


def everyday_talk(data: Path) -> dict[str, list[list[Turn]]]:
    files = {"MOD": "mod/c_val.json", "DailyDialog": "dailydialog/e_val.json"}
    return {name: Reader().dialogues(data / file) for name, file in files.items()}


def measure_tact(data: Path, chat: Chat) -> None:
    kinds: dict[str, list[list[Turn]]] = {}
    for file in sorted(TESTS.glob("*.??.txt")):
        lines = file.read_text(encoding="utf-8").splitlines()
        kinds[file.stem] = [[Turn("AB"[n % 2], text) for n, text in enumerate(line.split(" // "))] for line in lines]
    for file in sorted((data / "distress").glob("*_val.jsonl")):
        lines = file.read_text(encoding="utf-8").splitlines()
        kinds[f"distress/{file.stem}"] = [[Turn("A", json.loads(line)["text"])] for line in lines]
    talk = {name: list(histories(dialogues)) for name, dialogues in everyday_talk(data).items()}
    reader = chat._current()[0].reader
    for name, conversations in (kinds | talk).items():
        serious, businesslike = np.array([judge_tone(reader, turns) for turns in conversations]).T > 0
        line = f"{name}, {len(conversations)} cases: serious {percent(serious)}, businesslike {percent(businesslike)}"
        if name in kinds:
            responses = Chat(chat.library, chat.ranker).suggest(conversations, top_k=1, send_rate=0.9)
            line += f", sent at a rate of 0.9: {percent(np.array([response.send for response in responses]))}"
        print(line, flush=True)


def measure_rate(data: Path, chat: Chat, count: int) -> None:
    """Dialogues are joined and cut to each length, and every turn is asked about. Each line starts a new chat."""
    for name, dialogues in everyday_talk(data).items():
        turns = [turn for dialogue in dialogues for turn in dialogue][:count]
        for length in LENGTHS:
            asked = list(histories(turns[start : start + length] for start in range(0, count, length)))
            fresh = Chat(chat.library, chat.ranker)
            sent = np.array([[fresh.suggest(one, top_k=1, send_rate=rate).send for rate in RATES] for one in asked])
            print(
                f"{name}, conversations of {length}, at rates of {RATES}: {[percent(one) for one in sent.T]}",
                flush=True,
            )
