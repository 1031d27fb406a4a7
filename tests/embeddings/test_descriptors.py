import numpy as np
import pytest

from plato2.embeddings.descriptors import Descriptor
from plato2.errors import UserError
from plato2.images.decoding import BrokenImage


def test_rows_keep_their_order_and_come_from_the_cache_the_second_time(labelled_folder, monkeypatch):
    images = sorted(labelled_folder.glob("meme/*.png"))
    first = Descriptor("hog").describe([*images, images[0]])
    assert len(np.unique(first, axis=0)) == len(images)
    monkeypatch.setattr("plato2.embeddings.descriptors._hog", None)
    assert np.array_equal(Descriptor("hog").describe([image.read_bytes() for image in images[::-1]]), first[-2::-1])


def test_a_broken_image_is_named(tmp_path):
    (tmp_path / "bad.png").write_text("no image")
    with pytest.raises(BrokenImage, match=r"bad\.png"):
        Descriptor("hog").describe([tmp_path / "bad.png"])


def test_paddles_own_resnet_loads_from_its_download(labelled_folder, tmp_path, monkeypatch):
    import paddle
    from paddle.vision.models import resnet

    weights = resnet.resnet50().state_dict()
    weights["layer4.2.bn3.bias"] = paddle.full([2048], 1e6)
    paddle.save(weights, str(tmp_path / "resnet50.pdparams"))
    monkeypatch.setenv("PLATO2_CACHE", str(tmp_path))
    monkeypatch.setattr(resnet, "get_weights_path_from_url", lambda *_: str(tmp_path / "resnet50.pdparams"))
    [row] = Descriptor("paddle/resnet50").describe([labelled_folder / "meme/0.png"])
    assert row == pytest.approx(np.full(2048, 1e6), rel=0.1)


def test_a_failed_download_names_the_cure(labelled_folder, monkeypatch):
    def unreachable(*_):
        raise RuntimeError("Retry limit reached")

    monkeypatch.setattr("paddle.vision.models.resnet.get_weights_path_from_url", unreachable)
    with pytest.raises(UserError, match="descriptor=microsoft/resnet-50"):
        Descriptor("paddle/resnet50").describe([labelled_folder / "meme/0.png"])
