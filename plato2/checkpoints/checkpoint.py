from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np

from plato2.dialogue.reply_prompts import Prompting
from plato2.errors import UserError
from plato2.text.architecture import Architecture
from plato2.text.tokenizer import Tokenizer

_POSITIONS = "backbone.embeddings.position_embeddings.weight"


@dataclass(frozen=True)
class Checkpoint:
    """A pretrained model to start from, whoever wrote it."""

    origin: str
    architecture: Architecture
    tokenizer: Tokenizer
    weights: Mapping[str, np.ndarray]  # `backbone.…`, and whichever of `lm_head.…`, `nsp_head.…` and `latent.…` it has
    prompting: Prompting = field(default_factory=Prompting)
    hub_name: str | None = None  # if it can be downloaded again, and then at which `revision`
    revision: str | None = None
    unextended: "Checkpoint | None" = None  # as it is stored, if `with_positions` has changed it

    def has(self, part: str) -> bool:
        return any(name.startswith(f"{part}.") for name in self.weights)

    def with_positions(self, count: int) -> "Checkpoint":
        """With at least `count` positions. New ones start as copies of the old, from the first on."""
        if count <= self.architecture.positions:
            return self
        if self.architecture.llama:
            raise UserError(f"{self.origin}: has {self.architecture.positions} positions, not {count}; lower lengths")
        table = self.weights[_POSITIONS]
        longer = {_POSITIONS: table[np.arange(count) % len(table)]}
        architecture = self.architecture.model_copy(update={"positions": count})
        weights = ChainMap(longer, cast(Any, self.weights))
        return replace(self, architecture=architecture, weights=weights, unextended=self.unextended or self)
