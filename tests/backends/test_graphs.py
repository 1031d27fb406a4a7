import hashlib

import numpy as np
import onnx

from plato2.backends.export_cache import export_folder
from plato2.embeddings import sentences
from plato2.embeddings.sentences import TextEncoder
from plato2.system.runtime import cache_folder

TEXTS = ["Good morning", "今天又要加班，好累", "", "so very tired " * 60]


def test_the_shipped_encoder_computes_what_the_paddle_network_does(tmp_path, monkeypatch):
    """If this fails after a change to the backbone, run tools/trace_graphs.py."""
    monkeypatch.setenv("PLATO2_CACHE", str(tmp_path))
    monkeypatch.delattr(sentences, "export_encoder")
    in_8_bits, alone = TextEncoder.load().encode_layers(TEXTS), TextEncoder.load().encode_layers(TEXTS[:1])
    np.testing.assert_allclose(in_8_bits[:1], alone, atol=1e-5)
    monkeypatch.setenv("PLATO2_CACHE", str(tmp_path / "exact"))
    monkeypatch.setattr("plato2.backends.int8.quantise", lambda path, *_, **__: onnx.save(onnx.load(path), path))
    filled, on_paddle = TextEncoder.load(), TextEncoder(*sentences._on_paddle(sentences.DEFAULT))
    layers = filled.encode_layers(TEXTS)
    np.testing.assert_allclose(layers, on_paddle.encode_layers(TEXTS), atol=1e-5)
    assert 0.998 < (layers * in_8_bits).sum(axis=2).min() < 0.99999
    assert layers.shape == (4, 2, 384) and (layers[:, 0] * layers[:, 1]).sum(axis=1).max() < 0.9
    np.testing.assert_array_equal(layers[:, 1], filled.encode(TEXTS))


def test_an_export_is_kept_apart_from_those_of_other_releases(tiny_bert, tmp_path, monkeypatch):
    monkeypatch.setenv("PLATO2_CACHE", str(tmp_path))
    identity = sentences.identity_of(tiny_bert)
    earlier = cache_folder() / "encoders" / hashlib.sha256(identity.encode()).hexdigest()[:16]
    earlier.mkdir(parents=True)
    assert TextEncoder.load(tiny_bert).encode(["good night"]).any()
    assert not any(earlier.iterdir())
    ours = export_folder(identity)
    monkeypatch.setattr("plato2.backends.export_cache.FORMAT", 99)
    assert ours.is_dir() and not export_folder(identity).exists()
