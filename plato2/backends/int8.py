"""Quantising an exported backbone's matrices to 8 bits.

A matrix's whole input gets one scale, and in a transformer a few channels and a few tokens are twenty times the rest,
which would leave those only a few levels. So both kinds are evened out first.
"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

from plato2.backends.int8_products import NewGraph, Weights
from plato2.backends.onnx_runtime import Example, OnnxNetwork

_WORTH = 4  # how far the greatest channel must stand out from the median for evening to be worth its time
_LEAST_GELU = -0.17
_HEADROOM = 1.3  # of a fixed scale, over what the examples reached. Each tenth more adds a tenth to the error


def quantise(path: Path, examples: Sequence[Example], fixed_scales: bool = False) -> None:
    """Replace the float32 network at `path` by one file in 8 bits.

    With `fixed_scales`, a text's result does not depend on the others in its batch. The scales then come from
    `examples`, which must be like what the network will meet.
    """
    model = onnx.load(path)
    graph = NewGraph(model, {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer})
    layers = [node for node in model.graph.node if _is_linear(node, graph.weights)]
    if not layers:
        raise RuntimeError("quantisation found no matrix")
    readers, replaced = defaultdict(list), {layer.output[0] for layer in layers}
    for layer in layers:
        readers[layer.input[0]].append(layer)
    ranges = _ranges(model, list(readers), path, examples)
    for node in model.graph.node:
        if node.output[0] not in replaced:
            graph.nodes.append(node)
        elif (x := node.input[0]) in readers:  # all that read it, at the place of the first
            _add_evened_products(graph, x, readers.pop(x), ranges[x], fixed_scales)
    quantised = graph.model()
    used = dict.fromkeys(name for node in graph.nodes for name in node.input if name in graph.weights)
    quantised.graph.initializer.extend(numpy_helper.from_array(graph.weights[name], name) for name in used)
    onnx.save(quantised, path)


def _add_evened_products(
    graph: NewGraph, x: str, layers: Sequence[NodeProto], ranges: np.ndarray, fixed_scales: bool
) -> None:
    if ranges.min() >= _LEAST_GELU and ranges.max() > 1:
        graph.add_products(x, layers, graph.token_peaks(x, after_gelu=True), (_LEAST_GELU, 1) if fixed_scales else None)
        return
    if 0 < _WORTH * (usual := np.median(peaks := np.abs(ranges).max(axis=0))) < peaks.max():
        # As in SmoothQuant, half of a channel's excess moves into the weights, and more if its own are small.
        sizes = np.max([np.abs(graph.weights[layer.input[1]]).max(axis=1) for layer in layers], axis=0)
        excess = np.maximum(peaks / usual, 1)
        factors = np.sqrt(excess * np.clip(np.median(sizes) / np.maximum(sizes, 1e-12), 1, excess))
        x, ranges = graph.add("Mul", [x, 1 / factors], f"{x}.even"), ranges / factors
        for layer in layers:
            exact, layer.input[1] = graph.weights[layer.input[1]], f"{layer.output[0]}.weight"
            graph.weights[layer.input[1]] = exact * factors[:, None]
    bounds = _HEADROOM * float(ranges.min(initial=0)), _HEADROOM * float(ranges.max(initial=0))
    graph.add_products(x, layers, bounds=bounds if fixed_scales else None)


def _is_linear(node: NodeProto, weights: Weights) -> bool:
    transposes = any(attribute.name.startswith("trans") and attribute.i for attribute in node.attribute)
    return node.op_type in ("MatMul", "Gemm") and not transposes and np.ndim(weights.get(node.input[1], 0)) == 2


def _ranges(
    model: onnx.ModelProto, names: Sequence[str], path: Path, examples: Sequence[Example]
) -> dict[str, np.ndarray]:
    """The least and the greatest value in each channel of these [rows, channels] tensors. Overwrites `path`."""
    own = len(model.graph.output)
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    onnx.save(model, path)
    del model.graph.output[own:]
    network = OnnxNetwork(path)
    seen = map(np.concatenate, zip(*(network(*example)[own:] for example in examples), strict=True))
    return {name: np.stack([rows.min(axis=0), rows.max(axis=0)]) for name, rows in zip(names, seen, strict=True)}
