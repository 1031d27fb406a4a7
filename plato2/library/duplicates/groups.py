"""Sorting entries into groups of near-duplicates, or of variants of one template."""

from collections.abc import Iterator

import numpy as np

from plato2.library.duplicates.copies import Copies
from plato2.library.duplicates.templates import Templates
from plato2.library.store import Store
from plato2.system.progress import track

_BLOCK = 128


def group(store: Store, rows: np.ndarray, templates: bool = False, label: str | None = None) -> Iterator[np.ndarray]:
    """Places in `rows`, in groups, single ones too. Each is the first still free, and the later ones like it.

    Every member is like the first, so a chain of slight likenesses cannot join strangers.
    """
    copies = Copies(store, rows)
    alike = Templates(store, rows, copies).alike if templates else copies.alike
    free = np.ones(len(rows), bool)
    starts = range(0, len(rows), _BLOCK)
    for start in track(starts, label) if label else starts:
        places = start + np.flatnonzero(free[start : start + _BLOCK])
        for first, line in zip(places, alike(places, start), strict=True):
            if free[first]:
                free[first] = False
                others = copies.with_flattened(start + np.flatnonzero(line & free[start:]), start)
                others = others[free[others]]
                free[others] = False
                yield np.append(first, others)
