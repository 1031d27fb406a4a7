"""What holds in every view: outages, signing in, a proxy, a phone, and Chinese."""

import re

import httpx
from playwright.sync_api import expect

from plato2.acts.names import ACTS
from plato2.serve.app import PAGE
from tests.fixtures.library import draw
from tests.fixtures.page import Held, as_file, button, card, edit, say, titles
from tests.fixtures.platforms import Answer, http_server

_AWKWARD_CONTROLS = """() => [...document.querySelectorAll("a, button, input, select, textarea, summary")]
    .filter((control) => control.checkVisibility())
    .map((control) => (control.type === "checkbox" ? control.closest("label") : control))
    .filter((control) => control.offsetHeight < 44 || control.getBoundingClientRect().right > innerWidth)
    .map((control) => control.outerHTML)"""


def test_an_outage_is_reported_once_loses_no_message_and_ends_by_itself(visit):
    page = visit()
    expect(titles(page)).to_have_count(8)
    page.route("**/*", lambda route: route.abort())
    for _ in range(3):
        with page.expect_event("requestfailed", lambda request: request.method == "PATCH"):
            page.locator(".card").first.press("Delete")
    page.locator("#query").fill("kitten")
    say(page, "hello")
    expect(page.locator("#outage")).to_have_text("The server does not answer. Trying again…")
    expect(page.locator("#gallery-state")).to_contain_text("That did not work")
    expect(page.locator(".notice")).to_have_count(1)
    expect(page.get_by_label("Message")).to_have_value("hello")
    assert page.locator("#say").bounding_box()["y"] < page.locator("#reports").bounding_box()["y"]
    expect(page.get_by_text("does not answer")).to_have_count(1)
    page.unroute("**/*")
    expect(titles(page).first).to_have_text("happy cat")
    expect(page.locator("#reports")).to_have_text("")
    expect(page.get_by_text("does not answer")).to_have_count(0)


def test_a_hung_server_is_reported_and_a_failed_first_call_is_tried_again(visit):
    def prepare(page):
        page.clock.install()
        page.route("**/v1/library", lambda route: route.fulfill(status=503), times=1)

    page = visit(prepare=prepare)
    expect(titles(page)).to_have_count(8)
    hung = Held(page, "**/v1/search?*", "GET")
    page.locator("#query").fill("kitten")
    hung.wait()
    page.clock.fast_forward(5000)
    expect(page.locator("#outage")).to_contain_text("slow to answer")
    expect(page.locator("#filters [name=collection] option")).to_have_count(4)
    hung.release()
    expect(page.locator("#outage")).to_be_empty()


def test_a_refused_sign_in_is_explained(visit):
    page = visit(token="correct-horse", http_credentials={"username": "me", "password": "wrong"})
    expect(page.get_by_role("heading")).to_have_text("Sign in to plato2")


def test_the_page_works_behind_a_proxy_under_a_sub_path(visit, serve):
    server = serve()

    def forward(request):
        headers = {name: value for name, value in request.headers.items() if name.lower() != "host"}
        url = server.base_url.join(request.path.removeprefix("/memes"))
        answer = server.send(httpx.Request(request.method, url, headers=headers, content=request.body))
        return Answer(answer.content, answer.headers.get("content-type", ""), answer.status_code)

    with http_server(forward) as proxy:
        page = visit(url=f"{proxy}/memes/")  # which fails on any request outside of that
        page.locator("#add-files").set_input_files(as_file("waving.png", draw("new")))
        edit(page, "waving")
        page.get_by_role("textbox", name="Title").fill("hello")
        button(page, "Save").click()
        expect(page.locator("#viewer-title")).to_have_text("hello")
        expect(page.locator("#large img")).to_have_js_property("naturalWidth", 96)
        expect(page.locator("#download")).to_have_attribute("href", re.compile(f"^{proxy}/memes/media/"))


def test_on_a_phone_in_chinese_every_control_is_44_pixels_high_and_on_the_screen(visit, small_library, sticker_ids):
    small_library.correct(sticker_ids["sleepy dog"], title="Remove", tags="night")
    small_library.add(draw("collected"), "collected.png", chat="family")
    page = visit(width=360, locale="zh-CN", has_touch=True, is_mobile=True)
    expect(page.locator("#summary")).to_have_text("9 张图片")
    steps = (
        button(page, "选择"),
        button(page, "退出选择"),
        card(page, "Remove"),  # a user's text is never translated
        button(page, "编辑"),
        button(page, "关闭"),
        page.get_by_role("link", name="标注"),
        page.locator("[data-view=approve].for-bots"),
        page.get_by_role("link", name="会话"),
        page.get_by_role("link", name="family"),
        page.get_by_role("link", name="聊天"),
        page.get_by_text("更多设置"),
    )
    for control in steps:
        control.tap()
        assert page.evaluate(_AWKWARD_CONTROLS) == []
    say(page, "晚安")
    page.locator(".answer summary").tap()
    assert page.evaluate(_AWKWARD_CONTROLS) == []


def test_every_phrase_has_its_chinese_with_the_same_blanks():
    def read(pattern):
        return "".join(file.read_text(encoding="utf-8") for file in PAGE.rglob(pattern))

    chinese = dict(re.findall(r'^  "(.+)":\s+"(.+)",$', read("chinese.js"), re.MULTILINE))
    body = re.sub("<noscript>.*</noscript>", "", read("index.html").partition("<body")[2])
    phrases = re.findall(r'\bt\(\s*"([^"]+)"', read("*.js"))
    phrases += re.findall(r'(?:aria-label|aria-description|title|placeholder)="([^"]+)"', body)
    phrases += re.findall(r">\s*([A-Z][a-z][^<]*?)\s*<", body)
    phrases += [act.replace("_", " ") for act in ACTS]
    assert len(phrases) > 150 and set(phrases) - set(chinese) == set()
    for english, translated in chinese.items():
        assert set(re.findall(r"\{\w+\}", english)) == set(re.findall(r"\{\w+\}", translated))
