import numpy as np
import pytest

from plato2.arrays import unit
from plato2.library import Filter, Library
from plato2.library.search import matrix, searcher
from plato2.library.search.matrix import quantised
from plato2.library.search.signs import Signs
from tests.fixtures.library import draw


@pytest.mark.parametrize("dimension", [64, 100, 768])
def test_estimates_are_unbiased_and_a_line_without_a_vector_gives_zero(dimension):
    random = np.random.default_rng(0)
    vectors = unit(random.normal(size=dimension) + random.normal(size=(5001, dimension))).astype(np.float32)
    vectors[::10] = 0
    query = random.normal(size=dimension).astype(np.float32)
    query[3] = 10
    estimates, filled = Signs.of(*quantised(vectors)).estimates(query)[:5001], vectors.any(axis=1)
    exact = vectors[filled] @ query
    assert not estimates[~filled].any()
    assert np.corrcoef(exact, estimates[filled])[0, 1] > 0.6
    assert np.polyfit(exact, estimates[filled], 1)[0] == pytest.approx(1, abs=0.1)
    assert estimates[filled].mean() == pytest.approx(exact.mean(), abs=0.1 * exact.std())


def test_vectors_that_are_all_the_same_and_a_query_of_zeros_give_numbers():
    signs = Signs.of(*quantised(np.ones((5, 64), np.float32)))
    assert signs.estimates(np.ones(64, np.float32))[:5] == pytest.approx(64)
    assert not signs.estimates(np.zeros(64, np.float32)).any()


@pytest.fixture
def crowded(stand_ins, sticker_folder, tmp_path):
    for number in range(150):
        (sticker_folder / f"{number:04}.png").write_bytes(draw(number, f"caption n{number}x", shows=f"thing{number}"))
    with Library.load(tmp_path / "crowded.db", create=True) as library:
        library.index(sticker_folder)
        yield library


def make_huge(monkeypatch):
    """Gives a list that grows whenever products are estimated."""
    for module, name in [(matrix, "LARGE"), (searcher, "LARGE"), (matrix, "WITH_SIGNS")]:
        monkeypatch.setattr(module, name, 1)
    monkeypatch.setattr(searcher, "_SHORTLIST", 6)
    estimated, estimates = [], Signs.estimates
    monkeypatch.setattr(Signs, "estimates", lambda *arguments: estimated.append(1) or estimates(*arguments))
    return estimated


def firsts(path, queries, **options):
    with Library.load(path) as library:
        return [(hits[0].meme.id, round(hits[0].score, 4)) for hits in library.search(queries, top_k=1, **options)]


@pytest.mark.parametrize("where", [Filter(), Filter(collection="animals")])
def test_a_huge_library_finds_and_scores_its_best_as_a_small_one_does(crowded, monkeypatch, where):
    queries = ["joyful kitten", "n17x", "thing44", "animals", "tired puppy", "thing9 without dog"]
    expected, estimated = firsts(crowded.path, queries, where=where), make_huge(monkeypatch)
    for _ in ("the arrays are made", "and then mapped"):
        assert firsts(crowded.path, queries, where=where) == expected
    assert len(estimated) == (0 if where.collection else 2 * 2 * len(queries))


def test_entries_that_changed_after_the_signs_were_made_are_found(crowded, monkeypatch):
    estimated, queries = make_huge(monkeypatch), ["submarine", "joyful joyful"]
    crowded.correct(reworded := crowded.search("n17x")[0].meme.id, text="happy")
    added = crowded.add(draw("new", shows="submarine")).id
    monkeypatch.delattr(Signs, "of")
    assert [id for id, _ in firsts(crowded.path, queries)] == [added, reworded]
    assert [hits[0].meme.id for hits in crowded.search(queries, top_k=1)] == [added, reworded]
    assert estimated


def test_without_numkong_every_product_is_taken(crowded, monkeypatch):
    expected, estimated = firsts(crowded.path, ["thing44"]), make_huge(monkeypatch)
    monkeypatch.setattr(matrix, "numkong", None)
    assert (firsts(crowded.path, ["thing44"]), estimated) == (expected, [])
