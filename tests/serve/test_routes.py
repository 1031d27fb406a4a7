import io
import json
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image

from plato2 import Chat, Turn, UserError
from plato2.chat import Response
from plato2.sample import FOLDER
from tests.fixtures.library import draw

NIGHT = [{"role": "user", "content": "good night"}]


@pytest.fixture
def client(serve):
    return serve()


def titles(response):
    return [meme["title"] for meme in response.json()["results"]]


def test_search_finds_by_words_and_by_image_within_filters(client):
    [best] = client.get("/v1/search", params={"q": "puppy", "k": 1, "collection": ""}).json()["results"]
    assert (best["title"], best["text"], best["url"]) == ("sleepy dog", "good night", f"/media/{best['id']}")
    assert sorted(titles(client.get("/v1/search", params={"q": "puppy", "collection": "chinese"}))) == ["", "谢谢"]
    smaller = draw("crying.png", size=(60, 60), format="JPEG")
    assert titles(client.post("/v1/search/image?k=1", files={"file": smaller})) == ["crying"]


def test_browsing_goes_by_pages(client, sticker_ids):
    pages = [client.get("/v1/memes", params={"k": 3, "offset": offset}).json() for offset in (0, 3, 6)]
    assert [meme["id"] for page in pages for meme in page["results"]] == list(sticker_ids.values())
    assert client.get("/v1/memes?collection=animals&k=1").json()["total"] == 3
    assert client.get("/v1/library").json()["facets"]["collection"] == {"animals": 3, "chinese": 2, "spanish": 1}


def test_a_suggestion_is_that_of_python_for_messages_as_openai_shapes_them(client, small_library, sticker_ids):
    parts = [{"type": "image_url", "image_url": {"url": "data:,"}}, {"type": "text", "text": "good night \ud83d"}]
    messages = [
        {"role": "system", "content": "happy cat " * 2000},
        {"role": "assistant", "content": None, "tool_calls": [], "meme": sticker_ids["crying"]},
        {"role": "assistant", "content": "hi", "meme": "removed long ago"},
        {"role": "User", "content": parts},
        {"role": "tool", "content": "happy cat"},
    ]
    body = json.dumps({"messages": messages, "k": 8, "exclude": [sticker_ids["谢谢"]]})
    answer = client.post("/v1/suggest", content=body, headers={"Content-Type": "application/json"}).json()
    expected = Chat(small_library).respond(
        [
            Turn("assistant", "", small_library.get(sticker_ids["crying"])),
            Turn("assistant", "hi"),
            Turn("user", "good night"),
        ],
        top_k=8,
        exclude=[sticker_ids["谢谢"]],
    )
    assert (answer["send"], answer["reason"], answer["emotion"]) == (expected.send, expected.reason, None)
    assert [(one["id"], one["score"]) for one in answer["results"]] == [
        (hit.meme.id, hit.score) for hit in expected.results
    ]
    assert len(answer["results"]) == 6


def test_a_route_names_the_option_for_its_model_and_works_with_it(serve, small_library):
    bare, image = serve(), {"file": draw(0)}
    assert "--responder" in bare.post("/v1/chat", json={"messages": NIGHT}).json()["detail"]
    assert "--recognizer" in bare.post("/v1/recognize", files=image).json()["detail"]
    responder = SimpleNamespace(reply=lambda batch: ["so glad today"])
    recognizer = SimpleNamespace(recognize=lambda image: SimpleNamespace(label="meme", scores={"meme": 1.0}))
    full = serve(Chat(small_library, responder=responder), recognizer=recognizer)
    answer = full.post("/v1/chat", json={"messages": NIGHT})
    assert (answer.json()["reply"], titles(answer)[0]) == ("so glad today", "happy cat")
    assert titles(full.post("/v1/suggest", json={"messages": NIGHT}))[0] == "sleepy dog"
    assert full.post("/v1/recognize", files=image).json() == {"label": "meme", "scores": {"meme": 1.0}}


def test_a_meme_is_added_corrected_and_removed(client, small_library):
    content = draw("new", "see you soon")
    added = client.post("/v1/memes", files={"file": ("../../waving.png", content)}, data={"tags": "Bye, hand"})
    [meme] = added.json()["results"]
    assert added.json() == meme | {"results": [meme], "skipped": [], "warning": None}
    assert meme.pop("outcome") == "new"
    assert (added.status_code, meme["title"], meme["text"], meme["tags"]) == (
        201,
        "waving",
        "see you soon",
        ["bye", "hand"],
    )
    assert Path(small_library.get(meme["id"]).image).parent.name == "library.db.uploads"
    assert client.post("/v1/memes", files={"file": content}).json()["id"] == meme["id"]

    path = f"/v1/memes/{meme['id']}"
    client.patch(path, json={"title": "farewell", "text": "wrong", "tags": ["x"], "label": "Sticker"})
    client.patch(path, json={"text": None})
    assert client.get(path).json() == meme | {"title": "farewell", "tags": ["x"], "label": "sticker", "labelled": True}
    assert titles(client.get("/v1/search?q=farewell&k=1")) == ["farewell"]
    assert "farewell" not in titles(client.get("/v1/doubtful"))

    assert client.delete(path).status_code == 204
    assert [client.get(path).status_code, client.get(meme["url"]).status_code, client.delete(path).status_code] == [
        404
    ] * 3


def test_removal_leaves_the_original_file(client, sticker_ids, sticker_folder):
    assert client.delete(f"/v1/memes/{sticker_ids['crying']}").status_code == 204
    assert (sticker_folder / "crying.png").read_bytes() == draw("crying.png")


def test_media_are_the_original_bytes_under_the_type_of_their_content(client):
    animation = (FOLDER / "meme_set" / "nervous.gif").read_bytes()
    upload = {"file": ("page.html", animation, "text/html")}
    meme = client.post("/v1/memes", files=upload, data={"title": 'a"\r\nX-Title: 猫'}).json()
    got, head = client.get(meme["url"]), client.head(meme["url"])
    assert (got.content, head.content, head.headers["content-length"]) == (animation, b"", str(len(animation)))
    assert (got.headers["content-type"], got.headers["x-content-type-options"]) == ("image/gif", "nosniff")
    assert got.headers["content-disposition"] == f'inline; filename="{meme["id"]}.gif"'


def test_media_are_served_by_id_only_and_only_while_they_are_images(client, sticker_ids, sticker_folder):
    (sticker_folder / "crying.png").write_text("<p>no longer an image</p>")
    (sticker_folder / "DSC01234.png").unlink()
    for name in (sticker_ids["crying"], sticker_ids["DSC01234"], "crying.png", "..%2Flibrary.db", "%00"):
        assert client.get(f"/media/{name}").status_code == 404


def test_bad_requests_get_one_line_that_names_the_fault(client, sticker_ids):
    wide = io.BytesIO()
    Image.new("1", (8000, 8000)).save(wide, "PNG")
    meme, as_json = f"/v1/memes/{sticker_ids['crying']}", {"Content-Type": "application/json"}

    def suggest(**changes):
        return client.post("/v1/suggest", content=json.dumps({"messages": NIGHT} | changes), headers=as_json)

    for response, words in [
        (client.get("/v1/search"), "q: Field required"),
        (client.get("/v1/search?q=+"), "q: must not be blank"),
        (client.get("/v1/search?q=a&k=501"), "k: Input should be less than or equal to 500"),
        (client.get("/v1/memes?since=yesterday"), 'since: "yesterday" is not a date'),
        (suggest(messages=[]), "needs a message"),
        (suggest(messages=NIGHT * 501), "at most 500"),
        (suggest(messages=[{"role": "robot"}]), "messages.0.role"),
        (suggest(messages=[{"role": "user", "content": {"text": "hi"}}]), "messages.0.content"),
        (suggest(messages=[{"role": "user", "content": "a" * 10_001}]), "limit of 10,000"),
        (suggest(send_rate=float("nan")), "send_rate"),
        (suggest(exclude=["a"] * 1001), "at most 1000"),
        (client.post("/v1/suggest", content="{", headers=as_json), "not valid JSON: Expecting property name"),
        (client.post("/v1/suggest", data={"messages": "hi"}), "Content-Type: application/json"),
        (client.patch(meme, json={"titel": "a"}), "titel"),
        (client.patch(meme, content='{"\\ud83d": 1}', headers=as_json), ""),
        (client.post("/v1/memes", files={"image": draw(0)}), "image: is not a field"),
        (client.post("/v1/memes", files={"file": b"<svg/>"}), "file: damaged, or not one of JPEG"),
        (client.post("/v1/search/image", files={"file": draw(0)[:300]}), "file: damaged or cut short"),
        (client.post("/v1/memes", files={"file": wide.getvalue()}), "limit of 50,000,000"),
    ]:
        assert response.status_code == 422, words
        assert words in response.json()["detail"]
    assert client.post("/v1/suggest", content="[" * 100_000, headers=as_json).status_code in (400, 422)


def test_a_fault_of_the_machine_is_a_503_that_names_it(client, small_library, monkeypatch):
    def fail(*_, **__):
        raise UserError("database or disk is full")

    monkeypatch.setattr(small_library, "upload", fail)
    response = client.post("/v1/memes", files={"file": draw(0)})
    assert (response.status_code, response.json()) == (503, {"detail": "database or disk is full"})


def test_a_busy_model_blocks_nothing_else_and_too_long_a_queue_is_turned_away(serve, small_library, monkeypatch):
    monkeypatch.setattr("plato2.serve.work_queue.MAX_WAITING", 2)
    release = threading.Event()
    client = serve(
        Chat(small_library, responder=SimpleNamespace(reply=lambda _: release.wait(30) and ["hi"]), send_rate=1)
    )
    with ThreadPoolExecutor(3) as pool:
        asked = [pool.submit(client.post, "/v1/chat", json={"messages": NIGHT}) for _ in range(3)]
        refused = next(as_completed(asked)).result()
        others = [
            client.get("/health"),
            client.get("/v1/search?q=cat"),
            client.post("/v1/memes", files={"file": draw(0)}),
        ]
        assert sum(future.done() for future in asked) == 1
        release.set()
    assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
    assert all(response.is_success for response in others)
    assert sorted(future.result().status_code for future in asked) == [200, 200, 503]


def test_openapi_lists_the_routes_that_the_manual_does(client):
    manual = (Path(__file__).parents[2] / "docs" / "server.md").read_text(encoding="utf-8")
    paths = client.get("/openapi.json").json()["paths"]
    assert len(paths) == 24
    assert [path for path in paths if f" {path}`" not in manual] == []
    assert client.get("/docs").is_success


def test_roles_thoughts_parts_and_long_messages_reach_the_chat_as_speech(serve, small_library, monkeypatch):
    chat, heard = Chat(small_library), []
    monkeypatch.setattr(chat, "suggest", lambda turns, **_: heard.extend(turns) or Response(False, "none", []))
    thought = "<think>" + "her mother died? " * 1000 + "</think>"
    messages = [
        {"role": "user", "name": "assistant", "content": "a" * 20_000},
        {"role": "user", "parts": [{"type": "text", "text": "<think>so</think>"}, {"type": "file", "url": "x"}]},
        {"role": "model", "parts": [{"functionCall": {"name": "look"}}]},
        {"role": "model", "parts": [{"text": "hm", "thought": True}, {"text": "one"}, "two"]},
        {"role": "assistant", "content": "the template opened it</think>three<think>cut off"},
        {"role": "assistant", "name": "Robo", "content": f"{thought}\n\nfour"},
    ]
    serve(chat).post("/v1/suggest", json={"messages": messages}).raise_for_status()
    assert [(turn.speaker, turn.text) for turn in heard] == [
        ("user: assistant", "a" * 10_000),
        ("user", "<think>so</think>"),
        *(("assistant", text) for text in ("one two", "three", "four")),
    ]


def test_a_name_changes_no_suggestion(client):
    def results(role, **name):
        return client.post("/v1/suggest", json={"messages": [{"role": role, "content": "thanks", **name}]}).json()[
            "results"
        ]

    assert results("user") == results("user", name="Ann") == results("user", name="assistant")
    assert results("user") != results("assistant") == results("assistant", name="user")


def test_the_answer_says_when_no_rating_could_change_it(client):
    def teachable(text, **more):
        return client.post("/v1/suggest", json={"messages": [{"role": "user", "content": text}], **more}).json()[
            "teachable"
        ]

    assert [teachable("good night"), teachable("good night", send_rate=0)] == [True, False]
    assert not teachable("my mother died this morning")


def test_metrics_count_calls_and_outcomes_and_hold_no_text(client, sticker_ids):
    client.post("/v1/suggest", json={"messages": NIGHT, "send_rate": 0, "chat": "family"})
    for path in (f"/media/{sticker_ids['crying']}", "/v1/chats/family", "/family"):
        client.get(path)
    page = client.get("/metrics").text
    for line in (
        'plato2_suggestions_total{outcome="the send rate is 0"} 1.0',
        'plato2_requests_total{route="/media/{id}",status="200"} 1.0',
        'plato2_requests_total{route="other",status="404"} 1.0',
        'plato2_request_seconds_count{route="/v1/suggest"} 1.0',
    ):
        assert line in page.splitlines()
    assert [word for word in ("night", "family", sticker_ids["crying"]) if word in page] == []


def test_the_server_answers_while_the_models_for_uploads_load(serve, small_library, monkeypatch):
    loading, release = threading.Event(), threading.Event()
    monkeypatch.setattr(small_library, "prepare_uploads", lambda: loading.set() or release.wait(30))
    client = serve(prepare_uploads=True)
    assert (client.post("/v1/suggest", json={"messages": NIGHT}).is_success, loading.wait(10)) == (True, True)
    release.set()
