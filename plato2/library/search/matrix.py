"""Stored vectors as one array in memory, which follows the file as it changes."""

import threading

import numkong
import numpy as np

from plato2.library.store import Kind, Store, pages

_PRODUCTS = 250_000  # at a time, so that they stay in the processor's cache


def quantised(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each vector as 8-bit integers, and the step that one unit of them stands for."""
    steps = np.abs(vectors).max(axis=1) / np.float32(127)
    return np.rint(vectors / np.maximum(steps, 1e-12)[:, None]).astype(np.int8), steps


def _highest_products(lines: np.ndarray, queries: np.ndarray) -> np.ndarray:
    packed, size = numkong.dots_pack(queries), max(16, _PRODUCTS // len(queries))
    blocks = (numkong.dots_packed(lines[start : start + size], packed) for start in range(0, len(lines), size))
    return np.concatenate([np.asarray(block).reshape(-1, len(queries)).max(axis=1) for block in blocks])


class Matrix:
    """Line `row` holds that entry's vector of one kind, or zeros.

    A product over a large library takes as long as reading its memory does, so the lines are kept in 8 bits. That moves
    a cosine by about 0.001.
    """

    def __init__(self, store: Store, kind: Kind) -> None:
        self._store, self._kind = store, kind
        self._lock = threading.Lock()
        self._revision = 0
        self._lines, self._steps = np.zeros((0, 0), np.int8), np.zeros(0, np.float32)

    def products(self, queries: np.ndarray, count: int) -> np.ndarray:
        """For each of the first `count` lines, its highest product with any of `queries`."""
        lines, steps = (array[:count] for array in self._current())
        if not (queries.size and steps.any()):
            return np.zeros(count, np.float32)
        codes, [step] = quantised(queries.astype(np.float32).reshape(1, -1))  # one step, so the highest stays so
        if len(queries) == 1:  # packing pays only for several
            highest = np.asarray(numkong.cdist(codes, lines, "dot", out_dtype="float32")).reshape(-1)
        elif 2 * len(filled := np.flatnonzero(steps)) < len(lines):  # only transparent images have some kinds
            highest = np.zeros(len(lines), np.int32)
            highest[filled] = _highest_products(lines[filled], codes.reshape(queries.shape))
        else:
            highest = _highest_products(lines, codes.reshape(queries.shape))
        products = np.multiply(highest, steps, dtype=np.float32)
        products *= step
        return products if len(lines) == count else np.pad(products, (0, count - len(lines)))

    def _current(self) -> tuple[np.ndarray, np.ndarray]:
        with self._lock:
            if (revision := self._store.revision) != self._revision:
                changed = self._store.rows_changed_since(self._revision)
                for page in pages(changed):
                    self._read(np.asarray(page), last=changed[-1])
                self._revision = revision
            return self._lines, self._steps

    def _read(self, page: np.ndarray, last: int) -> None:
        vectors = self._store.vectors(self._kind, page)
        if not vectors.size:
            self._steps[page[page < len(self._steps)]] = 0
            return
        if last >= len(self._lines):
            grown = np.zeros((last + last // 4 + 256, vectors.shape[1]), np.int8)  # untouched lines take no memory
            grown[: len(self._lines), : self._lines.shape[1]] = self._lines
            self._lines, self._steps = grown, np.pad(self._steps, (0, len(grown) - len(self._steps)))
        self._lines[page], self._steps[page] = quantised(vectors)
