"""A library's file that is damaged, locked or replaced, and an export that is killed."""

import shutil
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from plato2 import UserError
from plato2.library import Library
from tests.fixtures.library import draw

KILLED_WHILE_EXPORTING = """
import os, sys
from plato2.library import Library
from plato2.library.store import Store

Store.file = lambda *_: os.kill(os.getpid(), 9)
Library.load(sys.argv[1]).export(sys.argv[2])
"""


def test_a_zeroed_sector_gives_answers_or_one_line_that_names_the_damage(
    small_library, sticker_folder, tmp_path, caplog
):
    whole, file, refusals = small_library.path.read_bytes(), tmp_path / "damaged.db", 0
    id = small_library.entries()[0].id
    uses = [
        lambda library: library.search("good night"),
        lambda library: (library.facets(), library.doubtful(), library.entries()),
        lambda library: (library.correct(id, title="changed"), library.index(sticker_folder)),
        lambda library: (list(library.groups()), library.similar(id), library.export(tmp_path / "all.csv")),
    ]
    sectors = [start for start in range(512, len(whole), 512) if any(whole[start : start + 512])]
    for start in sectors:
        file.write_bytes(whole[:start] + bytes(512) + whole[start + 512 :])
        caplog.clear()
        try:
            with Library.load(file) as library:
                for use in uses:
                    use(library)
        except UserError as error:
            assert "restore a copy" in str(error) + caplog.text, start
            refusals += 1
    assert refusals > 10


@pytest.mark.parametrize("holding", [["BEGIN IMMEDIATE"], ["BEGIN", "SELECT * FROM entries"]])
def test_a_write_that_waits_for_another_program_holds_up_no_reading(small_library, holding):
    entry = small_library.entries()[0]
    with ThreadPoolExecutor(2) as pool, closing(sqlite3.connect(small_library.path, isolation_level=None)) as other:
        for statement in holding:
            other.execute(statement).fetchall()
        writing = pool.submit(small_library.correct, entry.id, tags="late")
        time.sleep(0.3)
        assert pool.submit(small_library.get, entry.id).result(timeout=20) == entry
        assert not writing.done()
    assert writing.result().tags == ("late",)


@pytest.mark.parametrize("put", [Path.replace, shutil.copyfile])
def test_a_file_that_takes_the_librarys_place_is_read_and_written(small_library, tmp_path, put):
    """The two have had as many changes, so no counter tells them apart."""
    other = Path(shutil.copy(small_library.path, tmp_path / "other.db"))
    small_library.add(draw("ours", "hello there"), tags="ours")
    with Library.load(other) as library:
        theirs = library.add(draw("theirs", "see you soon"), tags="theirs")
    assert small_library.search_image(draw("ours"))[0].meme.tags == tuple(small_library.facets()["tag"]) == ("ours",)
    assert small_library.duplicates(small_library.entries()[-1].id) == []
    revision = small_library.revision

    put(other, small_library.path)
    assert small_library.search("see you soon")[0].meme == theirs
    assert (small_library.facets()["tag"], small_library.revision > revision) == ({"theirs": 1}, True)
    assert small_library.duplicates(small_library.add(draw("theirs", "see you soon", format="WEBP")).id) == [theirs]
    with Library.load(small_library.path) as reopened:
        assert reopened.entries() == small_library.entries()


def test_another_programs_writes_do_not_make_a_library_start_afresh(small_library):
    searcher = small_library._current()
    with Library.load(small_library.path) as other:
        other.add(draw("theirs"))
    assert small_library._current() is searcher


def test_a_killed_export_leaves_no_file(small_library, tmp_path):
    (folder := tmp_path / "exports").mkdir()
    command = [sys.executable, "-c", KILLED_WHILE_EXPORTING, small_library.path, folder / "all.csv"]
    assert subprocess.run(command, cwd=Path(__file__).parents[2]).returncode in (-9, 9)
    assert list(folder.iterdir()) == []
