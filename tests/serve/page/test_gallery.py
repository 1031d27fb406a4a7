"""Finding memes, adding them, and acting on many."""

import io
import re
import zipfile
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect

from plato2 import Chat, Library
from plato2.library import Filter
from tests.fixtures.library import STICKERS, draw
from tests.fixtures.page import Held, as_file, button, card, drop, paste, reload_and_stay, titles


def test_search_and_filters_behind_a_token_survive_reload_and_back(visit):
    page = visit(token="correct-horse")
    expect(titles(page)).to_have_count(8)
    page.keyboard.type("/good night")
    expect(titles(page).first).to_have_text("sleepy dog")
    expect(page.locator(".card img").first).to_have_js_property("naturalWidth", 256)
    expect(page.locator("#summary")).to_have_text("1 result")
    expect(page.locator("#cards li").nth(1).get_by_role("heading")).to_have_text("Not matches, but the nearest")

    page.locator("#filters").get_by_label("Collection").select_option("spanish")
    page.reload()
    expect(page.locator("#gallery-state h2")).to_have_text("Nothing found")
    expect(page.locator("#query")).to_have_value("good night")
    expect(page.locator("#filters").get_by_label("Collection")).to_have_value("spanish")
    page.go_back()
    expect(page.locator("#summary")).to_have_text("1 result")
    page.go_back()
    expect(page.locator("#summary")).to_have_text("8 images")
    expect(page.locator("#query")).to_have_value("")


def test_an_input_method_neither_searches_nor_sends_until_it_commits(visit):
    page = visit()
    asked = []
    page.on("request", lambda request: ("/v1/search" in request.url or request.post_data) and asked.append(request))
    method = page.context.new_cdp_session(page)
    expect(titles(page)).to_have_count(8)
    for field in ("#query", "#message"):
        page.locator(field).focus()
        method.send("Input.imeSetComposition", {"text": "xiexie", "selectionStart": 6, "selectionEnd": 6})
        if field == "#message":
            page.keyboard.press("Enter")
        page.wait_for_timeout(300)
        method.send("Input.insertText", {"text": "谢谢"})
        expect(page.locator("#summary")).to_contain_text("result")
        expect(titles(page).first).to_have_text("谢谢")
    assert [request.url.rpartition("q=")[2] for request in asked] == ["%E8%B0%A2%E8%B0%A2"]
    expect(page.locator("#message")).to_have_value("谢谢")


def test_an_image_chosen_or_pasted_in_the_search_box_is_searched_for_within_the_filters(visit, small_library):
    page = visit()
    page.locator("#filters").get_by_label("Collection").select_option("chinese")
    page.locator("#by-image-file").set_input_files(as_file("like.png", draw("chinese/谢谢.png", size=(64, 64))))
    expect(page.locator("#summary")).to_contain_text("result")
    expect(titles(page)).to_have_text(["谢谢", "今天也要加油呀"])
    page.locator("#query").focus()
    paste(page, {"image.png": draw("chinese/a81f3c0e77d2.png", size=(64, 64))})
    expect(titles(page)).to_have_text(["今天也要加油呀", "谢谢"])
    assert len(small_library) == 8
    button(page, "Add this image").click()
    expect(page.locator(".notice p")).to_have_text("Added 1 image")


def test_an_empty_library_fills_from_files_and_packs_and_says_what_was_new(visit, tmp_path):
    page = visit(Chat(Library.load(tmp_path / "empty.db", create=True)))
    expect(page.get_by_text("No images yet")).to_be_visible()
    waving = draw("new", size=(16, 16))
    drop(page, {"waving.png": waving, "notes.txt": b"words"})
    expect(titles(page)).to_have_text(["waving"])
    expect(page.locator(".failed")).to_contain_text("Added 1 image · 1 file could not be added\nnotes.txt: ")

    page.locator("#add-files").set_input_files(as_file("again.png", waving))
    expect(page.locator(".notice p")).to_have_text(["1 image already in the library"])

    with zipfile.ZipFile(pack := io.BytesIO(), "w") as archive:
        archive.writestr("bowing.png", draw("bowing"))
        archive.writestr("waving.png", waving)
    page.locator("#add-files").set_input_files(as_file("manners.zip", pack.getvalue()))
    expect(page.locator(".notice p")).to_have_text(["Added 1 image · 1 image already in the library"])
    expect(titles(page)).to_have_text(["bowing", "waving"])
    page.get_by_label("Order").select_option("oldest")
    expect(titles(page)).to_have_text(["waving", "bowing"])


def test_a_finished_upload_leaves_the_search_and_the_view_alone(visit):
    page = visit()
    upload = Held(page, "**/v1/memes", "POST")
    page.locator("#add-files").set_input_files(as_file("waving.png", draw("new")))
    page.locator("#query").fill("good night")
    expect(page).to_have_url(re.compile("q=good"))
    page.get_by_role("link", name="Chat").click()
    upload.wait()
    upload.release()
    expect(page.get_by_text("Added 1 image")).to_be_visible()
    expect(page.locator("body")).to_have_attribute("data-view", "chat")
    expect(page.locator("#query")).to_have_value("good night")


def test_the_tag_filter_offers_every_tag(visit, small_library, sticker_ids):
    for number, id in enumerate(list(sticker_ids.values())[:3]):
        small_library.correct(id, tags=[f"tag {number}{each:02}" for each in range(90)])
    expect(visit().locator("#filters [name=tag] option")).to_have_count(1 + 270)


def test_many_are_tagged_moved_labelled_zipped_removed_and_restored(visit, small_library):
    page = visit(at="#gallery?order=oldest")
    first, second, third, _, fifth = (entry.id for entry in small_library.entries(limit=5))
    page.locator(".card").nth(0).click(modifiers=["ControlOrMeta"])
    page.locator(".card").nth(2).click(modifiers=["Shift"])
    expect(page.locator("#selected")).to_have_text("3 selected")
    page.locator(".card").nth(4).press("Space")
    for action, field, value in (
        ("Tag", "tags", "Pets，cute"),
        ("Move", "collection", "best"),
        ("Label", "label", "s"),
    ):
        with page.expect_response(lambda response: response.request.method == "PATCH"):
            button(page, action).click()
            page.locator(f"#bulk-editor [name={field}]").press_sequentially(value)
            page.locator("#bulk-editor .primary:visible").click()
        expect(button(page, action)).to_be_focused()
    changed = small_library.entries(Filter(tag="cute", collection="best", label="sticker"))
    assert [(entry.id, entry.tags) for entry in changed] == [
        (id, ("pets", "cute")) for id in (first, second, third, fifth)
    ]

    with page.expect_download() as download:
        button(page, "Download").click()
    with zipfile.ZipFile(download.value.path()) as archive:
        assert {archive.read(name) for name in archive.namelist()} == {Path(one.image).read_bytes() for one in changed}

    button(page, "Remove").click()
    expect(titles(page)).to_have_count(4)
    expect(page.locator(".card:focus")).to_have_count(1)
    page.keyboard.press("ControlOrMeta+z")
    expect(titles(page)).to_have_count(8)
    page.keyboard.press("Delete")
    expect(titles(page)).to_have_count(7)
    button(page, "Removed").click()
    expect(page.locator(".card img")).to_have_count(1)
    expect(page.locator(".card img")).to_have_js_property("naturalWidth", 256)
    page.locator(".card").click()
    button(page, "Restore").click()
    expect(page.get_by_text("Nothing has been removed")).to_be_visible()
    assert len(small_library) == 8


def test_the_views_of_images_with_no_text_and_of_duplicates(visit, small_library, sticker_ids):
    name = "animals/sleepy dog.png"
    small_library.add(draw(name, STICKERS[name], size=(80, 80)), "smaller.png")
    page = visit()
    button(page, "No text").click()
    expect(titles(page)).to_have_text(["Untitled"])
    button(page, "Duplicates").click()
    expect(titles(page)).to_have_text(["sleepy dog", "smaller"])
    button(page, "Select").click()
    button(page, "Select extra copies").click()
    expect(page.locator("#selected")).to_have_text("1 selected")
    button(page, "Remove").click()
    expect(page.get_by_text("No duplicates")).to_be_visible()
    assert {entry.id for entry in small_library.entries()} == set(sticker_ids.values())


def test_among_50000_few_cards_exist_keys_move_and_a_reload_keeps_the_place(visit, serve):
    server, asked = serve(), []
    [meme] = server.get("/v1/memes?k=1").json()["results"]

    def list_some(route):
        asked.append(ids := parse_qs(urlsplit(route.request.url).query)["id"])
        route.fulfill(json={"results": [meme | {"id": id, "title": f"number {id}"} for id in ids]})

    def prepare(page):
        page.route("**/v1/memes/ids?*", lambda route: route.fulfill(json={"ids": list(map(str, range(50_000)))}))
        page.route(re.compile(r"/v1/memes\?"), list_some)

    page = visit(url=str(server.base_url), width=980, prepare=prepare)
    focused = page.locator(".card:focus strong")
    card(page, "number 0").focus()
    for key, place in (("ArrowRight", 1), ("ArrowDown", 7), ("End", 49_999), ("ArrowUp", 49_993)):  # six columns
        page.keyboard.press(key)
        expect(focused).to_have_text(f"number {place}")
    page.locator("#scroller").evaluate("scroller => scroller.scrollTop = scroller.scrollHeight / 2")
    expect(card(page, "number 25002")).to_be_in_viewport()
    expect(focused).to_have_text("number 49993")
    assert titles(page).count() < 60 and len(asked) < 6

    expect(page).to_have_url(re.compile(r"at=2\d{4}$"))
    page.reload()
    expect(card(page, "number 25002")).to_be_in_viewport()

    card(page, "number 25002").click()
    page.reload()
    expect(button(page, "Previous")).to_be_enabled()
    expect(button(page, "Next")).to_be_enabled()


def test_scrolling_skips_nothing_after_others_remove_memes(visit, small_library):
    added = [
        small_library.add(draw(number, size=(16, 16)), f"{number}.png", title=f"n{number}") for number in range(130)
    ]
    page = visit(at="#gallery?order=oldest", width=980)
    expect(page.locator("#summary")).to_have_text("138 images")
    for entry in [*added[:10], added[120]]:
        small_library.remove(entry.id)
    page.locator(".card").first.focus()
    page.keyboard.press("End")
    expect(page.locator("#summary")).to_have_text("127 images")
    expect(page.locator(".card:focus strong")).to_have_text("n129")
    for expected in (number for number in range(128, 115, -1) if number != 120):
        page.keyboard.press("ArrowLeft")
        expect(page.locator(".card:focus strong")).to_have_text(f"n{expected}")
    for _ in range(4):
        page.keyboard.press("ArrowUp")
    expect(page.locator(".card:focus strong")).to_have_text("n92")  # six columns, across the end of the first page


def test_removed_memes_are_searched_and_an_upload_restores_one_only_when_asked(visit, small_library, sticker_ids):
    content = Path(small_library.get(sticker_ids["sleepy dog"]).image).read_bytes()
    for title in ("sleepy dog", "crying"):
        small_library.remove(sticker_ids[title])
    page = visit(at="#gallery?show=removed")
    page.locator("#query").fill("good night")
    expect(page.locator("#summary")).to_have_text("1 result")
    expect(titles(page)).to_have_text(["sleepy dog", "crying"])
    drop(page, {"again.png": content})
    expect(page.locator(".notice p")).to_have_text("1 image that you had removed")
    assert len(small_library) == 6
    button(page, "Restore").click()
    expect(titles(page)).to_have_text(["crying"])


def test_an_upload_asks_before_a_reload_and_names_every_failure(visit):
    with zipfile.ZipFile(inner := io.BytesIO(), "w") as archive:
        archive.writestr("deep.png", draw("deep"))
    with zipfile.ZipFile(pack := io.BytesIO(), "w") as archive:
        archive.writestr("bowing.png", draw("bowing"))
        archive.writestr("inner.zip", inner.getvalue())
    page = visit()
    slow = Held(page, "**/v1/memes", "POST")
    button(page, "Select").click()  # a browser asks only someone who has used the page
    drop(page, {f"note {number}.txt": b"words" for number in range(7)} | {"outer.zip": pack.getvalue()})
    slow.wait()
    reload_and_stay(page)
    slow.release()
    for name in (*(f"note {number}.txt" for number in range(7)), "inner.zip"):
        expect(page.locator(".failed")).to_contain_text(name)


def test_a_dropped_folder_is_added_whole(visit, tmp_path):
    (inner := tmp_path / "dropped" / "inner").mkdir(parents=True)
    (inner / "bowing.png").write_bytes(draw("bowing"))
    (inner.parent / "waving.png").write_bytes(draw("waving"))
    (inner.parent / ".DS_Store").write_bytes(b"hidden")
    page = visit()
    expect(titles(page)).to_have_count(8)
    mouse, data = (
        page.context.new_cdp_session(page),
        {"items": [], "files": [str(inner.parent)], "dragOperationsMask": 1},
    )
    for type in ("dragEnter", "dragOver", "drop"):
        mouse.send("Input.dispatchDragEvent", {"type": type, "x": 300, "y": 300, "data": data})
    expect(page.locator(".notice p")).to_have_text("Added 2 images")
