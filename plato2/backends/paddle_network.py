"""A Paddle network behind the NumPy interface that an exported one has."""

from threading import Lock

import numpy as np

from plato2.models.backbone import Backbone, tensors
from plato2.system.framework import Tensor, nn, paddle
from plato2.text.packing import Pack


class PaddleNetwork:
    def __init__(self, layer: nn.Layer) -> None:
        self.layer = layer
        self._lock = Lock()  # Paddle's eager mode keeps state of its own, such as whether gradients are on

    def __call__(self, pack: Pack, *arrays: np.ndarray) -> list[np.ndarray]:
        with self._lock, paddle.no_grad():
            self.layer.eval()
            results = self.layer(tensors(pack), *map(paddle.to_tensor, arrays))
            return [result.numpy() for result in (results if isinstance(results, tuple) else [results])]


class EncoderStates(nn.Layer):
    """A backbone that gives its final states, and then its halfway ones."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.backbone = backbone

    def forward(self, pack: Pack) -> tuple[Tensor, ...]:
        return self.backbone.halfway_and_final(pack)[::-1]


class PaddleTower:
    """A network from one array to one array."""

    def __init__(self, layer: nn.Layer) -> None:
        self.layer = layer
        self._lock = Lock()

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        with self._lock, paddle.no_grad():
            self.layer.eval()
            return self.layer(paddle.to_tensor(rows)).numpy()
