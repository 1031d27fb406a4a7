"""Quantising an exported network's matrices to 8 bits."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnxruntime.quantization import QuantType, quantize_dynamic

from plato2.backends.onnx_runtime import Example, OnnxNetwork

_USUAL = 0.98  # the quantile of a tensor's channels above which one is an outlier
_WORTH = 4  # how far the greatest must stand out for evening to be worth its time
_MOVED = 0.75  # the power of an outlier's excess that moves into the weights


def quantise(path: Path, examples: Sequence[Example]) -> None:
    """Replace the float32 network at `path`.

    A matrix's input gets one scale at run time, and in a transformer a few channels are twenty times the rest, which
    leaves those only a few levels. So, as in SmoothQuant, the channels that stand out on `examples` are first scaled
    down and their weights up. That cuts the error of a ranker's scores to under a half.
    """
    model = onnx.load(path)
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    products = [node for node in model.graph.node if _is_linear(node) and node.input[1] in weights]
    evening = {}
    for name, peaks in _peaks(model, list(dict.fromkeys(node.input[0] for node in products)), path, examples).items():
        if 0 < _WORTH * (usual := np.quantile(peaks, _USUAL)) < peaks.max():
            factors = np.maximum(peaks / usual, 1).astype(np.float32) ** _MOVED
            model.graph.initializer.append(numpy_helper.from_array(1 / factors, f"{name}.evening"))
            evening[name] = helper.make_node("Mul", [name, f"{name}.evening"], [f"{name}.even"])
            for node in products:
                if node.input[0] == name:
                    node.input[0], weight = f"{name}.even", weights[node.input[1]]
                    scaled = numpy_helper.to_array(weight) * factors[:, None]
                    weight.CopyFrom(numpy_helper.from_array(scaled, weight.name))
    for name, step in evening.items():
        first_use = next(place for place, node in enumerate(model.graph.node) if f"{name}.even" in node.input)
        model.graph.node.insert(first_use, step)
    onnx.save(model, path)
    quantize_dynamic(path, path, op_types_to_quantize=["MatMul"], per_channel=True, weight_type=QuantType.QInt8)
    if not any(node.op_type == "MatMulInteger" for node in onnx.load(path).graph.node):
        raise RuntimeError("quantisation changed no matrix")


def _is_linear(node: onnx.NodeProto) -> bool:
    transposes = any(attribute.name.startswith("trans") and attribute.i for attribute in node.attribute)
    return node.op_type in ("MatMul", "Gemm") and not transposes


def _peaks(
    model: onnx.ModelProto, names: Sequence[str], path: Path, examples: Sequence[Example]
) -> dict[str, np.ndarray]:
    """The greatest magnitude in each channel of these [rows, channels] tensors. Overwrites `path`."""
    own = len(model.graph.output)
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    onnx.save(model, path)
    del model.graph.output[own:]
    network = OnnxNetwork(path)
    seen = zip(*(network(*example)[own:] for example in examples), strict=True)
    return {name: np.abs(np.concatenate(values)).max(axis=0) for name, values in zip(names, seen, strict=True)}
