import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from plato2 import UserError
from plato2.library import Library
from tests.fixtures.library import STICKERS, draw
from tests.fixtures.media import write_files, zipped


def contents(library):
    return [(entry.id, entry.tags, Path(entry.image).read_bytes()) for entry in library.entries()]


@pytest.mark.parametrize("restored", [False, True])
def test_a_backup_is_whole_by_itself_and_in_the_librarys_place(small_library, sticker_folder, tmp_path, cli, restored):
    small_library.index(write_files(sticker_folder, {"pack.zip": zipped({"wave.png": draw("wave")})}))
    small_library.add(draw("upload"), tags="mine")
    before, file = contents(small_library), tmp_path / "backups/monday.db"
    assert [cli("library", small_library.path, "backup", file).status for _ in range(2)] == [0, 2]
    shutil.rmtree(f"{small_library.path}.uploads")
    if restored:
        Path(f"{file}.uploads").rename(f"{small_library.path}.uploads")
        file = file.replace(small_library.path)
    with Library.load(file) as backup:
        assert (contents(backup), backup.check()) == (before, [])
        backup.index(sticker_folder)
        assert contents(backup) == before


@pytest.mark.parametrize("table", ["fingerprint", "meaning", "picture", "acts"])
@pytest.mark.parametrize("damage", [None, "x'0102ff'", "zeroblob(length(vector))", "randomblob(length(vector))"])
def test_check_computes_a_damaged_vector_again(small_library, cli, table, damage):
    before = small_library._store.vectors(table, range(9))
    with closing(sqlite3.connect(small_library.path)) as file, file:
        file.execute((f"UPDATE {table} SET vector = {damage}" if damage else f"DELETE FROM {table}") + " WHERE row = 2")
    status, out, _ = cli("library", small_library.path, "check")
    assert (status, f"its {table} vector" in out, "1 problems, 1 mended" in out) == (0, True, True)
    np.testing.assert_array_equal(small_library._store.vectors(table, range(9)), before)
    assert small_library.check() == []


def test_check_hides_an_entry_until_its_file_is_back(small_library, sticker_folder, cli):
    upload = small_library.add(draw("upload"), tags="mine")
    Path(upload.image).write_bytes(b"spoilt")
    (sticker_folder / "crying.png").unlink()
    shutil.rmtree(sticker_folder / "spanish")  # as if unplugged, so it stays
    status, out, _ = cli("library", small_library.path, "check")
    assert (status, out.count("hidden"), out.count("out of reach"), len(small_library)) == (1, 2, 1, len(STICKERS) - 1)
    Path(upload.image).write_bytes(draw("upload"))
    small_library.check()
    assert small_library.get(upload.id) == upload


def test_a_killed_or_refused_upload_leaves_no_file(small_library):
    kept = Path(small_library.add(draw("upload")).image)
    kept.with_name(".partial-0123abcd.png").write_bytes(b"half")
    Library.load(small_library.path).close()
    small_library._store.sql("PRAGMA max_page_count = 1")
    with pytest.raises(UserError, match="free some space"):
        small_library.add(draw("refused"), description="long " * 5000)
    assert list(kept.parent.iterdir()) == [kept]


@pytest.fixture
def served(stand_ins, tmp_path, monkeypatch):
    def serve(folder):
        with Library.for_folder(folder) as library:
            library.index(folder)
        return Library.load(library.path)

    (tmp_path / "data").mkdir()
    monkeypatch.setattr("plato2.library.served_folders.user_data_path", lambda *_, **__: tmp_path / "data")
    return serve


@pytest.mark.parametrize("kind", ["images", "packs", "one pack"])
def test_a_served_folder_that_moves_finds_its_library_and_a_copy_does_not(served, tmp_path, kind):
    files = {f"{name}.png": draw(name) for name in ("wave", "smile", "frown")}
    inside = "pack.zip" if kind == "one pack" else ""
    folder = write_files(tmp_path / "first", files if kind == "images" else {"pack.zip": zipped(files)})
    library = served(folder / inside)
    library.correct(library.ids()[0], tags="mine")
    library.add(draw("upload"))
    before = contents(library)
    moved = folder.rename(tmp_path / "second")
    assert contents(served(moved / inside)) == before
    assert served(shutil.copytree(moved, folder) / inside).path != library.path
    assert contents(served(moved / inside)) == before


def test_a_lost_folders_library_goes_to_its_images_and_not_to_its_name(served, sticker_folder, tmp_path):
    library = served(sticker_folder)
    library._store.sql("DELETE FROM settings WHERE name = 'served folder'")  # as in format 2
    moved = sticker_folder.rename(tmp_path / "moved")
    assert served(write_files(tmp_path / "other/stickers", {"crying.png": draw(0)})).path != library.path
    (moved / "crying.png").unlink()
    assert (served(moved).path, len(library)) == (library.path, len(STICKERS) - 1)
