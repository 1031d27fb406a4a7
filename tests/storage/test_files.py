import pytest

from plato2 import UserError
from plato2.storage import files


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{\n"a": 1,\n}', "line 3, column 1: not valid JSON"),
        ('{"a": "你好"}'.encode("gbk"), "not UTF-8"),
        ('{"a": 1}'.encode("utf-16"), "not UTF-8"),
        (b'{"a": 1, "a": 2}', 'the key "a" stands twice'),
        (b"[" * 100_000, "nested"),
        (b"\n", "is empty"),
    ],
    ids=["comma", "gbk", "utf-16", "repeat", "deep", "empty"],
)
def test_bad_json_gets_its_cause(tmp_path, content, message):
    (tmp_path / "a.json").write_bytes(content)
    with pytest.raises(UserError, match=message):
        files.read_json(tmp_path / "a.json")


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "a.json").open("wb") as file:
        file.truncate(files.MAX_TEXT_BYTES + 1)
    with pytest.raises(UserError, match="larger than the limit"):
        files.read_json(tmp_path / "a.json")


def test_json_lines_keep_their_numbers_past_blank_lines_and_unicode_separators(tmp_path):
    (tmp_path / "a.jsonl").write_bytes('\ufeff"a\u2028b"\r\n\r\n2\r\n'.encode())
    assert list(files.read_json_lines(tmp_path / "a.jsonl")) == [(1, "a\u2028b"), (3, 2)]


def test_half_an_emoji_survives_writing(tmp_path):
    files.write_json(tmp_path / "a.json", ["好\ud83d"])
    assert files.read_json(tmp_path / "a.json") == ["好\ud83d"]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    files.write_text(tmp_path / "a.txt", "old")
    with pytest.raises(KeyboardInterrupt), files.atomic(tmp_path / "a.txt") as scratch:
        scratch.write_text("new")
        raise KeyboardInterrupt
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"a.txt": "old"}


def test_an_array_in_place_of_json_lines_is_named_as_the_cause(tmp_path):
    (tmp_path / "a.jsonl").write_text('[\n{"a": 1}\n]')
    with pytest.raises(UserError, match=r"line 1, .* each line must be one whole record"):
        list(files.read_json_lines(tmp_path / "a.jsonl"))
