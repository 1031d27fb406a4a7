"""Sorting entries into groups of near-duplicates or of variants of one template, and choosing the copy to keep."""

from collections.abc import Iterator

import numpy as np

from plato2.library.duplicates.closer_look import sharpness
from plato2.library.duplicates.copies import Copies
from plato2.library.duplicates.fingerprint import BACKDROPS
from plato2.library.duplicates.templates import Templates
from plato2.library.entry import Entry
from plato2.library.store import Store
from plato2.library.store.rows import Rows
from plato2.system.progress import track

_BLOCK = 128


def group(store: Store, rows: np.ndarray, templates: bool = False, label: str | None = None) -> Iterator[np.ndarray]:
    """Places in `rows`, in groups, single ones too. Each is the first still free, and the later ones like it.

    Every member is like the first, so a chain of slight likenesses cannot join strangers.
    """
    copies = Copies(store, rows)
    judge = Templates(store, rows, copies) if templates else copies
    free = np.ones(len(rows), bool)
    starts = range(0, len(rows), _BLOCK)
    for start in track(starts, label) if label else starts:
        places = start + np.flatnonzero(free[start : start + _BLOCK])
        for first, line in zip(places.tolist(), judge.candidates(places, start), strict=True):
            if free[first]:
                free[first] = False
                others = judge.confirmed(first, line * free[start:], start)
                others = others[free[others]]
                free[others] = False
                yield np.append(first, others)


def best_first(store: Store, rows: Rows) -> list[Entry]:
    """Copies of one picture, from the one to keep. `Library.merge` can pass details on, but not pixels, so what a
    file alone has counts before what people said of it."""
    entries, given = store.entries(rows), {record.row: record.given for record in store.records(rows)}
    transparent = np.any([store.vectors(kind, rows).any(axis=1) for kind in BACKDROPS], axis=0)
    merits = [
        (
            *(entry.approved, entry.animated, clear, sharp),
            sum(map(bool, given[row].values())),
            entry.content_type != "image/jpeg",
            bool(entry.title),
            -entry.width * entry.height,  # of two that are as sharp, the larger was enlarged
            detail,
        )
        for row, entry, clear, (sharp, detail) in zip(rows, entries, transparent, sharpness(entries), strict=True)
    ]
    return [entries[place] for place in sorted(range(len(rows)), key=merits.__getitem__, reverse=True)]
