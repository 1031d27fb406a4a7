"""Tidying loses nothing: changes hit only what is in view, and each can be taken back."""

import io

from PIL import Image
from playwright.sync_api import expect

from plato2.library import Filter
from tests.fixtures.library import STICKERS, draw
from tests.fixtures.page import Held, as_file, button, card, edit, select, titles


def fill_in(page, action, text):
    button(page, action).click()
    page.keyboard.type(text)
    page.keyboard.press("Enter")


def test_memes_that_leave_the_view_leave_the_selection_even_if_the_server_is_slow(visit, small_library):
    page = visit(at="#gallery?collection=animals")
    select(page, "happy cat", "sleepy dog")
    slow = Held(page, "**/v1/memes", "PATCH")
    fill_in(page, "Move", "pets")
    slow.wait()
    button(page, "Remove").click()
    slow.release()
    expect(titles(page)).to_have_text(["where is my dinner"])
    expect(page.locator("#selection")).to_be_hidden()
    page.locator(".card").press("Delete")
    expect(page.locator(".notice p")).to_have_text("Removed 1 image")
    assert {entry.title for entry in small_library.entries(Filter(collection="pets"))} == {"happy cat", "sleepy dog"}


def test_every_kind_of_change_is_undone_in_turn_also_after_a_reload(visit, small_library):
    before = small_library.entries()
    page = visit()
    edit(page, "sleepy dog")
    page.get_by_role("textbox", name="Title").fill("dozing")
    button(page, "Save").click()
    expect(page.locator("#viewer-title")).to_have_text("dozing")
    button(page, "Close").click()
    select(page, "dozing", "crying")
    for action, text in (("Tag", "soft"), ("Move", "best"), ("Label", "s"), ("Rate", "r")):
        fill_in(page, action, text)
        expect(button(page, action)).to_be_focused()
    button(page, "Remove").click()
    expect(titles(page)).to_have_count(6)
    page.locator("#add-files").set_input_files(as_file("waving.png", draw("new")))
    expect(titles(page)).to_have_count(7)
    assert small_library.count(Filter(tag="soft", collection="best", content_rating="rude", removed=True)) == 2

    page.reload()
    page.get_by_role("button", name="Take back: Added 1 image").click()
    for _ in range(6):
        page.keyboard.press("ControlOrMeta+z")
    expect(page.locator(".notice p")).to_have_text("Undone: Saved “dozing”")
    expect(button(page, "Nothing to take back")).to_be_disabled()
    assert small_library.entries() == before


def test_undo_leaves_what_someone_has_changed_since_and_says_so(visit, small_library, sticker_ids):
    page = visit()
    select(page, "happy cat", "sleepy dog")
    page.keyboard.type("mpets\n")
    expect(page.locator(".notice p")).to_have_text("Moved 2 images to “pets”")
    small_library.correct(sticker_ids["happy cat"], collection="theirs")
    button(page, "Undo").click()
    expect(page.locator(".notice p")).to_contain_text("Left alone, as changed elsewhere since: 1 image")
    collections = [small_library.get(sticker_ids[title]).collection for title in ("happy cat", "sleepy dog")]
    assert collections == ["theirs", "animals"]


def test_a_double_click_removes_once_and_its_undo_works(visit, small_library):
    page = visit()
    select(page, "happy cat", "sleepy dog")
    button(page, "Remove").dblclick()
    expect(titles(page)).to_have_count(6)
    card(page, "crying").dblclick()
    button(page, "Remove").dblclick()
    expect(titles(page)).to_have_count(5)
    expect(page.locator("#viewer")).to_be_hidden()
    expect(page.locator(".notice p")).to_have_text("Removed 1 image")
    button(page, "Undo").click()
    page.get_by_role("button", name="Take back: Removed 2 images").click()
    expect(titles(page)).to_have_count(8)


def test_a_blank_name_moves_nothing(visit, small_library):
    before = small_library.entries()
    page = visit()
    select(page, "happy cat")
    for action, blank in (("Move", "  "), ("Tag", " , ")):
        fill_in(page, action, blank)
        expect(page.locator("#bulk-editor input:visible")).to_have_js_property("validationMessage", "Give a name.")
        page.keyboard.press("Escape")
    assert small_library.entries() == before


def test_the_curated_copy_stays_and_takes_the_details_of_the_others(visit, small_library, sticker_ids):
    name, original = "animals/sleepy dog.png", sticker_ids["sleepy dog"]
    small_library.correct(original, tags="night")
    with Image.open(small_library.get(original).image) as image:
        image.resize((288, 288)).save(enlarged := io.BytesIO(), "JPEG", exif=image.getexif())
    small_library.add(enlarged.getvalue(), "IMG_0001.jpg")
    small_library.add(draw(name, STICKERS[name], size=(64, 64)), "IMG_0002.png", description="a dog in bed")
    page = visit(at="#gallery?show=duplicates")
    expect(titles(page)).to_have_count(3)
    button(page, "Select").click()
    button(page, "Select extra copies").click()
    button(page, "Remove").click()
    expect(page.get_by_text("No duplicates")).to_be_visible()
    assert (small_library.get(original).tags, small_library.get(original).description) == (("night",), "a dog in bed")
    button(page, "Undo").click()
    expect(titles(page)).to_have_count(3)
    assert small_library.get(original).description == ""


def test_a_key_that_tags_the_current_card_leaves_it_unselected(visit, small_library):
    page = visit(at="#gallery?order=oldest")
    expect(titles(page)).to_have_count(8)
    for key, tag in (("ArrowDown", "one"), ("ArrowRight", "two")):
        page.keyboard.press(key)
        page.keyboard.type(f"t{tag}\n")
        expect(page.locator(".notice p")).to_have_text(f"Tagged 1 image “{tag}”")
        expect(page.locator("#selection")).to_be_hidden()
    assert [entry.tags for entry in small_library.entries(limit=3)] == [("one",), ("two",), ()]
