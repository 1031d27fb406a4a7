"""The parts in which Llama, Qwen2 and Qwen3 differ from the other dialects. `backbone.py` runs them."""

import numpy as np

from plato2.system.framework import Tensor, nn, paddle
from plato2.text.architecture import Architecture, LlamaShape


class RmsNorm(nn.Layer):
    def __init__(self, size: int, epsilon: float) -> None:
        super().__init__()
        self._epsilon = epsilon
        self.weight = self.create_parameter([size])

    def forward(self, x: Tensor) -> Tensor:
        """`x` is [rows, size]."""
        return x * paddle.rsqrt((x * x).mean(axis=1, keepdim=True) + self._epsilon) * self.weight


class LlamaEmbeddings(nn.Layer):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.word_embeddings = nn.Embedding(shape.vocabulary, shape.hidden)
        self.token_type_embeddings = nn.Embedding(shape.types, shape.hidden)  # zero until a task trains them


class LlamaLayer(nn.Layer):
    """Its parts have the names that those of the other dialects have, where they do the same."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        hidden, queries, keys = shape.hidden, shape.heads * shape.head_size, shape.key_heads * shape.head_size
        biased = None if shape.dialect == "qwen2" else False
        self.self_attn = nn.Layer()
        self.self_attn.q_proj = nn.Linear(hidden, queries, bias_attr=biased)
        self.self_attn.k_proj = nn.Linear(hidden, keys, bias_attr=biased)
        self.self_attn.v_proj = nn.Linear(hidden, keys, bias_attr=biased)
        self.self_attn.out_proj = nn.Linear(queries, hidden, bias_attr=False)
        if shape.dialect == "qwen3":
            self.self_attn.q_norm = RmsNorm(shape.head_size, shape.epsilon)
            self.self_attn.k_norm = RmsNorm(shape.head_size, shape.epsilon)
        self.linear1 = nn.Linear(hidden, shape.intermediate, bias_attr=False)
        self.gated = nn.Linear(hidden, shape.intermediate, bias_attr=False)  # multiplies the activation of `linear1`
        self.linear2 = nn.Linear(shape.intermediate, hidden, bias_attr=False)
        self.norm1, self.norm2 = RmsNorm(hidden, shape.epsilon), RmsNorm(hidden, shape.epsilon)


class Rotation:
    """Rotary positions for one pack: each pair of a head's values turns by an angle that grows with the position."""

    def __init__(self, shape: LlamaShape, positions: Tensor, heads: int) -> None:
        half = shape.head_size // 2
        speeds = paddle.assign(np.tile(_speeds(shape), 2 * heads)[None])
        # In full, as [tokens × heads, head size], since Paddle broadcasts slowly.
        angles = (positions.astype("float32").unsqueeze(1) * speeds).reshape([-1, shape.head_size])
        self._cos, self._sin = paddle.cos(angles), paddle.sin(angles)
        # Takes the halves (a, b) to (-b, a), quicker than cutting and joining them.
        self._quarter_turn = paddle.assign(np.kron([[0, 1], [-1, 0]], np.eye(half)).astype(np.float32))

    def __call__(self, x: Tensor) -> Tensor:
        """`x` is [tokens × heads, head size]."""
        return x * self._cos + paddle.matmul(x, self._quarter_turn) * self._sin


def _speeds(shape: LlamaShape) -> np.ndarray:
    """Radians per position, for each pair."""
    speeds = shape.rotary_base ** -(np.arange(0, shape.head_size, 2) / shape.head_size)
    if scaling := shape.rotary_scaling:
        turns = speeds * scaling.original_max_position_embeddings / (2 * np.pi)
        speeds *= np.interp(turns, [scaling.low_freq_factor, scaling.high_freq_factor], [1 / scaling.factor, 1])
    return speeds.astype(np.float32)
