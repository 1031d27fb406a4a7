"""Everyday reactions, which link what a sticker shows with what people would say for it.

SigLIP knows "a character who is yawning", but hardly "困" or "sleepy" as a sticker's title. The sentence encoder knows
the words, in many languages. `reactions.tsv`, which is model-written, has both for each reaction.
"""

import re
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from plato2.arrays import softmax
from plato2.embeddings.image_text import ImageTextModel
from plato2.storage.cache import ImageCache, key_of
from plato2.storage.tables import read_table
from plato2.text.words import HAN_AND_KANA

Encode = Callable[[Sequence[str]], np.ndarray]

# Chosen by `tools/benchmarks/library/library_quality.py tune`.
_NEAR = (0.5, 0.9)  # cosines with a reaction's words, between which a query comes to count as that reaction
_WORD_TEMPERATURE = 0.025
_NEUTRAL_SHARE = 0.5


@cache
def _table() -> list[dict[str, str]]:
    return [row.cells for row in read_table(Path(__file__).with_suffix(".tsv"), ["picture", "english", "chinese"])]


def _sayings(reaction: dict[str, str]) -> list[str]:
    return f"{reaction['english']}, {reaction['chinese']}".lower().split(", ")


class Reactions:
    """The vectors of the table are computed once for each model, and then come from the cache."""

    def __init__(self, sight: ImageTextModel, encode: Encode, encoder_identity: str) -> None:
        self._sight, self._encode, self._encoder_identity = sight, encode, encoder_identity
        self._starts = np.cumsum([0, *map(len, map(_sayings, _table()))])[:-1]

    def prepare(self) -> None:
        """Fill the cache now, to spare the first search the wait."""
        _ = self._pictures, self._neutral, self._sayings

    def queries(
        self, texts: Sequence[str], meanings: np.ndarray, weights: np.ndarray | float = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each text and its sentence vector, a vector whose product with a picture's says how well they fit.

        Some pictures are near to every text of a language, so a part of that language's mean is taken away. The
        second result is the same with all of the mean taken away, which is worse for ordering but has a true zero.
        `weights`, [texts, 1], are those of the reactions beside SigLIP's own vector.
        """
        neutral = self._neutral[[int(bool(re.search(f"[{HAN_AND_KANA}]", text))) for text in texts]]
        cosines = np.maximum.reduceat(meanings @ self._sayings.T, self._starts, axis=1)
        directions = softmax(cosines / _WORD_TEMPERATURE) @ self._pictures
        nearness = np.interp(cosines.max(axis=1), _NEAR, (0, 1)).astype(np.float32)
        vectors = self._sight.embed_texts(texts) + weights * nearness[:, None] * directions
        return vectors - _NEUTRAL_SHARE * neutral, vectors - neutral

    def is_one(self, meaning: np.ndarray) -> bool:
        return bool((self._sayings @ meaning).max() >= _NEAR[1])

    @cached_property
    def _pictures(self) -> np.ndarray:
        prompts = [f"a sticker of a character {reaction['picture']}" for reaction in _table()]
        vectors = _cached(self._sight.embed_texts, self._sight.identity, prompts)
        return vectors - vectors.mean(axis=0)

    @cached_property
    def _neutral(self) -> np.ndarray:
        words = ([reaction[script].split(", ")[0] for reaction in _table()[::4]] for script in ("english", "chinese"))
        return np.stack([_cached(self._sight.embed_texts, self._sight.identity, some).mean(axis=0) for some in words])

    @cached_property
    def _sayings(self) -> np.ndarray:
        return _cached(self._encode, self._encoder_identity, [words for one in _table() for words in _sayings(one)])


def _cached(encode: Encode, identity: str, texts: list[str]) -> np.ndarray:
    store, key = ImageCache("reactions"), key_of("\n".join([identity, *texts]).encode())
    if not (stored := store.get(key)):
        store.put(key, stored := encode(texts).astype("<f4").tobytes())
    return np.frombuffer(stored, "<f4").reshape(len(texts), -1)
