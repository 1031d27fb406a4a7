"""From a recognizer's scores to its label."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field, PositiveFloat

from plato2.config import Strict
from plato2.memes.labels import LABELS, NON_MEME

OTHER = "other"  # under the threshold, where a user's own labels have no non-meme


class Decision(Strict):
    """How scores become a label."""

    ratio: PositiveFloat = 1.0  # non-memes to each meme among the images to be judged
    threshold: float = Field(default=0.0, ge=0, le=1)  # a meme or sticker with a lower score is called a non-meme

    def weigh(self, scores: np.ndarray, labels: Sequence[str]) -> np.ndarray:
        """Scores for equally common labels, as they are at this ratio."""
        weighted = scores * np.where(np.array(labels) == NON_MEME, self.ratio, 1)
        return weighted / weighted.sum(axis=1, keepdims=True)

    def label(self, weighted: np.ndarray, labels: Sequence[str]) -> np.ndarray:
        fallback = NON_MEME if NON_MEME in labels or set(labels) <= set(LABELS) else OTHER
        return np.where(weighted.max(axis=1) < self.threshold, fallback, np.array(labels)[weighted.argmax(axis=1)])
