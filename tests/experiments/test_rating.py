import json

import pytest

from plato2.experiments.rating import CRITERIA
from plato2.storage.tables import read_table, write_table

COLUMNS = ["item", "conversation", "reply", *CRITERIA]


def submission(path, replies, opening="=1+1 question"):
    cases = [
        {"history": [{"speaker_id": "x", "txt": f"{opening} {n}"}], "answer": {"speaker_id": "y", "txt": reply}}
        for n, reply in enumerate(replies)
    ]
    path.write_text(json.dumps(cases))
    return path


@pytest.fixture
def rows(cli, tmp_path, monkeypatch):
    """A sheet of two systems, which agree on the last of ten cases."""
    monkeypatch.chdir(tmp_path)
    submission(tmp_path / "alpha.json", [*(f"good {n}" for n in range(9)), "同意"])
    submission(tmp_path / "beta.json", [*(f"poor {n}" for n in range(9)), "同意"])
    assert cli("rate", "sheet", "alpha.json", "beta.json", "-o", "sheet.csv", "--key", "key.json").status == 0
    return [cells for _, cells in read_table(tmp_path / "sheet.csv", COLUMNS)]


def fill(path, rows, good=5, poor=2):
    marks = {"good": [good] * 5, "poor": [4, *[poor] * 4], "同意": [3] * 5}
    write_table(path, COLUMNS, [[row["item"], "", "", *marks[row["reply"].split()[1]]] for row in rows])
    return path


def test_the_sheet_is_blind_and_shuffled(rows, tmp_path):
    text = (tmp_path / "sheet.csv").read_text(encoding="utf-8-sig")
    assert "alpha" not in text and "beta" not in text
    assert len(rows) == 19
    assert all(row["conversation"] == f"A: =1+1 question {row['reply'][-1].replace('意', '9')}" for row in rows)
    good = ["good" in row["reply"] for row in rows if "同意" not in row["reply"]]
    assert good not in (sorted(good), sorted(good)[::-1], [True, False] * 9, [False, True] * 9)


def test_filled_sheets_give_each_system_its_own_marks(cli, rows, tmp_path):
    sheets = [fill(tmp_path / "one.csv", rows), fill(tmp_path / "two.csv", rows[::-1], good=4)]
    scores = json.loads(cli("rate", "score", *sheets, "--key", "key.json").out)
    alpha, beta = scores["systems"]["alpha.json"], scores["systems"]["beta.json"]
    assert (alpha["replies"], alpha["score"]) == (10, 4.35)  # nine of 4.5, and one of 3
    assert (beta["grammar"], beta["overall"], beta["score"]) == (3.9, 2.1, 2.46)
    assert beta["interval"][1] < alpha["interval"][0]
    # Overall: 18 of the 38 marks differ by 1 from their pair's; the marks are 18 twos, 2 threes, 9 fours and 9 fives.
    expected = 2 * (18 * 2 + 18 * 9 * 4 + 18 * 9 * 9 + 2 * 9 + 2 * 9 * 4 + 9 * 9) / (38 * 37)
    assert scores["alpha"]["overall"] == round(1 - (18 / 38) / expected, 3)


def test_one_rater_who_stopped_early_is_scored_without_alpha(cli, rows, tmp_path):
    sheet = tmp_path / "excel.csv"
    lines = [
        "Rated on Monday",
        ";".join(COLUMNS).title(),
        f"{rows[0]['item']};;;4,0; 4;4.0;4;4",
        f"{rows[1]['item']};;",
    ]
    sheet.write_bytes("\r\n".join(lines).encode())
    scores = json.loads(cli("rate", "score", sheet, "--key", "key.json").out)
    assert (scores["unrated"], scores["alpha"]["score"]) == (18, None)
    assert {system["score"] for system in scores["systems"].values() if system["replies"]} == {4}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("score six.csv --key key.json", 'grammar is "6"; write a whole number from 1 to 5'),
        ("score twice.csv --key key.json", "is rated twice"),
        ("score sheet.csv --key key.json", "has no ratings"),
        ("score six.csv ./six.csv --key key.json", "is given twice"),
        ("score six.csv --key other.json", "give the key made with this sheet"),
        ("score six.csv", "write: plato2 rate score SHEET… --key KEY"),
        ("sheet alpha.json -o sheet.csv --key new.json", "already exists"),
        ("sheet alpha.json -o new.csv --key new.csv", "kept apart"),
        ("sheet alpha.json foreign.json -o new.csv --key new.json", "answers other cases"),
        ("sheet blank.json -o new.csv --key new.json", "holds no replies"),
    ],
)
def test_mistakes_are_named(cli, rows, tmp_path, command, message):
    fill(tmp_path / "six.csv", rows, good=6)
    fill(tmp_path / "twice.csv", rows * 2)
    submission(tmp_path / "foreign.json", ["hi"] * 10, "another")
    submission(tmp_path / "blank.json", [""])
    cli("rate", "sheet", "alpha.json", "-o", "other.csv", "--key", "other.json")
    outcome = cli("rate", *command.split())
    assert outcome.status == 2
    assert message in outcome.err
    assert not list(tmp_path.glob("new.*"))


def test_labellers_agreement_is_the_same_from_one_table_or_several(cli, tmp_path):
    tables = {
        "a": ["x/1.png,meme", "2.png,meme", "3.png,sticker", "4.png,non-meme", "5.png,meme"],
        "b": ["x\\1.png,Meme", "./2.png,sticker", "3.png,sticker", "4.png,No Meme", "5.png,doubtful"],
    }
    for name, lines in tables.items():
        (tmp_path / f"{name}.csv").write_text("\n".join(["image,label", *lines]))
    joined = [f"{line},{name}" for name, lines in tables.items() for line in lines]
    (tmp_path / "both.csv").write_text("\n".join(["image,label,rater", *joined]))
    for names in (["a", "b"], ["both"]):
        found = json.loads(cli("rate", "labels", *(tmp_path / f"{name}.csv" for name in names)).out)
        assert found["alpha"] == round(1 - (2 / 8) / (42 / 56), 3)  # 3 memes, 3 stickers and 2 others
        assert (found["labelled_twice"], list(found["disagreements"])) == (4, ["2.png"])
    assert "no image has labels from two people" in cli("rate", "labels", tmp_path / "a.csv").err
