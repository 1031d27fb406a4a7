"""A dialogue and its candidate memes, laid out for the ranker's network."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from plato2.dialogue.tokens import Dialogue, Layout
from plato2.text.packing import Pack, Packer, Tokens, averaging, within_budget

Interaction = Literal["full", "shared", "dual", "funnel"]
APART = ("dual", "funnel")  # a meme does not see the dialogue, so it can be computed once
COSINE_WEIGHT = 8.0  # in a logit, of the cosine between a meme and the last turn

# Meme tokens that attend together. A longer row wastes more under its mask; a shorter one copies the dialogue's keys
# more often, unless the dialogue was encoded beforehand.
_ROW, _ROW_WITHOUT_DIALOGUE = 48, 12
_USUAL_DIALOGUE = 64  # tokens


class Candidate(NamedTuple):
    """A meme as the network reads it."""

    ids: tuple[int, ...]
    picture: bytes = b""  # a float32 vector that is added to the first token; as bytes, so that equal ones compare


class Question(NamedTuple):
    dialogue: Dialogue
    memes: Sequence[Candidate]

    def cost(self, interaction: Interaction) -> int:
        passes = 1 + (len(self.memes) if interaction == "full" else 0)
        return passes * len(self.dialogue.tokens) + sum(len(meme.ids) for meme in self.memes)


class UpperHalf(NamedTuple):
    """What goes through the upper layers of a `funnel` network. Most of the fields are those of a `Pack`."""

    tokens: np.ndarray  # indices of the tokens that go on
    slots: np.ndarray
    queries: np.ndarray
    keys: np.ndarray
    visible: np.ndarray
    spans: np.ndarray  # [spans, tokens]

    def in_place_of(self, pack: Pack) -> Pack:
        return pack._replace(
            ids=self.tokens, slots=self.slots, queries=self.queries, keys=self.keys, visible=self.visible
        )


class Pairs(NamedTuple):
    """The network averages the states of each span of tokens, and scores every span against its partner."""

    pack: Pack
    spans: np.ndarray  # [spans, read]
    partners: np.ndarray  # [spans]: the span of the response
    responses: list[int]  # each question's span; the one after it covers the whole dialogue
    candidates: list[list[int]]  # each question's candidates' spans
    pictures: dict[int, bytes]  # by token

    def after(self, tokens: int) -> "Pairs":
        """With every position moved on by the length of a dialogue."""
        return self._replace(pack=self.pack._replace(positions=self.pack.positions + tokens))

    def arrays(self, picture_size: int, interaction: Interaction) -> list[np.ndarray]:
        """What the network takes after the pack."""
        pictures = np.zeros((len(self.pack.ids), picture_size), np.float32)
        for token, picture in self.pictures.items():
            pictures[token] = np.frombuffer(picture, np.float32)
        upper = self._upper_half() if interaction == "funnel" else ()
        return [self.spans, self.partners, *([pictures] if picture_size else []), *upper]

    def _upper_half(self) -> UpperHalf:
        """Each response and each meme by itself. A whole dialogue's span ends with its response's state."""
        going_on = np.ones(len(self.spans), bool)
        going_on[[response + 1 for response in self.responses]] = False
        runs = [Tokens.of(self.pack.read[span > 0].tolist()) for span in self.spans[going_on]]
        read, means = averaging(_add_in_rows(packer := Packer(), runs, np.zeros(0, np.int64), _ROW))
        pack = packer.pack(read)
        return UpperHalf(pack.ids, pack.slots, pack.queries, pack.keys, pack.visible, means[going_on.cumsum() - 1])


def lay_out(questions: Sequence[Question], layout: Layout, interaction: Interaction, alone: bool = True) -> Pairs:
    """`full` reads a candidate at the first token of its own pass over dialogue and meme. `shared` reads it at its own
    tokens, which see the dialogue and not each other's; under `dual` and `funnel` they see only themselves.

    Without `alone`, `full` skips the pass that has no meme.
    """
    packer = Packer()
    spans: list[np.ndarray] = []
    partners: list[int] = []
    pictures: dict[int, bytes] = {}
    responses, candidates = [], []
    # Every group is padded to the tallest, so among rows of memes a dialogue's queries go in rows too.
    height = _ROW if interaction != "full" and any(question.memes for question in questions) else None
    for (tokens, response, _), memes in questions:
        first = len(spans)
        if alone or not memes or interaction != "full":
            dialogue = packer.add(tokens)
            for queries in np.array_split(dialogue, math.ceil(len(tokens) / (height or len(tokens)))):
                packer.attend(queries, dialogue)
            spans += [dialogue[response:], dialogue]
        runs = [layout.following(meme.ids, start=0 if interaction in APART else len(tokens)) for meme in memes]
        if interaction == "full":
            passes = [packer.sequence(tokens + run) for run in runs]
            own = [indices[len(tokens) :] for indices in passes]
            spans += [indices[:1] for indices in passes]
        else:
            own = _add_in_rows(packer, runs, dialogue if interaction == "shared" else dialogue[:0], _ROW)
            spans += own
        pictures |= _pictures_by_token(memes, own)
        partners += [first] * (len(spans) - first)
        responses.append(first)
        candidates.append(list(range(len(spans) - len(memes), len(spans))))
    read, matrix = averaging(spans)
    return Pairs(packer.pack(read), matrix, np.array(partners, np.int64), responses, candidates, pictures)


def lay_out_memes(memes: Sequence[Candidate], layout: Layout) -> Pairs:
    """The memes alone, for a `shared` network that is handed the encoded dialogue, with its response as a last span.

    Their positions start at zero, so that one layout serves every dialogue: see `Pairs.after`.
    """
    packer, count = Packer(), len(memes)
    runs = [layout.following(meme.ids, start=0) for meme in memes]
    own = _add_in_rows(packer, runs, np.zeros(0, np.int64), _cheapest_width([len(run) for run in runs]))
    read, matrix = averaging(own)
    partners, pictures = np.full(count, count, np.int64), _pictures_by_token(memes, own)
    return Pairs(packer.pack(read), matrix, partners, [], [list(range(count))], pictures)


def _cheapest_width(lengths: Sequence[int]) -> int:
    """The width of rows that needs the fewest attention scores, those of the padding included."""

    def scores(width: int) -> int:
        return len(list(within_budget(range(len(lengths)), lengths, width))) * width * (_USUAL_DIALOGUE + width)

    return min(range(max(_ROW_WITHOUT_DIALOGUE, *lengths), max(lengths) + _ROW_WITHOUT_DIALOGUE), key=scores)


def _add_in_rows(packer: Packer, runs: Sequence[Tokens], seen: np.ndarray, width: int) -> list[np.ndarray]:
    """Add runs that each see themselves and the tokens `seen`, and give each one's indices."""
    added: list[np.ndarray] = []
    for row in within_budget(range(len(runs)), [len(run) for run in runs], width):
        own = [packer.add(runs[index]) for index in row]
        owner = np.repeat(row, [len(indices) for indices in own])
        visible = np.hstack([np.ones((len(owner), len(seen)), bool), owner[:, None] == owner])
        packer.attend(np.concatenate(own), np.concatenate([seen, *own]), visible)
        added += own
    return added


def _pictures_by_token(memes: Sequence[Candidate], tokens: Sequence[np.ndarray]) -> dict[int, bytes]:
    return {int(own[0]): meme.picture for meme, own in zip(memes, tokens, strict=True) if meme.picture}
