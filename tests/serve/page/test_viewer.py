"""One meme: using it, and correcting it."""

import re

from playwright.sync_api import expect

from tests.fixtures.library import draw
from tests.fixtures.page import MARKUP, Held, answering, button, card, drop, edit, reload_and_stay, say, titles

_COPIED_SIZE = """async () => {
    const [item] = await navigator.clipboard.read();
    const { width, height } = await createImageBitmap(await item.getType("image/png"));
    return [width, height];
}"""


def test_a_click_shows_a_meme_to_copy_and_download_even_a_tiff(visit, small_library):
    content = draw("scan", size=(60, 40), format="TIFF")
    scan = small_library.add(content, "old scan.tiff")
    page = visit(permissions=["clipboard-read", "clipboard-write"])
    card(page, "old scan").click()
    expect(page.locator("#facts")).to_contain_text(f"60 × 40 · {scan.file_name}")
    expect(page.locator("#large img")).not_to_have_js_property("naturalWidth", 0)
    button(page, "Copy").click()
    expect(page.locator("#viewer .notice")).to_have_text("Copied")
    assert page.evaluate(_COPIED_SIZE) == [60, 40]
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert (download.value.suggested_filename, download.value.path().read_bytes()) == (scan.file_name, content)

    similar = page.locator("#similar .small-card").first
    name = similar.get_attribute("aria-label")
    similar.click()
    page.reload()
    expect(page.locator("#viewer-title")).to_have_text(name)
    page.go_back()
    expect(page.locator("#viewer")).to_be_hidden()


def test_back_closes_the_editor_then_the_viewer_and_a_bookmark_opens_it(visit, sticker_ids):
    page = visit(width=360)
    edit(page, "sleepy dog")
    page.go_back()
    expect(button(page, "Edit")).to_be_focused()
    page.go_back()
    expect(card(page, "sleepy dog")).to_be_focused()

    page.keyboard.press("Home")
    page.keyboard.press("Enter")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#viewer-title")).to_have_text(titles(page).nth(1).inner_text())
    page.keyboard.press("Escape")
    expect(page.locator(".card").nth(1)).to_be_focused()

    bookmarked = visit(url=page.url.partition("#")[0], at=f"#gallery?open={sticker_ids['happy cat']}")
    expect(bookmarked.locator("#viewer-title")).to_have_text("happy cat")
    button(bookmarked, "Close").click()
    expect(bookmarked).to_have_url(re.compile("#gallery$"))


def test_a_correction_by_keyboard_is_kept_and_markup_stays_text(visit, small_library, sticker_ids):
    page = visit()
    card(page, "sleepy dog").press("Enter")
    button(page, "Edit").press("Enter")
    for text in (MARKUP, "good night", "a dog\nin bed", f"Night, {MARKUP}"):
        page.keyboard.press("ControlOrMeta+a")
        page.keyboard.insert_text(text)
        page.keyboard.press("Tab")
    for key in ("s", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(button(page, "Edit")).to_be_focused()
    expect(page.locator("#viewer-title")).to_have_text(MARKUP)
    page.keyboard.press("Escape")
    expect(page.locator(".card:focus strong")).to_have_text(MARKUP)
    saved = small_library.get(sticker_ids["sleepy dog"])
    assert (saved.title, saved.description, saved.label) == (MARKUP, "a dog\nin bed", "sticker")
    assert saved.tags == ("night", MARKUP.lower())

    small_library.correct(saved.id, content_rating="clean")  # a lone "b" is a swear word in Chinese
    page.get_by_label("Intent").check()
    say(page, f"good night {MARKUP}")
    expect(page.locator(".choice strong")).to_have_text(MARKUP)
    assert (page.locator("b, img[src=x]").count(), page.title()) == (0, "plato2")


def test_a_save_keeps_tags_given_elsewhere_and_asks_before_it_replaces_a_title(visit, small_library, sticker_ids):
    id = sticker_ids["sleepy dog"]
    small_library.correct(id, tags="old, kept")
    page = visit()
    edit(page, "sleepy dog")
    small_library.correct(id, tags="old, kept, theirs", title="their title")
    page.locator("#editor [name=tags]").fill("kept, mine")
    page.get_by_role("textbox", name="Title").fill("my title")
    button(page, "Save").click()
    expect(page.locator("#editor-error")).to_contain_text("changed elsewhere, to “their title”")
    assert small_library.get(id).title == "their title"
    button(page, "Save").click()
    expect(page.locator("#viewer-title")).to_have_text("my title")
    assert small_library.get(id).tags == ("kept", "theirs", "mine")


def test_a_slow_save_leaves_the_next_memes_editor_alone(visit, small_library, sticker_ids):
    page = visit()
    slow = Held(page, f"**/v1/memes/{sticker_ids['sleepy dog']}", "PATCH")
    edit(page, "sleepy dog")
    page.get_by_role("textbox", name="Title").fill("first")
    button(page, "Save").click()
    slow.wait()
    button(page, "Close").click()
    edit(page, "happy cat")
    page.get_by_role("textbox", name="Title").fill("second")
    slow.release()
    expect(page.locator(".notice p")).to_have_text("Saved “first”")
    expect(page.get_by_role("textbox", name="Title")).to_have_value("second")
    button(page, "Save").click()
    expect(page.locator(".notice p")).to_have_text("Saved “second”")
    assert [small_library.get(sticker_ids[name]).title for name in ("sleepy dog", "happy cat")] == ["first", "second"]


def test_a_conflict_shows_every_field_that_differs(visit, small_library, sticker_ids):
    id = sticker_ids["sleepy dog"]
    page = visit()
    edit(page, "sleepy dog")
    small_library.correct(id, title="their title", text="their text")
    page.get_by_role("textbox", name="Title").fill("my title")
    button(page, "Save").click()
    expect(page.locator("#editor-error p")).to_contain_text(["Title: changed elsewhere", "to “their text”"])
    expect(page.get_by_role("textbox", name="Title")).to_have_value("my title")
    expect(page.get_by_role("textbox", name="Text in the image")).to_have_value("their text")

    small_library.correct(id, description="their description")
    page.get_by_role("textbox", name="Description").fill("my description")
    button(page, "Save").click()
    expect(page.locator("#editor-error")).to_contain_text("to “their description”")
    button(page, "Save").click()
    expect(page.locator("#viewer-title")).to_have_text("my title")
    assert (small_library.get(id).text, small_library.get(id).description) == ("their text", "my description")


def test_no_way_out_of_the_editor_drops_typing_unasked_or_saves_it_to_another_meme(visit, small_library, sticker_ids):
    page = visit()
    edit(page, "sleepy dog")
    title = page.get_by_role("textbox", name="Title")
    title.fill("half typed")
    drop(page, {"waving.png": draw("new")})
    expect(titles(page)).to_have_count(9)
    ways = (
        lambda: page.mouse.click(5, 5),
        lambda: page.keyboard.press("Escape"),
        lambda: page.evaluate("history.back()"),
        button(page, "Close").click,
        button(page, "Show").click,
    )
    for leave in ways:
        with answering(page, False):
            leave()
        expect(title).to_have_value("half typed")
    reload_and_stay(page)

    drop(page, {"bowing.png": draw("bowing")})
    expect(titles(page)).to_have_count(10)
    with answering(page, True):
        button(page, "Show").click()
    expect(page.locator("#viewer-title")).to_have_text("bowing")
    button(page, "Edit").click()
    expect(title).to_have_value("bowing")
    title.fill("deep bow")
    title.press("Enter")
    expect(page.locator("#viewer-title")).to_have_text("deep bow")
    assert small_library.get(sticker_ids["sleepy dog"]).title == "sleepy dog"


def test_acts_and_the_content_rating_are_corrected_shown_and_filtered_by(visit, small_library, sticker_ids):
    id = sticker_ids["sleepy dog"]
    small_library.correct(id, acts=["tired", "bye"])
    page = visit()
    edit(page, "sleepy dog")
    page.locator("#editor").get_by_label("Content rating").select_option("lewd")
    page.locator("#acts summary").click()
    page.get_by_label("bye").uncheck()
    page.get_by_label("cheer on").check()
    button(page, "Save").click()
    expect(page.locator("#facts .chip")).to_contain_text(["cheer on", "Lewd"])
    assert (small_library.get(id).acts, small_library.get(id).content_rating) == (("tired", "cheer_on"), "lewd")
    button(page, "Lewd").click()
    page.locator("#filters").get_by_label("Act").select_option("cheer_on")
    expect(page.locator(".card mark")).to_have_text(["Lewd"])


def test_next_goes_on_when_a_correction_takes_the_meme_out_of_the_view(visit):
    page = visit(at="#gallery?collection=animals")
    expect(titles(page)).to_have_count(3)
    second = titles(page).nth(1).inner_text()
    page.locator(".card").first.press("Enter")
    page.keyboard.press("e")
    page.locator("#editor [name=collection]").fill("pets")
    page.keyboard.press("Enter")
    expect(titles(page)).to_have_count(2)
    expect(button(page, "Edit")).to_be_focused()
    page.keyboard.press("ArrowRight")
    expect(page.locator("#viewer-title")).to_have_text(second)


def test_a_failure_names_no_id_and_no_file(visit, small_library, sticker_ids):
    page = visit()
    edit(page, "sleepy dog")
    small_library.remove(sticker_ids["sleepy dog"])
    page.get_by_role("textbox", name="Title").fill("late")
    button(page, "Save").click()
    expect(page.locator("#editor-error")).to_have_text(re.compile(r"^“sleepy dog” was not saved\. [a-z; ]+$"))


def test_what_is_typed_during_a_slow_save_stays_in_the_form(visit, small_library, sticker_ids):
    page = visit()
    slow = Held(page, "**/v1/memes/*", "PATCH")
    edit(page, "sleepy dog")
    page.get_by_role("textbox", name="Title").fill("dozing")
    button(page, "Save").click()
    slow.wait()
    page.get_by_role("textbox", name="Description").fill("in bed")
    slow.release()
    expect(page.locator("#viewer-title")).to_have_text("dozing")
    button(page, "Save").click()
    expect(page.locator("#facts")).to_contain_text("in bed")
