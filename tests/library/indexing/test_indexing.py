import os
import shutil
from pathlib import Path

import pytest

from plato2 import UserError
from plato2.library import Filter, Library
from plato2.library.indexing.file_names import usable_title
from tests.fixtures.library import STICKERS, draw


def by_name(library):
    return {Path(entry.image).name: entry for entry in library.entries()}


@pytest.mark.parametrize(
    ("name", "title"),
    [
        ("漂亮0.gif", "漂亮"),
        ("666.gif", "666"),
        ("OK1.jpg", "OK"),
        ("emmm.png", "emmm"),
        ("no.png", "no"),
        ("01_SendingLove.webp", "Sending Love"),
        ("15_WorkingFromHomeF.webp", "Working From Home F"),
        ("07_Cuppy_hate.webp", "Cuppy hate"),
        ("i-am-so-tired (2).jpg", "i am so tired"),
        ("this_is_fine_8f3a9c21d4.png", "this is fine"),
        ("man\u0303ana sera\u0301.png", "mañana será"),
        ("xiexie.gif", "xiexie"),
        ("birthday.gif", "birthday"),
        ("crazy.gif", "crazy"),
        *[
            (name, "")
            for name in [
                "IMG_20240131_1830.jpg",
                "IMG-20240131-WA0007.jpg",
                "DSC01234.JPG",
                "0001.png",
                "1752837465019283746_2.jpg",
                "d41d8cd98f00b204e9800998ecf8427e.gif",
                "deadbee1.gif",
                "3f2504e0-face-41d3-9a0c-0305e82c3301.png",
                "EhX3kLp_sAE9x-Z.jpg",
                "FzQwRtPXoAIkLmN.jpg",
                "z23hrs.jpg",
                "yzwhwn.jpg",
                "Screenshot 2024-01-31 at 18.30.00.png",
                "微信图片_20240131183000.jpg",
                "image (3).png",
            ]
        ],
    ],
)
def test_a_chosen_name_is_a_title_and_a_random_one_is_not(name, title):
    assert usable_title(name) == title


def test_index_names_broken_and_textless_images_and_goes_on(stand_ins, sticker_folder, cli, tmp_path):
    (sticker_folder / "cut.png").write_bytes(draw(1)[:200])
    (sticker_folder / "empty.jpg").touch()
    for _ in range(2):
        status, out, err = cli("index", sticker_folder, tmp_path / "new" / "lib")
        assert status == 0
        assert f"{len(STICKERS)} images" in out
        assert "2 broken, 1 without usable text" in out
        assert "cut.png: damaged" in err
        assert "empty.jpg: the file is empty" in err
        assert "DSC01234.png: no usable text" in err
    (sticker_folder / "cut.png").write_bytes(draw(1))
    assert f"{len(STICKERS) + 1} images" in cli("index", sticker_folder, tmp_path / "new" / "lib").out
    assert [file.name for file in (tmp_path / "new").iterdir()] == ["lib"]


def test_a_name_that_is_not_utf8_is_reported(small_library, sticker_folder, cli):
    try:
        (sticker_folder / os.fsdecode(b"caf\xe9.png")).write_bytes(draw(1))
    except (OSError, UnicodeError):
        pytest.skip("this file system takes only UTF-8 names")
    assert "not UTF-8; rename it" in cli("index", sticker_folder, small_library.path).err


def test_an_unchanged_folder_loads_no_model_and_writes_nothing(small_library, sticker_folder, stand_ins, cli):
    stored = small_library.path.read_bytes()
    stand_ins.clear()
    assert f"{len(STICKERS)} unchanged" in cli("index", sticker_folder, small_library.path).out
    assert not stand_ins
    assert small_library.path.read_bytes() == stored


def test_renames_and_deletions_are_followed_without_reading_again(small_library, sticker_folder, stand_ins):
    before = by_name(small_library)
    small_library.correct(before["IMG_0042.png"].id, tags="food")
    (sticker_folder / "animals/IMG_0042.png").rename(sticker_folder / "spanish/hambre.png")
    (sticker_folder / "crying.png").unlink()
    os.utime(sticker_folder / "DSC01234.png", (0, 0))
    stand_ins.clear()
    summary = small_library.index(sticker_folder)
    assert (summary.added, summary.moved, summary.gone, stand_ins["read"]) == (0, 1, 1, 0)
    moved = small_library.search("hambre", top_k=1)[0].meme
    assert (moved.id, moved.tags, moved.collection) == (before["IMG_0042.png"].id, ("food",), "spanish")
    assert before["crying.png"].id not in {hit.meme.id for hit in small_library.search("crying", top_k=99)}


def test_two_files_that_swap_names_keep_their_own_ids(small_library, sticker_folder):
    before = by_name(small_library)
    one, other = sticker_folder / "crying.png", sticker_folder / "DSC01234.png"
    content = one.read_bytes()
    one.write_bytes(other.read_bytes())
    other.write_bytes(content)
    small_library.index(sticker_folder)
    after = by_name(small_library)
    assert len(small_library) == len(STICKERS)
    assert (after[one.name].id, after[other.name].id) == (before[other.name].id, before[one.name].id)


def test_a_resaved_picture_keeps_its_corrections_and_another_picture_does_not(small_library, sticker_folder):
    small_library.correct(by_name(small_library)["crying.png"].id, tags="tears")
    (sticker_folder / "crying.png").write_bytes(draw("crying.png", "boo", (80, 80)))
    small_library.index(sticker_folder)
    resaved = by_name(small_library)["crying.png"]
    assert (resaved.tags, resaved.text) == (("tears",), "boo")
    (sticker_folder / "crying.png").write_bytes(draw("something else"))
    small_library.index(sticker_folder)
    assert by_name(small_library)["crying.png"].tags == ()
    assert len(small_library) == len(STICKERS)


def test_identical_files_are_separate_entries(small_library, sticker_folder):
    original = by_name(small_library)["crying.png"]
    shutil.copy(original.image, sticker_folder / "a copy.png")
    os.utime(original.image, (0, 0))
    small_library.index(sticker_folder)
    assert small_library.get(original.id) == original
    assert small_library.duplicates(original.id) == [by_name(small_library)["a copy.png"]]


def test_identical_files_keep_their_own_ids_when_their_folder_moves(small_library, sticker_folder, tmp_path):
    shutil.copytree(sticker_folder / "animals", sticker_folder / "pets")
    small_library.index(sticker_folder)
    before = {entry.id: entry.collection for entry in small_library.entries()}
    assert small_library.index(sticker_folder.rename(tmp_path / "elsewhere")).moved == len(before)
    assert {entry.id: entry.collection for entry in small_library.entries()} == before


def test_an_unplugged_drive_does_not_empty_the_library(small_library, sticker_folder, tmp_path):
    before = small_library.entries()
    sticker_folder.rename(tmp_path / "away")
    with pytest.raises(UserError, match="plugged in"):
        small_library.index(sticker_folder)
    sticker_folder.mkdir()
    with pytest.raises(UserError, match="plugged in"):
        small_library.index(sticker_folder)
    assert small_library.entries() == before


def test_files_that_come_back_have_lost_nothing(small_library, sticker_folder, tmp_path, stand_ins):
    small_library.correct(by_name(small_library)["happy cat.png"].id, description="mine")
    before = small_library.entries()
    (sticker_folder / "animals").rename(tmp_path / "away")
    assert small_library.index(sticker_folder).gone == 3
    (tmp_path / "away").rename(sticker_folder / "animals")
    stand_ins.clear()
    small_library.index(sticker_folder)
    assert small_library.entries() == before
    assert not stand_ins


def test_indexing_one_folder_leaves_the_others_alone(small_library, tmp_path):
    (more := tmp_path / "stickers2").mkdir()
    (more / "wave.png").write_bytes(draw("wave"))
    (tmp_path / "stickers").rename(tmp_path / "away")
    small_library.index(more, collection="extra")
    small_library.index(more)
    assert len(small_library) == len(STICKERS) + 1
    assert [entry.title for entry in small_library.entries(Filter(collection="extra"))] == ["wave"]


def test_a_library_may_live_in_the_folder_that_it_indexes(stand_ins, sticker_folder):
    with Library.load(sticker_folder / "library.db", create=True) as library:
        added = library.add(draw("upload"), "wave.png")
        library.index(sticker_folder)
        (sticker_folder / "crying.png").unlink()
        assert library.index(sticker_folder).gone == 1
        assert library.get(added.id) == added
        assert len(library) == len(STICKERS)


def test_a_library_moves_with_its_images_or_without_them(small_library, sticker_folder, tmp_path):
    for place in ("alone", "together"):
        (tmp_path / place).mkdir()
        shutil.copy(small_library.path, tmp_path / place)
    shutil.copytree(sticker_folder, tmp_path / "together/stickers")
    for place, folder in [("alone", sticker_folder), ("together", tmp_path / "together/stickers")]:
        with Library.load(tmp_path / place / "library.db") as moved:
            assert by_name(moved)["crying.png"].image == str(folder / "crying.png")
            assert moved.index(folder).total == len(STICKERS)


def test_a_change_of_model_redoes_only_what_depends_on_it(small_library, sticker_folder, stand_ins, monkeypatch):
    stand_ins.clear()
    small_library.index(sticker_folder, text_encoder="another/encoder")
    assert stand_ins["read"] == 0
    assert stand_ins["encoded"] >= len(STICKERS) - 1
    stand_ins.clear()
    monkeypatch.setenv("PLATO2_OCR_MODELS", "other weights")
    small_library.index(sticker_folder)
    assert (stand_ins["read"], stand_ins["encoded"]) == (len(STICKERS), 0)
    stand_ins.clear()
    monkeypatch.delenv("PLATO2_OCR_MODELS")
    small_library.index(sticker_folder)
    assert not stand_ins
