import base64
import io
import json
import shutil
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
from PIL import Image

from plato2.errors import UserError
from plato2.library import VisionModel
from tests.fixtures.library import STICKERS, draw


@pytest.fixture
def service(monkeypatch):
    """Answers as the chat completions API does, with each of `statuses` in turn and then 200."""
    state = SimpleNamespace(requests=[], statuses=[], answers=[])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            state.requests.append((self.path, self.headers["Authorization"], body))
            self.send_response(state.statuses.pop(0) if state.statuses else 200)
            self.end_headers()
            answer = state.answers.pop(0) if state.answers else f"A walrus, number {len(state.requests)}."
            message = {"role": "assistant", "content": answer}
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
    mine = small_library.correct(small_library.entries()[0].id, description="mine", acts="", content_rating="rude")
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


WALRUS = {"description": "A walrus {waves}.", "acts": ["Cheer on", "swim", "greet"], "content_rating": "Lewd"}
READ = {"description": "A walrus {waves}.", "acts": "cheer_on,greet", "content_rating": "lewd"}


@pytest.mark.parametrize(
    ("answer", "fields"),
    [
        (json.dumps(WALRUS), READ),
        (f"<think>{{hm}}</think>Here:\n```json\n{json.dumps(WALRUS)}\n```", READ),
        ('{"description": null, "acts": "thanks, bye", "content_rating": "PG"}', {"acts": "thanks,bye"}),
        (json.dumps(WALRUS)[:30], None),
        ("<think>cut short", None),
        ('{"answer": 1}', None),
        (None, None),
    ],
)
def test_what_is_usable_of_an_answer_is_taken(service, answer, fields):
    service.answers = [answer]
    model, image = VisionModel(service.options[1], "eyes"), Image.new("RGB", (8, 8))
    if fields:
        assert model.describe(image) == fields
    else:
        with pytest.raises(UserError, match="malformed"):
            model.describe(image)


def test_a_persons_word_stands_over_the_vision_models(small_library, sticker_folder, service):
    service.answers = [json.dumps(WALRUS)] * len(STICKERS)
    id = small_library.correct(small_library.ids()[0], content_rating="clean").id
    small_library.index(sticker_folder, vision=VisionModel(service.options[1], "eyes"))
    entry = small_library.correct(id, title="thank you")
    assert (entry.acts, entry.content_rating) == (("cheer_on", "greet"), "clean")
    assert small_library.correct(id, content_rating=None).content_rating == "lewd"


def test_the_background_worker_outlasts_a_failing_service_and_describes_uploads(small_library, service, monkeypatch):
    def wait_for_all():
        deadline = time.monotonic() + 60
        while not all(entry.description for entry in small_library.entries()):
            assert time.monotonic() < deadline
            time.sleep(0.02)

    monkeypatch.setattr("plato2.library.indexing.describing.POLL_SECONDS", 0.01)
    service.statuses = [500, 503]
    with small_library.describing(VisionModel(service.options[1], "eyes")):
        wait_for_all()
        service.answers = [json.dumps(WALRUS)]
        id = small_library.add(draw("upload")).id
        wait_for_all()
    assert (small_library.get(id).content_rating, len(service.requests)) == ("lewd", len(STICKERS) + 3)
