"""One server in many groups: what each teaches and collects stays there, and a bot's token can do no more."""

import io
import json
import zipfile
from contextlib import ExitStack
from urllib.parse import quote

import pytest

from plato2 import Chat, Library
from plato2.chat.gist import GistReader
from tests.fixtures.library import draw

OWNER, BOT = ({"Authorization": f"Bearer {token}"} for token in ("the-owners", "the-bots-own"))
TALK = ["morning all", "good night", "so glad today", "where is my dinner", "谢谢老板", "it is finally friday", "haha"]


def said(text):
    return [{"role": "user", "name": "Ann", "content": text}]


def suggest(client, chat, text="morning all", **more):
    answer = client.post("/v1/suggest", json={"messages": said(text), "chat": chat, "k": 50, **more})
    return answer.raise_for_status().json()


def listed(client, chat, text="morning all", **more):
    return [meme["id"] for meme in suggest(client, chat, text, **{"send_rate": 0, **more})["results"]]


def rate(client, chat, meme, rating=1, text="morning all"):
    return client.post("/v1/feedback", json={"messages": said(text), "chat": chat, "meme": meme, "rating": rating})


def collect(client, chat, caption, **fields):
    return client.post("/v1/memes", files={"file": draw(caption, caption)}, data={"chat": chat, **fields})


@pytest.fixture
def client(serve):
    client = serve(token="the-owners", bot_token="the-bots-own")
    client.headers.update(OWNER)
    return client


def test_a_hostile_group_changes_nothing_for_the_other_two(serve, small_library, sticker_ids, tmp_path):
    every = list(sticker_ids.values())

    def attack(client, step, text):
        assert collect(client, "hostile", f"{text} {step}").is_success
        assert collect(client, "hostile", "our own joke").is_success  # the same picture as the family's
        theirs = listed(client, "hostile", text)
        for id in (theirs[-1], theirs[-1], every[step % 8]):
            assert rate(client, "hostile", id, 1, text).is_success
        assert rate(client, "hostile", theirs[0], -1, text).is_success
        for busy in TALK[:3]:
            suggest(client, "hostile", f"{busy} {step}")
        client.patch("/v1/chats/hostile", json={"send_rate": step % 2}).raise_for_status()
        if step == 4:
            client.delete("/v1/chats/hostile").raise_for_status()

    def run(name, hostile):
        small_library.backup(tmp_path / name)
        library = stack.enter_context(Library.load(tmp_path / name))
        client, seen = serve(Chat(library), token="the-owners", bot_token="the-bots-own"), []
        client.headers.update(BOT)
        collect(client, "family", "our own joke").raise_for_status()
        for step, text in enumerate([*TALK, *TALK[:3]]):
            if hostile:
                attack(client, step, text)
            for chat in ("family", "work"):
                seen += [suggest(client, chat, text), suggest(client, chat, intent=f"{text}, good night, happy cat")]
                rate(client, chat, every[(step + len(chat)) % 8], 1 if step % 3 else -1, text).raise_for_status()
        return seen

    with ExitStack() as stack:
        alone, attacked = run("alone.db", False), run("attacked.db", True)
    assert {answer["send"] for answer in alone} == {True, False}
    for answer in alone:
        for result in answer["results"]:  # a sum over more rows may round its last digit differently
            result |= {name: pytest.approx(result[name], abs=1e-5) for name in ("score", "signals")}
    for got, expected in zip(attacked, alone, strict=True):
        assert got == expected


def test_a_lesson_stays_in_its_chat_until_the_owner_adopts_or_shares_it(client):
    *_, shared, taught = untaught = listed(client, "b")
    rate(client, "a", taught)
    assert (listed(client, "a")[0], listed(client, "b"), listed(client, None)) == (taught, untaught, untaught)
    client.post("/v1/chats/a/adopt").raise_for_status()
    assert [listed(client, chat)[0] for chat in ("a", "b", None)] == [taught] * 3
    client.patch("/v1/chats/a", json={"share": True})
    rate(client, "a", shared, text="haha")
    assert listed(client, "b", "haha")[0] == shared
    client.delete("/v1/chats/a")
    assert listed(client, "b") == untaught


def test_a_collected_sticker_stays_in_its_chat_until_it_is_approved(client):
    meme = collect(client, "a", "morning all", emoji="🌞").json()
    assert (meme["chat"], meme["approved"], meme["tags"], meme["content_rating"]) == ("a", False, ["🌞"], "clean")
    assert [meme["id"] in listed(client, chat) for chat in ("a", "b", None)] == [True, False, False]
    assert meme["id"] not in listed(client, "b", intent="morning all")
    assert rate(client, "b", meme["id"]).status_code == 404
    assert client.get("/v1/memes/ids?approved=false").json() == {"ids": [meme["id"]]}
    client.patch(f"/v1/memes/{meme['id']}", json={"approved": True})
    assert meme["id"] in listed(client, "b")


def test_a_chat_is_not_sent_what_it_was_just_sent_and_its_picks_can_be_rated(client):
    sent = [suggest(client, "a", "good night", send_rate=1) for _ in range(2)]
    first = sent[0]["results"][0]["id"]
    assert (sent[0]["send"], first in [meme["id"] for meme in sent[1]["results"]]) == (True, False)
    assert first in listed(client, "b")
    pick = client.get("/v1/chats/a/picks").json()["results"][-1]
    assert (pick["meme"]["id"], pick["messages"], pick["rating"]) == (first, said("good night"), 0)
    rate(client, "a", first, -1, "good night")
    assert client.get("/v1/chats/a/picks").json()["results"][-1]["rating"] == -1
    assert [first in listed(client, "a") for _ in range(20)] == [False] * 19 + [True]


def test_a_chats_settings_narrow_what_a_request_asks(client, sticker_ids):
    cat, dog, dinner = (sticker_ids[name] for name in ("happy cat", "sleepy dog", "IMG_0042"))
    client.patch(f"/v1/memes/{cat}", json={"content_rating": "rude"})
    client.patch(f"/v1/memes/{dog}", json={"tags": "beer"})

    def under(settings, **asked):
        client.patch("/v1/chats/a", json=settings).raise_for_status()
        return set(listed(client, "a", **asked))

    assert under({"collections": ["animals"]}) == {dog, dinner}
    assert under({}, allow=["rude"], collection=["animals", "chinese"]) == {cat, dog, dinner}
    assert under({"allow": ["rude"], "exclude_tags": ["Beer"]}) == {cat, dinner}
    assert under({"allow": [], "exclude_tags": None}, allow=["rude"]) == {dog, dinner}
    assert under({"off": True}) == set()
    client.patch("/v1/chats/a", json={"off": False, "send_rate": 0})
    assert [suggest(client, chat, "good night")["reason"] for chat in "ab"] == ["the send rate is 0", None]


def test_the_messages_of_a_chat_that_is_off_are_not_read(client, monkeypatch):
    client.patch("/v1/chats/a", json={"off": True})
    asked, read = [], GistReader.read
    monkeypatch.setattr(GistReader, "read", lambda self, texts: asked.extend(texts) or read(self, texts))
    for chat in "ab":
        suggest(client, chat, f"hello from {chat}")
    assert set(asked) == {"hello from b"}


def test_a_chat_is_counted_exported_and_erased_by_itself(client, small_library, sticker_ids):
    odd, crying = "qq/群 1%2F/picks", sticker_ids["crying"]
    path, untaught = f"/v1/chats/{quote(odd, safe='')}", listed(client, odd, "a secret")
    for chat, text in ((odd, "a secret"), (7, "no matter")):
        rate(client, chat, crying, text=text)
        private = collect(client, chat, f"photo, {text}").json()
    client.patch(path, json={"off": True})
    assert client.get(path).json()["counts"] == {"conversations": 1, "suited": 1, "unsuited": 0, "unapproved": 1}
    assert {chat["id"] for chat in client.get("/v1/chats").json()["results"]} == {odd, "7"}
    with zipfile.ZipFile(io.BytesIO(client.get(f"{path}/export").content)) as archive:
        [conversation] = map(json.loads, archive.read("conversations.jsonl").splitlines())
        assert conversation["messages"][0]["content"] == "a secret"
        assert sum(name.endswith(".png") for name in archive.namelist()) == 2

    assert client.delete(path).status_code == 204
    content, erased = small_library.path.read_bytes(), client.get(path).json()
    assert (b"a secret" in content, b"no matter" in content) == (False, True)
    assert (set(erased["counts"].values()), erased["settings"]["off"]) == ({0}, True)
    assert [file.stem for file in small_library.path.with_suffix(".db.uploads").iterdir()] == [private["id"]]
    client.patch(path, json={"off": None})
    assert (listed(client, odd, "a secret"), listed(client, "7", "no matter")[0]) == (untaught, crying)


def test_the_number_of_chats_and_of_their_stickers_is_limited(client, sticker_ids, monkeypatch):
    monkeypatch.setattr("plato2.library.store.feedback_queries.MAX_CHATS", 1)
    monkeypatch.setattr("plato2.serve.image_routes.MAX_COLLECTED", 1)
    assert [collect(client, "a", caption).status_code for caption in "xy"] == [201, 422]
    refused = [
        rate(client, "b", sticker_ids["crying"]),
        collect(client, "b", "x"),
        client.patch("/v1/chats/b", json={}),
    ]
    assert [(answer.status_code, "limit of 1 chats" in answer.text) for answer in refused] == [(422, True)] * 3
    client.delete("/v1/chats/a")
    assert rate(client, "b", sticker_ids["crying"]).is_success


def test_a_blank_or_misspelt_chat_is_never_taken_for_the_owner(client, sticker_ids):
    body = {"messages": said("hi"), "meme": sticker_ids["crying"]}
    for answer, words in [
        (client.post("/v1/feedback", json=body | {"chat_id": "a"}), "chat_id: is not a field"),
        (client.post("/v1/feedback?chat=a", json=body), "chat: this route takes nothing"),
        (client.post("/v1/feedback", json=body | {"chat": " "}), "chat: must not be blank"),
        (collect(client, "", "x"), "chat: must not be blank"),
        (client.post("/v1/suggest", json={"intent": "hi", "exclude_tag": "x"}), "did you mean exclude_tags?"),
        (client.post("/v1/suggest", json={"intent": "hi", "allow": ["rud"]}), "did you mean rude?"),
        (client.get("/v1/memes?aproved=false"), "did you mean approved?"),
        (client.patch("/v1/chats/a", json={"rate": 0}), "rate: is not a field"),
    ]:
        assert (answer.status_code, words in answer.json()["detail"]) == (422, True), answer.text


def test_the_bots_token_opens_only_its_own_routes(client):
    opened = set()
    for path, methods in client.get("/openapi.json").json()["paths"].items():
        for method in methods:
            if client.request(method, path.replace("{id}", "x"), headers=BOT).status_code != 403:
                opened.add(f"{method} {path}")
    assert opened == {
        *(f"post /v1/{name}" for name in ("suggest", "chat", "feedback", "memes")),
        *(f"{method} /v1/chats/{{id}}" for method in ("get", "patch", "delete")),
        *("get /media/{id}", "get /health"),
    }


def test_the_bots_token_cannot_speak_for_the_owner_through_a_field(client, sticker_ids):
    crying = sticker_ids["crying"]
    client.delete(f"/v1/memes/{crying}")
    client.headers.update(BOT)
    fields = {"restore": "true", "content_rating": "clean", "acts": "greet", "title": "x", "collection": "animals"}
    refused = [
        *(collect(client, "a", "x", **{name: value}) for name, value in fields.items()),
        *(client.patch("/v1/chats/a", json={name: None}) for name in ("allow", "share", "collections", "exclude_tags")),
        client.post("/v1/memes", files={"file": draw(0)}),
        rate(client, None, sticker_ids["happy cat"]),
        client.get(f"/media/{crying}?removed=true"),
    ]
    assert [answer.status_code for answer in refused] == [403] * len(refused)
    assert collect(client, "a", "x", approved="true").status_code == 422
    again = client.post("/v1/memes", files={"file": draw("crying.png")}, data={"chat": "a", "restore": "false"})
    assert (again.json()["outcome"], crying in listed(client, "a")) == ("removed", False)
