"""A backbone's shape, as its model folder records it."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from plato2.config import Strict


class RotaryScaling(Strict):
    """Llama 3's way to a long context: slow rotations are slowed by `factor`, and fast ones are kept."""

    factor: PositiveFloat
    low_freq_factor: PositiveFloat
    high_freq_factor: PositiveFloat
    original_max_position_embeddings: PositiveInt


class LlamaShape(Strict):
    """What Llama, Qwen2 and Qwen3 have beyond the other dialects."""

    key_heads: PositiveInt  # each serves a group of query heads
    head_size: PositiveInt = Field(multiple_of=2)
    rotary_base: PositiveFloat
    rotary_scaling: RotaryScaling | None = None
    tied: bool  # words are scored against their own embeddings, and not against a second table


class Architecture(Strict):
    # bert normalises after the embeddings and after each block; the others, before each block and at the end.
    # qwen2 is llama with a bias on queries, keys and values; qwen3 is llama with a norm on each query and key.
    dialect: Literal["plato", "bert", "gpt2", "llama", "qwen2", "qwen3"]
    vocabulary: PositiveInt
    hidden: PositiveInt
    layers: PositiveInt
    heads: PositiveInt
    intermediate: PositiveInt
    positions: PositiveInt
    types: PositiveInt = 2
    roles: PositiveInt | None = None
    activation: Literal["gelu", "gelu_tanh", "relu", "silu"] = "gelu"
    epsilon: PositiveFloat = 1e-5
    llama: LlamaShape | None = Field(default=None, exclude_if=lambda shape: shape is None)

    @property
    def causal(self) -> bool:
        """Whether it was pretrained to read from left to right and write the next token."""
        return self.dialect not in ("plato", "bert")

    @property
    def head_size(self) -> int:
        return self.llama.head_size if self.llama else self.hidden // self.heads

    @property
    def key_heads(self) -> int:
        return self.llama.key_heads if self.llama else self.heads

    @model_validator(mode="after")
    def _consistent(self) -> "Architecture":
        if (self.llama is None) != (self.dialect in ("plato", "bert", "gpt2")):
            raise ValueError("the section llama goes with the dialects llama, qwen2 and qwen3, and only with them")
        if not self.llama and self.hidden % self.heads:
            raise ValueError(f"{self.heads} heads do not divide a hidden size of {self.hidden}")
        if self.heads % self.key_heads:
            raise ValueError(f"{self.key_heads} key heads do not divide {self.heads} heads")
        return self
