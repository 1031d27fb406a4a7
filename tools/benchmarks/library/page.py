"""What scrolling the gallery costs the browser in a large library, beside a small one.

    python tools/benchmarks/library/page.py SCRATCH_FOLDER [--entries 50000]

The libraries are generated on the first run. They have no files, so every thumbnail is one of the sample's pictures.
Times are the processor time of the page's main thread. A frame at 60 Hz may take 16.7 ms.
"""

import argparse
import shutil
import threading
from pathlib import Path

from generated_library import generate
from playwright.sync_api import Browser, sync_playwright

import plato2.sample
from plato2 import Chat, Library
from plato2.serve.app import create_app, reserve, server_for

SMALL = 500
FRAMES = 200
PICTURE = Path(plato2.sample.__file__).with_name("data") / "meme_set" / "hug.png"

_SCROLL = """async (frames) => {
    for (let frame = 0; frame < frames; frame++) {
        document.querySelector("#scroller").scrollTop += 25;
        await new Promise(requestAnimationFrame);
    }
}"""


def measure(browser: Browser, library: Library) -> dict[str, float]:
    reserved = reserve("127.0.0.1", 0, None)
    reserved.listen()
    threading.Thread(target=server_for(create_app(Chat(library))).run, args=([reserved],), daemon=True).start()
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.route("**/media/*", lambda route: route.fulfill(path=PICTURE))
    page.goto(f"http://127.0.0.1:{reserved.getsockname()[1]}/#gallery?at={len(library) // 2}")
    page.locator(".card img").first.wait_for()
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def seconds() -> float:
        metrics = session.send("Performance.getMetrics")["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

    before = seconds()
    page.evaluate(_SCROLL, FRAMES)
    figures = {"ms a frame": (seconds() - before) * 1000 / FRAMES, "cards": page.locator(".card").count()}
    page.close()
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--entries", type=int, default=50_000)
    arguments = parser.parse_args()
    arguments.scratch.mkdir(parents=True, exist_ok=True)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for entries in (SMALL, arguments.entries):
            if not (path := arguments.scratch / f"{entries}.db").exists():
                generate(path, entries)
            figures = measure(browser, Library.load(path))
            print(f"{entries:,} entries:", ", ".join(f"{value:.3g} {name}" for name, value in figures.items()))


if __name__ == "__main__":
    main()
