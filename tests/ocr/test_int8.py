import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

from plato2.ocr.int8 import quantised


@pytest.mark.parametrize("bias", ["inside", "after", "none"])
@pytest.mark.parametrize("stride", [1, 2])
def test_a_pointwise_convolution_gives_nearly_the_same_in_8_bits(tmp_path, bias, stride):
    random = np.random.default_rng(0)
    shapes = {"w": (192, 128, 1, 1), "b": (192,) if bias == "inside" else (1, 192, 1, 1), "x": (1, 128, 4, 6)}
    values = {name: random.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}
    nodes = [
        helper.make_node("Conv", ["x", "w", "b"][: 3 if bias == "inside" else 2], ["made"], strides=[stride] * 2),
        helper.make_node("Add", ["made", "b"], ["y"]) if bias == "after" else helper.make_node("Relu", ["made"], ["y"]),
    ]
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in "xy")
    graph = helper.make_graph(nodes, "one", [x], [y], [numpy_helper.from_array(values[name], name) for name in "wb"])
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 11)], ir_version=8), tmp_path / "one.onnx"
    )
    exact, rough = (
        onnxruntime.InferenceSession(model).run(None, {"x": values["x"]})[0]
        for model in (tmp_path / "one.onnx", quantised(tmp_path / "one.onnx"))
    )
    error = np.linalg.norm(rough - exact) / np.linalg.norm(exact)
    assert 0 < error < 0.03 if stride == 1 else error == 0
