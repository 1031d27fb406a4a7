"""What the chat makes of one message: its topic, its tone and the acts that it calls for. Each is encoded once."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from plato2.acts.heads import EncodeLayers, heads_can_read, load_head, plain, points_of
from plato2.acts.names import ACTS
from plato2.dialogue.messages import SENDER, is_user
from plato2.dialogue.tokens import meme_words
from plato2.dialogue.turn import Turn

MAX_CHARACTERS = 1000
RECENT_TURNS = 20

_KEPT = 8192  # messages, as each call brings the earlier ones again. They take about 25 MB
_LAUGH = list(ACTS).index("laugh")


class Cues(NamedTuple):
    """Each is in log odds past its bar, so above 0 it holds."""

    grave: float  # an emergency, or real distress
    emergency: float  # a death, danger or self-harm
    business: float
    request: float  # it asks for a sticker
    laughing: float


class Gist(NamedTuple):
    text: str  # in plain form
    vector: np.ndarray
    point: np.ndarray | None  # what the heads read of the encoder's states, if they can
    acts: np.ndarray  # [2, acts]: the log odds that each fits, sent along with the message; and as an answer to it
    cues: Cues


def spoken_turns(turns: Sequence[Turn]) -> list[Turn]:
    """The recent turns that say something, the latest first. One without text says its meme's words."""
    said = (
        Turn(turn.speaker, (turn.text.strip() or (meme_words(turn.meme) if turn.meme else ""))[:MAX_CHARACTERS])
        for turn in turns[-RECENT_TURNS:][::-1]
    )
    return [turn for turn in said if turn.text]


def said_lately(turns: Sequence[Turn]) -> list[str]:
    """The last two things said, the later first."""
    return [turn.text for turn in spoken_turns(turns)[:2]]


def is_answered(turn: Turn, turns: Sequence[Turn]) -> bool:
    """Whether a sticker answers this turn. Where nothing tells who sends the sticker, it goes with the turn."""
    return turn.speaker != SENDER and any(one.speaker == SENDER or is_user(one.speaker) for one in turns)


def _read(texts: Sequence[str], points: np.ndarray | None) -> tuple[np.ndarray, list[Cues]]:
    acts = load_head("talks").logits(texts, points).reshape(len(texts), 2, len(ACTS))
    return acts, list(map(Cues._make, np.column_stack([load_head("tone").logits(texts, points), acts[:, 0, _LAUGH]])))


@lru_cache(_KEPT)
def cues_by_words(text: str) -> Cues:
    """A rough reading of a plain text, which needs no encoder."""
    [tone] = load_head("tone").logits([text], None)
    [[laughing]] = load_head("talks").logits([text], None, slice(_LAUGH, _LAUGH + 1))
    return Cues._make([*tone, laughing])


class GistReader:
    def __init__(self, encode: EncodeLayers) -> None:
        self._encode = encode
        self.reads_states = heads_can_read(encode)
        self._known: LRUCache[str, Gist] = LRUCache(_KEPT)
        self._lock = threading.Lock()

    def read(self, texts: Sequence[str]) -> list[Gist]:
        plains = [plain(text[:MAX_CHARACTERS]) for text in texts]
        with self._lock:
            found = {text: self._known[text] for text in plains if text in self._known}
        if new := [text for text in dict.fromkeys(plains) if text not in found]:
            layers = self._encode(new)
            points = points_of(layers) if self.reads_states else None
            for place, (acts, cues) in enumerate(zip(*_read(new, points), strict=True)):
                point = None if points is None else points[place].copy()  # a view would keep its whole batch alive
                found[new[place]] = Gist(new[place], layers[place, -1].copy(), point, acts.copy(), cues)
            with self._lock:
                self._known.update({text: found[text] for text in new})
        return [found[text] for text in plains]
