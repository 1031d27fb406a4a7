"""SigLIP (Zhai et al. 2023) and SigLIP 2 (Tschannen et al. 2025): two transformers that end in one space.

An exported tower reads one image or one text. Every shape is then fixed, and no result depends on the rest of a batch.
On Paddle, the image tower also takes the patches of several images, one after another.
"""

from plato2.models.operations import linear
from plato2.models.siglip_shapes import ImageShape, TextShape, TowerShape
from plato2.system.framework import F, Tensor, nn, paddle


def _repeated(rows: Tensor, count: int) -> Tensor:
    return paddle.tile(rows, [count, 1]) if count > 1 else rows


class _Attention(nn.Layer):
    def __init__(self, shape: TowerShape) -> None:
        super().__init__()
        self.heads, self.size = shape.num_attention_heads, shape.hidden_size // shape.num_attention_heads
        self.query, self.key, self.value, self.mix = (nn.Linear(shape.hidden_size, shape.hidden_size) for _ in range(4))

    def forward(self, asking: Tensor, tokens: Tensor, count: int) -> Tensor:
        """Both are [rows, hidden], with equally many rows for each of `count` inputs."""
        query, key, value = (
            linear(layer, x).reshape([count, -1, self.heads, self.size]).transpose(order)
            for layer, x, order in (
                (self.query, asking, [0, 2, 1, 3]),
                (self.key, tokens, [0, 2, 3, 1]),
                (self.value, tokens, [0, 2, 1, 3]),
            )
        )
        attention = F.softmax(paddle.matmul(query, key) * self.size**-0.5)
        return linear(self.mix, (attention @ value).transpose([0, 2, 1, 3]).reshape([-1, self.heads * self.size]))


class _FeedForward(nn.Layer):
    def __init__(self, shape: TowerShape) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(shape.hidden_size, shape.layer_norm_eps)
        self.widen = nn.Linear(shape.hidden_size, shape.intermediate_size)
        self.narrow = nn.Linear(shape.intermediate_size, shape.hidden_size)

    def forward(self, x: Tensor) -> Tensor:
        return x + linear(self.narrow, F.gelu(linear(self.widen, self.norm(x)), approximate=True))


class _Layer(nn.Layer):
    def __init__(self, shape: TowerShape) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(shape.hidden_size, shape.layer_norm_eps)
        self.attention, self.feed_forward = _Attention(shape), _FeedForward(shape)

    def forward(self, x: Tensor, count: int) -> Tensor:
        normed = self.norm(x)
        return self.feed_forward(x + self.attention(normed, normed, count))


class _Transformer(nn.Layer):
    def __init__(self, shape: TowerShape, tokens: int) -> None:
        super().__init__()
        self.positions = self.create_parameter([tokens, shape.hidden_size])
        self.layers = nn.LayerList([_Layer(shape) for _ in range(shape.num_hidden_layers)])
        self.norm = nn.LayerNorm(shape.hidden_size, shape.layer_norm_eps)

    def forward(self, x: Tensor, count: int = 1) -> Tensor:
        x = x + _repeated(self.positions, count)
        for layer in self.layers:
            x = layer(x, count)
        return self.norm(x)


class ImageTower(nn.Layer):
    def __init__(self, shape: ImageShape) -> None:
        super().__init__()
        self.patches = nn.Linear(3 * shape.patch_size**2, shape.hidden_size)
        self.transformer = _Transformer(shape, shape.grid**2)
        self.probe = self.create_parameter([1, shape.hidden_size])
        self.attention, self.feed_forward = _Attention(shape), _FeedForward(shape)

    def forward(self, patches: Tensor) -> Tensor:
        """[images × patches, 3 × their pixels] to [images, hidden]. A learnt query pools the tokens."""
        count = patches.shape[0] // self.transformer.positions.shape[0]
        tokens = self.transformer(linear(self.patches, patches), count)
        return self.feed_forward(self.attention(_repeated(self.probe, count), tokens, count))


class TextTower(nn.Layer):
    """The word table, half of the whole model, stays outside: the caller looks up its rows."""

    def __init__(self, shape: TextShape) -> None:
        super().__init__()
        self.transformer = _Transformer(shape, shape.max_position_embeddings)
        self.head = nn.Linear(shape.hidden_size, shape.dimension)

    def forward(self, words: Tensor) -> Tensor:
        """[positions, hidden] to [1, dimension]. Padding is not masked, and the text is read at the last position."""
        return linear(self.head, self.transformer(words)[-1:])
