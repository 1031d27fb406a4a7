"""The cosines of a few vectors with many that are stored in 8 bits.

Such a product takes as long as reading the many does, so ONNX Runtime takes a quarter of NumPy's time in float32.
"""

from functools import cache

import numpy as np

from plato2.backends.onnx_runtime import LEVELS, PRODUCT, open_session

_session = cache(lambda: open_session(PRODUCT, thread_count=1))


class Cosines:
    def __init__(self, levels: np.ndarray) -> None:
        """`levels` is [vectors, dimension] in int8, none of them zero."""
        self._columns = np.ascontiguousarray(levels.T)
        self._sums = levels.sum(axis=1, dtype=np.int32)
        self._lengths = np.sqrt(np.einsum("ij,ij->i", levels, levels, dtype=np.int32), dtype=np.float32)

    def __len__(self) -> int:
        return len(self._sums)

    def __call__(self, queries: np.ndarray) -> np.ndarray:
        """[queries, vectors], for queries that are not zero. Rounding those moves a cosine by about 0.001."""
        rounded = np.rint(queries * (LEVELS / np.abs(queries).max(axis=1, keepdims=True)))
        [sums] = _session().run(None, {"a": (rounded + LEVELS).astype(np.uint8), "b": self._columns})
        products = (sums - LEVELS * self._sums).astype(np.float32)
        return products / self._lengths / np.linalg.norm(rounded, axis=1, keepdims=True).astype(np.float32)
