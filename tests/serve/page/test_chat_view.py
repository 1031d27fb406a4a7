"""Trying the chat as a bot's builder would."""

import json
import os
import shutil
import subprocess
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from plato2 import Chat
from tests.fixtures.page import Held, button, say


def sent(page, path, act):
    """The body of the request that `act` causes, which the server must accept."""
    with page.expect_response(f"**/v1/{path}") as answered:
        act()
    assert answered.value.ok
    expect(page.locator("#log [aria-busy=true]")).to_have_count(0)
    return answered.value.request.post_data_json


def test_on_a_phone_an_answer_has_reply_meme_runners_up_and_emotion_or_a_reason(visit, small_library):
    responder = SimpleNamespace(reply=lambda batch: ["good night"])
    emotion = SimpleNamespace(classify=lambda turns, top_k: [SimpleNamespace(name="drowsy")])
    page = visit(Chat(small_library, None, responder, emotion, send_rate=1), at="#chat", width=360)
    expect(page.locator("#rate-shown")).to_have_text("100%")
    say(page, "I am off to bed " + "z" * 200)
    expect(page.locator(".chosen img")).to_have_attribute("alt", "sleepy dog")
    expect(page.locator(".answer .bubble, .emotion")).to_have_text(["good night", "drowsy"])
    expect(page.locator(".runners-up img")).to_have_count(4)
    page.get_by_label("Send rate").fill("0")
    say(page, "bye")
    expect(page.locator(".answer").last).to_contain_text("Nothing sent: the send rate is 0.")
    expect(page.locator("#rate-reached")).to_have_text("Sent 1 of 2 (50%)")
    page.get_by_text("Why this one?").click()
    assert page.evaluate(
        "[...document.querySelectorAll('body, section, #log')].every(e => e.scrollWidth <= e.clientWidth)"
    )
    page.locator(".chosen").click()
    expect(page.locator("#viewer-title")).to_have_text("sleepy dog")


def test_either_speaker_or_an_intent_is_asked_for_and_ratings_teach(visit, sticker_ids):
    page = visit(at="#chat")
    page.get_by_label("Send rate").fill("1")
    page.get_by_label("Bot").check()
    page.reload()
    turn = {"role": "assistant", "content": "good night"}
    assert sent(page, "suggest", lambda: say(page, "good night")) == {"messages": [turn], "send_rate": 1}

    rating = sent(page, "feedback", button(page, "It does not suit").click)
    assert rating == {"messages": [turn], "meme": sticker_ids["sleepy dog"], "rating": -1}
    expect(button(page, "It does not suit")).to_have_attribute("aria-pressed", "true")
    picked = sent(page, "feedback", page.locator(".runners-up button").first.click)
    assert picked["rating"] == 1 and picked["meme"] in page.locator(".chosen img").get_attribute("src")

    page.get_by_label("Intent").check()
    asked = sent(page, "suggest", lambda: say(page, "谢谢老板"))
    assert (asked["intent"], asked["messages"]) == ("谢谢老板", [turn | {"meme": picked["meme"]}])
    button(page, "New chat").click()
    assert sent(page, "suggest", lambda: say(page, "谢谢老板"))["messages"] == []
    expect(page.locator(".verdict strong")).to_have_text("谢谢")


def test_where_no_rating_could_get_a_meme_sent_there_is_none_to_pick(visit, small_library):
    page = visit(Chat(small_library, send_rate=0), at="#chat", locale="zh-CN")
    say(page, "晚安")
    expect(page.locator(".choice")).to_have_text("未发送：发送率为 0。")
    expect(page.locator(".choice button")).to_have_count(0)


def test_only_the_last_pick_keeps_its_rating_and_a_rating_can_be_withdrawn(visit, small_library):
    page = visit(Chat(small_library, send_rate=1), at="#chat")
    held = {}

    def note(request):
        if request.url.endswith("/v1/feedback"):
            held[request.post_data_json["meme"]] = request.post_data_json["rating"]

    def row():
        return [image.get_attribute("src") for image in page.locator(".runners-up img").all()]

    page.on("request", note)
    sent(page, "suggest", lambda: say(page, "good night"))
    before, runners_up = row(), page.locator(".runners-up button")
    runners_up.nth(0).dblclick()
    expect(runners_up.nth(0)).to_have_attribute("aria-pressed", "true")
    page.reload()
    runners_up.nth(1).click()
    expect(runners_up.nth(1)).to_have_attribute("aria-pressed", "true")
    assert row() == before and [(id in before[0], rating) for id, rating in held.items()] == [(True, 0), (False, 1)]
    button(page, "It suits").click()
    expect(page.locator(".notice")).to_contain_text("Withdrew the rating")
    assert list(held.values()) == [0, 0]


def test_no_message_is_lost_to_a_slow_answer_a_failure_or_a_reload(visit, small_library):
    page = visit(Chat(small_library, send_rate=1), at="#chat")
    slow = Held(page, "**/v1/suggest", "POST")
    say(page, "first")
    slow.wait()
    say(page, "second")
    page.locator("#message").fill("half typed")
    slow.routes.pop().abort()
    slow.release()
    expect(page.locator(".answer details")).to_have_count(1)
    page.reload()
    expect(page.locator("#log > .bubble")).to_have_text(["first", "second"])
    expect(page.locator("#message")).to_have_value("half typed")
    messages = sent(page, "suggest", button(page, "Try again").click)["messages"]
    assert [message["content"] for message in messages if message["role"] == "user"] == ["second", "first"]
    expect(page.locator("#log > .bubble")).to_have_text(["second", "first"])


def test_the_whole_conversation_is_sent_as_the_users_and_rude_memes_only_if_allowed(visit):
    page = visit(at="#chat")
    for number in range(42):
        say(page, f"message {number}")
    expect(page.locator(".answer details")).to_have_count(42)
    page.get_by_text("More settings").click()
    page.locator("#allowed").get_by_label("Allow rude stickers").check()
    asked = sent(page, "suggest", lambda: say(page, "bye"))
    assert (asked["messages"][0], asked["allow"]) == ({"role": "user", "content": "message 0"}, ["rude"])


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_copied_curl_request_gives_the_scores_shown_and_runs_nothing_else(visit, tmp_path):
    page = visit(at="#chat", token="correct-horse", permissions=["clipboard-read", "clipboard-write"])
    say(page, "it's '; touch ran; '$(touch ran) `touch ran` \\ \"晚安\" good night!")
    page.locator(".answer summary").click()
    button(page, "Copy as curl").click()
    expect(page.locator(".notice")).to_have_text("Copied")
    command = page.evaluate("navigator.clipboard.readText()")
    environment = {"PLATO2_TOKEN": "correct-horse", "PATH": os.environ["PATH"]}
    output = subprocess.run(command, shell=True, cwd=tmp_path, env=environment, capture_output=True, check=True).stdout
    results = json.loads(output)["results"]
    shown = [float(score) for score in page.locator(".answer tfoot td").all_inner_texts()]
    assert shown == pytest.approx([result["score"] for result in results], abs=0.006)
    expect(page.locator(".answer tbody tr")).to_have_count(len({name for one in results for name in one["signals"]}))
    assert not (tmp_path / "ran").exists()
