"""PP-OCR's widest layers in 8 bits, which is where most of the reader's time goes."""

from collections import Counter, deque
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

_FEWEST_WEIGHTS = 96 * 192  # in a smaller layer, converting the input costs more than the product saves
_LEVELS = 63  # with 127, sums overflow on processors that lack VNNI


def quantised(path: Path) -> bytes:
    """The network with its large matrix products and pointwise convolutions in 8 bits. It needs no calibration."""
    model = onnx.load(path, load_external_data=False)
    graph = model.graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    uses = Counter(name for node in graph.node for name in node.input)
    nodes, waiting = [], deque(graph.node)
    while waiting:
        node = waiting.popleft()
        if not (len(node.input) > 1 and node.input[1] in constants and _is_product(node, constants[node.input[1]])):
            nodes.append(node)
            continue
        weights = numpy_helper.to_array(constants[node.input[1]])
        matrix = weights[:, :, 0, 0].T if node.op_type == "Conv" else weights  # [inputs, outputs]
        bias, output = constants.get(node.input[2]) if len(node.input) > 2 else None, node.output[0]
        if len(node.input) == 2 and uses[output] == 1 and waiting[0].op_type == "Add" and waiting[0].input[0] == output:
            added = constants.get(waiting[0].input[1])  # Paddle exports a bias as a step of its own
            if added is not None and added.dims in ([1, len(matrix.T), 1, 1], [len(matrix.T)]):
                bias, output = added, waiting.popleft().output[0]
        scales = np.abs(matrix).max(axis=0).clip(min=1e-12) / _LEVELS
        values = {"int8": (matrix / scales).round().astype(np.int8), "scales": scales}
        values["zeros"] = np.zeros(len(scales), np.int8)
        values["bias"] = np.zeros_like(scales) if bias is None else numpy_helper.to_array(bias).ravel()
        graph.initializer.extend(numpy_helper.from_array(value, f"{output}.{name}") for name, value in values.items())
        nodes += _product(node, [f"{output}.{name}" for name in values], output)
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer))
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return model.SerializeToString()


def _product(node: onnx.NodeProto, constants: list[str], output: str) -> list[onnx.NodeProto]:
    def product(given: str, made: str) -> onnx.NodeProto:
        return helper.make_node("DynamicQuantizeMatMul", [given, *constants], [made], domain="com.microsoft")

    if node.op_type != "Conv":
        return [product(node.input[0], output)]
    return [  # channels go last and back; ONNX Runtime cancels the pairs that meet
        helper.make_node("Transpose", [node.input[0]], [f"{output}.in"], perm=[0, 2, 3, 1]),
        product(f"{output}.in", f"{output}.out"),
        helper.make_node("Transpose", [f"{output}.out"], [output], perm=[0, 3, 1, 2]),
    ]


def _is_product(node: onnx.NodeProto, weights: onnx.TensorProto) -> bool:
    if np.prod(weights.dims) < _FEWEST_WEIGHTS:
        return False
    if node.op_type != "Conv":
        return node.op_type == "MatMul" and len(weights.dims) == 2
    settings = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
    plain = settings.get("group", 1) == 1 and set(settings.get("strides", [1])) == {1}
    return plain and weights.dims[2:] == [1, 1] and not any(settings.get("pads", []))
