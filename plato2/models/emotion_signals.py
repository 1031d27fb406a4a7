"""A linear model of the emotion, from the last turn's characters and the earlier turns' emotions.

Its mistakes differ from the network's, so that a blend of the two is better than either.
"""

import unicodedata
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from plato2.dialogue.emotion_prompts import emotion_flow
from plato2.dialogue.tokens import meme_words
from plato2.dialogue.turn import Turn

_LONGEST_NGRAM = 3
_MOST_CHARACTERS = 300


class NgramMatrix(NamedTuple):
    """A sparse matrix, in NumPy alone, since a server may have no SciPy."""

    values: np.ndarray
    rows: np.ndarray
    columns: np.ndarray
    height: int

    def __matmul__(self, weights: np.ndarray) -> np.ndarray:
        product = np.zeros((self.height, weights.shape[1]), weights.dtype)
        np.add.at(product, self.rows, self.values[:, None] * weights[self.columns])
        return product


class Signals(NamedTuple):
    """Of a batch of conversations. Stored models hold weights for them, so their meanings must not change."""

    ngrams: NgramMatrix  # [conversations, known n-grams], each row of length one
    flow: np.ndarray  # [conversations, FLOW_FEATURES × emotions]
    recurrence: np.ndarray  # [conversations, emotions, 7]: how each emotion has occurred so far

    @classmethod
    def of(cls, batch: Sequence[Sequence[Turn]], known: np.ndarray, classes: Mapping[str, int]) -> "Signals":
        found = [ngrams_of(turns[-1]) for turns in batch]
        rows, hashes = np.repeat(np.arange(len(batch)), list(map(len, found))), np.concatenate(found)
        kept = np.isin(hashes, known)
        rows, columns = rows[kept], np.searchsorted(known, hashes[kept])
        values = np.bincount(rows)[rows].astype(np.float32) ** -0.5
        flow = np.stack([emotion_flow(turns, classes) for turns in batch])
        own_last, own_count, other_last, other_count = each = flow.reshape(len(batch), 4, -1).swapaxes(0, 1)
        recurrence = np.stack([*each, own_count > 0, other_count > 0, own_last * other_last], axis=2)
        return cls(NgramMatrix(values, rows, columns, len(batch)), flow, recurrence)


def ngrams_of(turn: Turn) -> np.ndarray:
    """The hashes of the runs of characters in its text and, kept apart from those, in its meme's words."""
    found: set[str] = set()
    for part, written in enumerate([turn.text, meme_words(turn.meme)] if turn.meme else [turn.text]):
        text = f"^{unicodedata.normalize('NFKC', written[:_MOST_CHARACTERS]).lower()}$"
        for size in range(1, _LONGEST_NGRAM + 1):
            found.update(f"{part}{text[start : start + size]}" for start in range(len(text) - size + 1))
    return np.unique(np.array([zlib.crc32(one.encode(errors="replace")) for one in found], np.int64))


@dataclass(frozen=True)
class SignalModel:
    known: np.ndarray  # the sorted hashes of the n-grams that have weights
    ngrams: np.ndarray  # [known, emotions]
    flow: np.ndarray  # [FLOW_FEATURES × emotions, emotions]: which emotion follows which
    recurrence: np.ndarray  # [7], shared by all emotions, so that a rare one learns from the common ones
    bias: np.ndarray

    def logits(self, signals: Signals) -> np.ndarray:
        history = signals.flow @ self.flow + np.einsum("cef,f->ce", signals.recurrence, self.recurrence)
        return signals.ngrams @ self.ngrams + history + self.bias

    def arrays(self) -> dict[str, np.ndarray]:
        return dict(vars(self))

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray]) -> "SignalModel":
        return cls(*(arrays[field.name] for field in fields(cls)))
