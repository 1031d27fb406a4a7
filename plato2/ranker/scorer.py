"""Running the ranker's network over conversations and their candidates, in pieces of bounded size."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from typing_extensions import Unpack

from plato2.dialogue.tokens import Dialogue, Layout, Lengths
from plato2.dialogue.turn import Turn
from plato2.memes.meme import Meme
from plato2.models.kernel import unit
from plato2.ranker.pairs import Candidate, Interaction, Pairs, Question, lay_out, lay_out_memes
from plato2.ranker.pictures import MemePictures
from plato2.system.progress import track
from plato2.text.packing import Network, Pack, within_budget

_TOKENS_AT_ONCE = 1024
_MEME_TOKENS_AT_ONCE = 256  # beside a dialogue that is encoded already; so few stay in the processor's cache
_FEW_CANDIDATES = 32  # so many share their dialogue's pass, and other dialogues'; more get passes of their own
_DESCRIPTION_TOKENS = 32
_KEPT_LAYOUTS = 256  # passes of memes; a catalogue is cut into the same ones for every dialogue


class NetworkOutput(NamedTuple):
    """What the network makes of one conversation. Under `full`, the last two mean something only if read `alone`."""

    logits: np.ndarray  # one per candidate
    usage: float
    states: np.ndarray  # halfway up the backbone: the last turn's mean and the dialogue's, each of length one


class Carried(NamedTuple):
    """What a `shared` network takes from the pass over a dialogue into the passes over its memes."""

    keys_and_values: np.ndarray  # [2 × layers, heads, the dialogue's tokens, head size]
    response: np.ndarray  # [1, hidden], of length one
    keep: np.ndarray  # the tokens of this pass whose keys and values are wanted back


class EncodedDialogue(NamedTuple):
    dialogue: Dialogue
    output: NetworkOutput  # with no logits
    carried: Carried | None  # None where the network must read the dialogue again beside the memes


class Scorer:
    def __init__(
        self,
        network: Network,
        layout: Layout,
        lengths: Lengths,
        interaction: Interaction,
        pictures: MemePictures | None = None,
    ) -> None:
        self.network, self.layout, self.lengths, self.interaction = network, layout, lengths, interaction
        self.pictures, self.picture_size = pictures, pictures.size if pictures else 0
        self._laid_out = lru_cache(_KEPT_LAYOUTS)(partial(lay_out_memes, layout=layout))

    def question(self, turns: Sequence[Turn], memes: Sequence[Meme]) -> Question:
        dialogue = self.layout.dialogue(turns, self.lengths, lambda turn: self.layout.text_and_meme(turn, self.lengths))
        return Question(dialogue, [self.candidate(meme) for meme in memes])

    def candidate(self, meme: Meme) -> Candidate:
        """Tags and description have room of their own, or a long caption would crowd them out."""
        layout, lengths = self.layout, self.lengths
        *words, end = layout.meme(meme, lengths)
        if described := " ".join([*meme.tags, *meme.description.split()]):
            words += layout.ids(described)[:_DESCRIPTION_TOKENS]
        if self.pictures:
            words = [layout.special.bos, *(words if self.pictures.with_text else [])]
        room = layout.architecture.positions - lengths.dialogue - 1
        return Candidate((*words[:room], end), self.pictures.vector(meme).tobytes() if self.pictures else b"")

    def read(self, asked: Sequence[tuple[Sequence[Turn], Sequence[Meme]]], alone: bool = True) -> list[NetworkOutput]:
        outputs: dict[int, NetworkOutput] = {}
        few = {}
        for index, (turns, memes) in enumerate(asked):
            if self.interaction != "shared" or len(memes) <= _FEW_CANDIDATES:
                few[index] = self.question(turns, memes)
        outputs.update(zip(few, self.answer(list(few.values()), alone), strict=True))
        many = [index for index in range(len(asked)) if index not in few]
        for index in track(many, "Scoring") if len(many) > 100 else many:
            turns, memes = asked[index]
            outputs[index] = self.read_memes(self.encode(turns), memes)
        return [outputs[index] for index in range(len(asked))]

    def encode(self, turns: Sequence[Turn]) -> EncodedDialogue:
        """The dialogue alone, for `read_memes`."""
        question = self.question(turns, [])
        pairs = lay_out([question], self.layout, self.interaction)
        everything = self._nothing_carried(np.arange(len(pairs.pack.ids)))
        _, usage, states, *kept = self.network(*self.inputs(pairs, everything))
        # Only a `shared` network gives back keys and values, and not if it was exported in format 1.
        carried = Carried(kept[0], kept[1][:1], np.zeros(1, np.int64)) if len(kept) == 2 else None
        return EncodedDialogue(question.dialogue, NetworkOutput(np.zeros(0), float(usage[0]), _joined(states)), carried)

    def read_memes(self, encoded: EncodedDialogue, memes: Sequence[Meme]) -> NetworkOutput:
        question = Question(encoded.dialogue, [self.candidate(meme) for meme in memes])
        if not memes:
            return encoded.output
        if encoded.carried is None:
            return encoded.output._replace(logits=self.answer([question], alone=False)[0].logits)
        logits: dict[Candidate, float] = {}
        for part in self._parts(question, _MEME_TOKENS_AT_ONCE):
            pairs = self._laid_out(tuple(part.memes)).after(len(encoded.dialogue.tokens))
            fit = self.network(*self.inputs(pairs, encoded.carried))[0]
            logits.update(zip(part.memes, fit, strict=True))
        return encoded.output._replace(logits=np.array([logits[meme] for meme in question.memes]))

    def answer(self, questions: Sequence[Question], alone: bool = True) -> list[NetworkOutput]:
        """Each dialogue in one pass with its memes, and several such in a pass."""
        shortest_first = sorted(range(len(questions)), key=lambda index: len(questions[index].dialogue.tokens))
        parts = [(index, part) for index in shortest_first for part in self._parts(questions[index], _TOKENS_AT_ONCE)]
        costs = [part.cost(self.interaction) for _, part in parts]
        runs = list(within_budget(range(len(parts)), costs, _TOKENS_AT_ONCE))
        logits: list[dict[Candidate, float]] = [{} for _ in questions]
        rest = {}
        for run in track(runs, "Scoring") if len(questions) > 100 else runs:
            pairs = lay_out([parts[part][1] for part in run], self.layout, self.interaction, alone)
            fit, usage, states, *_ = self.network(*self.inputs(pairs))
            for part, response, spans in zip(run, pairs.responses, pairs.candidates, strict=True):
                index, question = parts[part]
                logits[index].update(zip(question.memes, fit[spans], strict=True))
                rest[index] = float(usage[response]), _joined(states[response : response + 2])
        return [
            NetworkOutput(np.array([logits[index][meme] for meme in question.memes]), *rest[index])
            for index, question in enumerate(questions)
        ]

    def inputs(self, pairs: Pairs, carried: Carried | None = None) -> tuple[Pack, Unpack[tuple[np.ndarray, ...]]]:
        """The arguments of one call of the network."""
        further = carried or self._nothing_carried(np.zeros(1, np.int64))
        arrays = [*pairs.arrays(self.picture_size), *(further if self.interaction == "shared" else [])]
        return pairs.pack, *arrays

    def _nothing_carried(self, keep: np.ndarray) -> Carried:
        shape = self.layout.architecture
        no_tokens = np.zeros((2 * shape.layers, shape.heads, 0, shape.head_size), np.float32)
        return Carried(no_tokens, np.zeros((1, shape.hidden), np.float32), keep)

    def _parts(self, question: Question, budget: int) -> Iterator[Question]:
        """Memes that read the same are scored once, and so tie exactly."""
        distinct = sorted(set(question.memes), key=lambda meme: (len(meme.ids), meme))
        repeated = len(question.dialogue.tokens) if self.interaction == "full" else 0
        runs = within_budget(range(len(distinct)), [repeated + len(meme.ids) for meme in distinct], budget)
        for run in list(runs) or [[]]:
            yield Question(question.dialogue, [distinct[index] for index in run])


def _joined(states: np.ndarray) -> np.ndarray:
    return unit(states).ravel()
