"""A task's network, started from a pretrained checkpoint."""

import logging
from collections.abc import Mapping

import numpy as np

from plato2.checkpoints.checkpoint import Checkpoint
from plato2.models.weights import draw_weights, load_weights
from plato2.system.framework import nn

log = logging.getLogger(__name__)


def start_from(checkpoint: Checkpoint, network: nn.Layer, seed: int, inherited: Mapping[str, str]) -> None:
    """Load the backbone, and each head that `inherited` maps to a part that the checkpoint has. Draw the others."""
    generator = np.random.default_rng(seed)
    new = []
    for name, part in network.named_children():
        if name == "backbone" or (name in inherited and checkpoint.has(inherited[name])):
            load_weights(part, checkpoint.weights, checkpoint.origin, f"{inherited.get(name, name)}.")
        elif part.parameters():
            draw_weights(part, generator)
            new.append(name)
    if new:
        log.info("Starting from %s, with new heads: %s", checkpoint.origin, ", ".join(new))
