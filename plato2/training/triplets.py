"""The paper's joint embedding: two linear maps, trained so that a pair is closer than a stranger by a margin."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from plato2.metrics.search import mean_average_precision
from plato2.models.weights import draw_weights, weights_of
from plato2.system.framework import F, Tensor, nn, paddle
from plato2.training.loop import Objective, fit
from plato2.training.plots import plot_curves
from plato2.training.settings import Training

Triplet = tuple[int, int]  # the number of a text, and that of another image's text


class ImageTextPairs(NamedTuple):
    images: np.ndarray
    texts: np.ndarray
    owners: np.ndarray  # each text's image


def triplet_loss(anchor: Tensor, positive: Tensor, negative: Tensor, margin: float) -> Tensor:
    """max(d(a, p) − d(a, n) + margin, 0) with Euclidean d, summed over the rows."""
    return F.triplet_margin_loss(anchor, positive, negative, margin, reduction="sum")


class Towers(nn.Layer):
    def __init__(self, pairs: ImageTextPairs, dimension: int) -> None:
        super().__init__()
        self.image, self.text = (nn.Linear(side.shape[1], dimension) for side in (pairs.images, pairs.texts))

    def forward(self, images: np.ndarray, texts: np.ndarray) -> tuple[Tensor, Tensor]:
        return F.normalize(self.image(paddle.to_tensor(images))), F.normalize(self.text(paddle.to_tensor(texts)))


class TripletObjective(Objective[Triplet]):
    """Every tenth image is kept out, to draw the curves and choose the epoch."""

    def __init__(self, towers: Towers, pairs: ImageTextPairs, margin: float) -> None:
        self.towers, self.pairs, self.margin = towers, pairs, margin
        kept_out = pairs.owners % 10 < 1 if len(pairs.images) > 10 else pairs.owners < 2
        self.trained, self.kept_out = np.flatnonzero(~kept_out), np.flatnonzero(kept_out)
        self.validation_losses: list[float] = []

    def examples(self, generator: np.random.Generator) -> list[Triplet]:
        return self._triplets(self.trained, generator)

    def _triplets(self, texts: np.ndarray, generator: np.random.Generator) -> list[Triplet]:
        others = texts.copy()
        while (same := self.pairs.owners[others] == self.pairs.owners[texts]).any():
            others[same] = generator.choice(texts, same.sum())
        return list(zip(texts.tolist(), others.tolist(), strict=True))

    def loss(self, examples: Sequence[Triplet]) -> Tensor:
        """Each side is the anchor once, as search goes both ways."""
        rows = np.transpose(examples).ravel()
        images, texts = self.towers(self.pairs.images[self.pairs.owners[rows]], self.pairs.texts[rows])
        (image, other_image), (text, other_text) = images.split(2), texts.split(2)
        return triplet_loss(text, image, other_image, self.margin) + triplet_loss(image, text, other_text, self.margin)

    def validate(self) -> float:
        triplets = self._triplets(self.kept_out, np.random.default_rng(0))
        self.validation_losses.append(self.loss(triplets).item() / len(triplets))
        owners = self.pairs.owners[self.kept_out]
        images, texts = self.towers(self.pairs.images[np.unique(owners)], self.pairs.texts[self.kept_out])
        return mean_average_precision(texts.numpy() @ images.numpy().T, owners[:, None] == np.unique(owners))


def fit_triplets(
    pairs: ImageTextPairs, dimension: int, margin: float, settings: Training, out: Path, seed: int
) -> dict[str, np.ndarray]:
    """The weights of the two maps, for inputs as they were given. Leaves `curves.png` in `out`."""
    # Each side is centred and scaled for training, which the maps then take over.
    sides = {"image": pairs.images, "text": pairs.texts}
    means = {side: rows.mean(axis=0) for side, rows in sides.items()}
    scales = {side: (rows - means[side]).std() + np.float32(1e-9) for side, rows in sides.items()}
    images, texts = ((rows - means[side]) / scales[side] for side, rows in sides.items())
    pairs = ImageTextPairs(images, texts, pairs.owners)

    towers = Towers(pairs, dimension)
    # The outputs are normalised, so the smaller the weights start, the further a step of SGD turns them.
    draw_weights(towers, np.random.default_rng(seed), deviation=1e-3)
    objective = TripletObjective(towers, pairs, margin)
    progress = fit(towers, objective, settings, out, seed)

    losses = [float(np.mean(part)) for part in np.split(progress.losses, list(progress.checks))[:-1]]
    curves = {"training loss": losses, "validation loss": objective.validation_losses}
    plot_curves(
        out / "curves.png", curves, {"validation mAP": list(progress.checks.values())}, settings.checks_per_epoch
    )
    weights = weights_of(towers)
    for side in sides:
        weights[f"{side}.weight"] = weights[f"{side}.weight"] / scales[side]
        weights[f"{side}.bias"] = weights[f"{side}.bias"] - means[side] @ weights[f"{side}.weight"]
    return weights
