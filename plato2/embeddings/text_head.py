"""Small classifiers of a short text, from its words and its sentence vector. `tools/fit_chat_heads.py` fits them."""

import re
import unicodedata
import zlib
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from plato2.models.kernel import softmax
from plato2.text.emoji import emoji_to_words
from plato2.text.words import HAN_AND_KANA, split_words

Encode = Callable[[Sequence[str]], np.ndarray]
Cues = Callable[[str], list[str]]  # names of further features that a text has

FOLDER = Path(__file__).with_name("heads")
BUCKETS = 1 << 16
PROBE = "good morning, 今天天气不错"
KERNEL_GAMMA, WORDS_SHARE = 1.0, 0.5

_NEGATION = re.compile(r"not?|never|nobody|nothing|hardly|cannot|(do|does|did|is|are|was|ca|wo|could|ai)nt|[不没别]")
_NEGATED_WORDS = 3
_CUE_VALUE = 0.7
_STEM = 5  # letters
_SAME_SPACE = 0.95  # a cosine; an int8 export of the encoder passes, and any other encoder is near zero


def plain(text: str) -> str:
    """The form in which the heads, and the encoder before them, read a text."""
    whole = text.encode(errors="ignore").decode()  # a tokenizer refuses half of a surrogate pair
    return " ".join(unicodedata.normalize("NFKC", emoji_to_words(whole)).lower().replace("’", "'").split())


def word_features(text: str, cues: Cues | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Buckets and their values: a plain text's words, stems, runs of two or three, negated words, and cues."""
    found: set[str] = set()
    for clause in re.split(r"[,.!?;:。、]", text.replace("'", "")):
        words = split_words(clause, HAN_AND_KANA)
        found.update(words, (word[:_STEM] for word in words), map(" ".join, pairwise(["^", *words, "$"])))
        found.update(" ".join(words[start : start + 3]) for start in range(len(words) - 2))
        for place, word in enumerate(words):
            if _NEGATION.fullmatch(word):
                found.update(f"not_{later}" for later in words[place + 1 : place + 1 + _NEGATED_WORDS])
    found.update(re.findall(r"[`{}\[\]()=_<>$%/\\?!]", text))
    cued = cues(text) if cues else []
    buckets = [zlib.crc32(one.encode()) % BUCKETS for one in [*sorted(found), *cued]]
    value = max(len(found), 8) ** -0.35  # it falls slowly, so that a telling word still counts in a long text
    return np.array(buckets, np.int64), np.array([value] * len(found) + [_CUE_VALUE] * len(cued), np.float32)


class TextHead:
    """A linear model of the words, whose logits are then corrected by the sentence vector.

    The correction knows the default sentence encoder alone. Without its vectors, the words decide.
    """

    def __init__(self, weights: Mapping[str, np.ndarray], cues: Cues | None = None) -> None:
        self._cues = cues
        self._weights = {name: array.astype(np.float32) for name, array in weights.items()}

    def probabilities(self, texts: Sequence[str], vectors: np.ndarray | None = None) -> np.ndarray:
        """[texts, classes], for texts that have been through `plain`."""
        logits = np.tile(self._weights["words_bias"], (len(texts), 1))
        for row, text in zip(logits, texts, strict=True):
            buckets, values = word_features(text, self._cues)
            row += values @ self._weights["words"][buckets]
        if vectors is not None:
            logits = self._corrected(logits, vectors)
        return softmax(logits)

    def _corrected(self, logits: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """By support vector machines, if the head has their examples, and otherwise by one hidden layer."""
        weights = self._weights
        if "examples" in weights:
            likeness = np.exp(2 * KERNEL_GAMMA * (vectors @ weights["examples"].T * weights["example_steps"] - 1))
            return WORDS_SHARE * logits + likeness @ weights["output"] + weights["output_bias"]
        hidden = np.maximum(np.hstack([vectors, logits]) @ weights["hidden"] + weights["hidden_bias"], 0)
        return hidden @ weights["output"] + weights["output_bias"]


@cache
def load_head(name: str, cues: Cues | None = None) -> TextHead:
    return TextHead(load_file(FOLDER / f"{name}.safetensors"), cues)


@cache
def usual_message() -> np.ndarray:
    """The mean of the default encoder's vectors over everyday messages."""
    return load_file(FOLDER / "probe.safetensors")["usual_message"].astype(np.float32)


def is_default_encoder(encode: Encode) -> bool:
    """Whether the heads can read this encoder's vectors. Told by a vector, as a copy may have any name."""
    expected, found = load_file(FOLDER / "probe.safetensors")["vector"], encode([PROBE])[0]
    return expected.shape == found.shape and float(expected @ found) > _SAME_SPACE
