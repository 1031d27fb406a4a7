import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from plato2.backends.int8 import quantise
from plato2.backends.onnx_runtime import WORDS, OnnxNetwork
from plato2.text.packing import Packer, Tokens


def test_one_loud_channel_does_not_drown_the_others(tmp_path):
    generator = np.random.default_rng(0)
    words, weight = generator.standard_normal((2, 200, 200), np.float32)
    words[:, 0] *= 100
    weight[0] /= 100
    np.save(tmp_path / WORDS, words)
    ends = ([helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, 200])] for name in ("ids", "y"))
    product = helper.make_node("MatMul", ["ids", "w"], ["y"], "product")
    graph = helper.make_graph([product], "linear", *ends, [numpy_helper.from_array(weight, "w")])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, path := tmp_path / "network.onnx")

    def pack(ids):
        packer = Packer()
        return packer.pack(packer.sequence(Tokens.of(ids)))

    quantise(path, [(pack(range(100)),)])
    [result], exact = OnnxNetwork(path)(pack(range(100, 200))), words[100:] @ weight
    # One scale for all would make steps of about 2, where the quiet channels' deviation is 1: an error of over 50%.
    assert 1e-4 < np.linalg.norm(result - exact) / np.linalg.norm(exact) < 0.05
