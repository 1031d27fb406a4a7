import platform
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from plato2.backends.graphs import fill_in_blocks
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


def write_with_one_scale(folder, words, weight):
    quantise(path := write_product(folder, words, weight), [(pack([0]),)])
    return path


def write_in_blocks(folder, words, weight):
    np.save(folder / WORDS, words)
    ends = ([helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, len(weight)])] for name in ("ids", "y"))
    graph = helper.make_graph([helper.make_node("Gemm", ["ids", "w", "b"], ["y"])], "linear", *ends)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    fill_in_blocks(model, {"w": weight, "b": np.zeros(len(weight))}, path := folder / "network.onnx")
    return path


@pytest.mark.skipif(platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"), reason="needs qemu-user")
@pytest.mark.parametrize(("write", "size"), [(write_with_one_scale, 200), (write_in_blocks, 192)])
def test_products_do_not_overflow_on_a_processor_without_vnni(tmp_path, write, size):
    """Every level is at its greatest here, so a sum of pairs that is cut off at 16 bits would give about half."""
    path = write(tmp_path, *np.ones((2, size, size), np.float32))
    haswell = ["qemu-x86_64", "-cpu", "Haswell", sys.executable, "-c", RUN, path]
    assert float(subprocess.run(haswell, capture_output=True, check=True).stdout) == pytest.approx(size, abs=0.1)


def test_in_blocks_a_loud_row_does_not_change_its_neighbour(tmp_path):
    words, weight = np.random.default_rng(0).standard_normal((2, 192, 192), np.float32)
    words[1] *= 1000
    network = OnnxNetwork(write_in_blocks(tmp_path, words, weight))
    [[alone]], [[beside, _]], exact = network(pack([0])), network(pack([0, 1])), words[0] @ weight
    np.testing.assert_allclose(beside, alone, atol=1e-4)
    assert np.linalg.norm(alone - exact) / np.linalg.norm(exact) < 0.02


def test_one_loud_channel_does_not_drown_the_others(tmp_path):
    generator = np.random.default_rng(0)
    words, weight = generator.standard_normal((2, 200, 200), np.float32)
    words[:, 0] *= 100
    weight[0] /= 100
    path = write_product(tmp_path, words, weight)
    quantise(path, [(pack(range(100)),)])
    [result], exact = OnnxNetwork(path)(pack(range(100, 200))), words[100:] @ weight
    # One scale for all would make steps of about 2, where the quiet channels' deviation is 1: an error of over 50%.
    assert 1e-4 < np.linalg.norm(result - exact) / np.linalg.norm(exact) < 0.05
