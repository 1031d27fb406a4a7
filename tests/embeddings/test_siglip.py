import io
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file, save_file

from plato2 import UserError
from plato2.arrays import unit
from plato2.backends.export_cache import CannotExport
from plato2.backends.paddle_network import PaddleTower
from plato2.embeddings.image_text import load_image_text
from plato2.embeddings.siglip import DEFAULT
from plato2.embeddings.siglip_checkpoint import SiglipCheckpoint
from plato2.embeddings.siglip_inputs import SiglipTokenizer, image_inputs
from plato2.images.decoding import BrokenImage
from tests.fixtures.library import draw
from tests.fixtures.siglip import write_siglip

RECORDED = load_file(Path(__file__).parents[1] / "checkpoints/recorded/siglip.safetensors")
TEXTS = ["A  Happy Cat", "谢 谢 你"]


def saved(*frames):
    content = io.BytesIO()
    frames[0].save(content, "PNG", save_all=len(frames) > 1, append_images=frames[1:])
    return content.getvalue()


PICTURE = saved(Image.fromarray(RECORDED["colours"].repeat(12, axis=0).repeat(12, axis=1)))


@pytest.mark.parametrize("name", ["tiny", "real"])
def test_both_towers_give_what_transformers_gave(name, tiny_siglip):
    checkpoint = SiglipCheckpoint(str(tiny_siglip) if name == "tiny" else DEFAULT)
    settings = checkpoint.settings
    tokenizer = SiglipTokenizer(checkpoint.tokenizer_folder, settings.shape.text_config.max_position_embeddings)
    ids = list(map(tokenizer.encode, TEXTS))
    assert ids == RECORDED[f"{name}.ids"].tolist()
    texts = unit(np.concatenate(list(map(checkpoint.tower("text"), checkpoint.words()[ids]))))
    [patches] = image_inputs(PICTURE, settings.shape.vision_config, settings.preprocessing)
    image = unit(checkpoint.tower("image")(patches))
    np.testing.assert_allclose(texts, RECORDED[f"{name}.text"], atol=1e-4)
    np.testing.assert_allclose(image, RECORDED[f"{name}.image"], atol=1e-4)
    logits = settings.logit_scale * image @ texts.T + settings.logit_bias
    np.testing.assert_allclose(logits, RECORDED[f"{name}.logits"], atol=1e-3)


def test_the_export_is_close_and_needs_no_framework(tiny_siglip):
    model = load_image_text(tiny_siglip)
    assert model.embed_images([PICTURE])[0] @ RECORDED["tiny.image"][0] == pytest.approx(1, abs=0.01)
    assert (model.embed_texts(TEXTS) * RECORDED["tiny.text"]).sum(axis=1) == pytest.approx(1, abs=0.01)
    program = (
        "import sys; from plato2.embeddings.image_text import load_image_text;"
        "model = load_image_text(sys.argv[1]); model.embed_texts(['cat']);"
        "assert 'image' not in model._loaded and not {'paddle', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, tiny_siglip], check=True)


def test_the_shipped_graphs_give_what_transformers_gave(real_sight):
    assert real_sight.embed_images([PICTURE])[0] @ RECORDED["real.image"][0] > 0.99
    assert (real_sight.embed_texts(TEXTS) * RECORDED["real.text"]).sum(axis=1).min() > 0.99


def test_where_export_is_impossible_it_runs_on_paddle(tiny_siglip, tmp_path, monkeypatch):
    def refuse():
        raise CannotExport("exporting needs paddle2onnx")

    monkeypatch.setenv("PLATO2_CACHE", str(tmp_path))
    monkeypatch.setattr("plato2.backends.onnx_export.require_converter", refuse)
    model = load_image_text(tiny_siglip)
    np.testing.assert_allclose(model.embed_images([PICTURE]), RECORDED["tiny.image"], atol=1e-4)
    np.testing.assert_allclose(model.embed_texts(TEXTS), RECORDED["tiny.text"], atol=1e-4)
    assert not list(tmp_path.rglob("*.onnx"))


@pytest.fixture
def as_with_a_gpu(tmp_path, monkeypatch):
    """The GPU's path, on Paddle's CPU."""
    monkeypatch.setenv("PLATO2_CACHE", str(tmp_path))
    monkeypatch.setattr("plato2.embeddings.siglip.has_gpu", lambda: True)


def test_on_a_gpu_images_that_wait_go_through_the_tower_together(tiny_siglip, as_with_a_gpu, monkeypatch):
    checkpoint, images = SiglipCheckpoint(str(tiny_siglip)), [draw(number) for number in range(12)]
    shape, tower = checkpoint.settings.shape.vision_config, checkpoint.tower("image")
    alone = [tower(image_inputs(image, shape, checkpoint.settings.preprocessing)[0])[0] for image in images]
    sizes, call = [], PaddleTower.__call__

    def slowly(self, rows):
        sizes.append(len(rows) // shape.grid**2)
        time.sleep(0.3)
        return call(self, rows)

    monkeypatch.setattr(PaddleTower, "__call__", slowly)
    monkeypatch.setattr("plato2.system.cores.threads", lambda: 6)
    np.testing.assert_allclose(load_image_text(tiny_siglip).embed_images(images), unit(np.array(alone)), atol=1e-5)
    assert sum(sizes) == 12 > len(sizes)


def test_a_gpu_that_fails_is_named_with_the_way_round_it(tiny_siglip, as_with_a_gpu, monkeypatch):
    def fail(*_):
        raise MemoryError("\nC++ Traceback (most recent call last):\nResourceExhaustedError: no room\nPlease check")

    monkeypatch.setattr(PaddleTower, "__call__", fail)
    with pytest.raises(UserError, match=r"^the GPU failed \(ResourceExhaustedError: no room\).*CUDA_VISIBLE_DEVICES"):
        load_image_text(tiny_siglip).embed_images([PICTURE])


def test_an_animation_is_the_mean_of_its_frames_that_are_not_blank(tiny_siglip):
    model, stills = load_image_text(tiny_siglip), [draw("one"), draw("two")]
    frames = [Image.new("RGB", (96, 96), "white"), *(Image.open(io.BytesIO(still)) for still in stills)]
    [animation] = model.embed_images([saved(*frames)])
    np.testing.assert_allclose(animation, unit(model.embed_images(stills).mean(axis=0)), atol=1e-5)


def test_a_broken_image_is_named_and_any_text_is_taken(tiny_siglip, tmp_path):
    model = load_image_text(tiny_siglip)
    (tmp_path / "cut.png").write_bytes(PICTURE[:60])
    with pytest.raises(BrokenImage, match=r"cut\.png"):
        model.embed_images([PICTURE, tmp_path / "cut.png"])
    assert np.linalg.norm(model.embed_texts(["", "cat " * 5000, "\ud800"]), axis=1) == pytest.approx(1)


def test_other_weights_have_another_identity(tiny_siglip, tmp_path):
    same, other = (load_image_text(write_siglip(tmp_path / str(seed), seed)).identity for seed in (0, 1))
    assert load_image_text(tiny_siglip).identity == same != other


@pytest.mark.parametrize(
    "change", [{"text_model.head.bias": None}, {"text_model.head.bias": np.zeros(3)}, {"spare.bias": np.zeros(3)}]
)
def test_a_missing_misshapen_or_spare_weight_is_refused(tmp_path, change):
    file = write_siglip(tmp_path) / "model.safetensors"
    save_file({name: array for name, array in (load_file(file) | change).items() if array is not None}, file)
    with pytest.raises(UserError, match=next(iter(change))):
        load_image_text(tmp_path).embed_texts(["cat"])


def test_another_kind_of_model_is_refused_by_name(tmp_path):
    (write_siglip(tmp_path, seed=2) / "config.json").write_text(json.dumps({"model_type": "clip"}))
    with pytest.raises(UserError, match='"clip"'):
        load_image_text(tmp_path).embed_texts(["cat"])
