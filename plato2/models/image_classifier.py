"""The recognizer's arithmetic: a descriptor becomes a few `looks`, which a softmax weighs with the text's layout."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from plato2.arrays import softmax, unit
from plato2.models.kernel import KernelRidge


@dataclass(frozen=True)
class Linear:
    weight: np.ndarray
    bias: np.ndarray

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return rows @ self.weight + self.bias


@dataclass(frozen=True)
class Margins:
    """A linear SVM's, on descriptors scaled to length one."""

    normals: np.ndarray  # [features, pairs of classes]
    offsets: np.ndarray

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return unit(rows) @ self.normals + self.offsets


@dataclass(frozen=True)
class Classifier:
    """Its scores are probabilities where every label is equally common."""

    looks: KernelRidge | Margins | Linear
    by_looks: Linear
    by_both: Linear | None  # None if it was trained without OCR
    sure: float  # a score for non-meme, by looks alone, that hardly any meme or sticker reaches

    @property
    def reads_text(self) -> bool:
        return self.by_both is not None

    def scores(self, descriptors: np.ndarray, layouts: np.ndarray | None = None) -> np.ndarray:
        looks = self.looks(descriptors)
        if layouts is None or self.by_both is None:
            return softmax(self.by_looks(looks), np.float64)
        return softmax(self.by_both(np.hstack([looks, layouts])), np.float64)

    def arrays(self) -> dict[str, np.ndarray]:
        parts = {"looks": self.looks, "by_looks": self.by_looks, "by_both": self.by_both}
        named = {f"{name}.{key}": array for name, part in parts.items() if part for key, array in vars(part).items()}
        return named | {"sure": np.array([self.sure])}

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray]) -> "Classifier":
        def part(name: str) -> dict[str, np.ndarray]:
            return {key.removeprefix(f"{name}."): arrays[key] for key in arrays if key.startswith(f"{name}.")}

        kind = KernelRidge if "looks.centres" in arrays else Margins if "looks.normals" in arrays else Linear
        looks = kind(**part("looks"))
        by_both = Linear(**both) if (both := part("by_both")) else None
        return cls(looks, Linear(**part("by_looks")), by_both, arrays["sure"].item())
