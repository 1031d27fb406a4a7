"""The sets of cases on which a run is scored. They depend on the data alone, so every seed answers the same ones."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from plato2.dialogue.candidates import TurnWithCandidates, histories, meme_counts, popular_pool, uniform_pool
from plato2.dialogue.corpus import Corpus
from plato2.dialogue.mod import Case
from plato2.dialogue.turn import Turn


def case_sets(corpus: Corpus, task: int) -> dict[Path, list[Case]]:
    """The task files and, where they have no answers, cases from the held-out dialogues, under their split's name."""
    sets = dict(corpus.task_files)
    answered = [path.stem for path, cases in sets.items() if any(case.answer is not None for case in cases)]
    tested = [name for name in answered if "test" in name]
    for split, dialogues, files in (("validation", corpus.validation, answered), ("test", corpus.test, tested)):
        if task == 2:
            own, popular = _meme_cases(corpus, dialogues)
            if not files:
                sets[Path(split)] = own
            if not any("popular" in name for name in files):
                sets[Path(f"{split}_popular")] = popular
        elif not files:
            sets[Path(split)] = reply_cases(dialogues) if task == 1 else emotion_cases(dialogues)
    return {path: cases for path, cases in sets.items() if cases}


def reply_cases(dialogues: Sequence[list[Turn]]) -> list[Case]:
    """One reply of each dialogue."""
    generator = np.random.default_rng(0)
    replies = ((turns, [at for at in range(1, len(turns)) if turns[at].text]) for turns in dialogues)
    drawn = ((turns, generator.choice(places)) for turns, places in replies if places)
    return [Case(turns[:at], turns[at].speaker, [], turns[at].text) for turns, at in drawn]


def _meme_cases(corpus: Corpus, dialogues: list[list[Turn]]) -> tuple[list[Case], list[Case]]:
    """With the data's own candidates or else uniform ones, and with candidates that are drawn by popularity."""
    assert corpus.memes is not None
    memes = list(corpus.memes)
    fixed = [
        Case(
            turns,
            last.speaker,
            [corpus.memes.find(id, "") for id in last.candidates],
            last.meme.id if last.meme else None,
        )
        for turns in histories(dialogues)
        if isinstance(last := turns[-1], TurnWithCandidates)
    ]
    asked = [case.history for case in fixed] or list(histories(dialogues))
    return fixed or uniform_pool(memes).cases(asked), popular_pool(memes, meme_counts(corpus.train)).cases(asked)


def emotion_cases(dialogues: list[list[Turn]]) -> list[Case]:
    return [
        Case(turns, turns[-1].speaker, [], turns[-1].emotion) for turns in histories(dialogues) if turns[-1].emotion
    ]
