"""Scores of a classifier whose classes are numbered from 0."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from plato2.metrics.ranking import percent


def confusion(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """[true class, predicted class] counts."""
    return np.bincount(truth * classes + predicted, minlength=classes**2).reshape(classes, classes)


def macro_scores(matrices: Sequence[np.ndarray]) -> dict[str, Any]:
    """Precision, recall and F1 in percent, each a mean over classes and then over the confusion matrices."""
    counts = np.array(matrices)
    right, true, called = counts.diagonal(axis1=1, axis2=2), counts.sum(axis=2), counts.sum(axis=1)
    ratios = {"precision": (right, called), "recall": (right, true), "f1": (2 * right, true + called)}
    scores = {name: percent(np.mean(part / np.maximum(whole, 1))) for name, (part, whole) in ratios.items()}
    return scores | {"confusion": counts.sum(axis=0).tolist()}


def precision_and_recall(wanted: np.ndarray, taken: np.ndarray, weights: np.ndarray) -> dict[str, float | None]:
    """In percent, with each case standing for `weights` of them. Precision is None if nothing is taken."""
    right = weights[wanted & taken].sum()
    return {
        "precision": percent(right / weights[taken].sum()) if taken.any() else None,
        "recall": percent(right / weights[wanted].sum()),
    }


def calibration_error(truth: np.ndarray, scores: np.ndarray, weights: np.ndarray, bins: int = 10) -> float:
    """How far the best class's score is from the share that is right, in points, over bins of like score."""
    confidence = scores.max(axis=1)
    gaps = weights * ((scores.argmax(axis=1) == truth) - confidence)
    return percent(np.abs(np.bincount(np.minimum(confidence * bins, bins - 1).astype(int), gaps)).sum() / weights.sum())
