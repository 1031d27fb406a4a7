"""Measures the chat: its choice of meme, what it learns, its tact, its send rate and its speed.

    plato2 index DATA/mod/meme_set LIBRARY
    python tools/benchmarks/chat/chat.py DATA LIBRARY [choice learning new tact rate speed events] [--ranker MODEL]

DATA holds mod/, dailydialog/ and distress/. The library is copied, and never changed. Conversations come with the
memes that were really sent, so an answer that repeats a recent meme counts as a miss.
"""

import argparse
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from chat_speed import measure_events, measure_speed
from chat_tact import measure_rate, measure_tact

from plato2 import Chat, Library, Turn
from plato2.chat.learning.recording import Rated, Rating, Recorder, history
from plato2.dialogue.candidates import by_popularity, meme_counts
from plato2.dialogue.mod import Case, Reader
from plato2.library.store.feedback_queries import FeedbackTables
from plato2.memes.catalogue import list_mod_memes
from plato2.metrics.ranking import percent, ranks_of

PARTS = ["choice", "learning", "new", "tact", "rate", "speed", "events"]
FOLDS = 14


class Mod:
    """MOD's conversations and cases, with the library's entries as their memes."""

    def __init__(self, data: Path, library: Library, cases: int) -> None:
        catalogue = list_mod_memes(data)
        by_name = {entry.file_name: entry for entry in library.entries()}
        self.entries = {meme.id: by_name[Path(meme.image).name] for meme in catalogue if meme.image}
        self.mod_ids = {entry.id: id for id, entry in self.entries.items()}
        reader = Reader(catalogue)
        self.counts = meme_counts(train := reader.dialogues(data / "c_train.json"))
        self.train = [self.with_entries(turns) for turns in train]
        files = [reader.cases(data / f"c_val_task2{suffix}.json", 2) for suffix in ("", "_popular")]
        self.cases = list(zip(*files, strict=True))[:: max(len(files[0]) // cases, 1) if cases else 1]

    def with_entries(self, turns: Sequence[Turn]) -> list[Turn]:
        return [replace(turn, meme=self.entries.get(turn.meme.id)) if turn.meme else turn for turn in turns]

    def question(self, case: Case) -> list[Turn]:
        return history(self.with_entries(case.history), len(case.history) - 1)

    def order(self, chat: Chat, case: Case, top_k: int | None = None) -> list[str]:
        response = chat.suggest(
            self.question(case), top_k=top_k or len(chat.library), send_rate=1, allow=["rude", "lewd"]
        )
        return [self.mod_ids.get(hit.meme.id, "") for hit in response.results]


def first_of_ten(case: Case, order: Sequence[str]) -> bool:
    offered = {meme.id for meme in case.candidates}
    return next((id for id in order if id in offered), None) == case.answer


def report(name: str, mod: Mod, orders: Sequence[Sequence[str]], tens: bool = True) -> None:
    ranks = ranks_of([uniform.answer for uniform, _ in mod.cases], orders)
    line = f"{name}: top-1 {percent(ranks <= 1)}, top-5 {percent(ranks <= 5)}"
    hits = np.array(
        [[first_of_ten(case, order) for case in pair] for pair, order in zip(mod.cases, orders, strict=True)]
    )
    print(line + f", R10@1 uniform {percent(hits[:, 0])}, popular {percent(hits[:, 1])}" * tens, flush=True)


def measure_choice(mod: Mod, chat: Chat) -> None:
    report("popularity in training", mod, [by_popularity(mod.entries, mod.counts)] * len(mod.cases))
    if not chat.ranker:
        report("untrained", mod, [mod.order(chat, case) for case, _ in mod.cases])
        return
    report("the chat with the ranker", mod, [mod.order(chat, case, 5) for case, _ in mod.cases], tens=False)
    direct = []
    for case, _ in mod.cases:
        recent = {mod.mod_ids[turn.meme.id] for turn in mod.question(case) if turn.meme}
        direct.append([one.meme.id for one in chat.ranker.rank(case.history) if one.meme.id not in recent])
    report("the ranker called directly, with the same bar on repeats", mod, direct, tens=False)


def teach(mod: Mod, chat: Chat, uses: int | None, withheld: Sequence[str] = ()) -> None:
    """Start again with the training split's first uses, as `plato2 learn` would if `withheld` had not existed then."""
    store = chat.library._store
    with store.transaction():
        FeedbackTables(store).erase()
    rows = store.rows([entry.id for id, entry in mod.entries.items() if id not in withheld])
    rated, left = [], uses
    for number, turns in enumerate(mod.train):
        sent = [(place, turn.meme.id) for place, turn in enumerate(turns) if turn.text and turn.meme]
        if ratings := [Rating(place, rows[id], 1, f"{number} {place}") for place, id in sent if id in rows][:left]:
            rated.append(Rated(turns, ratings))
        left = None if left is None else left - len(ratings)
    Recorder(chat.library.chat_view(), chat._current()[0].reader).record(rated, np.array(list(rows.values())))


def measure_learning(mod: Mod, chat: Chat, counts: Sequence[int]) -> None:
    for uses in counts:
        teach(mod, chat, uses or None)
        report(f"after {uses or 'all'} uses", mod, [mod.order(chat, case) for case, _ in mod.cases])


def measure_new(mod: Mod, chat: Chat, folds: int) -> None:
    """A fourteenth of the memes come after the learning. Each fold asks their cases, and its share of the others."""
    new, others = [], []
    for fold in range(folds):
        withheld = sorted(mod.entries)[fold::FOLDS]
        teach(mod, chat, None, withheld)
        new += [first_of_ten(case, mod.order(chat, case)) for case, _ in mod.cases if case.answer in withheld]
        others += [
            (case, first_of_ten(case, mod.order(chat, case)))
            for case, _ in mod.cases[fold::folds]
            if case.answer not in withheld
        ]
    teach(mod, chat, None)
    usual = [first_of_ten(case, mod.order(chat, case)) for case, _ in others]
    print(f"R10@1 where a new meme is the answer: {percent(np.array(new))} of {len(new)} cases")
    print(f"on {len(others)} other cases: {percent(np.array([hit for _, hit in others]))}")
    print(f"on the same, with no new memes: {percent(np.array(usual))}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("library", type=Path)
    parser.add_argument("parts", nargs="*", default=PARTS)
    parser.add_argument("--ranker", type=Path)
    parser.add_argument("--cases", type=int, default=0, help="an even sample of about so many; by default all")
    parser.add_argument("--turns", type=int, default=200, help="for each length and send rate")
    parser.add_argument("--uses", type=int, nargs="+", default=[30, 100, 300, 1000, 0], help="to learn from; 0 is all")
    parser.add_argument("--folds", type=int, default=FOLDS, help="of withheld memes")
    parser.add_argument("--size", type=int, default=50_000, help="of the large library")
    asked = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        library = Library.load(shutil.copy(asked.library, scratch))
        mod, chat = Mod(asked.data / "mod", library, asked.cases), Chat.load(library, asked.ranker)
        print(f"{len(mod.cases)} cases, {len(library)} memes")
        if "choice" in asked.parts:
            measure_choice(mod, chat)
        if "tact" in asked.parts:
            measure_tact(asked.data, chat)
        if "rate" in asked.parts:
            measure_rate(asked.data, chat, asked.turns)
        if "speed" in asked.parts:
            measure_speed(chat, [mod.question(case) for case, _ in mod.cases], asked.size, Path(scratch))
        untrained = Chat(library)
        if "learning" in asked.parts:
            measure_learning(mod, untrained, asked.uses)
        if "new" in asked.parts:
            measure_new(mod, untrained, asked.folds)
        if "events" in asked.parts:
            teach(mod, untrained, 1)
            measure_events(library, [mod.question(case) for case, _ in mod.cases], Path(scratch))


if __name__ == "__main__":
    main()
