import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plato2 import UserError
from plato2.storage.tables import read_table, write_table


def read(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    return [row.cells for row in read_table(tmp_path / "t.csv", ["id", "post_text"])]


@pytest.mark.parametrize(
    "text",
    [
        'id,post_text\n1,"sí, ya"\n',
        '\ufeff"id","post_text"\r\n\r\n1, "sí, ya"\r\n,\r\n',
        "My memes;\n;\n ID ;Post Text\n1;si\u0301, ya\n",
        "sep=\t\nid\tpost_text\t\n1\tsí, ya\t\n",
        '"id";"post_text"\n"1";"sí, ya"',
    ],
)
def test_tables_as_people_save_them_read_alike(tmp_path, text):
    assert read(tmp_path, text) == [{"id": "1", "post_text": "sí, ya"}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,hello\n", "no header row; it needs the columns id, post_text"),
        ("id,post_text\n1,sí, ya\n", "line 2: more cells than columns"),
        ('id,post_text\n1,"open\n2,next\n', "line 2.*quotation marks"),
        ("id,post_text,ID\n", 'the column "id" stands twice'),
    ],
)
def test_an_ambiguous_table_is_refused(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, text)


@given(cell=st.text("=+-@',;\"a好\n ", min_size=1).map(str.strip))
def test_text_comes_back_as_written_and_is_never_a_formula(tmp_path_factory, cell):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    write_table(path, ["id", "text"], [[1, cell]])
    with path.open(encoding="utf-8-sig", newline="") as file:
        assert not list(csv.reader(file))[1][1].startswith(tuple("=+-@"))
    assert read_table(path, ["id", "text"])[0].cells["text"] == cell
