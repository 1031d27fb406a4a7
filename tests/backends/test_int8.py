import platform
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import QuantType, quantize_dynamic

from plato2.backends.int8 import quantise
from plato2.backends.onnx_runtime import WORDS, OnnxNetwork
from plato2.text.packing import Packer, Tokens

RUN = """
import sys, pathlib, numpy as np
from plato2.backends.onnx_runtime import OnnxNetwork
from plato2.text.packing import Packer, Tokens
packer = Packer()
print(OnnxNetwork(pathlib.Path(sys.argv[1]))(packer.pack(packer.sequence(Tokens.of([0]))))[0][0, 0])
"""


def pack(ids):
    packer = Packer()
    return packer.pack(packer.sequence(Tokens.of(ids)))


def write_product(folder, words, weight):
    np.save(folder / WORDS, words)
    ends = ([helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, 200])] for name in ("ids", "y"))
    product = helper.make_node("MatMul", ["ids", "w"], ["y"], "product")
    graph = helper.make_graph([product], "linear", *ends, [numpy_helper.from_array(weight, "w")])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, path := folder / "network.onnx")
    return path


def write_quantised(folder, words, weight, fixed_scales=False):
    """It is calibrated on the first hundred words."""
    quantise(path := write_product(folder, words, weight), [(pack(range(100)),)], fixed_scales)
    return path


def write_as_earlier_exports(folder, words, weight):
    """Their weights have all 127 levels."""
    quantize_dynamic(path := write_product(folder, words, weight), path, per_channel=True, weight_type=QuantType.QInt8)
    return path


@pytest.mark.skipif(platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"), reason="needs qemu-user")
@pytest.mark.parametrize("write", [write_quantised, write_as_earlier_exports])
def test_products_do_not_overflow_on_a_processor_without_vnni(tmp_path, write):
    """Every level is at its greatest here, so a sum of pairs that is cut off at 16 bits would give about half."""
    path = write(tmp_path, *np.ones((2, 200, 200), np.float32))
    haswell = ["qemu-x86_64", "-cpu", "Haswell", sys.executable, "-c", RUN, path]
    assert float(subprocess.run(haswell, capture_output=True, check=True).stdout) == pytest.approx(200, abs=0.1)


@pytest.mark.parametrize("after_gelu", [False, True])
def test_with_fixed_scales_a_loud_row_does_not_change_its_neighbour(tmp_path, after_gelu):
    words, weight = np.random.default_rng(0).standard_normal((2, 200, 200), np.float32)
    words = words.clip(min=-0.1) if after_gelu else words
    words[101, words[101] > 0] *= 1000
    network = OnnxNetwork(write_quantised(tmp_path, words, weight, fixed_scales=True))
    [[alone]], [[beside, loud]], exact = network(pack([100])), network(pack([100, 101])), words[100:102] @ weight
    np.testing.assert_allclose(beside, alone, atol=1e-4)
    errors = np.linalg.norm([alone, loud] - exact, axis=1) / np.linalg.norm(exact, axis=1)
    assert errors[0] < 0.02
    assert (errors[1] < 0.02) == after_gelu  # only there has each token its own scale


def test_one_loud_channel_does_not_drown_the_others(tmp_path):
    generator = np.random.default_rng(0)
    words, weight = generator.standard_normal((2, 200, 200), np.float32)
    words[:, 0] *= 100
    weight[0] /= 100
    path = write_quantised(tmp_path, words, weight)
    [result], exact = OnnxNetwork(path)(pack(range(100, 200))), words[100:] @ weight
    # One scale for all would make steps of about 2, where the quiet channels' deviation is 1: an error of over 50%.
    assert 1e-4 < np.linalg.norm(result - exact) / np.linalg.norm(exact) < 0.05
