"""Training data, from any source: its splits, its memes with their texts, and its task files."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np
from pydantic import Field

from plato2.config import Strict
from plato2.dialogue.mod import Case
from plato2.dialogue.sources import Language, Source, open_source
from plato2.dialogue.tokens import meme_words
from plato2.dialogue.turn import Turn
from plato2.errors import UserError
from plato2.memes.catalogue import Catalogue, id_key, with_texts
from plato2.memes.meme import Meme
from plato2.storage.tables import read_table
from plato2.text.chinese import language_of
from plato2.text.tokenizer import Tokenizer, refuse_unknown

log = logging.getLogger(__name__)
T = TypeVar("T")

_VALIDATION_SHARE = 0.1  # of a user's conversations
_MOST_HELD_OUT = 1000  # dialogues, as in MOD's own validation split


class DialogueSettings(Strict):
    """What the three dialogue recipes all take."""

    language: Language = "auto"
    seed: int = Field(default=0, ge=0, lt=2**32)
    tuning_share: float = Field(
        default=0.1, ge=0, lt=1
    )  # of the training dialogues, kept back to choose the checkpoint


@dataclass(frozen=True)
class Corpus:
    language: Literal["zh", "en", "all"]
    train: list[list[Turn]]
    validation: list[list[Turn]]
    memes: Catalogue | None = None
    emotions: dict[int, str] = field(default_factory=dict)
    task_files: dict[Path, list[Case]] = field(default_factory=dict)
    test: list[list[Turn]] = field(default_factory=list)


def load_corpus(
    data: Path, task: int, language: Language = "auto", meme_table: Path | None = None, with_memes: bool = False
) -> Corpus:
    """Everything that `task` needs. Task 1 reads memes only `with_memes`, and only Task 3 reads emotions."""
    source = open_source(data)
    meme_table = meme_table or source.meme_table
    memes = source.memes(2 if with_memes else task, meme_table) if with_memes or task != 1 else None
    corpus = _as_corpus(source, task, language, memes)
    if not _can_be_scored(corpus, task):
        log.warning("Nothing will be scored: %s has no task file with answers, and no validation case", data)
    # OCR is slow, so it comes after every check.
    return corpus if memes is None else _with_catalogue(corpus, with_texts(memes, meme_table, source.needs_ocr))


def _as_corpus(source: Source, task: int, asked: Language, memes: Catalogue | None) -> Corpus:
    read, language = source.dialogues(task, asked, memes), source.language(asked)
    if language == "auto":
        language = language_of([turn.text for turns in read.train for turn in turns])
    splits = {"train": read.train, "validation": read.validation, "test": read.test}
    for first, second in combinations(splits, 2):
        later = set(map(_content, splits[second]))
        rest = [turns for turns in splits[first] if not later or _content(turns) not in later]
        if shared := len(splits[first]) - len(rest):
            fate = "kept, as in the published benchmark" if source.is_benchmark else f"left out of {first}"
            log.warning(
                "%s: %d conversations of %s are also in %s; they are %s", source.data, shared, first, second, fate
            )
            splits[first] = splits[first] if source.is_benchmark else rest
    if source.is_benchmark:
        return Corpus(language, read.train, read.validation, memes, read.emotions, read.task_files, read.test)

    train, validation, test = (_each_once(dialogues, keep_emotions=task == 3) for dialogues in splits.values())
    if not train:
        held = " to train on, only validation or test ones; a word such as test in a file's name holds it out"
        raise UserError(f"{source.data}: holds no conversations{held if validation or test else ''}")
    names = sorted({turn.emotion for turns in train + validation + test for turn in turns if turn.emotion})
    if not validation and not test:
        train, validation = split_off(train, _VALIDATION_SHARE)
    return Corpus(language, train, validation, memes, dict(enumerate(names)), test=test)


def _content(turns: Sequence[Turn]) -> tuple[object, ...]:
    """What makes two conversations the same, whoever is named as their speakers."""
    return tuple((turn.text, turn.meme and turn.meme.id) for turn in turns)


def _each_once(dialogues: list[list[Turn]], keep_emotions: bool) -> list[list[Turn]]:
    """A conversation that was logged twice could otherwise fall on both sides of a split."""
    unique = dict.fromkeys(map(tuple, dialogues))
    return [[turn if keep_emotions else replace(turn, emotion=None) for turn in turns] for turns in unique]


def _can_be_scored(corpus: Corpus, task: int) -> bool:
    enough = any if task == 1 else all
    if any(enough(case.answer is not None for case in cases) for cases in corpus.task_files.values()):
        return True
    held_out = corpus.validation + corpus.test
    if task == 1:
        return any(turn.text for turns in held_out for turn in turns[1:])
    return any(turn.meme if task == 2 else turn.emotion for turns in held_out for turn in turns)


def _with_catalogue(corpus: Corpus, memes: Catalogue) -> Corpus:
    """The corpus with each of its memes as `memes` has it."""
    by_id = {meme.id: meme for meme in memes}

    def fuller(meme: Meme) -> Meme:
        return by_id.get(meme.id, meme)

    corpus = _with_turns(corpus, lambda turn: replace(turn, meme=fuller(turn.meme)) if turn.meme else turn)
    task_files = {
        path: [replace(case, candidates=list(map(fuller, case.candidates))) for case in cases]
        for path, cases in corpus.task_files.items()
    }
    return replace(corpus, memes=memes, task_files=task_files)


def _with_turns(corpus: Corpus, change: Callable[[Turn], Turn]) -> Corpus:
    return replace(
        corpus,
        train=[list(map(change, turns)) for turns in corpus.train],
        validation=[list(map(change, turns)) for turns in corpus.validation],
        test=[list(map(change, turns)) for turns in corpus.test],
        task_files={
            path: [replace(case, history=list(map(change, case.history))) for case in cases]
            for path, cases in corpus.task_files.items()
        },
    )


def rename_emotions(corpus: Corpus, table: Path) -> Corpus:
    """The corpus with the names that a table of `id` and `name` gives. An emotion's old name may stand for its id."""
    renamed = {name: name for name in corpus.emotions.values()}
    known = {id_key(key): name for id, name in corpus.emotions.items() for key in (id, name)}
    for place, cells in read_table(table, ["id", "name"]):
        if (old := known.get(id_key(cells["id"]))) is None:
            raise UserError(f'{place}: emotion "{cells["id"]}" is not in the data')
        renamed[old] = cells["name"] or old
    if len(set(renamed.values())) < len(renamed):
        raise UserError(f"{table}: two emotions would share a name; give each its own")

    corpus = _with_turns(corpus, lambda turn: replace(turn, emotion=turn.emotion and renamed[turn.emotion]))
    task_files = {
        path: [replace(case, answer=case.answer and renamed[case.answer]) for case in cases]
        for path, cases in corpus.task_files.items()
    }
    return replace(corpus, emotions={id: renamed[name] for id, name in corpus.emotions.items()}, task_files=task_files)


def refuse_unreadable(corpus: Corpus, tokenizer: Tokenizer, data: Path) -> None:
    """Refuse dialogues, memes or emotions that are mostly unknown to the tokenizer."""
    texts = [turn.text for turns in corpus.train for turn in turns]
    refuse_unknown(tokenizer, texts, f"{data}, the dialogues", "choose a backbone for their language")
    words = [meme_words(meme) for meme in corpus.memes or []]
    refuse_unknown(tokenizer, words, f"{data}, the memes", "translate their titles and texts in a meme_table")
    names = list(corpus.emotions.values())
    refuse_unknown(tokenizer, names, f"{data}, the emotions", "translate their names in an emotion_table")


def split_off(items: Sequence[T], share: float) -> tuple[list[T], list[T]]:
    """The rest, and a share of `items`. The draw is the same for every run, so that seeds can be compared."""
    count = min(round(len(items) * share), _MOST_HELD_OUT, len(items) - 1)
    held = set(np.random.default_rng(0).permutation(len(items))[:count].tolist())
    return [item for index, item in enumerate(items) if index not in held], [items[index] for index in sorted(held)]
