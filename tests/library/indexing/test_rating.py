"""When the local judge runs, and whose word stands. How well it judges is tested with the judge."""

import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pytest

from plato2.acts.names import ACTS
from plato2.acts.stickers import Judgement, StickerJudge, chances_of
from plato2.library import Filter, Library
from tests.fixtures.library import STICKERS, draw


@pytest.fixture(autouse=True)
def judged(monkeypatch):
    """The stickers that were judged. One is rude if its title or text says so."""
    seen = []

    def judge(_, stickers):
        seen.extend(stickers)
        ratings = ["rude" if "rude" in one.title + one.text else "clean" for one in stickers]
        vectors = [chances_of(one.acts or ["greet"]) for one in stickers]
        return [Judgement(("greet",), *pair) for pair in zip(ratings, vectors, strict=True)]

    monkeypatch.setattr(StickerJudge, "judge", judge)
    return seen


def test_an_image_is_judged_once_when_it_is_indexed_uploaded_or_reworded(small_library, sticker_folder, judged):
    assert small_library.facets()["content_rating"] == {"clean": len(STICKERS)}
    assert all(sticker.picture is not None for sticker in judged)
    upload = small_library.add(draw("upload", "a rude caption"))
    assert (upload.acts, upload.content_rating) == (("greet",), "rude")
    assert small_library.correct(upload.id, text="polite").content_rating == "clean"
    small_library.correct(upload.id, collection="no word of it")
    small_library.index(sticker_folder)
    small_library.chat_view()
    assert len(judged) == len(STICKERS) + 2


def test_a_persons_word_stands_and_the_vector_follows_it(small_library):
    def main_act():
        view = small_library.chat_view()
        return list(ACTS)[np.argmax(view.vectors("acts", [view.row(id)]))]

    id = small_library.correct(small_library.ids()[0], acts="thanks", content_rating="clean").id
    entry = small_library.correct(id, title="rude")
    assert (entry.acts, entry.content_rating, main_act()) == (("thanks",), "clean", "thanks")
    entry = small_library.correct(id, acts=None, content_rating=None)
    assert (entry.acts, entry.content_rating, main_act()) == (("greet",), "rude", "greet")


def test_another_judge_rates_everything_again(small_library, judged, monkeypatch):
    monkeypatch.setattr("plato2.library.indexing.analysis.judge_identity", lambda: "another")
    for _ in range(2):
        small_library.rate()
    assert len(judged) == 2 * len(STICKERS)


@pytest.mark.parametrize(("number", "count"), [(1, 3), (2, 6)])
@pytest.mark.parametrize("state", ["writable", "read-only", "upgraded, then read-only"])
def test_an_older_library_is_rated_for_a_chat_without_its_images(
    stand_ins, tmp_path, monkeypatch, number, count, state
):
    file = Path(shutil.copy(Path(__file__).parents[2] / f"stored/library-{number}/library.db", tmp_path))
    if "upgraded" in state:
        Library.load(file).close()
    stored, connect = file.read_bytes(), sqlite3.connect
    if "read-only" in state:  # permissions would not bind root
        monkeypatch.setattr(
            sqlite3, "connect", lambda name, *a, **k: connect(name and f"file:{name}?mode=ro", *a, **k, uri=True)
        )
    with Library.load(file) as library:
        assert library.count(Filter(content_rating="clean")) == 0
        assert library.chat_view() is library.chat_view()
        assert library.count(Filter(content_rating="clean")) == count
    assert (file.read_bytes() == stored) == ("read-only" in state)


@pytest.mark.parametrize(("exported", "rating"), [(False, "clean"), (True, "rude")])
def test_a_table_confirms_a_rating_and_an_export_only_repeats_it(
    small_library, sticker_folder, tmp_path, exported, rating
):
    id, table = small_library.search("crying", top_k=1)[0].meme.id, tmp_path / "table.csv"
    small_library.export(table) if exported else table.write_text("image,content_rating\ncrying.png,clean")
    small_library.index(sticker_folder, table=table)
    assert small_library.correct(id, title="rude").content_rating == rating
