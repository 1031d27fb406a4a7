"""Low-rank adaptation (Hu et al. 2021): a frozen matrix learns through the product of two thin ones."""

from typing import NamedTuple

import numpy as np

from plato2.system.framework import Tensor, nn, paddle


class LowRank(NamedTuple):
    """A trained change to a matrix."""

    down: np.ndarray  # [inputs, rank]
    up: np.ndarray  # [rank, outputs]


class Adapter(nn.Layer):
    def __init__(self, inputs: int, outputs: int, rank: int, scale: float, generator: np.random.Generator) -> None:
        super().__init__()
        self._scale = scale
        drawn = generator.uniform(-(inputs**-0.5), inputs**-0.5, (inputs, rank)).astype(np.float32)
        self.down = self.create_parameter([inputs, rank], default_initializer=nn.initializer.Assign(drawn))
        self.up = self.create_parameter([rank, outputs], default_initializer=nn.initializer.Constant(0))

    def forward(self, x: Tensor) -> Tensor:
        return paddle.matmul(paddle.matmul(x, self.down) * self._scale, self.up)

    def change(self) -> LowRank:
        return LowRank(self.down.numpy() * np.float32(self._scale), self.up.numpy())


def add_adapters(layers: nn.Layer, rank: int, alpha: float, generator: np.random.Generator) -> None:
    """Give each linear layer within `layers` an adapter, which `operations.linear` applies."""
    for layer in layers.sublayers():
        if isinstance(layer, nn.Linear):
            inputs, outputs = layer.weight.shape
            layer.adapter = Adapter(inputs, outputs, rank, alpha / rank, generator)


def merge_adapters(network: nn.Layer) -> dict[str, LowRank]:
    """Fold each adapter into its matrix, so that inference costs no more. Gives the changes by the matrices' names."""
    changes = {}
    for name, layer in list(network.named_sublayers()):
        if isinstance(adapter := getattr(layer, "adapter", None), Adapter):
            changes[f"{name}.weight"] = change = adapter.change()
            layer.weight.set_value(layer.weight.numpy() + change.down @ change.up)
            del layer.adapter
    return changes
