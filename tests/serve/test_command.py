"""`plato2 serve` on a plain folder, as docs/bots.md tells it."""

import re
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from tests.fixtures.library import draw
from tests.fixtures.media import zipped
from tests.library.indexing.test_vision_model import service  # noqa: F401

GUIDE = Path(__file__).parents[2] / "docs" / "bots.md"


@contextmanager
def running(arguments, environment):
    with subprocess.Popen(
        arguments, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            yield server, server.stdout.readline().strip()
        finally:
            server.kill()


def test_the_guides_bot_works_and_what_was_acknowledged_outlives_a_kill(plato2_command, sticker_folder, monkeypatch):
    command, before = plato2_command("serve", sticker_folder, "--port", 0), sorted(sticker_folder.rglob("*"))
    with running(*command) as (server, url):
        assert url.startswith("http://127.0.0.1:")
        monkeypatch.setenv("PLATO2_URL", url)
        guide = {"__name__": "bot"}
        exec(re.search(r"```python\n(.*?)```", GUIDE.read_text(encoding="utf-8"), re.DOTALL)[1], guide)
        messages = [{"role": "user", "content": "I am off to bed"}]
        dog = (sticker_folder / "animals/sleepy dog.png").read_bytes()
        assert [guide["sticker_for"](messages, "good night") == dog for _ in range(2)] == [True, False]
        [added] = httpx.post(f"{url}/v1/memes", files={"file": draw("new")}, data={"title": "kept"}).json()["results"]
        assert added.pop("outcome") == "new"

    with running(*command) as (server, url):
        assert httpx.get(f"{url}/v1/memes/{added['id']}").json() == added
        assert httpx.get(url + added["url"]).content == draw("new")
        server.send_signal(signal.SIGINT)
        assert "Traceback" not in server.communicate(timeout=30)[1]
    assert sorted(sticker_folder.rglob("*")) == before


def test_a_downloaded_pack_is_served_as_it_is_and_sigterm_lets_a_request_finish(plato2_command, tmp_path):
    (pack := tmp_path / "Cats.zip").write_bytes(zipped({"happy cat.png": draw("cat")}))
    with running(*plato2_command("serve", pack, "--port", 0)) as (server, url):
        [meme] = httpx.get(f"{url}/v1/memes").json()["results"]
        assert (meme["collection"], httpx.get(url + meme["url"]).content) == ("Cats", draw("cat"))

        def body():
            yield b'{"title": '
            time.sleep(0.5)  # until the server has begun to read
            server.terminate()
            time.sleep(0.5)
            yield b'"late"}'

        late = httpx.patch(f"{url}/v1/memes/{meme['id']}", content=body(), headers={"Content-Type": "application/json"})
        assert late.json()["title"] == "late"
        assert ("Traceback" in server.communicate(timeout=30)[1], server.returncode) == (False, 0)


def test_a_vision_model_describes_an_upload_in_the_background(plato2_command, small_library, service):  # noqa: F811
    with running(*plato2_command("serve", small_library.path, "--port", 0, *service.options)) as (_, url):
        id, deadline = httpx.post(f"{url}/v1/memes", files={"file": draw("new")}).json()["id"], time.monotonic() + 60
        while "walrus" not in httpx.get(f"{url}/v1/memes/{id}").json()["description"]:
            assert time.monotonic() < deadline
            time.sleep(0.1)


@pytest.mark.parametrize("owners", [[], ["--token", "the-bots-own"]])
def test_a_bots_token_needs_another_for_the_owner(small_library, cli, owners):
    status, _, err = cli("serve", small_library.path, "--port", 0, "--bot-token", "the-bots-own", *owners)
    assert (status, "limits nothing" in err) == (2, True)
