"""A script for the fleet tests: `steps.py OUT SETTINGS_JSON`, in one process or under the launcher.

It trains a tiny language model on made-up tokens under each of the settings, and saves its weights.
"""

import json
import os
import signal
import sys
from pathlib import Path

import plato2  # noqa: F401 - sets Paddle's environment

# isort: split
import numpy as np

from plato2.models.backbone import Backbone, tensors
from plato2.models.weights import draw_weights, weights_of
from plato2.storage.model_folder import Arrays
from plato2.system.framework import F, paddle
from plato2.text.architecture import Architecture
from plato2.text.packing import Packer, Tokens
from plato2.training import workers
from plato2.training.loop import Objective, fit
from plato2.training.settings import Training

SHAPE = Architecture(dialect="plato", vocabulary=20, hidden=16, layers=2, heads=2, intermediate=32, positions=12)


class NextToken(Objective):
    """25 sequences of unequal length, so that the last batch of 8 leaves a worker with nothing."""

    def __init__(self, network, dies_at=None):
        self.network, self.dies_at, self.calls = network, dies_at, 0

    def examples(self, generator):
        return [generator.integers(20, size=generator.integers(3, 12)).tolist() for _ in range(25)]

    def weight(self, example):
        return len(example) - 1

    def loss(self, examples):
        self.calls += 1
        if self.calls == self.dies_at and workers.rank() == workers.count() - 1:
            os.kill(os.getpid(), signal.SIGKILL)
        packer = Packer()
        read = np.concatenate([packer.sequence(Tokens.of(ids[:-1]), prefix=0) for ids in examples])
        states = self.network(tensors(packer.pack(read)))
        logits = paddle.matmul(states, self.network.embeddings.word_embeddings.weight, transpose_y=True)
        return F.cross_entropy(logits, paddle.to_tensor([id for ids in examples for id in ids[1:]]), reduction="sum")


def train(out, dies_at=None, **settings):
    network = Backbone(SHAPE)
    draw_weights(network, np.random.default_rng(0), deviation=0.2)
    # At Adam's usual epsilon, rounding noise in the key biases fails correct code, and a sum passes for a mean.
    usual = {"epochs": 5, "batch_size": 8, "learning_rate": 1e-3, "epsilon": 1e-4, "warmup": 0, "clip": None}
    progress = fit(network, NextToken(network, dies_at), Training(**usual | settings), out, seed=0)
    return weights_of(network), progress


if __name__ == "__main__":
    out, read, get = Path(sys.argv[1]), [], Arrays.__getitem__
    Arrays.__getitem__ = lambda arrays, name: read.append(name) or get(arrays, name)
    for name, settings in json.loads(sys.argv[2]).items():
        weights, _ = train(out / name, **settings)
        np.savez(out / f"{name}-{workers.rank()}.npz", **weights)
    (out / f"read-{workers.rank()}.json").write_text(json.dumps(read))
    shared = workers.share_out(lambda items: [item * 2 for item in items], range(5))
    (out / f"shared-{workers.rank()}.json").write_text(json.dumps(shared))
