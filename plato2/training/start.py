"""A task's network, started from a pretrained checkpoint."""

import logging
from collections.abc import Callable, Mapping

import numpy as np

from plato2.checkpoints.checkpoint import Checkpoint
from plato2.models.weights import draw_weights, load_weights
from plato2.storage.own_code import BUILT_IN, NETWORK, OwnCode
from plato2.system.framework import nn, paddle

log = logging.getLogger(__name__)


def start_network(
    checkpoint: Checkpoint, build: Callable[[OwnCode], nn.Layer], code: OwnCode, seed: int, inherited: Mapping[str, str]
) -> nn.Layer:
    """Load the backbone, and each head that `inherited` maps to a part that the checkpoint has. Draw the other heads.

    Those that a user's recipe adds or replaces keep the start that it gave them.
    """
    paddle.seed(seed)  # so that they start the same in every run and on every worker
    network = build(code)
    built_in = dict((build(BUILT_IN) if code.changes(NETWORK) else network).named_children())
    generator = np.random.default_rng(seed)
    new = []
    for name, part in network.named_children():
        if name == "backbone":
            load_weights(part, checkpoint.weights, checkpoint.origin, "backbone.")
        elif _outline(part) != _outline(built_in.get(name)):
            new.append(name)
        elif name in inherited and checkpoint.has(inherited[name]):
            load_weights(part, checkpoint.weights, checkpoint.origin, f"{inherited[name]}.")
        elif part.parameters():
            draw_weights(part, generator)
            new.append(name)
    network.backbone.base = checkpoint.unextended or checkpoint
    if new:
        log.info("Starting from %s, with new heads: %s", checkpoint.origin, ", ".join(new))
    return network


def _outline(part: nn.Layer | None) -> object:
    return None if part is None else (type(part), [parameter.shape for parameter in part.parameters()])
