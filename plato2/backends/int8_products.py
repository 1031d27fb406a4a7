"""The ONNX nodes that take the place of linear layers in 8 bits."""

from collections.abc import MutableMapping, Sequence
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, helper

from plato2.backends.onnx_runtime import LEVELS

Weights = MutableMapping[str, np.ndarray]


class NewGraph:
    """Nodes in order, to take the place of those of `former`. The constants that they need are put into `weights`."""

    def __init__(self, former: ModelProto, weights: Weights) -> None:
        self.nodes: list[NodeProto] = []
        self._former, self.weights = former, weights
        self._opset = next(opset.version for opset in former.opset_import if not opset.domain)

    def model(self) -> ModelProto:
        """Without any constants."""
        former = self._former.graph
        graph = helper.make_graph(self.nodes, former.name, former.input, former.output)
        opsets = [helper.make_opsetid("", self._opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=self._former.ir_version)

    def add(self, operator: str, inputs: Sequence[str | np.ndarray], *outputs: str, **attributes: Any) -> str:
        """An array among `inputs` becomes a constant. Gives the first output's name."""
        names = [one if isinstance(one, str) else f"{outputs[0]}.{place}" for place, one in enumerate(inputs)]
        self.weights.update({name: one for name, one in zip(names, inputs, strict=True) if not isinstance(one, str)})
        self.nodes.append(helper.make_node(operator, names, outputs, **attributes))
        return outputs[0]

    def add_products(
        self, x: str, layers: Sequence[NodeProto], peaks: str | None = None, bounds: tuple[float, float] | None = None
    ) -> None:
        """In place of `layers`, which all read `x`, and whose matrices are in `weights`.

        Each token is divided by its one of `peaks`, and its result multiplied again. The input's levels then span
        `bounds`, or else whatever a call brings.
        """
        even = self.add("Div", [x, peaks], f"{x}.by_token") if peaks else x
        levels, step, zero = f"{x}.levels", f"{x}.step", f"{x}.zero"
        if bounds:
            low, high = bounds
            self.weights[step] = np.array((high - low) / 255, np.float32)
            self.weights[zero] = np.array(round(255 * low / (low - high)), np.uint8)
            self.add("QuantizeLinear", [even, step, zero], levels)
        else:
            self.add("DynamicQuantizeLinear", [even], levels, step, zero)
        for layer in layers:
            [y], (_, matrix, *bias) = layer.output, layer.input
            exact = self.weights[matrix].astype(np.float32, copy=False)
            steps = np.maximum(np.abs(exact).max(axis=0), np.float32(1e-12)) / LEVELS
            operands = [levels, np.rint(exact / steps).astype(np.int8), step, steps, zero, ""]
            if peaks:
                small = self.add("MatMulIntegerToFloat", operands, f"{y}.small", domain="com.microsoft")
                product = self.add("Mul", [small, peaks], f"{y}.product")
                self.add("Add" if bias else "Identity", [product, *bias], y)
            else:
                self.add("MatMulIntegerToFloat", [*operands, *bias], y, domain="com.microsoft")

    def token_peaks(self, x: str, after_gelu: bool) -> str:
        """Each token's greatest magnitude, and at least 1. GELU is never far below zero, which spares a step."""
        x = x if after_gelu else self.add("Abs", [x], f"{x}.magnitudes")
        if self._opset >= 18:
            greatest = self.add("ReduceMax", [x, np.array([-1], np.int64)], f"{x}.greatest")
        else:
            greatest = self.add("ReduceMax", [x], f"{x}.greatest", axes=[-1])
        return self.add("Max", [greatest, np.array(1, np.float32)], f"{x}.peaks")
