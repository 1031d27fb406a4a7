"""PaddleX's real downloader, pointed at a stand-in for Hugging Face on loopback."""

import hashlib
import importlib
import json
import shutil
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from plato2.errors import UserError
from plato2.ocr import networks, weights
from plato2.ocr.engine import Engine
from plato2.ocr.reader import Ocr
from plato2.ocr.weights import SCRIPTS, OcrWeights
from plato2.storage.yaml_files import read_yaml
from tests.fixtures.media import encoded, write_files
from tests.fixtures.ocr import captioned, wheel_folder

FILES = {"inference.yml": b"Global: {model_name: x}", "inference.onnx": b"whole weights"}
DETECTOR = "PP-OCRv6_small_det_onnx"


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    state = SimpleNamespace(models=[], files={}, status=200, stalls=False, home=tmp_path / "paddlex/official_models")
    released = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            parts = self.path.split("/")
            body = state.files.get((*parts[2:3], parts[-1])) or FILES.get(parts[-1], b"")
            if self.path.startswith("/api/"):
                state.models.append(self.path.split("/")[4])
                if state.stalls:
                    released.wait()
                body = json.dumps(
                    {"id": "x", "sha": "0" * 40, "siblings": [{"rfilename": name} for name in FILES]}
                ).encode()
            self.send_response(200 if self.path == "/" else state.status)
            self.send_header("X-Repo-Commit", "0" * 40)
            self.send_header("ETag", hashlib.sha1(body).hexdigest())
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    paddlex = importlib.import_module("paddlex.inference.utils.official_models")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        monkeypatch.setattr("paddlex.utils.cache.CACHE_DIR", str(state.home.parent))
        monkeypatch.setattr(paddlex, "FILE_LOCK_DIR", str(tmp_path / "locks"))
        monkeypatch.setattr(paddlex, "HUGGING_FACE_ENDPOINT", address)
        monkeypatch.setattr(paddlex.official_models, "_save_dir", state.home)
        monkeypatch.setattr(paddlex.official_models, "_hosters", [paddlex._HuggingFaceModelHoster(state.home)])
        yield state
        state.status = 404
        released.set()
        server.shutdown()


def build(network):
    if network.onnx.read_bytes() != FILES["inference.onnx"]:
        raise RuntimeError("the weights end early\n[C++ traceback]")
    return network.folder.name


def test_a_model_is_downloaded_once(mirror):
    assert [OcrWeights(None).load("det", build) for _ in range(2)] == [DETECTOR] * 2
    assert mirror.models == [DETECTOR]


def test_with_no_settings_the_onnx_form_is_downloaded_and_reads(mirror, ocr_models, monkeypatch, tmp_path):
    for file in ocr_models.glob("*/inference.*"):
        mirror.files[f"PP-OCRv6_small_{file.parent.name}_onnx", file.name] = file.read_bytes()
    monkeypatch.delenv("PLATO2_OCR_MODELS")
    monkeypatch.setenv("PLATO2_CACHE", str(tmp_path / "cache"))
    assert Ocr().read(encoded([captioned("just fetched")], "PNG")).text == "just fetched"
    assert mirror.models == [DETECTOR, "PP-OCRv6_small_rec_onnx"]


def test_a_gpu_gets_paddle_s_form_under_the_same_identity(mirror, monkeypatch):
    identity = OcrWeights(None).identity
    monkeypatch.setattr(weights, "has_gpu", lambda: True)
    monkeypatch.setitem(FILES, "inference.pdiparams", b"weights")
    network = OcrWeights(None).load("det", lambda network: network)
    assert (mirror.models, network.onnx, OcrWeights(None).identity) == (["PP-OCRv6_small_det"], None, identity)


def test_on_paddle_lines_are_read_in_batches_and_come_back_in_order(tmp_path, ocr_models, monkeypatch):
    """The network is a stand-in, which reads a blue line as "b", a green one as "g" and a red one as "r"."""
    from paddlex.inference.models.text_recognition.processors import ToBatch

    from plato2.system.framework import F, InputSpec, nn, paddle

    class Colours(nn.Layer):
        def __init__(self):
            super().__init__()
            self.letters = nn.Linear(3, 5, nn.initializer.Assign(10 * np.eye(3, 5, 1, np.float32)))

        def forward(self, lines):
            return F.softmax(self.letters(lines.mean(axis=2).transpose([0, 2, 1])))

    paddle.jit.save(Colours(), str(tmp_path / "rec/inference"), [InputSpec([None, 3, 48, None])])
    settings = read_yaml(ocr_models / "rec/inference.yml")
    settings["PostProcess"]["character_dict"] = list("bgr")
    (tmp_path / "rec/inference.yml").write_text(json.dumps(settings))
    sizes, stack = [], ToBatch.__call__
    monkeypatch.setattr(ToBatch, "__call__", lambda self, imgs: sizes.append(len(imgs)) or stack(self, imgs))
    colours = ["red", "blue", "lime", "lime", "red"] * 2
    strips = [Image.new("RGB", (900 - 80 * number, 48), colour) for number, colour in enumerate(colours)]
    read = OcrWeights(tmp_path).load("rec", lambda network: networks.reader(network, 1))(strips)
    assert ([text for text, _ in read], sizes) == (list("rbggr" * 2), [8, 2])


def test_without_paddleocr_rapidocr_s_wheel_reads_the_same(ocr_models, monkeypatch):
    monkeypatch.syspath_prepend(wheel_folder())
    image = captioned("the same\nin both").convert("RGB").rotate(8, fillcolor="white")
    expected = Engine(OcrWeights(ocr_models), 1).read([image])
    monkeypatch.setitem(sys.modules, "paddleocr", None)
    monkeypatch.setitem(sys.modules, "paddlex.inference.models.text_detection.processors", None)
    assert Engine(OcrWeights(None), 1).read([image]) == expected
    assert [line.text for line in expected[0]] == ["the same", "in both"]


def test_without_paddleocr_another_script_s_reader_comes_from_hugging_face(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "paddleocr", None)
    monkeypatch.setattr(weights, "pretrained_folder", lambda name, files: write_files(tmp_path / name, FILES))
    assert OcrWeights(None, "korean").load("rec", build) == "korean_PP-OCRv5_mobile_rec_onnx"


@pytest.mark.parametrize("files", [{}, {"inference.yml": b"settings"}, FILES | {"inference.onnx": b"who"}])
def test_a_half_downloaded_model_is_fetched_again(mirror, files):
    (mirror.home / DETECTOR).mkdir(parents=True)
    for name, content in files.items():
        (mirror.home / DETECTOR / name).write_bytes(content)
    assert OcrWeights(None).load("det", build) == DETECTOR
    assert [path.name for path in mirror.home.iterdir() if path.is_dir()] == [DETECTOR]


def test_a_copy_that_does_not_load_is_kept_if_there_is_no_other(mirror):
    OcrWeights(None).load("det", build)
    mirror.status = 403

    def without_memory(folder):
        raise MemoryError("out of GPU memory")

    with pytest.raises(UserError, match=r"^[^\n]*could not download[^\n]*out of GPU memory[^\n]*$"):
        OcrWeights(None).load("det", without_memory)
    assert OcrWeights(None).load("det", build) == DETECTOR


def test_a_host_that_never_answers_ends_in_one_line(mirror, monkeypatch):
    mirror.stalls = True
    monkeypatch.setattr(weights, "_SECONDS_TO_DOWNLOAD", 0.2)
    with pytest.raises(UserError, match=r"^[^\n]*not done after[^\n]*HF_ENDPOINT[^\n]*$"):
        OcrWeights(None).load("det", build)


@pytest.mark.parametrize("error", [RuntimeError("CAS service error\nat line 2"), ImportError("Missing SOCKS support")])
def test_a_failure_of_xet_or_of_a_proxy_ends_in_one_line(mirror, monkeypatch, error):
    def fail(**_):
        raise error

    monkeypatch.setattr("huggingface_hub.snapshot_download", fail)
    with pytest.raises(UserError, match=r"^[^\n]*\((CAS service error|Missing SOCKS support)\)[^\n]*$"):
        OcrWeights(None).load("det", build)


def test_each_script_fetches_a_reader_that_paddlex_offers(mirror):
    readers = {script: OcrWeights(None, script).load("rec", build) for script in SCRIPTS}
    assert len(set(readers.values())) == len({OcrWeights(None, script).identity for script in SCRIPTS}) == len(SCRIPTS)
    assert (readers["korean"], readers["default"]) == ("korean_PP-OCRv5_mobile_rec_onnx", "PP-OCRv6_small_rec_onnx")


def test_the_command_reads_with_the_script_s_own_folder(cli, ocr_models, tmp_path, monkeypatch):
    """The stand-in for the Cyrillic reader is the default one with two letters of its alphabet changed."""
    models = shutil.copytree(ocr_models, tmp_path / "models")
    settings = shutil.copytree(models / "rec", models / "rec-cyrillic") / "inference.yml"
    settings.write_text(settings.read_text("utf-8").replace("- D\n", "- Д\n").replace("- A\n", "- А\n"), "utf-8")
    monkeypatch.setenv("PLATO2_OCR_MODELS", str(models))
    (tmp_path / "a.png").write_bytes(encoded([captioned("DA DA")], "PNG"))
    texts = [json.loads(cli("ocr", tmp_path / "a.png", *more).out)["text"] for more in ([], ["--script", "Cyrillic"])]
    assert texts == ["DA DA", "ДА ДА"]
    with pytest.raises(UserError, match="did you mean korean"):
        Ocr(script="korea")


@pytest.mark.parametrize(
    ("found", "selected", "device"), [("gpu:0", "3", "gpu:3"), ("gpu:0", "", "gpu:0"), ("cpu", "3", "cpu")]
)
def test_a_worker_reads_on_the_gpu_that_the_launcher_gave_it(tmp_path, monkeypatch, found, selected, device):
    write_files(tmp_path / "det", {"inference.yml": FILES["inference.yml"], "inference.pdiparams": b""})
    given = {}
    monkeypatch.setattr("paddleocr.TextDetection", given.update)
    monkeypatch.setattr("paddlex.utils.device.get_default_device", lambda: found)
    monkeypatch.setenv("FLAGS_selected_gpus", selected)
    OcrWeights(tmp_path).load("det", lambda network: networks.detector(network, 1))
    assert (given["device"], given["model_dir"]) == (device, str(tmp_path / "det"))
