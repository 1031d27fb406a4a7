import shutil

import numpy as np
import pytest

from plato2.library import Library
from plato2.library.search import matrix, searcher
from plato2.library.store import Store
from tests.fixtures.library import draw


@pytest.mark.parametrize("count", [1, 2, 20])
def test_products_in_eight_bits_are_close_to_the_exact_ones(small_library, count):
    queries = np.random.default_rng(0).normal(size=(count, 64)).astype(np.float32) / 8
    exact = small_library._store.vectors("meaning", range(12)) @ queries.T
    products = matrix.Matrix(small_library._store, "meaning").products(queries, 12)
    assert np.ptp(exact) > 0.2
    assert products == pytest.approx(exact.max(axis=1), abs=0.005)


@pytest.mark.parametrize("lines", [1, 16, 17, 100])
@pytest.mark.parametrize("numkong", [matrix.numkong, None])
def test_products_taken_block_by_block_are_those_of_the_whole(lines, numkong, monkeypatch):
    monkeypatch.setattr(matrix, "numkong", numkong)
    monkeypatch.setattr(matrix, "_PRODUCTS", 1)
    stored, queries = np.split(np.random.default_rng(0).integers(-127, 128, (lines + 5, 64), np.int8), [lines])
    whole = stored.astype(np.int32) @ queries.astype(np.int32).T
    assert matrix._highest_products(stored, queries).tolist() == whole.max(axis=1).tolist()


@pytest.fixture
def large(monkeypatch):
    """Every library counts as large."""
    for module in (matrix, searcher):
        monkeypatch.setattr(module, "LARGE", 1)
    monkeypatch.setattr(searcher, "_SHORTLIST", 2)


def first(path, query):
    with Library.load(path) as library:
        return library.search(query, top_k=1)[0].meme


def test_a_large_library_starts_from_the_cache_and_reads_only_what_changed(small_library, large, monkeypatch):
    cat = first(small_library.path, "joyful kitten")
    added = small_library.add(draw("new", "sleepy puppy"))
    read, original = [], matrix.Matrix._read
    monkeypatch.setattr(
        matrix.Matrix, "_read", lambda self, page, last: read.extend(page) or original(self, page, last)
    )
    assert first(small_library.path, "joyful kitten") == cat
    assert first(small_library.path, "tired puppy") == added
    assert set(read) == {small_library._store.row(added.id)}


def test_cached_vectors_of_another_history_or_cut_short_are_not_used(small_library, large, tmp_path):
    path, backup = small_library.path, shutil.copy(small_library.path, tmp_path / "backup")
    small_library.add(draw("one", "giraffe"))
    first(path, "giraffe")
    shutil.copy(backup, path)
    row = small_library._store.row(small_library.add(draw("other", "submarine")).id)
    store = Store(path)
    for _ in range(2):
        fresh = matrix.Matrix(store, "meaning")
        assert fresh.products(store.vectors("meaning", [row]), row + 1)[row] == pytest.approx(1, abs=0.01)
        cached = matrix.ImageCache(matrix._CACHE).get_file(fresh._key())
        cached.write_bytes(cached.read_bytes()[:1000])
    store.close()
