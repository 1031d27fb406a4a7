"""Quantising the matrices of a transformer that normalises before each block, such as a SigLIP tower, to 8 bits.

ONNX Runtime gives a matrix's whole input one scale. In such a network a few channels, and a few tokens, are up to a
thousand times the rest, which would be left with no levels at all. Both kinds are evened out first.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

from plato2.backends.onnx_runtime import open_session

_MOVED = 0.5  # the power of a channel's excess that moves into the weights, as in SmoothQuant

Weights = dict[str, np.ndarray]


def quantise_tower(source: Path, path: Path, examples: Sequence[np.ndarray]) -> None:
    """Write the float32 network at `source` to `path` in 8 bits. `examples` are typical inputs."""
    model = onnx.load(source)
    graph = model.graph
    makers = {node.output[0]: node for node in graph.node}
    inputs = [node.input[0] for node in graph.node if node.op_type == "Gemm" and node.input[0] in makers]
    # The matrices that read the network's input, or a single row, take no time and stay as they are.
    activations = {name: rows for name, rows in _activations(model, inputs, examples).items() if rows.shape[1] > 1}
    weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    nodes = []
    for node in graph.node:
        if node.op_type == "Gemm" and node.input[0] in activations:
            nodes += _product(node, weights, by_token=makers[node.input[0]].op_type == "Gelu")
            continue
        nodes.append(node)
        if (rows := activations.get(node.output[0])) is not None:
            readers = [reader for reader in graph.node if node.output[0] in reader.input]
            if node.op_type == "LayerNormalization" and all(reader.op_type == "Gemm" for reader in readers):
                _even_channels(node, readers, np.concatenate(rows), weights)
    used = {name for node in nodes for name in node.input}
    kept = [numpy_helper.from_array(array, name) for name, array in weights.items() if name in used]
    quantised = helper.make_graph(nodes, graph.name, graph.input, graph.output, kept)
    onnx.save(helper.make_model(quantised, opset_imports=model.opset_import, ir_version=model.ir_version), path)


def _activations(model: onnx.ModelProto, names: Sequence[str], examples: Sequence[np.ndarray]) -> Weights:
    """Each named tensor as [examples, tokens, channels]."""
    names = list(dict.fromkeys(names))
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    session = open_session(model.SerializeToString())
    del model.graph.output[-len(names) :]
    seen = zip(*(session.run(names, {model.graph.input[0].name: example}) for example in examples), strict=True)
    return dict(zip(names, map(np.stack, seen), strict=True))


def _even_channels(norm: NodeProto, readers: Sequence[NodeProto], rows: np.ndarray, weights: Weights) -> None:
    """Have a layer norm centre its channels and shrink the wide ones, and the matrices that read it undo both."""
    centre = rows.mean(axis=0)
    peaks = np.abs(rows - centre).max(axis=0)
    factors = np.maximum(peaks / np.median(peaks), 1) ** _MOVED
    _replace(norm, weights, weights[norm.input[1]] / factors, (weights[norm.input[2]] - centre) / factors)
    for reader in readers:
        matrix, bias = (weights[name] for name in reader.input[1:])
        _replace(reader, weights, matrix * factors[:, None], bias + centre @ matrix)


def _replace(node: NodeProto, weights: Weights, weight: np.ndarray, bias: np.ndarray) -> None:
    node.input[1:] = [f"{node.output[0]}.weight", f"{node.output[0]}.bias"]  # the old ones may be shared
    weights.update(zip(node.input[1:], (weight, bias), strict=True))


def _product(node: NodeProto, weights: Weights, by_token: bool) -> list[NodeProto]:
    """What replaces a linear layer. `by_token` scales each token's input down to 1 at most, and its result back."""
    (x, matrix, bias), y = node.input, node.output[0]
    scales = np.maximum(np.abs(weights[matrix]).max(axis=0), 1e-12) / 127
    weights[f"{y}.levels"], weights[f"{y}.scales"] = np.round(weights[matrix] / scales).astype(np.int8), scales

    def multiply(rows: str, out: str, *added: str) -> NodeProto:
        inputs = [rows, f"{y}.levels", f"{y}.scales", "", *added]
        return helper.make_node("DynamicQuantizeMatMul", inputs, [out], domain="com.microsoft")

    if not by_token:
        return [multiply(x, y, bias)]
    weights["channel_axis"], weights["one"] = np.array([1], np.int64), np.array(1, np.float32)
    return [
        helper.make_node("ReduceMax", [x, "channel_axis"], [f"{y}.peak"]),  # GELU is never far below zero
        helper.make_node("Max", [f"{y}.peak", "one"], [f"{y}.excess"]),
        helper.make_node("Div", [x, f"{y}.excess"], [f"{y}.even"]),
        multiply(f"{y}.even", f"{y}.small"),
        helper.make_node("Mul", [f"{y}.small", f"{y}.excess"], [f"{y}.product"]),
        helper.make_node("Add", [f"{y}.product", bias], [y]),
    ]
