"""Libraries that earlier versions wrote. Never write one of these again: add a folder for each new format."""

import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image

from plato2 import Chat, Turn, UserError
from plato2.library import Filter, Library
from plato2.library.duplicates.fingerprint import fingerprint, fingerprints

STORED = Path(__file__).parents[1] / "stored"


def test_a_library_of_format_1_opens_answers_and_is_updated(stand_ins, tmp_path):
    folder = shutil.copytree(STORED / "library-1", tmp_path / "copy")
    with Library.load(folder / "library.db") as library:
        library.rate()
        entries = library.entries()
        assert [(entry.title, entry.text, entry.collection, entry.tags, entry.label) for entry in entries] == [
            ("hungry", "where is my dinner", "pets", ("food",), "meme"),
            ("happy cat", "so glad today", "pets", (), ""),
            ("thanks", "谢谢老板", "", (), ""),
        ]
        assert [hit.meme for [hit] in library.search(["dinner", "joyful kitten", "老板"], top_k=1)] == entries
        assert library.entries(Filter(account="example", since="2024-01-31", post_text="payday")) == entries[2:]
        [stored] = library._store.vectors("fingerprint", [1])
        np.testing.assert_allclose(stored, fingerprint(entries[0].image), atol=0.01)

        assert library.index(folder / "images").unchanged == 4
        assert library.entries() == entries


@pytest.fixture
def format_2(stand_ins, tmp_path):
    return shutil.copytree(STORED / "library-2", tmp_path / "copy-2") / "library.db"


def test_a_library_of_format_2_opens_answers_and_is_updated(format_2, stand_ins):
    folder = format_2.parent
    with Library.load(format_2) as library:
        library.rate()
        entries = library.entries()
        assert [(entry.title, entry.text, entry.collection, entry.tags, entry.label) for entry in entries] == [
            ("starving", "where is my dinner", "pets", ("food",), ""),
            ("sleepy dog", "good night", "pets", (), ""),
            ("sun", "", "", (), ""),
            ("thanks", "謝謝老闆", "", (), ""),
            ("cat", "", "Cats", ("😺",), ""),
            ("wave", "see you soon", "", ("bye",), ""),
        ]
        dinner, _, sun, thanks, cat, wave = entries
        assert all(Path(entry.image).is_file() for entry in entries)
        assert (wave.file_name, sun.content_type, sun.width, sun.height) == ("wave.png", "image/png", 48, 32)
        assert [entry.title for entry in library.entries(Filter(removed=True))] == ["removed"]
        assert [hit.meme for [hit] in library.search(["dinner", "老板", "kitten"], top_k=1)] == [dinner, thanks, cat]
        for kind, expected in fingerprints(sun.image).items():
            [stored] = library._store.vectors(kind, [library._store.row(sun.id)])
            np.testing.assert_allclose(stored, expected, atol=0.01)

        for table in ("export.csv", "notes.csv"):  # both are older than the corrections
            assert library.index(folder / "images", table=folder / table).unchanged == 6
            assert library.get(dinner.id).title == "starving" and not library.get(thanks.id).label
        assert (library.entries(), stand_ins["read"], stand_ins["seen"]) == (entries, 0, 0)


def test_a_library_of_format_2_keeps_what_it_learnt_and_has_todays_tables(format_2, tmp_path):
    with Library.load(format_2) as library:
        liked, disliked = Chat(library).suggest([[Turn("A", "lovely weather outside")], [Turn("A", "good night")]])
    assert liked.results[0].meme.title == "wave" and disliked.results[0].meme.title != "sleepy dog"
    Library.load(tmp_path / "new.db", create=True).close()
    tables = "SELECT name, sql FROM sqlite_master ORDER BY name"
    assert query(format_2, tables) == query(tmp_path / "new.db", tables)


@pytest.fixture
def format_1(stand_ins, tmp_path):
    return shutil.copytree(STORED / "library-1", tmp_path / "copy") / "library.db"


def query(file, statement):
    with closing(sqlite3.connect(file)) as database, database:
        return database.execute(statement).fetchall()


def test_migration_gives_the_tables_of_a_new_library_and_loads_no_model(format_1, stand_ins, tmp_path):
    kept = "SELECT row, id, path, hash, todo, shown, revision, found, given FROM entries"
    before = query(format_1, kept)
    Library.load(format_1).close()
    Library.load(tmp_path / "new.db", create=True).close()
    tables = "SELECT name, sql FROM sqlite_master ORDER BY name"
    assert query(format_1, tables) == query(tmp_path / "new.db", tables)
    assert (query(format_1, "PRAGMA user_version"), query(format_1, kept), stand_ins) == ([(3,)], before, {})


def test_migration_lets_simplified_characters_find_traditional_ones(format_1):
    written = """spelling = 'thanks 謝謝老闆', text = '謝謝老闆', found = replace(found, '谢谢老板', '謝謝老闆')"""
    query(format_1, f"UPDATE entries SET {written} WHERE title = 'thanks'")
    query(format_1, "UPDATE terms SET body = '謝 老 闆' WHERE rowid = (SELECT row FROM entries WHERE title = 'thanks')")
    with Library.load(format_1) as library:
        [entry] = library._store.entries(library._store.rows_with_terms(["谢谢"], 9))
        assert (entry.text, library.search("谢谢", top_k=1)[0].meme) == ("謝謝老闆", entry)


def test_a_migration_that_stops_half_way_changes_nothing(format_1, monkeypatch):
    stored = format_1.read_bytes()
    monkeypatch.setattr("plato2.library.word_matching.terms", Mock(side_effect=[["a"], KeyboardInterrupt]))
    with pytest.raises(KeyboardInterrupt):
        Library.load(format_1)
    assert format_1.read_bytes() == stored


def test_programs_that_open_an_older_library_at_once_all_succeed(format_1):
    def count(_):
        with Library.load(format_1) as library:
            return len(library)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count, range(4))) == [3] * 4


def test_an_older_library_that_cannot_be_written_is_searched_and_left_alone(format_1, monkeypatch):
    stored, connect = format_1.read_bytes(), sqlite3.connect
    with monkeypatch.context() as patch:  # permissions would not bind root
        patch.setattr(
            sqlite3, "connect", lambda name, *a, **k: connect(name and f"file:{name}?mode=ro", *a, **k, uri=True)
        )
        library = Library.load(format_1)
        [hit] = library.search("dinner", top_k=1)
        assert (hit.meme.title, hit.meme.content_type) == ("hungry", "image/png")
        assert Chat(library).suggest([Turn("A", "where is my dinner")]).results[0].meme.id == hit.meme.id
        with pytest.raises(UserError, match="writable"):
            library.correct(hit.meme.id, title="x")
    assert format_1.read_bytes() == stored
    with library:
        library.correct(hit.meme.id, title="writable again")
    assert ("writable again",) in query(format_1, "SELECT title FROM entries")


def test_older_entries_have_their_type_and_size_at_once_and_index_stores_them(format_1, stand_ins):
    with Library.load(format_1) as library:
        library.rate()
        stand_ins.clear()
        entries = library.entries()
        sizes = [Image.open(entry.image).size for entry in entries]
        assert [(entry.content_type, entry.width, entry.height) for entry in entries] == [
            ("image/png", *s) for s in sizes
        ]
        assert library.index(format_1.with_name("images")).processed == 0
        assert (library.entries(), stand_ins) == (entries, {})
    assert query(format_1, "SELECT count(*) FROM entries WHERE shown AND media = 'null'") == [(0,)]


def test_a_table_from_before_the_migration_still_undoes_no_correction(format_1):
    with Library.load(format_1) as library:
        [entry] = library.entries(Filter(account="example"))
        library.correct(entry.id, account="mine")
        library.index(format_1.with_name("images"), table=format_1.with_name("images") / "posts.jsonl")
        assert library.get(entry.id).account == "mine"


KILLED_WHILE_UPGRADING = """
import os, sys
from plato2.library import Library
from plato2.library.store import schema

def run_then_die(db, statements, run=schema._run):
    db.execute("PRAGMA cache_size = 1")  # so that half a transaction reaches the file
    run(db, statements)
    if statements == schema.ADDED_IN_FORMAT_3:
        os.kill(os.getpid(), 9)

schema._run = run_then_die
Library.load(sys.argv[1])
"""


@pytest.mark.parametrize(("number", "count"), [(1, 3), (2, 6)])
def test_an_upgrade_keeps_a_copy_and_survives_a_kill(stand_ins, tmp_path, cli, number, count):
    def dump(file):
        with closing(sqlite3.connect(file)) as database:
            return [*database.iterdump(), *database.execute("PRAGMA user_version")]

    file = shutil.copytree(STORED / f"library-{number}", tmp_path / "old") / "library.db"
    before = dump(file)
    assert subprocess.run([sys.executable, "-c", KILLED_WHILE_UPGRADING, file]).returncode in (-9, 9)
    _, out, err = cli("library", file)
    assert f'"images": {count}' in out and f"{file}.format-{number} is a copy" in err
    assert dump(f"{file}.format-{number}") == before


def test_a_library_of_format_3_keeps_its_ratings_chats_and_lessons(stand_ins, tmp_path):
    folder = shutil.copytree(STORED / "library-3", tmp_path / "copy-3")
    with Library.load(folder / "library.db") as library:
        dinner, dog, thanks, wave, cat = entries = library.entries()
        assert [(entry.title, entry.acts, entry.content_rating, entry.chat) for entry in entries] == [
            ("starving", ("food", "plead"), "rude", ""),  # by a person
            ("sleepy dog", ("tired", "shrug"), "clean", ""),  # by a vision model
            ("thanks", ("tired", "shrug"), "clean", ""),
            ("wave", ("greet",), "clean", ""),  # collected, then approved
            ("our cat", ("other",), "clean", "family"),
        ]
        assert [entry.title for entry in library.entries(Filter(removed=True))] == ["removed"]
        assert (library.check(), library.search("dinner", top_k=1)[0].meme) == ([], dinner)

        chat, parcel = Chat(library), [Turn("A", "the parcel has come")]
        assert (sorted(chat.chats.ids()), chat.chats.settings("work").off) == (["family", "work"], True)
        assert chat.suggest([Turn("A", "lovely weather outside")], chat="other").results[0].meme.id == wave.id
        ours, theirs = (
            {hit.meme.id: hit.score for hit in chat.suggest(parcel, chat=id).results} for id in ("family", "new")
        )
        assert next(iter(ours)) == thanks.id and ours[thanks.id] > theirs[thanks.id]
        assert cat.id in ours and cat.id not in theirs

        assert library.index(folder / "images", table=folder / "export.csv").unchanged == 4
        assert (library.get(dinner.id), library.get(dog.id), stand_ins["read"]) == (dinner, dog, 0)
