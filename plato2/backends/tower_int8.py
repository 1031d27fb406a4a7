"""Quantising the matrices of a transformer that normalises before each block, such as a SigLIP tower, to 8 bits.

ONNX Runtime gives a matrix's whole input one scale. In such a network a few channels, and a few tokens, are up to a
thousand times the rest, which would be left with no levels at all. Both kinds are evened out first.
"""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
import onnx
from onnx import NodeProto, helper

from plato2.arrays import unit
from plato2.backends.graphs import fill
from plato2.backends.int8_products import NewGraph, Weights
from plato2.backends.onnx_runtime import TOWER_INPUT, OnnxTower, open_session

_MOVED = 0.5  # the power of a channel's excess that moves into the weights, as in SmoothQuant
_TOLERANCE = 0.2  # between unit vectors: a cosine of 0.98


def write_tower(
    graph: onnx.ModelProto, weights: Mapping[str, np.ndarray], examples: Sequence[np.ndarray], path: Path
) -> None:
    """Fill a tower's graph in 8 bits, or in float32 if that would turn its vectors too far.

    The first two `examples` check the result, and the rest calibrate it.
    """
    normed = [node.output[0] for node in graph.graph.node if node.op_type == "LayerNormalization"]
    vectors, activations = _run_exactly(graph, weights, normed, examples, path)
    changed = ChainMap({}, cast(Any, weights))
    fill(_quantised(graph, changed, {name: rows[2:] for name, rows in activations.items()}), changed, path)
    del changed
    rounded = np.concatenate(list(map(OnnxTower(path), examples[:2])))
    if not np.linalg.norm(unit(vectors[:2]) - unit(rounded), axis=1).max() <= _TOLERANCE:
        fill(graph, weights, path)


def _run_exactly(
    graph: onnx.ModelProto,
    weights: Mapping[str, np.ndarray],
    names: Sequence[str],
    examples: Sequence[np.ndarray],
    path: Path,
) -> tuple[np.ndarray, Weights]:
    """The examples' vectors in float32, and each named tensor as [examples, tokens, channels]. Overwrites `path`."""
    graph.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    fill(graph, weights, path)
    del graph.graph.output[1:]
    session = open_session(path, packed=False)
    vectors, *seen = zip(*(session.run(None, {TOWER_INPUT: example}) for example in examples), strict=True)
    return np.concatenate(vectors), dict(zip(names, map(np.stack, seen), strict=True))


def _quantised(exact: onnx.ModelProto, weights: Weights, activations: Weights) -> onnx.ModelProto:
    """The graph in 8 bits. Its new weights are put into `weights`, where no float32 matrix stays for long."""
    model = onnx.shape_inference.infer_shapes(exact)
    graph = model.graph
    # The matrices that read the network's input, or a single row, take no time and stay as they are.
    shapes = {tensor.name: tensor.type.tensor_type.shape.dim for tensor in graph.value_info}
    tall = {name for name, shape in shapes.items() if shape and shape[0].dim_value > 1}
    new = NewGraph(model, weights)
    for node in graph.node:
        if not (node.op_type == "Gemm" and node.input[0] in tall):
            new.nodes.append(node)
        readers = [reader for reader in graph.node if node.output[0] in reader.input]
        if node.output[0] in tall and (layers := [reader for reader in readers if reader.op_type == "Gemm"]):
            if evened := node.op_type == "LayerNormalization" and len(layers) == len(readers):
                _even_channels(node, layers, np.concatenate(activations[node.output[0]]), weights)
            new.add_products(node.output[0], layers, new.token_peaks(node.output[0], node.op_type == "Gelu"))
            for layer in layers if evened else ():
                del weights[layer.input[1]]
    quantised = new.model()
    quantised.graph.initializer.extend(graph.initializer)
    return quantised


def _even_channels(norm: NodeProto, readers: Sequence[NodeProto], rows: np.ndarray, weights: Weights) -> None:
    """Have a layer norm centre its channels and shrink the wide ones, and the matrices that read it undo both."""
    centre = rows.mean(axis=0, dtype=np.float64)  # so that each build of NumPy gives the same weights in the end
    peaks = np.abs(rows - centre).max(axis=0)
    factors = np.maximum(peaks / np.median(peaks), 1) ** _MOVED
    _replace(norm, weights, weights[norm.input[1]] / factors, (weights[norm.input[2]] - centre) / factors)
    for reader in readers:
        matrix, bias = (weights[name] for name in reader.input[1:])
        _replace(reader, weights, matrix * factors[:, None], bias + centre @ matrix)


def _replace(node: NodeProto, weights: Weights, weight: np.ndarray, bias: np.ndarray) -> None:
    node.input[1:] = [f"{node.output[0]}.weight", f"{node.output[0]}.bias"]  # the old ones may be shared
    weights.update(zip(node.input[1:], (weight.astype(np.float32), bias.astype(np.float32)), strict=True))
