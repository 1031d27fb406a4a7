import os
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from plato2 import UserError
from plato2.library import Library
from plato2.library.indexing import analysis
from tests.fixtures.library import STICKERS, draw

MORE = 20

KILLED_WHILE_WRITING = """
import os, sys, pytest
from plato2.library import Library
from plato2.library.store import Store
from tests.fixtures.library import install_stand_ins

calls, put = install_stand_ins(pytest.MonkeyPatch()), Store.put_vector
Store.put_vector = lambda *arguments: os.kill(os.getpid(), 9) if calls["read"] > 8 else put(*arguments)
library = Library.load(sys.argv[2])
library._store.sql("PRAGMA cache_size = 1")  # so that half a transaction reaches the file
library.index(sys.argv[1])
"""


@pytest.fixture
def grown_folder(small_library, sticker_folder):
    for number in range(MORE):
        (sticker_folder / f"{number:04}.png").write_bytes(draw(number, f"caption n{number}x"))
    return sticker_folder


def assert_whole(library):
    assert len(library) == len(STICKERS) + MORE
    best = library.search([f"n{number}x" for number in range(MORE)], top_k=1)
    assert [hit.meme.text for [hit] in best] == [f"caption n{number}x" for number in range(MORE)]
    with closing(sqlite3.connect(library.path)) as file:
        assert file.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert file.execute("SELECT count(*) FROM meaning").fetchone() == (len(STICKERS) + MORE - 1,)


def test_a_killed_run_keeps_its_finished_batches_and_a_rerun_does_the_rest(small_library, grown_folder, stand_ins):
    command = [sys.executable, "-c", KILLED_WHILE_WRITING, grown_folder, small_library.path]
    assert subprocess.run(command, cwd=Path(__file__).parents[2]).returncode in (-9, 9)
    assert len(small_library.search("caption", top_k=99)) == len(STICKERS) + 8
    stand_ins.clear()
    small_library.index(grown_folder)
    assert stand_ins["read"] == MORE - 8
    assert_whole(small_library)


def test_two_writers_at_once_make_one_whole_library(grown_folder, tmp_path):
    def index(_):
        with Library.load(tmp_path / "shared.db", create=True) as library:
            library.index(grown_folder)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(index, range(2)))
    with Library.load(tmp_path / "shared.db") as library:
        assert_whole(library)


def during_the_second_batch(monkeypatch, action):
    look, images = analysis.look, []

    def interrupted(models, findings):
        images.append(findings)
        if len(images) == 9:
            action()
        return look(models, findings)

    monkeypatch.setattr(analysis, "look", interrupted)


def test_searches_and_corrections_go_on_during_indexing(small_library, grown_folder, monkeypatch):
    def meanwhile():
        with Library.load(small_library.path) as other:
            other.correct(other.search("n3x", top_k=1)[0].meme.id, tags="early")

    during_the_second_batch(monkeypatch, meanwhile)
    small_library.index(grown_folder)
    assert small_library.search("n3x", top_k=1)[0].meme.tags == ("early",)


def test_a_drive_pulled_during_indexing_marks_nothing_as_broken(small_library, grown_folder, tmp_path, monkeypatch):
    during_the_second_batch(monkeypatch, lambda: grown_folder.rename(tmp_path / "away"))
    assert small_library.index(grown_folder).total < len(STICKERS) + MORE
    (tmp_path / "away").rename(grown_folder)
    small_library.index(grown_folder)
    assert_whole(small_library)


def test_a_writer_stops_when_another_changes_the_models(small_library, grown_folder, monkeypatch):
    def meanwhile():
        with Library.load(small_library.path) as other:
            other.index(grown_folder, text_encoder="another/encoder")

    during_the_second_batch(monkeypatch, meanwhile)
    with pytest.raises(UserError, match="changed its models"):
        small_library.index(grown_folder)
    assert_whole(small_library)


def test_a_full_disk_loses_nothing(small_library, grown_folder):
    before = small_library.entries()
    small_library._store.sql("PRAGMA max_page_count = 1")  # SQLite takes this as "no more pages than now"
    with pytest.raises(UserError, match="free some space"):
        small_library.index(grown_folder)
    with Library.load(small_library.path) as reopened:
        assert reopened.entries()[: len(before)] == before
        reopened.index(grown_folder)
        assert_whole(reopened)


def test_a_read_only_library_is_searched_and_refuses_changes(small_library, sticker_folder, request):
    small_library.path.chmod(0o444)
    small_library.path.parent.chmod(0o555)
    request.addfinalizer(lambda: small_library.path.parent.chmod(0o755))
    with Library.load(small_library.path) as library:
        if os.access(library.path, os.W_OK):  # permissions don't bind root
            library._store.sql("PRAGMA query_only = ON")
        [hit] = library.search("good night", top_k=1)
        assert hit.meme.title == "sleepy dog"
        assert library.index(sticker_folder).unchanged == len(STICKERS)
        with pytest.raises(UserError, match="writable"):
            library.correct(hit.meme.id, title="x")


@pytest.mark.parametrize(
    ("statement", "cause"), [("user_version = 99", "upgrade plato2"), ("application_id = 0", "not a library")]
)
def test_a_newer_or_foreign_database_is_refused_untouched(small_library, sticker_folder, cli, statement, cause):
    small_library._store.sql(f"PRAGMA {statement}")
    stored = small_library.path.read_bytes()
    status, _, err = cli("index", sticker_folder, small_library.path)
    assert status == 2
    assert cause in err
    assert small_library.path.read_bytes() == stored


def test_a_library_cut_short_is_named_as_damaged(small_library, cli, tmp_path):
    (tmp_path / "cut.db").write_bytes(small_library.path.read_bytes()[:20_000])
    status, _, err = cli("search", tmp_path / "cut.db", "cat")
    assert status == 2
    assert "restore a copy" in err
