"""What the owner of many stickers needs: listings, edits that collide or touch many, uploads, and images out."""

import errno
import io
import json
import random
import sqlite3
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from PIL import Image

from plato2.sample import FOLDER
from tests.fixtures.library import draw
from tests.fixtures.media import encoded, zipped


@pytest.fixture
def client(serve):
    return serve()


def ids(response):
    return [meme["id"] for meme in response.json()["results"]]


def test_listings_go_either_way_and_through_every_filter(client, sticker_ids):
    newest = list(sticker_ids.values())[::-1]
    assert ids(client.get("/v1/memes?order=newest&offset=1&k=3")) == newest[1:4]
    assert client.get("/v1/memes/ids?order=newest").json() == {"ids": newest}
    assert ids(client.get("/v1/memes?textless=true")) == [sticker_ids["DSC01234"]]
    client.patch(f"/v1/memes/{newest[0]}", json={"label": "meme"})
    assert client.get("/v1/memes/ids?labelled=true").json() == {"ids": newest[:1]}
    assert [client.get(f"/v1/doubtful?k=1{more}").json()["total"] for more in ("", "&collection=chinese")] == [7, 2]
    by_image = client.post("/v1/search/image?collection=spanish", files={"file": draw("crying.png")})
    assert ids(by_image) == [sticker_ids["9f2b7c41"]]


def test_results_say_what_the_file_is_and_whether_they_match(client):
    best, *_, last = client.get("/v1/search?q=good night").json()["results"]
    facts = [best[name] for name in ("file_name", "content_type", "width", "height", "animated", "match")]
    assert (facts, last["match"]) == (["sleepy dog.png", "image/png", 96, 96, False, True], False)


def test_copies_are_similar_and_grouped_until_one_is_removed(client, sticker_ids):
    crying = sticker_ids["crying"]
    assert client.get("/v1/duplicates").json() == {"groups": [], "total": 0}
    copy = client.post("/v1/memes", files={"file": draw("crying.png", format="JPEG")}).json()["id"]
    similar = ids(client.get(f"/v1/memes/{crying}/similar?k=50"))
    assert (similar[0], crying in similar) == (copy, False)
    [group] = client.get("/v1/duplicates").json()["groups"]
    assert [meme["id"] for meme in group] == [crying, copy]
    client.delete(f"/v1/memes/{copy}")
    assert client.get("/v1/duplicates").json()["total"] == 0


def test_duplicates_start_with_the_copy_to_keep(client):
    sticker = Image.open(io.BytesIO(draw("new", size=(120, 120)))).convert("RGBA")
    sticker.paste((255, 255, 255, 0), (0, 0, 120, 12))
    flat = sticker.convert("RGB")
    for name, image in {"small": flat.resize((90, 90)), "old": flat, "new": flat, "clear": sticker}.items():
        content = encoded([image], "BMP" if name == "new" else "PNG")
        client.post("/v1/memes", files={"file": content}, data={"title": name}).raise_for_status()
    [group] = client.get("/v1/duplicates").json()["groups"]
    assert [meme["title"] for meme in group] == ["clear", "old", "new", "small"]


def test_two_clients_tags_merge_and_an_outdated_edit_saves_nothing(client, sticker_ids):
    path = f"/v1/memes/{sticker_ids['crying']}"
    client.patch(path, json={"add_tags": ["Sad", "old"]})
    assert client.patch(path, json={"add_tags": ["tears"], "remove_tags": ["OLD"]}).json()["tags"] == ["sad", "tears"]
    outdated = client.patch(path, json={"title": "lost", "tags": ["mine"], "expected": {"tags": []}})
    assert (outdated.status_code, "sad,tears" in outdated.json()["detail"]) == (409, True)
    assert client.patch(
        path, json={"text": "boo", "expected": {"title": "crying", "tags": ["sad", "tears"]}}
    ).is_success


def test_undo_does_not_erase_a_label_given_since(client, sticker_ids):
    path = f"/v1/memes/{sticker_ids['crying']}"
    label = {"label": "meme", "expected": {"labelled": False}}
    assert [client.patch(path, json=label).status_code for _ in range(2)] == [200, 409]
    assert "did you mean sticker?" in client.patch(path, json={"label": "stiker"}).json()["warning"]
    assert client.patch(path, json={"label": None, "expected": {"label": "meme"}}).status_code == 409
    assert client.get(path).json()["label"] == "stiker"


def test_many_are_changed_removed_and_restored_at_once(client, sticker_ids):
    some = [sticker_ids["crying"], sticker_ids["happy cat"]]

    def change(**body):
        return client.patch("/v1/memes", json={"ids": [*some, "unknown"], **body})

    client.patch(f"/v1/memes/{some[0]}", json={"tags": "best"})
    assert change(add_tags=["best"]).json()["ids"] == some[1:]
    change(collection="favourites", label="sticker", removed=True)
    removed = client.get("/v1/memes?removed=true&collection=favourites&label=sticker&tag=best").json()["results"]
    assert [(meme["removed"], client.get(meme["url"]).status_code) for meme in removed] == [(True, 200)] * 2
    assert [client.get(f"/v1/memes/{some[0]}{more}").status_code for more in ("", "?removed=true")] == [404, 200]
    assert sorted(change(removed=False).json()["ids"]) == sorted(some)
    assert client.get("/v1/library").json()["total"] == 8


def test_a_change_to_many_that_fails_for_one_changes_none(client, small_library, sticker_ids):
    every = list(sticker_ids.values())
    small_library.correct(every[-1], tags="x" * 29_999)
    assert client.patch("/v1/memes", json={"ids": every, "add_tags": ["more"]}).status_code == 422
    assert client.get("/v1/memes?tag=more").json()["total"] == 0


@pytest.mark.parametrize(
    ("tags", "detail"),
    [
        ([str(n) for n in range(101)], "tags: has 101 items, and may have at most 100"),
        (["x" * 256], "tags.0: String should have at most 255 characters"),
        ("x" * 10_001, "tags: String should have at most 10000 characters"),
        (7, "tags: Input should be a valid list"),
    ],
    ids=range(4),
)
def test_a_fault_in_tags_is_named_in_the_requests_own_terms(client, sticker_ids, tags, detail):
    assert client.patch(f"/v1/memes/{sticker_ids['crying']}", json={"tags": tags}).json() == {"detail": detail}


def test_an_upload_keeps_each_of_its_files_and_says_which_were_new(client, sticker_ids):
    client.delete(f"/v1/memes/{sticker_ids['crying']}")
    unwanted = client.post("/v1/memes", files={"file": draw("crying.png")}).json()
    assert (unwanted["outcome"], unwanted["removed"]) == ("removed", True)
    files = [("a.png", draw("a")), ("b.png", draw("a")), ("notes.txt", b"hello"), ("c.png", draw("crying.png"))]
    answer = client.post("/v1/memes", files=[("file", file) for file in files], data={"restore": "true"}).json()
    assert [meme["outcome"] for meme in answer["results"]] == ["new", "known", "restored"]
    assert [skipped["file_name"] for skipped in answer["skipped"]] == ["notes.txt"]
    assert client.post("/v1/search/image", files=[("file", file) for file in files[:2]]).status_code == 422


def test_an_uploaded_pack_gives_its_name_and_emoji(client):
    stickers = [{"image_file": "01.webp", "emojis": ["😂"]}, {"image_file": "02.webp", "emojis": ["👋", "🙂"]}]
    notes = {
        "sticker_packs": [{"identifier": "1", "name": "Cups", "tray_image_file": "tray.png", "stickers": stickers}]
    }
    with zipfile.ZipFile(pack := io.BytesIO(), "w") as archive:
        archive.writestr("contents.json", json.dumps(notes))
        for name in ("1/01.webp", "1/02.webp", "1/tray.png"):
            archive.writestr(name, draw(name))
    kept = client.post("/v1/memes", files={"file": ("download.zip", pack.getvalue())}).json()["results"]
    assert [(meme["collection"], meme["tags"]) for meme in kept] == [("Cups", ["😂"]), ("Cups", ["👋", "🙂"])]
    cut = client.post("/v1/memes", files={"file": ("download.zip", pack.getvalue()[:500])})
    assert (cut.status_code, "download.zip" in cut.json()["detail"]) == (422, True)


def test_media_are_converted_resized_and_named_for_download(client):
    meme = client.post("/v1/memes", files={"file": ("紧张.gif", (FOLDER / "meme_set/nervous.gif").read_bytes())}).json()
    assert meme["animated"]
    for query, format, moves in [
        ("format=WebP&side=32", "WEBP", True),
        ("format=png&side=32&still=true", "PNG", False),
    ]:
        answer = client.get(f"{meme['url']}?{query}")
        image = Image.open(io.BytesIO(answer.content))
        assert (image.format, max(image.size), image.is_animated) == (format, 32, moves)
        assert answer.headers["content-type"] == f"image/{format.lower()}"
    assert client.get(f"{meme['url']}?format=&side=").headers["content-type"] == "image/gif"
    assert [client.get(f"{meme['url']}?{wrong}").status_code for wrong in ("format=svg", "side=99999")] == [422, 422]
    saved = client.get(f"{meme['url']}?download=true").headers["content-disposition"]
    assert saved == "attachment; filename*=utf-8''%E7%B4%A7%E5%BC%A0.gif"


def test_another_picture_is_not_served_under_an_id(client, sticker_ids, sticker_folder):
    (sticker_folder / "crying.png").write_bytes(draw("crying.png", format="JPEG"))
    assert client.get(f"/media/{sticker_ids['crying']}").headers["content-type"] == "image/jpeg"
    (sticker_folder / "crying.png").write_bytes(draw("another"))
    assert client.get(f"/media/{sticker_ids['crying']}").status_code == 404


def test_a_zip_holds_every_file_under_a_name_of_its_own(client, sticker_ids, sticker_folder):
    namesake = client.post("/v1/memes", files={"file": ("Crying.png", draw("namesake"))}).json()["id"]
    (sticker_folder / "DSC01234.png").unlink()
    wanted = [sticker_ids["crying"], namesake, sticker_ids["DSC01234"]]
    with zipfile.ZipFile(io.BytesIO(client.post("/v1/memes/zip", data={"ids": ",".join(wanted)}).content)) as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == {
            "crying.png": draw("crying.png"),
            "Crying (2).png": draw("namesake"),
            "missing.txt": b"DSC01234.png\n",
        }
    assert client.post("/v1/memes/zip", data={"ids": "unknown"}).status_code == 404


def test_writes_that_wait_for_another_program_hold_up_no_reading(client, small_library, sticker_ids):
    first, second, *_ = sticker_ids.values()
    with ThreadPoolExecutor(3) as pool, closing(sqlite3.connect(small_library.path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        writes = [
            pool.submit(client.patch, f"/v1/memes/{first}", json={"tags": "late"}),
            pool.submit(client.delete, f"/v1/memes/{second}"),
            pool.submit(client.post, "/v1/memes", files={"file": draw(0)}),
        ]
        time.sleep(0.3)
        for path in (f"/media/{first}", "/v1/search?q=cat", "/v1/memes"):
            assert client.get(path, timeout=20).is_success
        assert not any(write.done() for write in writes)
    assert [write.result().status_code for write in writes] == [200, 204, 201]


def test_changes_are_undone_in_turn_and_exactly_but_not_over_someone_elses(client, sticker_ids):
    some = [sticker_ids["crying"], sticker_ids["happy cat"]]

    def now():
        return [client.get(f"/v1/memes/{id}?removed=true").json() for id in some]

    states, tokens = [], []
    for change in ({"collection": "a", "label": "meme"}, {"collection": "b", "add_tags": "x"}, {"removed": True}):
        states.append(now())
        tokens.append(client.patch("/v1/memes", json={"ids": some, **change}).json()["undo"])
    assert client.patch("/v1/memes", json={"ids": some, "removed": True}).json()["undo"] is None
    for token, state in zip(tokens[::-1], states[::-1], strict=True):
        assert (sorted(client.post("/v1/undo", json={"undo": token}).json()["ids"]), now()) == (sorted(some), state)
    assert client.post("/v1/undo", json={"undo": tokens[0]}).status_code == 404

    token = client.patch("/v1/memes", json={"ids": some, "title": "mine"}).json()["undo"]
    client.patch(f"/v1/memes/{some[0]}", json={"title": "theirs"})
    assert client.post("/v1/undo", json={"undo": token}).json() == {"ids": some[1:], "skipped": some[:1]}
    assert [meme["title"] for meme in now()] == ["theirs", "happy cat"]


def test_a_merge_passes_details_and_learning_on_and_can_be_undone(client, sticker_ids):
    kept, talk = sticker_ids["DSC01234"], {"messages": [{"role": "user", "content": "friday"}]}
    copy = client.post("/v1/memes", files={"file": draw("DSC01234.png", format="JPEG")}, data={"tags": "x"}).json()[
        "id"
    ]
    client.post("/v1/feedback", json=talk | {"meme": copy})
    merged = client.post("/v1/memes/merge", json={"groups": [{"keep": kept, "others": [copy]}]}).json()
    best = client.post("/v1/suggest", json=talk).json()["results"][0]
    assert (merged["ids"], best["id"], best["tags"]) == ([copy], kept, ["x"])
    client.post("/v1/undo", json={"undo": merged["undo"]})
    assert [client.get(f"/v1/memes/{id}").json()["tags"] for id in (kept, copy)] == [[], ["x"]]


def test_paging_by_id_and_searching_go_past_removals(client, sticker_ids):
    every = client.get("/v1/memes/ids?order=newest").json()["ids"]
    client.delete(f"/v1/memes/{sticker_ids['crying']}")
    assert ids(client.get("/v1/memes", params={"id": every})) == [id for id in every if id != sticker_ids["crying"]]
    assert ids(client.get("/v1/search?q=crying&removed=true")) == [sticker_ids["crying"]]


def test_two_labellers_are_given_different_images(client):
    ann, bob, again = (ids(client.get(f"/v1/doubtful?k=3&labeller={name}")) for name in ("ann", "bob", "ann"))
    assert (len({*ann, *bob}), again) == (6, ann)


def test_acts_and_content_ratings_are_corrected_and_filtered(client, sticker_ids):
    path = f"/v1/memes/{sticker_ids['crying']}"
    computed = client.get(path).json()
    client.patch(path, json={"acts": ["Threat"], "content_rating": "lewd"})
    assert ids(client.get("/v1/memes?act=threat&content_rating=lewd&content_rating=rude")) == [computed["id"]]
    assert [client.patch(path, json={name: "x"}).status_code for name in ("acts", "content_rating")] == [422, 422]
    conflict = client.patch(path, json={"title": "x", "expected": {"content_rating": "clean"}})
    assert (conflict.status_code, conflict.json()["current"]["acts"]) == (409, ["threat"])
    client.patch(path, json={"acts": None, "content_rating": None})
    assert client.get(path).json() == computed


def test_a_pack_within_a_pack_is_named(client):
    pack = zipped({"a.png": draw("a"), "more/Dogs.zip": zipped({"b.png": draw("b")})})
    [skipped] = client.post("/v1/memes", files={"file": ("All.zip", pack)}).json()["skipped"]
    assert (skipped["file_name"], "within All.zip" in skipped["detail"]) == ("Dogs.zip", True)


@pytest.mark.parametrize("writer", ["tempfile.SpooledTemporaryFile.rollover", "zipfile.ZipFile.extractall"])
def test_a_full_disk_is_not_blamed_on_a_large_upload_or_a_pack(client, monkeypatch, writer):
    def fail(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    pack = zipped({"a.bmp": draw("a"), "filler.txt": random.Random(0).randbytes(1 << 21)})
    monkeypatch.setattr(writer, fail)
    answer = client.post("/v1/memes", files={"file": ("a.zip", pack)})
    assert (answer.status_code, "No space left" in answer.json()["detail"]) == (503, True)


def test_messages_name_no_id_and_no_file(client):
    for answer in (client.get("/v1/memes/0123abcd"), client.get("/media/0123abcd")):
        assert answer.json() == {"detail": "the library has no such meme; it may have been removed"}
