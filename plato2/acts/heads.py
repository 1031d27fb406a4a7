"""The small classifiers of a short text that ship in `fitted/`. `tools/fit_chat_heads.py` makes them.

A head compares a text with each of its stored examples, by their words and by the sentence encoder's states, and
weighs the results. It knows the default encoder's states alone. With any other, the words decide.
"""

import json
import re
import unicodedata
import zlib
from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from plato2.arrays import unit
from plato2.backends.cosines import Cosines
from plato2.text.emoji import emoji_to_words
from plato2.text.words import HAN_AND_KANA, split_words

EncodeLayers = Callable[[Sequence[str]], np.ndarray]  # gives [texts, layers, dimension], the final layer last

FOLDER = Path(__file__).with_name("fitted")
BUCKETS = 1 << 18
PROBE = "good morning, 今天天气不错"
SHARPNESS = 1.5  # of the kernel; the best of a few on held-out examples, among which little changes

_ALL = slice(None)
_STEM = 5  # letters
_SAME_SPACE = 0.95  # a cosine; an int8 export of the encoder passes, and any other encoder is near zero


def plain(text: str) -> str:
    """The form in which the heads, and the encoder before them, read a text."""
    whole = text.encode(errors="ignore").decode()  # a tokenizer refuses half of a surrogate pair
    return " ".join(unicodedata.normalize("NFKC", emoji_to_words(whole)).lower().replace("’", "'").split())


@lru_cache(256)  # as each head asks again
def word_buckets(text: str) -> np.ndarray:
    """The hashes of a plain text's words, their stems, each pair of neighbours, and its telling marks."""
    found = set(re.findall(r"[`{}\[\]()=_<>$%/\\?!]", text))
    for clause in re.split(r"[,.!?;:。、]", text.replace("'", "")):
        if words := split_words(clause, HAN_AND_KANA):
            found.update(words, (word[:_STEM] for word in words), map(" ".join, pairwise(["^", *words, "$"])))
    return np.array(sorted({zlib.crc32(one.encode()) % BUCKETS for one in found}), np.int64)


def points_of(layers: np.ndarray, projection: Mapping[str, np.ndarray] | None = None) -> np.ndarray:
    """The default encoder's states as the short vectors, of length one, that the heads compare."""
    projection = projection or stored("encoder")
    return unit((layers.reshape(len(layers), -1) - projection["mean"]) @ projection["axes"])


def closeness(cosines: np.ndarray) -> np.ndarray:
    return np.exp(SHARPNESS * (cosines - 1))


class TextHead:
    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.arrays = arrays
        self._cosines = Cosines(arrays["points"])  # with the first examples; the rest count by words alone
        self._starts = np.concatenate([[0], np.cumsum(arrays["counts"], dtype=np.int32)])

    def logits(self, texts: Sequence[str], points: np.ndarray | None, outputs: slice = _ALL) -> np.ndarray:
        """[texts, outputs], for plain texts."""
        overlaps = np.array([self._overlaps(text) for text in texts], np.float32)
        if points is None:
            return overlaps @ self.arrays["weights_by_words"][:, outputs] + self.arrays["bias_by_words"][outputs]
        likeness = closeness(self._cosines(points)) + self.arrays["words_share"] * overlaps[:, : len(self._cosines)]
        return likeness @ self.arrays["weights"][:, outputs] + self.arrays["bias"][outputs]

    def _overlaps(self, text: str) -> np.ndarray:
        """The cosine of its words with each example's, in which rare words count for more."""
        buckets, lengths = word_buckets(text), self.arrays["lengths"]
        if not len(buckets):
            return np.zeros(len(lengths))
        rarity, starts, ends = self.arrays["rarity"][buckets], self._starts[buckets], self._starts[buckets + 1]
        having = np.concatenate([self.arrays["examples"][start:end] for start, end in zip(starts, ends, strict=True)])
        return np.bincount(having, np.repeat(rarity**2, ends - starts), len(lengths)) / lengths / np.linalg.norm(rarity)


@cache
def stored(name: str) -> dict[str, np.ndarray]:
    with np.load(FOLDER / f"{name}.npz") as file:  # by columns, so that one output's weights lie together
        return {part: one.astype(np.float32, "F") if one.dtype == np.float16 else one for part, one in file.items()}


@cache
def load_head(name: str) -> TextHead:
    return TextHead(stored(name))


@cache
def fitted(part: str) -> dict[str, Any]:
    """The fitted weights and thresholds of one part of the chat."""
    return json.loads((FOLDER / "numbers.json").read_bytes())[part]


def heads_can_read(encode: EncodeLayers) -> bool:
    """Whether these are the default encoder's states. Told by a text's, as a copy may have any name."""
    expected, found = stored("encoder")["probe"], encode([PROBE])[0]
    return expected.shape == found.shape and float((expected * found).sum(axis=1).min()) > _SAME_SPACE


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def log_odds(chances: np.ndarray) -> np.ndarray:
    chances = np.clip(chances, 1e-4, 1 - 1e-4)
    return np.log(chances / (1 - chances))
