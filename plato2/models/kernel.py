"""Kernel ridge regression over image descriptors. It is solved in closed form and stored as four arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

import numpy as np

from plato2.arrays import unit

_MOST_CENTRES = 2048  # bounds the model's size and the time to fit it; further examples still count (Nyström)
_SHARPNESS = 1.5


@dataclass(frozen=True)
class KernelRidge:
    """Predicts from the training images that an image resembles, and zero for one that resembles none."""

    mean: np.ndarray
    scale: np.ndarray
    centres: np.ndarray  # [centres, features], standardised and of length one
    weights: np.ndarray  # [centres, outputs]

    @classmethod
    def fit(cls, features: np.ndarray, targets: np.ndarray, penalty: float = 1.0) -> "KernelRidge":
        mean, scale = features.mean(axis=0), features.std(axis=0) + np.float32(1e-6)
        points = unit((features - mean) / scale)
        centres = points[np.linspace(0, len(points) - 1, min(len(points), _MOST_CENTRES)).astype(int)]
        among, identity = _kernel(centres, centres), np.eye(len(centres))
        if len(centres) == len(points):
            weights = np.linalg.solve(among + penalty * identity, targets)
        else:
            towards = _kernel(points, centres).astype(np.float64)
            weights = np.linalg.solve(towards.T @ towards + penalty * among + 1e-4 * identity, towards.T @ targets)
        return cls(mean, scale, centres, weights.astype(np.float32))

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray]) -> "KernelRidge":
        return cls(*(arrays[field.name] for field in fields(cls)))

    def arrays(self) -> dict[str, np.ndarray]:
        return dict(vars(self))

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return _kernel(unit((features - self.mean) / self.scale), self.centres) @ self.weights


def _kernel(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.exp(_SHARPNESS * (points @ centres.T - 1))
