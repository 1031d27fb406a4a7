import csv
import io
import json
import shutil
import zipfile
from pathlib import Path

import pytest

from plato2 import UserError
from plato2.library import Filter, Library
from plato2.library.tables import COLUMNS
from plato2.storage.tables import read_table
from tests.fixtures.library import STICKERS, draw

POSTS = [
    {"image": "crying.png", "post_id": 1752837465019283746, "date": "2024-01-31T23:30:00.000-03:00", "account": "@Ana"},
    {"image": "DSC01234.png", "date": "2024/1/31", "account": "beto", "post_text": "Se acabó el verano"},
]


def names(entries):
    return [Path(entry.image).name for entry in entries]


def write_posts(folder, posts):
    (folder / "posts.jsonl").write_text("".join(json.dumps(post) + "\n" for post in posts))


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        (Filter(account="ana"), ["crying.png"]),
        (Filter(since="2024-02-01"), ["crying.png"]),
        (Filter(until="2024-01-31"), ["DSC01234.png"]),
        (Filter(since="2024-01-31", until="2024-02-01"), ["DSC01234.png", "crying.png"]),
        (Filter(post_text="ACABO el"), ["DSC01234.png"]),
        (Filter(post_text="%"), []),
    ],
)
def test_posts_beside_the_images_can_be_filtered_on(small_library, sticker_folder, where, expected):
    write_posts(sticker_folder, POSTS)
    small_library.index(sticker_folder)
    assert names(small_library.entries(where)) == expected


def test_a_post_waits_for_its_image_and_keeps_its_exact_id(small_library, sticker_folder):
    write_posts(sticker_folder, [POSTS[0] | {"image": "late.png"}])
    small_library.index(sticker_folder)
    (sticker_folder / "late.png").write_bytes(draw("late"))
    small_library.index(sticker_folder)
    [late] = small_library.entries(Filter(account="ana"))
    assert (late.post_id, late.date) == ("1752837465019283746", "2024-02-01T02:30:00Z")


def test_a_table_as_a_spreadsheet_saves_it_is_read(small_library, sticker_folder, tmp_path, cli):
    (sticker_folder / "n\u0303u.png").write_bytes(draw("gnu"))
    table = tmp_path / "notes.csv"
    rows = ["My notes", " Image ;Description;Tags;Mine", 'animals\\IMG_0042.png;a hungry fox;"Food; fox";x', ";;;"]
    table.write_bytes(("\ufeff" + "\r\n".join([*rows, "stickers/ñu.png;a gnu", "lost.png;nothing"])).encode())
    assert "1 of the table's rows" in cli("index", sticker_folder, small_library.path, "--table", table).err
    fox = small_library.search("hungry", top_k=1)[0].meme
    assert (fox.description, fox.tags, fox.text) == ("a hungry fox", ("food", "fox"), "where is my dinner")
    assert small_library.search("gnu", top_k=1)[0].meme.description == "a gnu"


def test_only_a_changed_cell_overrides_a_later_correction(small_library, sticker_folder, tmp_path):
    table = tmp_path / "notes.csv"
    table.write_text("image,title,label\ncrying.png,tears,meme")
    small_library.index(sticker_folder, table=table)
    [entry] = small_library.entries(Filter(label="meme"))
    small_library.correct(entry.id, title="mine", label="sticker")
    table.write_text("image,title,label\ncrying.png,sobbing,meme")
    small_library.index(sticker_folder, table=table)
    assert (small_library.get(entry.id).title, small_library.get(entry.id).label) == ("sobbing", "sticker")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("image,date\ncrying.png,2024-01-01\nDSC01234.png,01/02/2024", "line 3.*year first"),
        ("image,date\ncrying.png,31/01/2024\nDSC01234.png,01/31/2024", "line 2.*year first"),
        ("image,date\ncrying.png,31/02/2024", "line 2.*not a date"),
        ("image,content_rating\ncrying.png,safe", "line 2.*not a content rating"),
        ("image,post_id\ncrying.png,1.75284E+18", "line 2.*rounded"),
        ("image,descripcion\ncrying.png,x", "none of the columns"),
        ("image,title\n,x", "line 2: names no image"),
    ],
)
def test_a_faulty_table_is_refused_whole(small_library, sticker_folder, tmp_path, content, cause):
    (table := tmp_path / "notes.csv").write_text(content)
    revision = small_library.revision
    with pytest.raises(UserError, match=cause):
        small_library.index(sticker_folder, table=table)
    assert small_library.revision == revision


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
def test_an_export_carries_everything_into_a_new_library(small_library, sticker_folder, tmp_path, name):
    write_posts(sticker_folder, POSTS)
    small_library.index(sticker_folder)
    small_library.correct(small_library.entries()[0].id, description='=1+1, "she"\nsaid', tags="a,b", label="meme")
    table = tmp_path / "exports" / name
    assert small_library.export(table) == len(STICKERS)
    (sticker_folder / "posts.jsonl").unlink()
    with Library.load(tmp_path / "second.db", create=True) as second:
        second.index(sticker_folder, table=table)
        assert second.entries() == small_library.entries()


def test_exported_paths_resolve_and_no_cell_is_a_formula(small_library, tmp_path, cli):
    small_library.correct(small_library.entries()[0].id, title="=HYPERLINK(1)", text="@all", tags="+1")
    table = tmp_path / "out/all.csv"
    assert cli("library", small_library.path, "export", table).status == 0
    with table.open(encoding="utf-8-sig", newline="") as file:
        assert not [cell for row in csv.reader(file) for cell in row if cell.startswith(tuple("=+-@"))]
    assert [(table.parent / row.cells["image"]).is_file() for row in read_table(table, ["image"])] == [True] * 8
    assert cli("library", small_library.path, "export", small_library.path).status == 2


@pytest.fixture
def crying(small_library):
    return next(entry for entry in small_library.entries() if entry.title == "crying")


def rewrite(table, change=lambda row: row, without=()):
    """As a spreadsheet would save it."""
    with table.open(encoding="utf-8-sig", newline="") as file:
        rows = [
            {name: cell for name, cell in change(row).items() if name not in without} for row in csv.DictReader(file)
        ]
    with table.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


# Exports of format 1 had no sha256 and no revision.
EXPORTS = pytest.mark.parametrize("without", [(), ("sha256", "revision")])


@EXPORTS
def test_only_the_edited_cells_of_an_export_count(small_library, sticker_folder, tmp_path, crying, without):
    small_library.correct(crying.id, tags="old", label="meme", description="first")
    small_library.export(table := tmp_path / "export.csv")
    small_library.correct(crying.id, title="tears", tags="new", label=None, description="second")
    small_library.correct(crying.id, description="third")
    rewrite(table, lambda row: row | {"text": "edited"}, without)
    small_library.index(sticker_folder, table=table)
    now = small_library.get(crying.id)
    assert (now.title, now.tags, now.label, now.description, now.text) == ("tears", ("new",), "", "third", "edited")


def test_a_cell_can_be_edited_back_to_an_earlier_value(small_library, sticker_folder, tmp_path, crying):
    small_library.correct(crying.id, label="meme")
    small_library.correct(crying.id, label="sticker", title="tears")
    small_library.export(table := tmp_path / "export.csv", Filter(label="sticker"))
    rewrite(table, lambda row: row | {"label": "meme", "title": "crying"})
    small_library.index(sticker_folder, table=table)
    assert (small_library.get(crying.id).label, small_library.get(crying.id).title) == ("meme", "crying")


def test_a_later_export_brings_its_corrections_into_a_restored_backup(small_library, sticker_folder, tmp_path, crying):
    backup = shutil.copy(small_library.path, tmp_path / "backup.db")
    small_library.correct(crying.id, title="tears")
    small_library.export(table := tmp_path / "export.jsonl")
    with Library.load(backup) as restored:
        restored.index(sticker_folder, table=table)
        assert restored.get(crying.id).title == "tears"


@EXPORTS
@pytest.mark.parametrize("name", ["library.db", "new.db"])
def test_a_row_is_not_applied_to_another_picture_under_its_files_name(
    small_library, sticker_folder, tmp_path, crying, cli, name, without
):
    small_library.correct(crying.id, text="boo hoo", tags="tears", label="meme")
    small_library.export(table := tmp_path / "export.csv")
    rewrite(table, without=without)
    Path(crying.image).write_bytes(draw("another", "hooray"))
    assert "another picture" in cli("index", sticker_folder, tmp_path / name, "--table", table).err
    with Library.load(tmp_path / name) as library:
        [other] = [entry for entry in library.entries() if entry.image == crying.image]
    assert (other.text, other.tags, other.label) == ("hooray", (), "")


def test_a_row_follows_its_picture_to_a_new_name(small_library, sticker_folder, tmp_path, crying):
    small_library.export(table := tmp_path / "export.csv")
    rewrite(table, lambda row: row | {"tags": row["title"]})
    Path(crying.image).rename(sticker_folder / "weeping.png")
    small_library.index(sticker_folder, table=table)
    assert (small_library.get(crying.id).title, small_library.get(crying.id).tags) == ("weeping", ("crying",))


def test_a_column_of_the_users_own_ids_is_ignored(small_library, sticker_folder, tmp_path, crying):
    (table := tmp_path / "mine.csv").write_text("id,image,tags\n1234567890123456,crying.png,tears")
    small_library.index(sticker_folder, table=table)
    assert small_library.get(crying.id).tags == ("tears",)


def test_a_table_under_a_new_name_undoes_no_correction_unless_it_is_forced(
    small_library, sticker_folder, tmp_path, crying
):
    labels = []
    for name, force in [("first.csv", False), ("first.csv", False), ("second.csv", False), ("first.csv", True)]:
        (tmp_path / name).write_text("image,label\ncrying.png,meme")
        small_library.index(sticker_folder, table=tmp_path / name, force_table=force)
        labels.append(small_library.get(crying.id).label)
        small_library.correct(crying.id, label=None)
    assert labels == ["meme", "", "", "meme"]


@pytest.mark.parametrize("kept", [COLUMNS, ("image", "title", "tags"), ("image", "id", "title", "tags")])
def test_an_edited_or_cut_down_export_undoes_no_later_correction(
    small_library, sticker_folder, tmp_path, crying, cli, kept
):
    small_library.correct(crying.id, tags="old")
    small_library.export(table := tmp_path / "export.csv", Filter(tag="old"))
    small_library.correct(crying.id, tags="new")
    rewrite(table, lambda row: row | {"title": "edited"}, without=set(COLUMNS) - set(kept))
    small_library.index(sticker_folder, table=table)
    assert (small_library.get(crying.id).title, small_library.get(crying.id).tags) == ("edited", ("new",))
    later = small_library.correct(crying.id, title="later")
    assert (
        "--force-table"
        in cli("index", sticker_folder, small_library.path, "--table", table.rename(tmp_path / "v2.csv")).err
    )
    assert small_library.get(crying.id) == later


def test_a_table_can_take_back_its_own_edit(small_library, sticker_folder, tmp_path, crying):
    for title in ("one", "two", "one"):
        (table := tmp_path / "notes.csv").write_text(f"image,title\ncrying.png,{title}")
        small_library.index(sticker_folder, table=table)
        assert small_library.get(crying.id).title == title


@pytest.mark.parametrize(
    ("dates", "expected"),
    [
        (("01/02/2024", "31/01/2024"), ["2024-02-01", "2024-01-31"]),
        (("1.2.2024 9:30", "31.1.2024"), ["2024-02-01T09:30:00Z", "2024-01-31"]),
        (("2/1/2024 6:30 PM", "1/31/2024"), ["2024-02-01T18:30:00Z", "2024-01-31"]),
        (("02-02-2024", "2024-01-31"), ["2024-02-02", "2024-01-31"]),
    ],
)
def test_dates_are_read_in_the_order_that_their_column_shows(small_library, sticker_folder, tmp_path, dates, expected):
    (table := tmp_path / "notes.csv").write_text("image,date\nDSC01234.png,{}\ncrying.png,{}".format(*dates))
    small_library.index(sticker_folder, table=table)
    assert [entry.date for entry in small_library.entries(Filter(since="2024-01-01"))] == expected


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
def test_an_export_replaces_only_an_export(small_library, tmp_path, name):
    assert [small_library.export(tmp_path / name) for _ in range(2)] == [len(STICKERS)] * 2
    for content in (b"image,title\na.png,mine", b'{"image": "a.png"}', b"my diary", draw(0)):
        (tmp_path / name).write_bytes(content)
        with pytest.raises(UserError, match="not an export"):
            small_library.export(tmp_path / name)
        assert (tmp_path / name).read_bytes() == content


def test_a_zips_names_are_safe_on_every_system(small_library):
    names = ["CON.png", "nul.x.png", "a\u202egnp.exe.png", "谢" * 120 + ".png", "谢" * 121 + ".png", "a:b?.png"]
    ids = [small_library.add(draw(name), name).id for name in names]
    written = zipfile.ZipFile(io.BytesIO(b"".join(small_library.zipped(ids)))).namelist()
    assert written == ["CON_.png", "nul_.x.png", "agnp.exe.png", "谢" * 66 + ".png", "谢" * 66 + " (2).png", "a_b_.png"]


def test_an_unusual_label_is_kept_with_a_warning(small_library, sticker_folder, tmp_path, crying, cli):
    (table := tmp_path / "labels.csv").write_text("image,label\nDSC01234.png,Stickers\ncrying.png,stiker")
    warned = cli("index", sticker_folder, small_library.path, "--table", table).err
    assert ("line 3" in warned, warned.count("did you mean sticker?")) == (True, 1)
    assert small_library.get(crying.id).label == "stiker"
    assert "did you mean meme?" in cli("library", small_library.path, "set", crying.id, "label=mem").err


@pytest.mark.parametrize("text", ["ok;=1+1;", "ok\t@SUM(1)", 'a;"=1', "a\n-1+1", "a; '+1", "＝1+1", "a;＠b"])
def test_no_formula_appears_whatever_parts_the_cells(small_library, tmp_path, crying, text):
    small_library.correct(crying.id, description=text)
    small_library.export(table := tmp_path / "export.csv")
    for delimiter in ",;\t":
        with table.open(encoding="utf-8-sig", newline="") as file:
            cells = [cell for row in csv.reader(file, delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if cell.strip().startswith(tuple("=+-@＝＠"))]
    assert text in [row.cells["description"] for row in read_table(table, ["image"])]
