"""What the owner of a bot does: approving what chats collect, and looking after each chat."""

import re
import zipfile

from playwright.sync_api import expect

from tests.fixtures.library import draw
from tests.fixtures.page import MARKUP, answering, button

GROUP = f"a/b?c {MARKUP}"


def press_for(page, entry, key):
    expect(page.locator("#collected img")).to_have_attribute("src", re.compile(entry.id))
    expect(button(page, "A Approve")).to_be_enabled()
    page.keyboard.press(key)


def test_collected_stickers_are_rated_approved_and_rejected_by_key(visit, small_library):
    wave, insult, photo = (
        small_library.add(draw(name), f"{name}.png", chat=GROUP, content_rating=rating)
        for name, rating in (("wave", "clean"), ("insult", "clean"), ("photo", "lewd"))
    )
    page = visit()
    page.get_by_role("link", name="Approve 3").click()
    expect(page.locator("#collected figcaption")).to_contain_text(f"from the chat “{GROUP}”")
    press_for(page, wave, "a")
    press_for(page, insult, "2")
    expect(page.locator("#collected mark")).to_have_text("Rude")
    press_for(page, insult, "a")
    expect(page.locator("#collected mark")).to_have_text("Lewd")
    press_for(page, photo, "a")
    expect(page.get_by_text("Nothing to approve")).to_be_visible()
    page.keyboard.press("u")
    expect(page.locator("#approve-count")).to_have_text("1 sticker to approve")
    press_for(page, photo, "r")
    expect(page.get_by_text("Nothing to approve")).to_be_visible()
    held = [small_library.get(entry.id, removed_too=True) for entry in (wave, insult, photo)]
    assert [(entry.approved, entry.content_rating, entry.removed) for entry in held] == [
        (True, "clean", False),
        (True, "rude", False),
        (False, "lewd", True),
    ]


def test_a_chat_is_set_up_rated_exported_and_erased_by_itself(visit, serve, small_library):
    server = serve()
    for chat in (GROUP, "other"):
        small_library.add(draw(chat), "collected.png", chat=chat)
        asked = {"messages": [{"role": "assistant", "content": "good night"}], "chat": chat, "send_rate": 1}
        assert server.post("/v1/suggest", json=asked).json()["send"]

    def stored(chat=GROUP):
        return next(each for each in server.get("/v1/chats").json()["results"] if each["id"] == chat)

    page = visit(url=str(server.base_url))
    page.get_by_role("link", name="Chats").click()
    page.locator("#chat-list a", has_text="a/b").click()
    expect(page.locator("#picks li")).to_contain_text("good night")
    for rating, counts in (("It suits", "1 suited, 0 did not"), ("It does not suit", "0 suited, 1 did not")):
        page.locator("#picks").get_by_label(rating).click()
        expect(page.locator("#chat-counts")).to_contain_text(counts)
    expect(page.locator("#picks").get_by_label("It does not suit")).to_be_focused()

    page.get_by_label("Percent of turns").fill("10")
    page.get_by_label("Barred tags").fill("Politics, work")
    page.locator("#chat-collections summary").click()
    page.locator("#chat-collections").get_by_label("animals").check()
    page.get_by_label("Content that it may get").select_option("Only clean")
    page.get_by_label("Switched off").check()
    expect(page.locator("#chat-list [aria-current]")).to_contain_text("Switched off")
    page.keyboard.press("ControlOrMeta+z")
    expect(page.get_by_label("Switched off")).not_to_be_checked()
    wanted = {"send_rate": 0.1, "exclude_tags": ["politics", "work"], "collections": ["animals"], "allow": []}
    assert stored()["settings"] == stored("other")["settings"] | wanted

    with page.expect_download() as download:
        page.get_by_role("link", name="Export").click()
    with zipfile.ZipFile(download.value.path()) as archive:
        assert any(b"good night" in archive.read(name) for name in archive.namelist())

    with answering(page, False):
        button(page, "Erase").click()
    assert stored()["counts"]["unapproved"] == 1
    with answering(page, True):
        button(page, "Erase").click()
    expect(page.locator("#chat-counts")).to_have_text("0 stored conversations · 0 suited, 0 did not")
    assert (stored()["counts"]["unapproved"], stored("other")["counts"]["unapproved"]) == (0, 1)
    assert page.locator("b, img[src=x]").count() == 0
