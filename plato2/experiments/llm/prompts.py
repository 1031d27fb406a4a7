"""What a language model is asked for each task, and how its answer is read."""

import base64
import io
import json
import random
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any, Literal

from plato2.dialogue.candidates import histories, uniform_pool
from plato2.dialogue.cases import emotion_cases, reply_cases
from plato2.dialogue.corpus import Corpus
from plato2.dialogue.mod import Case
from plato2.dialogue.tokens import meme_words
from plato2.errors import UserError
from plato2.images.decoding import picture
from plato2.memes.catalogue import id_key
from plato2.memes.meme import Meme
from plato2.metrics.ranking import CUTS

MemeInput = Literal["text", "picture", "both"]
Part = str | dict[str, Any]  # of a message: text, or a picture

INSTRUCTIONS = {
    1: "Write the next message of this chat, in its language and its style. Answer with that message alone.",
    2: "A sticker was sent with the last message of this chat. Rank all the numbered stickers by how likely each is "
    "to be the one. Answer with one JSON list of their numbers, the likeliest first, and nothing else.",
    3: "Which of the numbered emotions does the last message of this chat express, with its sticker if it has one? "
    "Answer with one JSON list of the numbers of the five likeliest, the likeliest first, and nothing else.",
}
_TURNS, _CHARACTERS, _SIDE = 20, 1000, 384  # of the context, of one turn, and of a picture
_NUMBERS = r'\s*"?\d{1,6}"?(?:[,，\s]+"?\d{1,6}"?)*\s*'
_LIST = re.compile(rf"\[({_NUMBERS})\]|\A({_NUMBERS})\.?\Z")


class Prompter:
    def __init__(self, task: int, corpus: Corpus, meme_input: MemeInput, shots: int, seed: int) -> None:
        self._task, self._meme_input, self._seed = task, meme_input, seed
        self._emotions = {name: id for id, name in corpus.emotions.items()}
        if meme_input != "text" and not any(meme.image for meme in corpus.memes or []):
            raise UserError(f"meme_input={meme_input}: these cases have no memes with images; leave it out")
        self._opening: list[dict[str, Any]] = [{"role": "system", "content": INSTRUCTIONS[task]}]
        for case in self._examples(corpus, shots):
            self._opening += [self._question(case), {"role": "assistant", "content": self._right_answer(case)}]

    def messages(self, case: Case) -> list[dict[str, Any]]:
        return [*self._opening, self._question(case)]

    def read(self, case: Case, reply: str) -> tuple[Any, bool]:
        """The answer as a submission has it, and whether it could be parsed. What the model leaves out of a ranking
        follows in a random order, so an answer that cannot be parsed scores as chance does."""
        if self._task == 1:
            reply = reply.removeprefix(f"{_labels(case)[case.speaker]}:").strip()
            return reply, bool(reply)
        options = self._options(case)
        lists = ["".join(found) for found in _LIST.findall(reply.strip("` \n"))]
        numbers = [int(number) for number in re.findall(r"\d+", lists[-1])] if lists else []
        chosen = [options[number - 1] for number in numbers if 1 <= number <= len(options)]
        order = list(dict.fromkeys([*chosen, *self._shuffled(options, case, "rest")]))
        return order if self._task == 2 else [self._emotions[name] for name in order[: max(CUTS)]], bool(chosen)

    def _examples(self, corpus: Corpus, shots: int) -> list[Case]:
        """From the training dialogues, one from each at most."""
        examples: list[Case] = []
        generator, pool = random.Random(self._seed), uniform_pool(list(corpus.memes or []))
        for turns in generator.sample(corpus.train, len(corpus.train)):
            if len(examples) == shots:
                break
            if self._task == 2:
                cases = pool.cases(histories([turns]), generator.getrandbits(32))
            else:
                cases = reply_cases([turns]) if self._task == 1 else emotion_cases([turns])
            examples += [generator.choice(cases)] if cases else []
        if len(examples) < shots:
            raise UserError(f"shots={shots}: only {len(examples)} training dialogues have an example; lower it")
        return examples

    def _options(self, case: Case) -> list[str]:
        """Memes' ids or emotions' names, as they are numbered. A task file's own order might tell the answer."""
        if self._task == 3:
            return list(self._emotions)
        return self._shuffled(sorted((meme.id for meme in case.candidates), key=id_key), case, "shown")

    def _shuffled(self, options: list[str], case: Case, purpose: str) -> list[str]:
        seed = ascii((self._seed, purpose, [turn.text for turn in case.history]))
        return random.Random(seed).sample(options, len(options))

    def _right_answer(self, case: Case) -> str:
        if self._task == 1:
            return str(case.answer)
        options = self._options(case)
        order = dict.fromkeys([str(case.answer), *self._shuffled(options, case, "rest")])
        return json.dumps([options.index(one) + 1 for one in order][: None if self._task == 2 else max(CUTS)])

    def _question(self, case: Case) -> dict[str, Any]:
        parts: list[Any] = []
        for is_text, group in groupby(self._parts(case), lambda part: isinstance(part, str)):
            run = list(group)
            parts += [{"type": "text", "text": "".join(map(str, run))}] if is_text else run
        return {"role": "user", "content": parts if len(parts) > 1 else parts[0]["text"]}

    def _parts(self, case: Case) -> Iterator[Part]:
        labels, turns = _labels(case), case.history[-_TURNS:]
        yield "Chat:"
        for number, turn in enumerate(turns, 1):
            is_asked = number == len(turns)  # a task file may have the answer on that turn
            yield f"\n{labels[turn.speaker]}: {_one_line(turn.text)}"
            if self._task == 2 and is_asked:
                yield " [sticker: ?]"
            elif turn.meme:
                yield from (" [sticker: ", *self._meme(turn.meme), "]")
            if self._task == 3 and turn.emotion and not is_asked:
                yield f" [emotion: {turn.emotion}]"
        if self._task == 1:
            yield f"\n\nWhat does {labels[case.speaker]} write next?"
            return
        yield "\n\nStickers:" if self._task == 2 else "\n\nEmotions:"
        memes = {meme.id: meme for meme in case.candidates}
        for number, option in enumerate(self._options(case), 1):
            yield from (f"\n{number}. ", *(self._meme(memes[option]) if memes else [option]))

    def _meme(self, meme: Meme) -> Iterator[Part]:
        if shown := self._meme_input != "text" and meme.image:
            yield {"type": "image_url", "image_url": {"url": _data_url(str(meme.image))}}
        if self._meme_input != "picture" or not shown:
            yield _one_line("; ".join(filter(None, [meme_words(meme), *meme.tags, meme.description]))) or "(no text)"


def _labels(case: Case) -> dict[str, str]:
    """A, B, C and so on, so that no one's name is sent."""
    speakers: Sequence[str] = list(dict.fromkeys([*(turn.speaker for turn in case.history[-_TURNS:]), case.speaker]))
    return {speaker: chr(ord("A") + number) for number, speaker in enumerate(speakers)}


def _one_line(text: str) -> str:
    return " ".join(text[:_CHARACTERS].split())


@lru_cache(1024)
def _data_url(path: str) -> str:
    (image := picture(path, _SIDE)).thumbnail((_SIDE, _SIDE))
    image.save(saved := io.BytesIO(), "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(saved.getvalue()).decode()}"
