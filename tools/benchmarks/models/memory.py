"""The memory budget of training: its formula against this machine's measured peak, and then for PLATO-2 32L.

usage: python tools/benchmarks/models/memory.py     (Linux, CPU; under 3 GB)
"""

import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from plato2.text.architecture import Architecture

GB = 1e9
LENGTH = 256


def shape(layers: int, hidden: int) -> Architecture:
    return Architecture(
        dialect="plato",
        vocabulary=8001,
        hidden=hidden,
        layers=layers,
        heads=hidden // 64,
        intermediate=4 * hidden,
        positions=LENGTH,
    )


def budget(model: Architecture, sequences: int, length: int, workers: int, logits: int = 0) -> dict[str, float]:
    """Bytes on one worker, in float32 with recomputation and sharding. `logits` counts the tokens with a word loss."""
    hidden, tokens = model.hidden, sequences * length
    parameters = 12 * model.layers * hidden**2 + (model.vocabulary + model.positions) * hidden
    return {
        "weights": 4 * parameters,
        "gradients": 4 * parameters,
        "Adam": 8 * parameters / workers,
        "layer inputs": 4 * model.layers * tokens * hidden,
        "one layer at work": 4 * tokens * (32 * hidden + 8 * model.heads * length),
        "logits": 4 * 3 * logits * model.vocabulary,
    }


def measured_peak(model: Architecture, sequences: int) -> float:
    """Bytes above those of the loaded frameworks, over two steps."""
    import numpy as np

    from plato2.models.backbone import Backbone, tensors
    from plato2.models.weights import draw_weights
    from plato2.text.packing import Packer, Tokens
    from plato2.training.optimizer import Optimizer
    from plato2.training.settings import Training

    backbone = Backbone(model)
    idle = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    draw_weights(backbone, np.random.default_rng(0))
    backbone.recompute, backbone.dropout = True, 0.1
    optimizer, packer = Optimizer(backbone, Training()), Packer()
    pack = packer.pack(np.concatenate([packer.sequence(Tokens.of(range(LENGTH))) for _ in range(sequences)]))
    for _ in range(2):
        optimizer.accumulate(backbone(tensors(pack)).mean())
        optimizer.step(1e-5)
    return 1024 * (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - idle)


def main() -> None:
    for model, sequences in ((shape(4, 512), 8), (shape(6, 1024), 3)):
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            peak = process.submit(measured_peak, model, sequences).result()
        formula = sum(budget(model, sequences, LENGTH, workers=1).values())
        print(f"{model.layers} × {model.hidden}, {sequences} sequences: ", end="")
        print(f"formula {formula / GB:.2f} GB, measured {peak / GB:.2f} GB")
    for task, (sequences, length, logits) in {1: (8, 384, 8 * 128), 2: (24, 256, 0), 3: (16, 256, 16 * 6)}.items():
        parts = budget(shape(32, 2048), sequences, length, workers=4, logits=logits)
        listed = ", ".join(f"{name} {size / GB:.1f}" for name, size in parts.items())
        print(f"32L, Task {task}, one of four workers: {listed}; in all {sum(parts.values()) / GB:.1f} GB")


if __name__ == "__main__":
    main()
