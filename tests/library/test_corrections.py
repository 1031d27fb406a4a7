import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from plato2 import UserError
from plato2.library import Filter, Library, UnknownEntry
from tests.fixtures.library import STICKERS, draw


@pytest.fixture
def dog(small_library):
    return small_library.search("sleepy dog", top_k=1)[0].meme


def test_a_correction_is_searched_survives_new_models_and_can_be_withdrawn(
    small_library, dog, sticker_folder, monkeypatch
):
    corrected = small_library.correct(dog.id, text="hasta luego", tags=["Bed", " late", "bed"], label=" Sticker")
    assert (corrected.tags, corrected.label, corrected.labelled) == (("bed", "late"), "sticker", True)
    monkeypatch.setenv("PLATO2_OCR_MODELS", "other weights")
    small_library.index(sticker_folder)
    assert small_library.search("luego", top_k=1)[0].meme == corrected
    assert small_library.entries(Filter(tag="BED", label="sticker")) == [corrected]
    assert small_library.entries(Filter(tag="be")) == []
    assert small_library.correct(dog.id, text=None, tags=None, label=None) == dog


def test_another_program_sees_a_correction_in_its_next_search(small_library, dog):
    with Library.load(small_library.path) as other:
        [before] = other.scores("joyful", [dog.id])
        small_library.correct(dog.id, title="happy", text="")
        assert other.scores("joyful", [dog.id])[0] > before + 0.1


@pytest.mark.parametrize(
    ("corrections", "cause"),
    [({"titel": "x"}, "did you mean title"), ({"text": {}}, "must be text"), ({"text": "x" * 30_001}, "limit")],
)
def test_a_bad_correction_changes_nothing(small_library, dog, corrections, cause):
    with pytest.raises(UserError, match=cause):
        small_library.correct(dog.id, tags="kept?", **corrections)
    assert small_library.get(dog.id) == dog


def test_removal_keeps_the_file_and_outlasts_a_rename(small_library, dog, sticker_folder):
    small_library.remove(dog.id)
    renamed = Path(dog.image).rename(sticker_folder / "renamed.png")
    small_library.index(sticker_folder)
    assert len(small_library) == len(small_library.search("dog", top_k=99)) == len(STICKERS) - 1
    with pytest.raises(UnknownEntry):
        small_library.get(dog.id)
    assert small_library.add(renamed).id == dog.id


def test_an_upload_is_kept_beside_the_library_whatever_its_name(small_library, sticker_folder, tmp_path):
    content = draw("upload", "see you soon", format="WEBP")
    added = small_library.add(content, "../../wave.html", tags="bye")
    assert Path(added.image) == tmp_path / "library.db.uploads" / f"{added.id}.webp"
    assert Path(added.image).read_bytes() == content
    assert (added.title, added.text, added.tags) == ("wave", "see you soon", ("bye",))
    assert small_library.add(content, "again.png") == added
    small_library.index(sticker_folder)
    assert small_library.search("see you", top_k=1)[0].meme == added


def test_an_upload_that_is_no_image_leaves_nothing(small_library, tmp_path):
    with pytest.raises(UserError, match="damaged"):
        small_library.add(b"<script>")
    assert len(small_library) == len(STICKERS)
    assert not (tmp_path / "library.db.uploads").exists()


def test_an_empty_library_answers_and_takes_uploads(stand_ins, tmp_path):
    with Library.load(tmp_path / "empty", create=True) as library:
        assert library.search("cat") == library.search_image(draw(1)) == library.doubtful() == []
        assert list(library.groups()) == []
        added = library.add(draw(1))
        assert [hit.meme for hit in library.search("cat")] == [added]


def test_threads_lose_no_write_and_always_get_answers(small_library):
    def work(number):
        added = small_library.add(draw(number, f"caption n{number}x"))
        small_library.correct(added.id, tags=f"tag{number}")
        return small_library.search(f"n{number}x", top_k=1)[0].meme.tags

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(24))) == [(f"tag{number}",) for number in range(24)]


def test_pages_cover_the_library_once(small_library):
    paged = [entry for offset in range(0, 12, 3) for entry in small_library.entries(offset=offset, limit=3)]
    assert paged == small_library.entries()
    assert len(paged) == len(STICKERS)


def test_the_command_corrects_counts_and_removes(small_library, dog, cli):
    def run(*arguments):
        return cli("library", small_library.path, *arguments)

    assert json.loads(run("set", dog.id, "tags=a, c", "title=x=y").out)["title"] == "x=y"
    assert json.loads(run().out) == {
        "images": len(STICKERS),
        "collection": {"animals": 3, "chinese": 2, "spanish": 1},
        "label": {},
        "tag": {"a": 1, "c": 1},
        "account": {},
        "act": Counter(act for entry in small_library.entries() for act in entry.acts),
        "content_rating": {"clean": len(STICKERS)},
        "chat": {},
    }
    assert [run(*wrong).status for wrong in (["set", dog.id], ["export"], ["remove", dog.id, "unknown"])] == [2, 2, 2]
    assert len(small_library) == len(STICKERS)
    assert run("remove", dog.id).status == 0
    assert len(small_library) == len(STICKERS) - 1


def test_acts_and_ratings_are_checked_corrected_and_filtered_by(small_library, dog):
    corrected = small_library.correct(dog.id, acts="Good night, threat", content_rating="Lewd", tags="a")
    assert (corrected.acts, corrected.content_rating) == (("good_night", "threat"), "lewd")
    assert small_library.entries(Filter(act="threat", content_rating=["rude", "lewd"])) == [corrected]
    assert small_library.count(Filter(["animals", "spanish"], exclude_tags=["a", "b"])) == 3
    with pytest.raises(UserError, match="did you mean thanks"):
        small_library.correct(dog.id, acts=["thank"])
    with pytest.raises(UserError, match="clean, lewd, rude"):
        small_library.count(Filter(content_rating="safe"))


def test_merging_passes_on_what_the_kept_copy_lacks(small_library):
    kept = small_library.add(draw("a"), "file name.png", tags="a", description="mine")
    copy = small_library.add(draw("b"), title="curated", tags="b", description="theirs", content_rating="rude")
    merged = small_library.merge(kept.id, [copy.id, kept.id, "unknown"])
    assert (merged.title, merged.tags, merged.description, merged.content_rating) == (
        "curated",
        ("a", "b"),
        "mine",
        "rude",
    )
    assert small_library.ids(Filter(removed=True)) == [copy.id]
    assert small_library.search("curated", top_k=1)[0].meme == merged
