"""What a trained ranker's head start does for new memes, and what a chat's shortlist loses and saves.

    python tools/benchmarks/chat/ranker_choices.py new MOD_FOLDER MODEL
    python tools/benchmarks/chat/ranker_choices.py served MOD_FOLDER MODEL --library LIBRARY [--cases N]

LIBRARY is made by `plato2 index MOD_FOLDER/meme_set LIBRARY`. It is copied, and never changed.
"""

import argparse
import shutil
import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from chat import Mod

from plato2 import Chat, Library, MemeRanker
from plato2.chat.gist import RECENT_TURNS
from plato2.dialogue.mod import Case, Reader
from plato2.metrics.ranking import percent, ranks_of
from plato2.ranker.features import Features, parts_of
from plato2.ranker.fitting import with_head_start
from plato2.ranker.ranking import best_first
from plato2.ranker.suggesting import READ

FOLD = 20
HEAD_STARTS = (0, 0.75, 0.8, 0.85, 0.9, 0.95)


def right_first(cases: Sequence[Case], signals: Sequence[np.ndarray], weights: Mapping[str, float]) -> np.ndarray:
    scores = (parts_of(own, weights).sum(axis=1).tolist() for own in signals)
    firsts = (case.candidates[best_first(case.candidates, own)[0]] for case, own in zip(cases, scores, strict=True))
    return np.array([first.id == case.answer for first, case in zip(firsts, cases, strict=True)])


def measure_new(ranker: MemeRanker, cases: Sequence[Case]) -> None:
    """Each fold of the commoner memes loses its record in turn, and the network stays as it was trained.

    A ranker that was trained with `withhold` has one fold: the memes that it really never saw.
    """
    known, weights = ranker._features, ranker._settings.weights | {"new": 0}
    outputs = ranker._scorer.read([(case.history, case.candidates) for case in cases])

    def signals_of(features: Features) -> list[np.ndarray]:
        return [features.signals(case.history, case.candidates, one) for case, one in zip(cases, outputs, strict=True)]

    common = np.random.default_rng(0).permutation([id for id, _ in known.counts.most_common(len(known.counts) // 2)])
    folds = [list(known.new)] if known.new else np.array_split(common, round(len(common) / FOLD))
    hits = defaultdict(list)
    for fold in map(set, folds):
        counts = Counter({id: count for id, count in known.counts.items() if id not in fold})
        features = Features(known.memes, counts, known.rarity, known.affinities, fold)
        signals = signals_of(features)
        for start in HEAD_STARTS:
            hits[f"head_start={start}"].append(right_first(cases, signals, with_head_start(weights, features, start)))
    if not known.new:
        hits["with their record"] = [right_first(cases, signals_of(known), weights)] * len(folds)
    new = np.array([np.isin([str(case.answer) for case in cases], fold) for fold in folds])
    print(f"R10@1 over {len(folds)} folds, in which {new.sum()} answers are new")
    for name, right in zip(hits, map(np.array, hits.values()), strict=True):
        by_fold = [percent(own[asked]) for own, asked in zip(right, new, strict=True)]
        print(f"{name}: new {percent(right[new])}, others {percent(right[~new])}; new by fold {by_fold}")


def measure_served(chat: Chat, ranker: MemeRanker, mod: Mod) -> None:
    """The sides take turns. All keep the chat's bar on memes that were sent lately."""
    cases = [case for case, _ in mod.cases]

    def directly(case: Case, shortlist: int | None) -> list[str]:
        recent = {turn.meme.id for turn in case.history[-RECENT_TURNS:-1] if turn.meme}
        offered = [meme for meme in ranker.memes if meme.id not in recent]
        return [one.meme.id for one in ranker.rank(case.history, offered, top_k=5, shortlist=shortlist)]

    sides = {
        "rank, reading every meme": lambda case: directly(case, None),
        f"rank, shortlist={READ}": lambda case: directly(case, READ),
        "a chat's suggestion": lambda case: mod.order(chat, case, 5),
    }
    orders, seconds = defaultdict(list), defaultdict(list)
    for case in [cases[-1], *cases]:  # the first call warms up
        for name, side in sides.items():
            started = time.process_time()
            orders[name].append(side(case))
            seconds[name].append(time.process_time() - started)
    first = next(iter(sides))
    exact, exact_seconds = orders[first][1:], seconds[first][1:]
    print(f"{len(cases)} cases")
    for name in sides:
        ranks, taken = ranks_of([str(case.answer) for case in cases], orders[name][1:]), np.mean(seconds[name][1:])
        same = np.array([ours[0] == theirs[0] for ours, theirs in zip(orders[name][1:], exact, strict=True)])
        print(
            f"{name}: top-1 {percent(ranks <= 1)}, top-5 {percent(ranks <= 5)}, the exact first choice in "
            f"{percent(same)}%; {1000 * taken:.0f} ms of the processor, {np.mean(exact_seconds) / taken:.1f}×"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["new", "served"])
    parser.add_argument("data", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("--library", type=Path)
    parser.add_argument("--cases", type=int, default=0, help="for served: an even sample of about so many")
    asked = parser.parse_args()

    ranker = MemeRanker.load(asked.model)
    if asked.part == "new":
        measure_new(ranker, Reader(ranker.memes).cases(asked.data / "c_val_task2.json", 2))
    elif not asked.library:
        parser.error("served needs --library")
    else:
        with TemporaryDirectory() as scratch:
            library = Library.load(shutil.copy(asked.library, scratch))
            measure_served(Chat(library, ranker), ranker, Mod(asked.data, library, asked.cases))


if __name__ == "__main__":
    main()
