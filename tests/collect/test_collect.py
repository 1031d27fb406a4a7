import json
import sqlite3
import time
from contextlib import closing

import pytest

from plato2.collect.ledger import open_ledger
from plato2.storage.tables import read_table

EVERYTHING = {
    "query": "meme",
    "expansions": "attachments.media_keys,author_id",
    "media.fields": "url",
    "tweet.fields": "created_at",
}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "收集 out"


def posts_in(folder):
    return [json.loads(line) for line in (folder / "posts.jsonl").read_bytes().splitlines()]


def ids_in(folder):
    return sorted(post["post_id"] for post in posts_in(folder))


def test_each_photo_is_saved_with_its_post(cli, x_api, out):
    text = "meme ¿qué? <3 & 猫\n" + "long " * 80
    post = x_api.post(text, account="Ana_1", photos=2)
    x_api.post("meme", photos=0, video=True)
    x_api.post("other words")
    status, printed, _ = cli("collect", "meme OR momo", out)
    assert (status, json.loads(printed)) == (0, {"images": 2, "waiting": 0, "gone": 0, "accounts": 0})
    facts = {"post_id": post, "date": "2024-05-06T07:08:09+00:00", "account": "Ana_1", "post_text": text}
    assert posts_in(out) == [{"image": f"{post}-1.png", **facts}, {"image": f"{post}-2.png", **facts}]
    assert (out / f"{post}-2.png").read_bytes() == x_api.images[f"/media/{post}_1.png"]
    assert x_api.searches[0]["query"] == "(meme OR momo) has:images -is:retweet"


def test_the_token_goes_to_the_api_alone(cli, x_api, out):
    x_api.post()
    outcome = cli("collect", "meme", out)
    [(_, headers)] = x_api.downloads
    assert x_api.token not in headers + outcome.out + outcome.err
    assert not any(x_api.token.encode() in file.read_bytes() for file in out.iterdir())


def test_reruns_go_on_from_the_limit_and_then_take_only_new_posts(cli, x_api, out):
    ids = [x_api.post() for _ in range(25)]
    assert "run this again" in cli("collect", "meme", out, "--limit", 10).err
    assert ids_in(out) == ids[-10:]
    ids.append(x_api.post())
    cli("collect", "meme", out)
    assert ids_in(out) == ids[:25]
    cli("collect", "meme", out)
    assert ids_in(out) == ids
    assert [search.get("since_id") for search in x_api.searches] == [None, None, ids[24]]
    assert len(x_api.downloads) == 26


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ((429, {"title": "UsageCapExceeded", "detail": "Usage cap exceeded"}, {}), "Usage cap exceeded"),
        ((200, {"errors": [{"title": "Internal Error"}]}, {}), "Internal Error"),
        ((200, b"<html>", {}), "no usable answer"),
    ],
)
def test_a_failure_between_pages_loses_nothing(cli, x_api, out, fault, message):
    x_api.post()
    page = x_api.page(EVERYTHING)
    page["meta"]["next_token"] = "f" * 16
    x_api.faults = {1: (200, page, {}), 2: fault}
    x_api.post()
    status, _, err = cli("collect", "meme", out)
    assert (status, len(posts_in(out))) == (2, 1)
    assert message in err
    assert cli("collect", "meme", out).status == 0
    assert (x_api.searches[-1]["next_token"], len(posts_in(out))) == ("f" * 16, 2)


def test_rate_limits_and_server_faults_are_waited_out(cli, x_api, out):
    post = x_api.post()
    limited = {"title": "Too Many Requests"}
    reset = {"x-rate-limit-reset": int(time.time()) + 300}
    x_api.faults = {1: (429, limited, reset), 2: (429, limited, {}), 3: (503, {}, {})}
    assert cli("collect", "meme", out).status == 0
    assert x_api.waits[:2] == [pytest.approx(300, abs=30), 60]
    assert ids_in(out) == [post]


def test_a_search_left_for_over_a_week_starts_afresh(cli, x_api, out):
    old = x_api.post()
    cli("collect", "meme", out)
    new = x_api.post()
    x_api.oldest_since_id = int(new)
    assert cli("collect", "meme", out).status == 0
    assert (ids_in(out), len(x_api.downloads)) == ([old, new], 2)


@pytest.mark.parametrize("fault", [(503, b"", {}), (200, b"<html>", {}), (200, b"\x89PNG", {"Content-Length": 99})])
def test_a_failed_download_is_tried_again_but_a_deleted_image_is_not(cli, x_api, out, fault):
    failing, deleted, sound = (x_api.post() for _ in range(3))
    x_api.faults = {f"/media/{failing}_0.png": fault, f"/media/{deleted}_0.png": (404, b"", {})}
    assert cli("collect", "meme", out).status == 1
    assert [file.name for file in out.glob("*.png")] == [f"{sound}-1.png"]
    x_api.faults = {}
    assert cli("collect", "meme", out).status == 0
    assert ids_in(out) == [failing, sound]


def test_an_image_that_a_person_deletes_stays_deleted(cli, x_api, out):
    unwanted, kept = x_api.post(), x_api.post()
    cli("collect", "meme", out)
    (out / f"{unwanted}-1.png").unlink()
    cli("collect", "meme OR momo", out)
    assert ids_in(out) == [kept]


def test_the_archive_is_searched_from_the_first_post_or_between_dates(cli, x_api, out):
    post = x_api.post(country="CL")
    x_api.post(country="AR")
    cli("collect", "", out, "--country", "cl", "--archive")
    for _ in range(2):
        cli("collect", "", out, "--country", "cl", "--archive", "--since", "2024-05-01", "--until", "2024-06-01")
    assert [(search["route"], search["start_time"], search.get("end_time")) for search in x_api.searches] == [
        ("/2/tweets/search/all", "2006-03-21T00:00:00Z", None),
        ("/2/tweets/search/all", "2024-05-01T00:00:00Z", "2024-06-01T00:00:00Z"),
    ]
    assert ids_in(out) == [post]


def test_a_countrys_accounts_are_found_and_then_collected(cli, x_api, out):
    x_api.post("hola", "ana", photos=0, country="CL", mentions=[("beto", "VALPARAISO"), ("cata", "Chilecito")])
    x_api.post("hola", "dani", photos=0, location="Santiago, Chile")
    x_api.post("hola", "eva", country="AR", location="Mendoza")
    wanted = [x_api.post(account="ana"), x_api.post(account="beto")]
    places = ["--country", "CL", "--location", "Chile", "--location", "Valparaíso"]
    assert cli("collect", "hola", out, "--find-accounts", *places).status == 0
    rows = [row.cells for row in read_table(out / "accounts.csv", ["account"])]
    assert {row["account"]: row["found_by"] for row in rows} == {"ana": "place", "beto": "profile", "dani": "profile"}
    cli("collect", "", out, "--accounts", out / "accounts.csv")
    assert ids_in(out) == wanted


@pytest.mark.parametrize(
    ("name", "content"),
    [("list.txt", "\ufeff@Ana\r\n\r\n https://x.com/beto?s=20 \r\nana"), ("list.csv", "Note;Account\nx;@ana\n;Beto\n")],
)
def test_account_lists_are_read_as_people_write_them(cli, x_api, out, tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    cli("collect", "", out, "--accounts", tmp_path / name)
    assert [search["query"].split()[0] for search in x_api.searches] == ["from:ana", "from:beto"]


def test_a_line_of_an_account_list_cannot_change_the_query(cli, x_api, out, tmp_path):
    (tmp_path / "list.txt").write_text("ana\nbeto OR cats\n")
    assert "list.txt, line 2" in cli("collect", "", out, "--accounts", tmp_path / "list.txt").err
    assert not x_api.searches


@pytest.mark.parametrize("form", ["one", "list", "lines", "look-up"])
def test_saved_responses_need_no_token(cli, x_api, out, tmp_path, monkeypatch, form):
    monkeypatch.delenv("X_BEARER_TOKEN")
    post, page = x_api.post(), x_api.page(EVERYTHING)
    file = tmp_path / ("saved.jsonl" if form == "lines" else "saved.json")
    content = {"list": [page, page], "look-up": page | {"data": page["data"][0]}}.get(form, page)
    file.write_text(f"{json.dumps(page)}\n\n" * 2 if form == "lines" else json.dumps(content, indent=2))
    assert cli("collect", "--saved", file, out).status == 0
    assert (ids_in(out), x_api.searches) == ([post], [])


@pytest.mark.parametrize("field", ["note_tweet", "note_post"])
def test_a_long_post_s_whole_text_is_taken_under_either_name(cli, x_api, out, tmp_path, field):
    x_api.post()
    page = x_api.page(EVERYTHING)
    page["data"][0] |= {"text": "The start…", field: {"text": "The start &amp; the end"}}
    (tmp_path / "saved.json").write_text(json.dumps(page))
    assert cli("collect", "--saved", tmp_path / "saved.json", out).status == 0
    assert json.loads((out / "posts.jsonl").read_text("utf-8"))["post_text"] == "The start & the end"


def test_saved_responses_choose_neither_the_host_nor_the_file_name(cli, x_api, out, tmp_path, monkeypatch):
    monkeypatch.delenv("PLATO2_X_API")
    x_api.post()
    file, page = tmp_path / "saved.json", x_api.page(EVERYTHING)
    file.write_text(json.dumps(page))
    assert "not on X's image host" in cli("collect", "--saved", file, out).err
    page["data"][0]["id"] = "../1"
    file.write_text(json.dumps(page))
    assert "data.0.id" in cli("collect", "--saved", file, out).err
    assert not x_api.downloads


def test_saved_responses_without_image_addresses_say_so(cli, x_api, out, tmp_path):
    x_api.post()
    (tmp_path / "saved.json").write_text(json.dumps(x_api.page(EVERYTHING | {"media.fields": ""})))
    assert "lacks image addresses" in cli("collect", "--saved", tmp_path / "saved.json", out).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([""], "nothing to search for"),
        (["meme " * 200], "longer than 512"),
        (["meme", "--country", "Chile"], "two-letter code"),
        (["meme", "--find-accounts"], "needs --country or --location"),
        (["meme", "--location", "Chile"], "is for --find-accounts"),
        (["meme", "--since", "2024-02-01", "--until", "2024-01-01"], "earlier than"),
        (["saved.json", "--saved", "--archive"], "leave out"),
    ],
)
def test_a_mistake_gets_one_line(cli, x_api, out, arguments, message):
    status, _, err = cli("collect", arguments[0], out, *arguments[1:])
    assert (status, err.count("\n")) == (2, 1)
    assert message in err


@pytest.mark.parametrize("token", ["", "secret\nword", "secret"])
def test_a_bad_token_is_named_but_not_shown(cli, x_api, out, monkeypatch, token):
    monkeypatch.setenv("X_BEARER_TOKEN", token)
    status, _, err = cli("collect", "meme", out)
    assert (status, "X_BEARER_TOKEN" in err, "secret" in err) == (2, True, False)


def test_a_folder_that_is_busy_newer_or_someone_elses_is_refused(cli, x_api, out):
    with open_ledger(out):
        assert "another `plato2 collect`" in cli("collect", "meme", out).err
    with closing(sqlite3.connect(out / "collect.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    assert "newer plato2" in cli("collect", "meme", out).err
    (out / "collect.sqlite").unlink()
    (out / "posts.jsonl").write_text("mine")
    assert "would be overwritten" in cli("collect", "meme", out).err
    assert (out / "posts.jsonl").read_text() == "mine"
