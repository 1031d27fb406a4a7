"""Running the ranker's network over conversations and their candidates, in pieces of bounded size."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from threading import Lock
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache
from typing_extensions import Unpack

from plato2.arrays import unit
from plato2.dialogue.tokens import Dialogue, Layout, Lengths
from plato2.dialogue.turn import Turn
from plato2.memes.meme import Meme
from plato2.ranker.pairs import APART, COSINE_WEIGHT, Candidate, Interaction, Pairs, Question, lay_out, lay_out_memes
from plato2.ranker.pictures import MemePictures
from plato2.storage.own_code import NETWORK
from plato2.system.progress import track
from plato2.text.packing import Network, Pack, by_length, within_budget

_TOKENS_AT_ONCE = 1024
_MEME_TOKENS_AT_ONCE = 256  # beside a dialogue that is encoded already; so few stay in the processor's cache
_FEW_CANDIDATES = 32  # so many share their dialogue's pass, and other dialogues'; more get passes of their own
_DESCRIPTION_TOKENS = 32
_KEPT_LAYOUTS = 256  # passes of memes; a catalogue is cut into the same ones for every dialogue
_KEPT_MEMES = 1 << 16  # vectors: 100 MB with the MiniLM
_KEPT_LISTS = 4  # of many candidates each, as one matrix


class NetworkOutput(NamedTuple):
    """What the network makes of one conversation. Under `full`, the last two mean something only if read `alone`."""

    logits: np.ndarray  # one per candidate
    usage: float
    states: np.ndarray  # halfway up the backbone: the last turn's mean and the dialogue's, each of length one
    direction: np.ndarray | None = None  # the last turn's final state, of length one; early exports do not give it


class Carried(NamedTuple):
    """What a `shared` network takes from the pass over a dialogue into the passes over its memes."""

    keys_and_values: np.ndarray  # [2 × layers, heads, the dialogue's tokens, head size]
    response: np.ndarray  # [1, hidden], of length one
    keep: np.ndarray  # the tokens of this pass whose keys and values are wanted back


class EncodedDialogue(NamedTuple):
    dialogue: Dialogue
    output: NetworkOutput  # with no logits
    carried: Carried | None  # None where the network must read the dialogue again beside the memes


class Listed(NamedTuple):
    """Candidates as the key of a small cache, since a catalogue is offered again and again."""

    memes: tuple[Meme, ...]
    digests: list[str]  # memes are equal whatever theirs are, but their pictures are not

    @classmethod
    def of(cls, memes: Sequence[Meme]) -> "Listed":
        return cls(tuple(memes), [meme.digest for meme in memes])

    def __hash__(self) -> int:
        return len(self.memes)  # comparing a few lists is quicker than hashing each meme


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
        self._vectors: MemeVectors | None = None

    def keep_memes(self) -> None:
        """Compute each meme once from now on, if it does not depend on the dialogue. The weights must not change."""
        if self.interaction in APART and not self.layout.code.changes(NETWORK):  # which may score in another way
            self._vectors = MemeVectors(self)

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
        if self._vectors:
            dialogues = self.answer([self.question(turns, []) for turns, _ in asked])
            if all(one.direction is not None for one in dialogues):
                return [self._vectors.scored(one, memes) for one, (_, memes) in zip(dialogues, asked, strict=True)]
            self._vectors = None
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
        output = NetworkOutput(np.zeros(0), float(usage[0]), _joined(states), kept[-1][0] if kept else None)
        return EncodedDialogue(question.dialogue, output, carried)

    def read_memes(self, encoded: EncodedDialogue, memes: Sequence[Meme]) -> NetworkOutput:
        if self._vectors and encoded.output.direction is not None:
            return self._vectors.scored(encoded.output, memes)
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
            fit, usage, states, *kept = self.network(*self.inputs(pairs))
            for part, response, spans in zip(run, pairs.responses, pairs.candidates, strict=True):
                index, question = parts[part]
                logits[index].update(zip(question.memes, fit[spans], strict=True))
                direction = kept[-1][response] if kept else None
                rest[index] = float(usage[response]), _joined(states[response : response + 2]), direction
        return [
            NetworkOutput(np.array([logits[index][meme] for meme in question.memes]), *rest[index])
            for index, question in enumerate(questions)
        ]

    def inputs(self, pairs: Pairs, carried: Carried | None = None) -> tuple[Pack, Unpack[tuple[np.ndarray, ...]]]:
        """The arguments of one call of the network."""
        arrays = pairs.arrays(self.picture_size, self.interaction)
        if self.interaction == "shared":
            arrays += carried or self._nothing_carried(np.zeros(1, np.int64))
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


class MemeVectors:
    """Where memes are read apart, a logit is a number of the meme's own plus a cosine, so the two are kept."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer, self._lock = scorer, Lock()
        self._kept: LRUCache[Candidate, np.ndarray] = LRUCache(_KEPT_MEMES)
        self._long_lists = lru_cache(_KEPT_LISTS)(lambda listed: self._matrix(listed.memes))

    def scored(self, dialogue: NetworkOutput, memes: Sequence[Meme]) -> NetworkOutput:
        if not memes:
            return dialogue
        matrix, rows = self._long_lists(Listed.of(memes)) if len(memes) > _FEW_CANDIDATES else self._matrix(memes)
        return dialogue._replace(logits=(matrix[:, 0] + COSINE_WEIGHT * (matrix[:, 1:] @ dialogue.direction))[rows])

    def _matrix(self, memes: Sequence[Meme]) -> tuple[np.ndarray, np.ndarray]:
        """[distinct memes, 1 + hidden], and each meme's row. Memes that read the same share one, and so tie exactly."""
        candidates = [self._scorer.candidate(meme) for meme in memes]
        rows = {candidate: row for row, candidate in enumerate(dict.fromkeys(candidates))}
        with self._lock:
            vectors = {candidate: self._kept[candidate] for candidate in rows if candidate in self._kept}
        new = [candidate for candidate in rows if candidate not in vectors]
        for batch in by_length([len(candidate.ids) for candidate in new], _MEME_TOKENS_AT_ONCE):
            some = [new[index] for index in batch]
            computed = dict(zip(some, self._compute(some), strict=True))
            vectors |= computed
            with self._lock:
                self._kept.update(computed)
        return np.stack([vectors[candidate] for candidate in rows]), np.array([rows[one] for one in candidates])

    def _compute(self, candidates: Sequence[Candidate]) -> np.ndarray:
        # Each is scored against itself, with which its cosine is 1.
        pairs = lay_out_memes(candidates, self._scorer.layout)._replace(partners=np.arange(len(candidates)))
        logits, _, _, directions = self._scorer.network(*self._scorer.inputs(pairs))
        return np.column_stack([logits - COSINE_WEIGHT, directions])


def _joined(states: np.ndarray) -> np.ndarray:
    return unit(states).ravel()
