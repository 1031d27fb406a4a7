"""DINOv2 (Oquab et al. 2023): a vision transformer whose features serve without fine-tuning."""

import math

from plato2.config import Strict
from plato2.models.operations import linear
from plato2.system.framework import F, Tensor, nn, paddle


class Shape(Strict):
    hidden: int
    layers: int
    heads: int
    inner: int
    patch: int
    grid: int  # patches along one side of the images that it was trained on
    epsilon: float


class _Block(nn.Layer):
    """Each branch's layer scale is folded into its last linear layer."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.heads = shape.heads
        self.norm1, self.norm2 = (nn.LayerNorm(shape.hidden, shape.epsilon) for _ in range(2))
        self.query, self.key, self.value, self.mix = (nn.Linear(shape.hidden, shape.hidden) for _ in range(4))
        self.widen, self.narrow = nn.Linear(shape.hidden, shape.inner), nn.Linear(shape.inner, shape.hidden)

    def forward(self, x: Tensor, images: int) -> Tensor:
        """`x` is [images × tokens, hidden]."""
        normed = self.norm1(x)
        query, key, value = (
            linear(layer, normed).reshape([images, -1, self.heads, x.shape[1] // self.heads]).transpose([0, 2, 1, 3])
            for layer in (self.query, self.key, self.value)
        )
        attention = F.softmax(paddle.matmul(query * query.shape[-1] ** -0.5, key, transpose_y=True))
        x = x + linear(self.mix, (attention @ value).transpose([0, 2, 1, 3]).reshape(x.shape))
        return x + linear(self.narrow, F.gelu(linear(self.widen, self.norm2(x))))


class Dinov2(nn.Layer):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.patches = nn.Conv2D(3, shape.hidden, shape.patch, stride=shape.patch)
        self.class_token = self.create_parameter([1, 1, shape.hidden])
        self.positions = self.create_parameter([1, 1 + shape.grid**2, shape.hidden])
        self.blocks = nn.LayerList([_Block(shape) for _ in range(shape.layers)])
        self.norm = nn.LayerNorm(shape.hidden, shape.epsilon)

    def forward(self, pixels: Tensor) -> Tensor:
        """[images, 3, height, width] to [images, 2 × hidden]: the class token, then the mean patch."""
        patches = self.patches(pixels)
        images, hidden, rows, columns = patches.shape
        grid = math.isqrt(self.positions.shape[1] - 1)
        places = self.positions[:, 1:].transpose([0, 2, 1]).reshape([1, hidden, grid, grid])
        patches += F.interpolate(places, [rows, columns], mode="bicubic")
        first = (self.class_token + self.positions[:, :1]).expand([images, 1, hidden])
        x = paddle.concat([first, patches.flatten(2).transpose([0, 2, 1])], axis=1).reshape([-1, hidden])
        for block in self.blocks:
            x = block(x, images)
        x = self.norm(x).reshape([images, -1, hidden])
        return paddle.concat([x[:, 0], x[:, 1:].mean(axis=1)], axis=1)
