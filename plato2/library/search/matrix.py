"""Stored vectors as arrays that follow the library's file as it changes. Those of a large library are kept in the
disk cache, and mapped from there."""

import io
import threading
from pathlib import Path

import numpy as np

from plato2.library.search.signs import Signs
from plato2.library.store import Kind, Store, pages
from plato2.storage.cache import ImageCache, key_of

try:
    import numkong
except ImportError:  # the serving distribution goes without, as it is large
    numkong = None  # type: ignore[assignment]

LARGE = 20_000  # rows; fewer are read from the library in under a second
WITH_SIGNS = 100_000  # rows; the products of fewer take under 10 ms, so estimating them saves little
SEARCHED_BY_TEXT: tuple[Kind, ...] = ("meaning", "picture")  # only such a search uses estimates

_CACHE = "lines-2"
_SMALLEST_FILE = 1 << 16  # bytes; the cache keeps smaller values in its database, where they cannot be mapped
_PRODUCTS = 250_000  # at a time, so that they stay in the processor's cache
_PICKED_BYTES = 1 << 20  # of lines that are picked out at a time, for the same reason
_STALE = 0.02  # the share of changed rows at which the cached arrays are written anew


def quantised(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each vector as 8-bit integers, and the step that one unit of them stands for."""
    steps = np.abs(vectors).max(axis=1) / np.float32(127)
    return np.rint(vectors / np.maximum(steps, 1e-12)[:, None]).astype(np.int8), steps


def _in_one_step(queries: np.ndarray) -> tuple[np.ndarray, np.float32]:
    """With one step for all, the query that has the highest product keeps it."""
    codes, [step] = quantised(queries.astype(np.float32).reshape(1, -1))
    return codes.reshape(queries.shape), step


def _of_length(values: np.ndarray, count: int) -> np.ndarray:
    return values[:count] if len(values) >= count else np.pad(values, (0, count - len(values)))


def _highest_products(lines: np.ndarray, queries: np.ndarray) -> np.ndarray:
    if not numkong:  # float32 holds these sums exactly, up to 1,040 dimensions
        size, columns = max(16, _PRODUCTS // queries.shape[1]), queries.T.astype(np.float32)
        return np.concatenate([(lines[n : n + size] @ columns).max(axis=1) for n in range(0, len(lines), size)])
    if len(queries) == 1:  # packing pays only for several
        return np.asarray(numkong.cdist(queries, lines, "dot", out_dtype="float32")).reshape(-1)
    packed, size = numkong.dots_pack(queries), max(16, _PRODUCTS // len(queries))
    blocks = (numkong.dots_packed(lines[start : start + size], packed) for start in range(0, len(lines), size))
    return np.concatenate([np.asarray(block).reshape(-1, len(queries)).max(axis=1) for block in blocks])


class Matrix:
    """Line `row` holds that entry's vector of one kind, or zeros.

    A product over a large library takes as long as reading its memory does, so the lines are kept in 8 bits, which
    moves a cosine by about 0.001.
    """

    def __init__(self, store: Store, kind: Kind) -> None:
        self._store, self._kind = store, kind
        self._lock = threading.RLock()
        self._revision = 0
        self._uncached = np.zeros(0, np.int64)  # the rows that have changed since the cache and the signs were made
        self._signs: Signs | None = None
        self._lines, self._steps = np.zeros((0, 0), np.int8), np.zeros(0, np.float32)

    def products(self, queries: np.ndarray, count: int) -> np.ndarray:
        """For each of the first `count` lines, its highest product with any of `queries`."""
        lines, steps = (array[:count] for array in self.current())
        if not (queries.size and steps.any()):
            return np.zeros(count, np.float32)
        codes, step = _in_one_step(queries)
        # Only transparent images have some kinds.
        if len(queries) > 1 and 2 * len(filled := np.flatnonzero(steps)) < len(lines):
            highest = np.zeros(len(lines), np.int32)
            highest[filled] = _highest_products(lines[filled], codes)
        else:
            highest = _highest_products(lines, codes)
        products = np.multiply(highest, steps, dtype=np.float32)
        products *= step
        return _of_length(products, count)

    def products_at(self, queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The same for these lines alone."""
        (lines, steps), products = self.current(), np.zeros(len(rows), np.float32)
        places = np.flatnonzero(rows < len(lines))
        if queries.size and len(places):
            codes, step = _in_one_step(queries)
            blocks = pages(rows := rows[places], _PICKED_BYTES // lines.shape[1])
            highest = np.concatenate([_highest_products(lines.take(block, axis=0), codes) for block in blocks])
            products[places] = highest * steps[rows] * step
        return products

    @property
    def has_signs(self) -> bool:
        self.current()
        return bool(numkong and self._signs)

    def estimates(self, query: np.ndarray, count: int) -> np.ndarray:
        """`products` for one query, roughly and in a quarter of the time if it `has_signs`."""
        with self._lock:
            signs, changed = self._signs if self.has_signs else None, self._uncached[self._uncached < count]
        if not signs:
            return self.products(query[None], count)
        estimates = _of_length(signs.estimates(query.astype(np.float32)), count)
        if len(changed):
            estimates[changed] = self.products_at(query[None], changed)
        return estimates

    def current(self) -> tuple[np.ndarray, np.ndarray]:
        """The lines, and the step that one unit of each stands for."""
        with self._lock:
            if (revision := self._store.revision) != self._revision:
                mark, large = self._store.mark(), (self._store.last_row or 0) >= LARGE
                if large and not self._revision:
                    self._map_cached()
                changed = self._store.rows_changed_since(self._revision)
                for page in pages(changed):
                    self._read(np.asarray(page), last=changed[-1])
                self._revision, self._uncached = revision, np.union1d(self._uncached, changed)
                if large and len(self._uncached) > _STALE * len(self._steps):
                    self._cache(mark)
            return self._lines, self._steps

    def _read(self, page: np.ndarray, last: int) -> None:
        vectors = self._store.vectors(self._kind, page)
        if not vectors.size:
            self._steps[page[page < len(self._steps)]] = 0
            return
        if last >= len(self._lines):
            grown = np.zeros((last + last // 16 + 256, vectors.shape[1]), np.int8)  # untouched lines take no memory
            grown[: len(self._lines), : self._lines.shape[1]] = self._lines
            self._lines, self._steps = grown, np.pad(self._steps, (0, len(grown) - len(self._steps)))
        self._lines[page], self._steps[page] = quantised(vectors)

    def _cache(self, mark: tuple[int, ...]) -> None:
        worth_signs = self._kind in SEARCHED_BY_TEXT and np.count_nonzero(self._steps) >= WITH_SIGNS
        self._signs = Signs.of(self._lines, self._steps) if worth_signs else None
        content = io.BytesIO()
        for array in (np.array(mark), self._lines, self._steps, *(self._signs.arrays() if self._signs else ())):
            np.save(content, array)
            content.write(bytes(-content.tell() % 64))
        ImageCache(_CACHE).put(self._key(), content.getvalue().ljust(_SMALLEST_FILE, b"\0"))
        self._uncached = self._uncached[:0]

    def _map_cached(self) -> None:
        """Only if they are of an earlier state of this very library, and not of a file that it has replaced."""
        if path := ImageCache(_CACHE).get_file(self._key()):
            try:
                mark, lines, steps, *of_signs = _mapped(path)
                signs = Signs(*of_signs) if of_signs else None
            except (OSError, ValueError, TypeError):  # evicted meanwhile, or cut short
                return
            if self._store.has_passed(mark.tolist()):
                self._lines, self._steps, self._signs, self._revision = lines, steps, signs, int(mark[0])

    def _key(self) -> str:
        return key_of(f"{self._store.path} {self._kind} {self._store.setting('models')}".encode(errors="replace"))


def _mapped(path: Path) -> list[np.ndarray]:
    """Arrays that were saved one after another. Writing to them leaves the file as it is."""
    arrays, whole = [], np.asarray(np.memmap(path, mode="c"))
    with path.open("rb") as file:
        while any(file.peek(1)[:1]):  # zeros may follow the last
            np.lib.format.read_magic(file)
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
            arrays.append(np.frombuffer(whole, dtype, int(np.prod(shape)), file.tell()).reshape(shape))
            file.seek(arrays[-1].nbytes + -arrays[-1].nbytes % 64, io.SEEK_CUR)
    return arrays
