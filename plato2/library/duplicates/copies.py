"""Near-duplicates: images that show and say the same."""

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np

from plato2.library import word_matching
from plato2.library.duplicates.closer_look import CloserLook
from plato2.library.duplicates.fingerprint import BACKDROPS, SAME_PICTURE
from plato2.library.search.matrix import Matrix
from plato2.library.store import Kind, Store, pages

_BLOCK = 128
_SAME_TEXT = 0.8  # Dice's coefficient over pairs of characters
_TEXT_BITS = 2048
_READ_ALIKE, _READ_DIFFERENTLY = 1, 2
_ROUNDING = 0.01  # more than a `Matrix` moves a cosine


class Copies:
    """Compares the entries of `rows`, which it knows by their places there."""

    def __init__(self, store: Store, rows: np.ndarray) -> None:
        self._store, self._rows = store, rows
        self._plain = store.vectors("fingerprint", rows)
        self._on_backdrops = [vectors for kind in BACKDROPS if (vectors := store.vectors(kind, rows)).size]
        self.transparent = np.zeros(len(rows), bool)
        for vectors in self._on_backdrops:
            self.transparent |= vectors.any(axis=1)
        self._texts: dict[int, np.ndarray] = {}
        self.closer = CloserLook(store, rows)

    def same_picture(self, places: np.ndarray, start: int, least: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Which pairs look alike as they are, with the first on a backdrop, and with the second on one."""
        plain = self._plain[places] @ self._plain[start:].T >= least
        first, second = np.zeros((2, *plain.shape), bool)
        lines, columns = np.flatnonzero(self.transparent[places]), np.flatnonzero(self.transparent[start:])
        for vectors in self._on_backdrops:
            first[lines] |= vectors[places[lines]] @ self._plain[start:].T >= least
            second[:, columns] |= self._plain[places] @ vectors[start + columns].T >= least
        return plain, first, second

    def candidates(self, places: np.ndarray, start: int = 0) -> np.ndarray:
        """[places, the places from `start` on]: 0 for strangers, or else what `confirmed` needs to know of the pair.

        A small caption hardly moves a fingerprint, so OCR has a say too.
        """
        plain, first, second = self.same_picture(places, start, SAME_PICTURE)
        alike = plain | first | second
        alike &= places[:, None] != np.arange(start, len(self._rows))
        lines, columns = np.flatnonzero(alike.any(axis=1)), np.flatnonzero(alike.any(axis=0))
        verdicts = np.zeros(alike.shape, np.int8)
        if len(lines):
            pairs = np.ix_(lines, columns)
            own, other = self._pairs(places[lines]), self._pairs(start + columns)
            shared, own_size, other_size = own @ other.T, own.sum(axis=1)[:, None], other.sum(axis=1)
            # A backdrop hides the letters of its own colour, so a flattened copy may say less than its original.
            hidden = (first[pairs] & (shared >= _SAME_TEXT * other_size)) | (
                second[pairs] & (shared >= _SAME_TEXT * own_size)
            )
            read_alike = (2 * shared >= _SAME_TEXT * (own_size + other_size)) | (hidden & ~plain[pairs])
            verdicts[pairs] = alike[pairs] * np.where(read_alike, _READ_ALIKE, plain[pairs] * _READ_DIFFERENTLY)
        return verdicts

    def confirmed(self, place: int, line: np.ndarray, start: int = 0) -> np.ndarray:
        """The duplicates among a line of `candidates`. OCR may read two sizes of an image differently, and a
        fingerprint is of one frame, so the files have the last word."""
        alike, unlike = (start + np.flatnonzero(line == verdict) for verdict in (_READ_ALIKE, _READ_DIFFERENTLY))
        others = np.union1d(alike, np.fromiter(self.closer.same_pixels(place, unlike.tolist()), int))
        return np.fromiter(self._moving_alike(place, self.with_flattened(others, start)), int)

    def _moving_alike(self, first: int, others: np.ndarray) -> Iterator[int]:
        """A still is a copy of any animation that it was taken from, and must not join two of them."""
        for other in others.tolist():
            if not self.closer.move_differently(first, other):
                yield other
                if self.closer.entry(other).animated and not self.closer.entry(first).animated:
                    first = other

    def with_flattened(self, members: np.ndarray, start: int = 0) -> np.ndarray:
        """Also the copies of the transparent members: a sticker's copy on white is one with its copy on black."""
        if not (transparent := members[self.transparent[members]]).size:
            return members
        return np.union1d(
            members, start + np.flatnonzero((self.candidates(transparent, start) == _READ_ALIKE).any(axis=0))
        )

    def _pairs(self, places: np.ndarray) -> np.ndarray:
        """[places, bits]: the pairs of neighbouring characters that OCR read in each, hashed."""
        unread = [place for place in places.tolist() if place not in self._texts]
        for place, text in zip(unread, self._store.texts_read(self._rows[unread]), strict=True):
            letters = word_matching.words_of(text).replace(" ", "")
            self._texts[place] = bits = np.zeros(_TEXT_BITS, bool)
            if letters:
                bits[[zlib.crc32((a + b).encode()) % _TEXT_BITS for a, b in pairwise(f" {letters} ")]] = True
        return np.array([self._texts[place] for place in places.tolist()], np.float32)


def duplicates_of(
    store: Store, matrices: Mapping[Kind, Matrix], rows: np.ndarray, shown: np.ndarray
) -> list[np.ndarray]:
    """For each of `rows`, the other rows that are `shown` and are its near-duplicates."""

    def candidates(some: np.ndarray, own: Kind, other: Kind) -> np.ndarray:
        vectors = store.vectors(own, some)
        nearness = matrices[other].products(vectors[vectors.any(axis=1)], len(shown))
        return np.flatnonzero(shown & (nearness >= SAME_PICTURE - _ROUNDING))

    pool = np.unique(np.concatenate([rows, *(candidates(rows, "fingerprint", k) for k in ("fingerprint", *BACKDROPS))]))
    pool = np.unique(np.concatenate([pool, *(candidates(pool, kind, "fingerprint") for kind in BACKDROPS)]))
    copies, visible = Copies(store, pool), np.isin(pool, np.flatnonzero(shown))
    found = []
    for places in map(np.asarray, pages(np.searchsorted(pool, rows), _BLOCK)):
        for place, line in zip(places, copies.candidates(places), strict=True):
            others = copies.confirmed(place, line)
            found.append(pool[others[visible[others] & (others != place)]])
    return found


class KnownDuplicates:
    """A chat asks about the same rows at every turn, and each costs a product with the whole library."""

    def __init__(self, store: Store, find: Callable[[np.ndarray], list[np.ndarray]]) -> None:
        self._store, self._find = store, find
        self._known: tuple[int, dict[int, np.ndarray]] = (0, {})  # one value, so that threads need no lock

    def of(self, rows: Sequence[int]) -> list[np.ndarray]:
        """For each of `rows`, which are shown, the rows of its near-duplicates."""
        (earlier, known), revision = self._known, self._store.revision
        if revision != earlier:
            known = self._unaffected(dict(known), earlier) if known and revision > earlier else {}
            self._known = revision, known
        if new := [row for row in rows if row not in known]:
            known.update(zip(new, self._find(np.array(new)), strict=True))
        return [known[row] for row in rows]

    def _unaffected(self, known: dict[int, np.ndarray], revision: int) -> dict[int, np.ndarray]:
        """Less the entries that changed after `revision`, and those that were or are now duplicates of one."""
        changed = self._store.rows_changed_since(revision)
        if len(changed) >= len(known):  # looking them all up again is less work
            return {}
        edited = set(changed.tolist())
        affected = edited.union(*(rows.tolist() for rows in self._find(changed)))
        return {row: rows for row, rows in known.items() if row not in affected and edited.isdisjoint(rows.tolist())}
