import subprocess
import sys

import numpy as np

from plato2.embeddings.sentences import TextEncoder

AS_ON_A_GPU_BUILD = """
import sys, types
from plato2.system.framework import paddle
from paddle.nn.functional import common
common.paddle = types.SimpleNamespace(**vars(paddle) | {"is_compiled_with_cuda": lambda: True})
from plato2.cli import main
main(["export", *sys.argv[1:]])
"""


def test_a_build_for_cuda_exports(tiny_bert, tmp_path):
    """In a program of its own, since paddle2onnx would end it on that build's linear layer."""
    subprocess.run([sys.executable, "-c", AS_ON_A_GPU_BUILD, tiny_bert, tmp_path / "onnx"], check=True)
    assert TextEncoder.load(tmp_path / "onnx").encode(["good night"]).any()


def test_without_the_converter_an_encoder_runs_on_paddle_and_export_says_why(cli, tiny_bert, tmp_path, monkeypatch):
    exported = TextEncoder.load(tiny_bert).encode(["good night", "好累"])
    monkeypatch.setenv("PLATO2_CACHE", str(tmp_path / "cache"))
    monkeypatch.setitem(sys.modules, "paddle2onnx", None)
    np.testing.assert_allclose(TextEncoder.load(tiny_bert).encode(["good night", "好累"]), exported, atol=1e-5)
    status, _, err = cli("export", tiny_bert, tmp_path / "onnx")
    assert status == 2
    assert "needs paddle2onnx, which does not load here" in err
    assert not list(tmp_path.rglob("*.onnx"))
