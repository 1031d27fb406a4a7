"""Small functions of NumPy arrays that many parts need."""

import numpy as np

_STRIDE = 31  # between the scores that are sampled; a prime, as entries often come in regular patterns


def unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-12)


def softmax(logits: np.ndarray, dtype: type[np.floating] | None = None) -> np.ndarray:
    """Of each row, by default in the precision of `logits`."""
    powers = np.exp(logits - logits.max(axis=1, keepdims=True), dtype=dtype)
    return powers / powers.sum(axis=1, keepdims=True)


def highest(scores: np.ndarray, count: int) -> np.ndarray:
    """The places of the `count` highest finite scores, in no order."""
    # A sample gives a floor that a few more than `count` should reach, which spares partitioning them all.
    sample, above, lowest = scores[::_STRIDE], 5 * count // (4 * _STRIDE) + 20, np.finfo(np.float32).min
    floor = max(np.partition(sample, -above)[-above], lowest) if len(sample) > above else lowest
    if len(rows := np.flatnonzero(scores >= floor)) < count and floor > lowest:
        rows = np.flatnonzero(scores >= lowest)
    return rows[np.argpartition(scores[rows], -count)[-count:]] if len(rows) > count else rows
