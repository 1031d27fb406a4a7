import os
import shutil
from pathlib import Path

import pytest

from plato2.errors import UserError
from plato2.library import Library
from plato2.library.indexing.sources import UnpackedPacks
from tests.fixtures.library import draw
from tests.fixtures.media import write_files, zipped


def pack(name="Cats", **emoji):
    stickers = [{"image_file": f"{stem}.png", "emojis": list(signs)} for stem, signs in emoji.items()]
    listing = {"sticker_packs": [{"identifier": "1", "name": name, "tray_image_file": "t.png", "stickers": stickers}]}
    return {"contents.json": listing, "1/t.png": draw("tray"), **{f"1/{stem}.png": draw(stem) for stem in emoji}}


@pytest.fixture
def library(stand_ins, tmp_path):
    with Library.load(tmp_path / "home/library.db", create=True) as library:
        yield library


def held(library):
    return sorted((Path(entry.image).name, entry.collection, entry.tags) for entry in library.entries())


def test_a_pack_is_indexed_by_itself_and_outlives_its_file(stand_ins, cli, tmp_path):
    (tmp_path / "x.wastickers").write_bytes(zipped(pack(happy="😺", sad="😿💧")))
    status, out, err = cli("index", tmp_path / "x.wastickers", tmp_path / "lib")
    assert (status, "2 images" in out) == (0, True)
    assert "Skipped 1 file (tray icon or thumbnail: 1)" in err
    (tmp_path / "x.wastickers").unlink()
    with Library.load(tmp_path / "lib") as library:
        assert held(library) == [("happy.png", "Cats", ("😺",)), ("sad.png", "Cats", ("😿", "💧"))]
        assert Path(library.entries()[0].image).read_bytes() == draw("happy")


def test_a_packs_sticker_is_named_by_its_pack_and_not_by_its_unpacked_copy(library, tmp_path):
    folder = write_files(tmp_path / "packs", {"loose.png": draw(0), "a.zip": zipped(pack(happy="😺"))})
    library.index(folder)
    names = [UnpackedPacks(library._store).name_of(entry.image) for entry in library.entries()]
    assert names == [str(folder / "loose.png"), str(folder / "a.zip/1/happy.png")]


def test_a_library_remembers_its_ocr_script_and_reads_again_when_it_changes(stand_ins, sticker_folder, cli, tmp_path):
    def images_read(*options):
        before = stand_ins["read"]
        assert cli("index", sticker_folder, tmp_path / "lib", *options).status == 0
        return stand_ins["read"] - before

    runs = [[], ["--ocr-script", "korean"], [], ["--ocr-script", "default"], []]
    assert [images_read(*options) for options in runs] == [8, 8, 0, 8, 0]


def test_a_pack_in_a_folder_is_followed_as_it_is_renamed_changed_unzipped_and_deleted(library, tmp_path):
    folder = write_files(tmp_path / "packs", {"loose.png": draw(0), "a.zip": zipped(pack(happy="😺", sad="😿"))})
    library.index(folder)
    happy = next(entry for entry in library.entries() if entry.title == "happy")
    library.correct(happy.id, text="mine")
    assert library.index(folder).unchanged == 3

    (folder / "a.zip").rename(folder / "b.zip")
    assert (library.index(folder).moved, library.count()) == (2, 3)

    (folder / "b.zip").write_bytes(zipped(pack("Kittens", happy="😸")))
    assert library.index(folder).gone == 1
    assert held(library) == [("happy.png", "Kittens", ("😸",)), ("loose.png", "", ())]

    write_files(folder / "b", pack("Kittens", happy="😸"))
    assert (library.index(folder).moved, library.count()) == (1, 2)
    assert (library.get(happy.id).image, library.get(happy.id).text) == (str(folder / "b/1/happy.png"), "mine")

    shutil.rmtree(folder / "b")
    (folder / "b.zip").unlink()
    assert (library.index(folder).gone, library.count()) == (1, 1)


def test_a_damaged_pack_or_an_unplugged_drive_loses_no_sticker(library, tmp_path, caplog):
    folder = write_files(tmp_path / "drive", {"a.zip": zipped(pack(happy="😺")), "loose.png": draw(0)})
    library.index(folder)
    (folder / "a.zip").write_bytes(b"PK")
    assert library.index(folder).gone == 0
    assert "a.zip: is damaged" in caplog.text
    for file in folder.iterdir():
        file.unlink()
    with pytest.raises(UserError, match="plugged in"):
        library.index(folder)
    assert [Path(entry.image).exists() for entry in library.entries() if entry.collection] == [True]


def test_a_library_inside_the_folder_holds_a_pack_once(stand_ins, tmp_path):
    write_files(tmp_path, {"a.zip": zipped(pack(happy="😺"))})
    with Library.load(tmp_path / "library.db", create=True) as library:
        assert [library.index(tmp_path).total for _ in range(2)] == [1, 1]


@pytest.mark.parametrize("given", ["", "stickers"])
def test_a_telegram_export_s_emoji_become_tags_also_of_files_that_were_indexed_before(library, tmp_path, given):
    export = write_files(tmp_path / "export", {"stickers/a.png": draw(1), "stickers/small.jpg": draw(2)})
    assert library.index(export / given).total == 2
    message = {"file": "stickers/a.png", "thumbnail": "stickers/small.jpg", "sticker_emoji": "👍"}
    write_files(export, {"result.json": {"messages": [message]}, "stickers/a.png_thumb.jpg": draw(3)})
    library.index(export / given)
    assert [(name, tags) for name, _, tags in held(library)] == [("a.png", ("👍",))]


def test_what_was_skipped_is_counted_by_kind_on_every_run(stand_ins, cli, tmp_path):
    names = ["a.mov", "b.MOV", "c.txt", "@eaDir/x.png", "#recycle/x.png", "d/$Recycle.Bin/x.png", "d/@Recycle/x.png"]
    write_files(tmp_path / "nas", {"kept.png": draw(0), **{name: draw(1) if "/" in name else "text" for name in names}})
    for _ in range(2):
        _, out, err = cli("index", tmp_path / "nas", tmp_path / "lib")
        assert "1 images" in out or "1 image " in out
        assert "Skipped 7 files (system folder: 4, .mov: 2, .txt: 1)" in err


def test_a_nas_s_thumbnails_leave_a_library_that_took_them_in(library, tmp_path):
    folder = write_files(tmp_path / "nas", {"a.png": draw(0), "@eaDir/a.png/THUMB.png": draw(1)})
    library.index(folder / "@eaDir")
    assert (library.index(folder).gone, held(library)) == (1, [("a.png", "", ())])


@pytest.mark.parametrize("link", ["a link", "z link"])
def test_a_link_to_a_sibling_neither_hides_nor_doubles_it(library, tmp_path, link):
    folder = write_files(tmp_path / "all", {"cats/a.png": draw(0), "dogs/small/b.png": draw(1)})
    (folder / link).symlink_to(folder / "cats")
    (folder / "cats/friends").symlink_to(folder / "dogs/small")
    (folder / "outside").symlink_to(write_files(tmp_path / "elsewhere", {"c.png": draw(2)}))
    library.index(folder)
    assert held(library) == [("a.png", "cats", ()), ("b.png", "dogs", ()), ("c.png", "outside", ())]


def test_an_entry_that_was_found_through_a_link_moves_to_the_folder_itself(library, tmp_path):
    folder = write_files(tmp_path / "all", {"alias/a.png": draw(0)})
    library.index(folder)
    (folder / "alias").rename(folder / "cats")
    (folder / "alias").symlink_to(folder / "cats")
    assert (library.index(folder).moved, held(library)) == (1, [("a.png", "cats", ())])


def test_a_folder_whose_name_is_not_utf8_is_named_and_the_rest_goes_on(stand_ins, cli, tmp_path):
    odd = os.fsdecode(b"caf\xe9")
    folder = write_files(
        tmp_path / "all", {"a.png": draw(0), f"{odd}/b.png": draw(1), f"{odd}/c.zip": zipped(pack(d=""))}
    )
    status, _, err = cli("index", folder, tmp_path / "lib")
    assert (status, err.count("not UTF-8; rename it")) == (0, 2)
    status, _, err = cli("index", folder / odd, tmp_path / "lib")
    assert (status, err.count("\n"), "not UTF-8" in err) == (2, 1, True)


def test_an_image_1100_levels_down_is_found(library, tmp_path):
    levels = [tmp_path / ("d/" * depth) for depth in range(1, 1101)]
    for level in levels:
        level.mkdir()
    (levels[-1] / "deep.png").write_bytes(draw(0))
    try:
        assert [library.index(levels[0]).total for _ in range(2)] == [1, 1]
    finally:  # pytest's own clean-up recurses
        (levels[-1] / "deep.png").unlink()
        for level in reversed(levels):
            level.rmdir()


@pytest.mark.parametrize("beside", [{}, {"other.png": draw(0)}, {"happy.png": draw("happy")}])
@pytest.mark.parametrize("indexed_before", [False, True])
def test_a_folder_of_a_packs_name_hides_and_doubles_none_of_its_stickers(library, tmp_path, beside, indexed_before):
    folder = write_files(tmp_path / "packs", {"a.zip": zipped(pack(happy="😺", sad="😿"))})
    ids = {entry.id for entry in library.entries()} if indexed_before and library.index(folder) else set()
    (folder / "a").mkdir()
    write_files(folder / "a", beside)
    library.index(folder)
    assert [name for name, *_ in held(library)] == sorted({"happy.png", "sad.png", *beside})
    assert ids <= set(library.ids()) and all(Path(entry.image).is_file() for entry in library.entries())


def test_a_sticker_that_is_deleted_from_an_unzipped_pack_does_not_return_from_the_pack(library, tmp_path):
    folder = write_files(tmp_path / "packs", {"a.zip": zipped(stickers := pack(happy="😺", sad="😿"))})
    library.index(write_files(folder / "a", stickers).parent)
    (folder / "a/1/sad.png").unlink()
    assert [library.index(folder).total for _ in range(2)] == [1, 1]


def test_a_pack_that_is_added_again_leaves_its_removed_sticker_removed(library, tmp_path):
    folder = write_files(tmp_path / "packs", dict.fromkeys(["a.zip", "b.zip"], zipped(pack(happy="😺"))))
    library.index(folder / "a.zip")
    library.remove(library.ids()[0])
    assert library.index(folder / "b.zip").total == 0


def test_names_in_an_unknown_encoding_give_no_titles_until_it_is_named(library, tmp_path, cli):
    name = "謝謝你".encode("big5")
    (tmp_path / "a.zip").write_bytes(zipped({"xxxxxx.png": draw(0)}).replace(b"xxxxxx", name))
    seen = []
    for options in ([], ["--zip-encoding", "big5"], []):
        warned = "--zip-encoding" in cli("index", tmp_path / "a.zip", library.path, *options).err
        seen.append((warned, [entry.title for entry in library.entries()]))
    assert seen == [(True, [""]), (False, ["謝謝你"]), (False, ["謝謝你"])]
