"""What the chat makes of one message: its sentence vector, mood and tone. Each message is encoded once."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plato2.chat.cues import cues_in, speaks_of_a_death
from plato2.dialogue.tokens import meme_words
from plato2.dialogue.turn import Turn
from plato2.embeddings.mood import moods
from plato2.embeddings.text_head import Encode, is_default_encoder, load_head, plain
from plato2.text.chinese import language_of

TONES = ("ordinary", "emergency", "distress", "business")
MAX_CHARACTERS = 1000
RECENT_TURNS = 20

_KEPT = 4096  # messages, as each call brings the earlier ones again
# What the odds of each tone are multiplied by, chosen on the training splits. The head saw far more ordinary
# talk than any other kind, above all in English, so it is too timid.
_ODDS = {"zh": (1, 1.8, 1.1, 12), "en": (1, 4, 4, 12)}
_ODDS_BY_WORDS = (1, 1.5, 1, 10)
_DEATH_ODDS = 4.0  # the least odds of an emergency, where the words plainly speak of a death


class Gist(NamedTuple):
    text: str  # in plain form
    vector: np.ndarray
    moods: np.ndarray  # the probability of each of MOODS
    tones: np.ndarray  # the probability of each of TONES


def said_lately(turns: Sequence[Turn]) -> list[str]:
    """The last two things said, the later first: each a turn's text or else its meme's words."""
    said = (turn.text.strip() or (meme_words(turn.meme) if turn.meme else "") for turn in turns[-RECENT_TURNS:][::-1])
    return [text[:MAX_CHARACTERS] for text in said if text][:2]


def tones_of(texts: Sequence[str], vectors: np.ndarray | None = None) -> np.ndarray:
    """[texts, TONES], for plain texts and their vectors from the default encoder, if there are any."""
    odds = load_head("tone", cues_in).probabilities(texts, vectors)
    odds *= [_ODDS_BY_WORDS if vectors is None else _ODDS[language_of([text])] for text in texts]
    deaths = np.array([speaks_of_a_death(text) for text in texts])
    odds[:, 1] = np.maximum(odds[:, 1], deaths * _DEATH_ODDS * (odds.sum(axis=1) - odds[:, 1]))
    return odds / odds.sum(axis=1, keepdims=True)


class GistReader:
    def __init__(self, encode: Encode) -> None:
        self.encode = encode
        self.is_default = is_default_encoder(encode)
        self._known: OrderedDict[str, Gist] = OrderedDict()
        self._lock = threading.Lock()

    def for_heads(self, vectors: np.ndarray) -> np.ndarray | None:
        """The vectors, if the heads can read them."""
        return vectors if self.is_default else None

    def read(self, texts: Sequence[str]) -> list[Gist]:
        plains = [plain(text[:MAX_CHARACTERS]) for text in texts]
        with self._lock:
            found = {text: self._known[text] for text in plains if text in self._known}
        if new := [text for text in dict.fromkeys(plains) if text not in found]:
            vectors = self.encode(new)
            mood, tones = moods(new, self.for_heads(vectors)), tones_of(new, self.for_heads(vectors))
            found.update(zip(new, map(Gist, new, vectors, mood, tones), strict=True))
        with self._lock:
            for text, gist in found.items():
                self._known[text] = gist
                self._known.move_to_end(text)
            while len(self._known) > _KEPT:
                self._known.popitem(last=False)
        return [found[text] for text in plains]
