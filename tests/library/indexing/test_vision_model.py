import base64
import io
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
from PIL import Image

from plato2.errors import UserError
from plato2.library import VisionModel
from tests.fixtures.library import STICKERS


@pytest.fixture
def service(monkeypatch):
    """Answers as the chat completions API does, with each of `statuses` in turn and then 200."""
    state = SimpleNamespace(requests=[], statuses=[])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            state.requests.append((self.path, self.headers["Authorization"], body))
            self.send_response(state.statuses.pop(0) if state.statuses else 200)
            self.end_headers()
            message = {"role": "assistant", "content": f"A walrus, number {len(state.requests)}."}
            self.wfile.write(json.dumps({"choices": [{"index": 0, "message": message}]}).encode())

        def log_message(self, *_):
            pass

    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("PLATO2_VISION_KEY", "test-key")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        state.options = ["--vision-url", f"http://127.0.0.1:{server.server_port}/v1/", "--vision-model", "eyes"]
        yield state
        server.shutdown()


def test_each_image_is_described_once(small_library, sticker_folder, service, cli):
    shutil.copy(sticker_folder / "crying.png", sticker_folder / "copy of crying.png")
    mine = small_library.correct(small_library.entries()[0].id, description="mine")
    for _ in range(2):
        assert cli("index", sticker_folder, small_library.path, *service.options).status == 0
    assert len(service.requests) == len(STICKERS) - 1
    assert small_library.get(mine.id) == mine
    assert all("walrus" in hit.meme.description for hit in small_library.search("walrus", top_k=len(STICKERS)))
    path, key, body = service.requests[0]
    assert (path, key, body["model"]) == ("/v1/chat/completions", "Bearer test-key", "eyes")
    kind, encoded = body["messages"][0]["content"][1]["image_url"]["url"].split(",")
    assert (kind, Image.open(io.BytesIO(base64.b64decode(encoded))).size) == ("data:image/jpeg;base64", (96, 96))
    assert b"test-key" not in small_library.path.read_bytes()


def test_a_refused_image_is_passed_over_and_a_spent_quota_loses_no_answer(small_library, sticker_folder, service, cli):
    service.statuses = [200, 400, 200, 429]
    status, _, err = cli("index", sticker_folder, small_library.path, *service.options)
    assert status == 2
    assert "not described" in err
    assert "429" in err
    assert sum(bool(entry.description) for entry in small_library.entries()) == 2
    cli("index", sticker_folder, small_library.path, *service.options)
    assert all(entry.description for entry in small_library.entries())
    assert len(service.requests) == len(STICKERS) + 2


@pytest.mark.parametrize(("status", "cure"), [(404, "ends in /v1"), (500, "model's name"), (401, "PLATO2_VISION_KEY")])
def test_a_refusal_quotes_the_server_without_the_key_and_names_its_likely_cause(service, monkeypatch, status, cure):
    monkeypatch.setenv("PLATO2_VISION_KEY", "walrus")  # which the answer repeats
    service.statuses = [status]
    with pytest.raises(UserError, match=f"answered {status} .*A …, number 1.*{cure}"):
        VisionModel(service.options[1], "eyes").describe(Image.new("RGB", (8, 8)))


def test_an_address_without_its_scheme_says_so():
    with pytest.raises(UserError, match="must start with http"):
        VisionModel("127.0.0.1/v1", "eyes").describe(Image.new("RGB", (8, 8)))
