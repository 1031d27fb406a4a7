"""Labels an image by the phrases that it matches best, in a space that images and texts share."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

import numpy as np

from plato2.arrays import softmax

SURE = 0.99  # a score for non-meme above which a library may skip OCR


@dataclass(frozen=True)
class PromptClassifier:
    prompts: np.ndarray  # [phrases, dimension], scaled so that a product with an image's vector is a logit
    owners: np.ndarray  # [phrases], each one's class
    weight: np.ndarray  # [dimension, classes]. With `bias`, the correction that labelled images taught
    bias: np.ndarray

    sure = SURE
    reads_text = False

    def logits(self, vectors: np.ndarray) -> np.ndarray:
        """A class gets the summed probability of its phrases, so one that fits is enough."""
        matches = vectors @ self.prompts.T
        by_class = [np.logaddexp.reduce(matches[:, self.owners == number], axis=1) for number in range(len(self.bias))]
        return np.stack(by_class, axis=1) + vectors @ self.weight + self.bias

    def scores(self, vectors: np.ndarray, layouts: np.ndarray | None = None) -> np.ndarray:
        return softmax(self.logits(vectors), np.float64)

    def arrays(self) -> dict[str, np.ndarray]:
        return dict(vars(self))

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray]) -> "PromptClassifier":
        return cls(*(arrays[field.name] for field in fields(cls)))
