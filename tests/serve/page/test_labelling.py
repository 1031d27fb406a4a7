"""Labelling by key."""

import re

from playwright.sync_api import expect

from tests.fixtures.page import Held, button


def wait_until_seen(page, entry):
    expect(page.locator("#doubtful img")).to_have_attribute("src", re.compile(entry.id))
    expect(page.locator("#skip")).to_be_enabled()


def press_for(page, entry, keys):
    wait_until_seen(page, entry)
    page.keyboard.type(keys)


def labels(library):
    return {entry.id: entry.label for entry in library.entries() if entry.labelled}


def test_a_key_counts_only_for_an_image_that_has_been_seen(visit, small_library):
    first, second, third = small_library.doubtful(3)
    page = visit(at="#label")
    wait_until_seen(page, first)
    # The second press comes as soon as the next picture is in the page, which is too soon to have seen it.
    page.evaluate(
        """new MutationObserver((_, observer) => {
            observer.disconnect();
            document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "1", bubbles: true }));
        }).observe(document.querySelector("#doubtful"), { subtree: true, childList: true })"""
    )
    page.keyboard.type("1")
    wait_until_seen(page, second)

    paused = Held(page, "**/v1/memes/*", "PATCH")
    page.keyboard.type("2333")
    paused.wait()
    paused.release()
    wait_until_seen(page, third)
    assert labels(small_library) == {first.id: "meme", second.id: "sticker"}
    expect(page.locator("#label-count")).to_have_text("2 of 8 labelled")
    expect(page.locator("#last-action")).to_have_text(re.compile("^Labelled “.+”: Sticker$"))


def test_undo_passes_over_a_removed_image_and_keeps_a_label_given_since(visit, small_library):
    own, relabelled, removed, taken, after = small_library.doubtful(5)
    page = visit(at="#label")
    for entry in (own, relabelled, removed):
        press_for(page, entry, "1")
    wait_until_seen(page, taken)
    for entry in (relabelled, taken):
        small_library.correct(entry.id, label="sticker")
    small_library.remove(removed.id)
    page.keyboard.type("3")
    for said in ("has been removed", "was changed elsewhere", "Undone"):
        press_for(page, after, "u")
        expect(page.locator("#last-action")).to_contain_text(said)
    wait_until_seen(page, own)
    assert labels(small_library) == {relabelled.id: "sticker", taken.id: "sticker"}


def test_skipped_images_are_not_called_done_and_an_unloaded_one_can_only_be_skipped(visit, small_library):
    first, second = (entry for entry in small_library.doubtful(8) if entry.collection == "chinese")
    page = visit(at="#label", prepare=lambda page: page.route(f"**/media/{second.id}*", lambda route: route.abort()))
    page.locator("#label-collection").select_option("chinese")
    expect(page.locator("#label-count")).to_have_text("0 of 2 labelled")
    press_for(page, first, "s")
    press_for(page, second, "1")
    expect(page.locator("#doubtful")).to_contain_text("The picture could not be loaded")
    page.keyboard.type("s")
    expect(page.locator("#label-state")).to_contain_text("You skipped the rest2 images still waiting.")
    button(page, "Go through them again").click()
    wait_until_seen(page, first)
    assert not labels(small_library)


def test_keys_work_after_a_menu_and_undo_works_at_once_and_across_collections(visit, small_library):
    first, second = (entry for entry in small_library.doubtful(8) if entry.collection == "chinese")
    page = visit(at="#label")
    menu = page.locator("#label-collection")
    menu.focus()
    menu.select_option("chinese")
    press_for(page, first, "1u")
    expect(page.locator("#last-action")).to_contain_text("Undone")
    assert not labels(small_library)
    press_for(page, first, "s")  # which in the menu would choose "spanish"
    press_for(page, second, "2")
    expect(page.locator("#label-count")).to_have_text("1 of 2 labelled")

    menu.select_option("animals")
    expect(page.locator("#label-count")).to_have_text("0 of 3 labelled")
    page.keyboard.type("u")
    wait_until_seen(page, second)
    expect(page.locator("#label-count")).to_have_text("0 of 3 labelled")
    assert not labels(small_library)


def test_two_people_who_label_at_once_get_different_images(visit, small_library):
    first, second, third = small_library.doubtful(3)
    one = visit(at="#label")
    wait_until_seen(one, first)
    other = visit(url=one.url.partition("#")[0], at="#label")
    wait_until_seen(other, second)
    one.keyboard.type("1")
    wait_until_seen(one, third)
