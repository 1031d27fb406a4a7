"""The second paper's figures: curves by epoch, and a confusion matrix."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from plato2.storage.files import atomic

Curves = Mapping[str, Sequence[float]]


def plot_curves(path: Path, losses: Curves, scores: Curves, per_epoch: int) -> None:
    """A shorter curve is one that began when a run was resumed, so all end together."""
    figure = Figure((9, 3.5), layout="constrained")
    last = max(map(len, losses.values()))
    for axes, curves in zip(figure.subplots(1, 2), (losses, scores), strict=True):
        for name, values in curves.items():
            axes.plot((last - np.arange(len(values)))[::-1] / per_epoch, values, label=name)
        axes.set_xlabel("epoch")
        axes.legend()
    _save(figure, path)


def plot_confusion(path: Path, counts: Sequence[Sequence[int]], labels: Sequence[str], title: str) -> None:
    shares = np.array(counts) / np.sum(counts, axis=1, keepdims=True)
    figure = Figure((4.5, 4), layout="constrained")
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), share in np.ndenumerate(shares):
        axes.text(column, row, f"{share:.1%}", ha="center", va="center", color="white" if share > 0.5 else "black")
    axes.set_xticks(range(len(labels)), labels)
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlabel="predicted", ylabel="true")
    axes.set_title(title, parse_math=False)
    _save(figure, path)


def _save(figure: Figure, path: Path) -> None:
    with atomic(path) as scratch:
        figure.savefig(scratch, dpi=120)
