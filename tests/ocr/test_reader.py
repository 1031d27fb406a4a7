import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from PIL import Image, ImageDraw

from plato2.errors import UserError
from plato2.images.decoding import BrokenImage
from plato2.ocr.reader import Ocr
from tests.fixtures.library import draw
from tests.fixtures.ocr import captioned

CLEAR = (0, 0, 0, 0)


@pytest.fixture(scope="module")
def ocr(ocr_models):
    return Ocr()


def saved(folder, *film, name="image.png", **options):
    film[0].save(folder / name, **options, **({"save_all": True, "append_images": film[1:]} if film[1:] else {}))
    return folder / name


@pytest.mark.parametrize(
    ("text", "style"),
    [
        ("dark on clear", {"paper": CLEAR}),
        ("light on clear", {"ink": "white", "paper": CLEAR}),
        ("faint on clear", {"ink": (255, 255, 255, 110), "paper": CLEAR}),
        ("¿Qué pasó mañana?", {"size": (480, 160)}),
        ("OK", {"size": (28, 20), "height": 13}),
        ("a very thin strip of text", {"size": (900, 22), "height": 16}),
        ("small in a large picture", {"size": (2400, 1800), "height": 40}),
        ("deep in a long screenshot", {"size": (500, 6000), "height": 22}),
    ],
)
def test_a_caption_is_read(ocr, tmp_path, text, style):
    assert ocr.read(saved(tmp_path, captioned(text, **style))).text == text


def test_lines_come_in_order_with_their_boxes(ocr, tmp_path):
    sheet = Image.new("RGBA", (640, 160))
    sheet.paste(captioned("first panel\nsecond line"))
    sheet.paste(captioned("other panel\nlast line"), (320, 0))
    reading = ocr.read(saved(tmp_path, sheet))
    assert reading.text == "first panel second line other panel last line"
    assert [(line.box[2] < 0.5, line.box[1] < 0.4) for line in reading.lines] == [(1, 1), (1, 0), (0, 1), (0, 0)]


def test_an_animation_gives_each_late_caption_once(ocr, tmp_path):
    film = [captioned(text) for text in ["", "", "wait for", "wait for it", "", "surprise"]]
    assert ocr.read(saved(tmp_path, *film, name="film.gif")).text == "wait for it surprise"


def test_words_that_replace_each_other_are_all_read(ocr, tmp_path):
    film = [captioned(word, "white", CLEAR) for word in ("ONE", "TWO", "THREE", "FOUR", "FIVE", "SIX")]
    assert ocr.read(saved(tmp_path, *film, name="film.gif", disposal=2)).text == "ONE TWO THREE FOUR FIVE SIX"


def test_a_face_is_not_text(ocr, tmp_path):
    face = captioned("")
    for left in (110, 170):
        ImageDraw.Draw(face).ellipse((left, 50, left + 40, 100), outline="black", width=6)
    assert ocr.read(saved(tmp_path, face)).text == ""


def test_content_that_was_read_before_loads_no_model(ocr, tmp_path, monkeypatch):
    first = ocr.read(saved(tmp_path, captioned("only once")))
    monkeypatch.setattr("plato2.ocr.reader.Engine", None)
    assert Ocr().read((tmp_path / "image.png").read_bytes()) == first


@pytest.mark.parametrize(("parallel", "engines"), [(True, 2), (False, 1)])
def test_threads_get_networks_of_their_own_only_if_asked(ocr_models, tmp_path, monkeypatch, parallel, engines):
    built, together = [], threading.Barrier(engines, timeout=30)

    class Engine:
        def __init__(self, weights, threads):
            built.append(self)

        def read(self, frames):
            together.wait()
            return [[]]

    monkeypatch.setattr("plato2.ocr.reader.Engine", Engine)
    monkeypatch.setenv("PLATO2_CACHE", str(tmp_path))
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(Ocr(parallel=parallel).read, map(draw, range(4))))
    assert len(built) == engines


def test_faulty_weights_are_not_blamed_on_the_image(ocr_models, tmp_path):
    image = saved(tmp_path, captioned("fine"))
    damaged = shutil.copytree(ocr_models, tmp_path / "damaged")
    (damaged / "det/inference.onnx").write_bytes(b"cut off")
    assert Ocr(damaged).identity != Ocr(ocr_models).identity
    for models in (damaged, tmp_path / "absent"):
        with pytest.raises(UserError, match="PLATO2_OCR_MODELS") as raised:
            Ocr(models).read(image)
        assert not isinstance(raised.value, BrokenImage)


def test_the_command_reports_a_broken_file_and_goes_on(cli, ocr_models, tmp_path):
    (tmp_path / "a.jpg").touch()
    saved(tmp_path, captioned("still read"), name="表情 包1.png")
    outcome = cli("ocr", tmp_path, "-o", tmp_path / "out/text.jsonl")
    assert (outcome.status, outcome.out) == (0, "")
    assert list(map(json.loads, (tmp_path / "out/text.jsonl").read_text("utf-8").splitlines())) == [
        {"image": str(tmp_path / "a.jpg"), "error": "the file is empty"},
        {"image": str(tmp_path / "表情 包1.png"), "title": "表情 包", "text": "still read"},
    ]


def test_the_command_keeps_an_earlier_output_when_it_fails(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("PLATO2_OCR_MODELS", str(tmp_path / "absent"))
    image = saved(tmp_path, captioned("fine"))
    for output in (image, saved(tmp_path, captioned("earlier"), name=".earlier.png")):
        before = output.read_bytes()
        outcome = cli("ocr", tmp_path, "-o", output)
        assert (outcome.status, outcome.err.count("\n"), output.read_bytes()) == (2, 1, before)


def test_the_odd_files_that_users_report(cli, ocr_models, shared):
    lines = map(json.loads, cli("ocr", shared / "cases/images").out.splitlines())
    expected = json.loads((shared / "cases/images/expected.json").read_text("utf-8"))
    assert {Path(line["image"]).name: line.get("text") for line in lines} == expected


def test_a_caption_in_a_script_that_the_reader_lacks_is_reported(cli, ocr_models, tmp_path):
    for name, text in {"a": "hello there", "b": "доброе утро", "c": "", "d": "שבת שלום", "e": "???"}.items():
        saved(tmp_path, captioned(text), name=f"{name}.png")
    error = cli("ocr", tmp_path).err
    assert f"could not be read in 2 images, such as {tmp_path / 'b.png'}" in error
    assert "--script korean, cyrillic" in error


def test_the_text_of_one_image_is_read_only_up_to_a_limit(ocr, tmp_path, monkeypatch):
    monkeypatch.setattr("plato2.ocr.engine._MOST_WIDTH", 300)
    assert ocr.read(saved(tmp_path, captioned("within it\npast the limit"))).text == "within it"
