from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from plato2.config import Strict
from plato2.errors import UserError


class Training(Strict):
    """The `train` section of a conf file. docs/training.md describes each key."""

    epochs: NonNegativeInt = 1
    max_steps: NonNegativeInt | None = None
    batch_size: PositiveInt = 16  # over all workers together
    micro_batch: PositiveInt | None = None  # examples in one worker's memory at a time

    optimizer: Literal["adam", "sgd"] = "adam"
    learning_rate: PositiveFloat = 5e-5
    head_learning_rate: PositiveFloat | None = None  # for whatever is not the backbone
    warmup: NonNegativeFloat = 0.1  # steps or, below 1, a share of all steps
    schedule: Literal["linear", "noam", "constant"] = "linear"
    weight_decay: NonNegativeFloat = 0.0
    epsilon: PositiveFloat = 1e-8
    clip: PositiveFloat | None = 1.0

    dropout: float = Field(default=0.0, ge=0, lt=1)
    freeze_words: bool = False
    freeze_layers: NonNegativeInt = 0
    lora: int = Field(default=0, ge=0, le=1024)  # the adapters' rank; with 0, the backbone's own weights learn
    lora_alpha: PositiveFloat = 32  # an adapter's output is scaled by this over the rank

    checks_per_epoch: PositiveInt = 1
    checkpoint_seconds: NonNegativeFloat = 300

    sharding: bool = False
    recompute: bool = False
    float16: bool = False

    def check_layers(self, layers: int) -> None:
        if self.freeze_layers > layers:
            raise UserError(f"train.freeze_layers is more than the backbone's {layers} layers; lower it")

    def rate_factor(self, step: int, steps: int) -> float:
        """The share of the full learning rate at `step`, counted from 0, of `steps`."""
        warmup = max(1, round(self.warmup * steps if self.warmup < 1 else self.warmup))
        if step < warmup:
            return (step + 1) / warmup
        if self.schedule == "linear":
            return (steps - step) / (steps - warmup + 1)
        return (warmup / (step + 1)) ** 0.5 if self.schedule == "noam" else 1.0
