"""The page runs in headless Chromium, against a real server on loopback."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(serve, browser):
    """Opens the page. Afterwards, no script may have failed and nothing may have come from elsewhere.

    `prepare` is given the page before it loads. Other options are those of a browser context.
    """
    pages, faults = [], []

    def start(chat=None, *, url=None, at="", width=1280, token=None, prepare=None, **options):
        url = url or str(serve(chat, token=token).base_url)
        options.setdefault("http_credentials", {"username": "me", "password": token} if token else None)
        pages.append(page := browser.new_page(viewport={"width": width, "height": 720}, **options))
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda sent: sent.url.removeprefix("blob:").startswith(url) or faults.append(sent.url))
        if prepare:
            prepare(page)
        page.goto(url + at)
        return page

    yield start
    for page in pages:
        page.close()
    assert not faults
