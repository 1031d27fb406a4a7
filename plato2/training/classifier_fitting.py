"""Fitting the recognizer, which takes no gradient steps."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.svm import SVC

from plato2.arrays import softmax
from plato2.models.image_classifier import Classifier, Linear, Margins
from plato2.models.kernel import KernelRidge
from plato2.models.prompt_classifier import PromptClassifier

_INNER_FOLDS = 5
_LOST_WITHOUT_OCR = 0.005  # the share of memes and stickers that may pass for sure non-memes
_LEAST_SURE = 0.9

FitLooks = Callable[[np.ndarray, np.ndarray], KernelRidge | Margins]


@dataclass(frozen=True)
class Examples:
    descriptors: np.ndarray
    layouts: np.ndarray | None
    classes: np.ndarray  # from 0, with none missing

    def __getitem__(self, rows: np.ndarray) -> "Examples":
        layouts = None if self.layouts is None else self.layouts[rows]
        return Examples(self.descriptors[rows], layouts, self.classes[rows])


def kernel_looks(descriptors: np.ndarray, classes: np.ndarray) -> KernelRidge:
    return KernelRidge.fit(descriptors, np.eye(classes.max() + 1)[classes], penalty=0.3)


def linear_svm() -> Any:
    """On descriptors of length one. Standardising each feature instead costs ResNet-50 four points of F1."""
    return make_pipeline(Normalizer(), SVC(kernel="linear"))


def svm_looks(descriptors: np.ndarray, classes: np.ndarray) -> Margins:
    _, svm = linear_svm().fit(descriptors, classes)
    return Margins(svm.coef_.T, svm.intercept_)


def fit_classifier(examples: Examples, fit_looks: FitLooks, non_meme: int | None) -> Classifier:
    """The softmax learns from the looks of images that `fit_looks` had not seen, which is what calibrates it."""
    descriptors, classes = examples.descriptors, examples.classes
    folds = _inner_folds(classes)
    parts = [fit_looks(descriptors[train], classes[train])(descriptors[test]) for train, test in folds]
    looks = np.concatenate(parts)[np.argsort(np.concatenate([test for _, test in folds]))]

    by_looks = fit_softmax(looks, classes)
    by_both = None if examples.layouts is None else fit_softmax(np.hstack([looks, examples.layouts]), classes)
    sure = 1.0
    if non_meme is not None:
        mistaken = softmax(by_looks(looks[classes != non_meme]), np.float64)[:, non_meme]
        sure = max(_LEAST_SURE, float(np.quantile(mistaken, 1 - _LOST_WITHOUT_OCR, method="higher")))
    return Classifier(fit_looks(descriptors, classes), by_looks, by_both, sure)


def correct_prompts(start: PromptClassifier, examples: Examples) -> PromptClassifier:
    """`start`, corrected only as strongly as clearly helps on images left out in turn. That may be not at all.

    A strong correction learns the look of the training images' sources, and does worse on other sources.
    """
    vectors, classes = examples.descriptors, examples.classes
    folds = _inner_folds(classes)
    chosen, fewest = 0.0, _mistakes(start, examples)
    for strength, share in _strengths(len(classes)).items():
        if (to_beat := fewest - max(1, share * len(classes))) <= 0:
            break
        mistakes = sum(
            _mistakes(_corrected(start, vectors[train], classes[train], strength), examples[test])
            for train, test in folds
        )
        if mistakes < to_beat:
            chosen, fewest = strength, mistakes
    return _corrected(start, vectors, classes, chosen) if chosen else start


def _inner_folds(classes: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    return list(StratifiedKFold(min(_INNER_FOLDS, np.bincount(classes).min())).split(classes, classes))


def _strengths(images: int) -> dict[float, float]:
    """Each is the inverse of the penalty on a correction's weights, and has the share of the images that it must put
    right to replace a weaker one. The first shrinks as images are added, so that their number cannot make it strong."""
    return {min(10.0, 2000 / images): 0.005, 100.0: 0.03, 1000.0: 0.03}


def _mistakes(classifier: PromptClassifier, examples: Examples) -> int:
    return int((classifier.logits(examples.descriptors).argmax(axis=1) != examples.classes).sum())


def _corrected(start: PromptClassifier, vectors: np.ndarray, classes: np.ndarray, strength: float) -> PromptClassifier:
    """Logistic regression on top of `start`'s logits, with every class counting equally."""
    offsets, sizes = start.logits(vectors), np.bincount(classes)
    shares = (sizes.mean() / sizes)[classes, None]
    mean = np.average(vectors, axis=0, weights=shares[:, 0])
    features, wanted = (vectors - mean) * strength**0.5, np.eye(len(sizes))[classes]

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(offsets + features @ flat.reshape(start.weight.shape), axis=1)
        gradient = features.T @ (shares * (np.exp(logs) - wanted))
        return flat @ flat / 2 - (shares * wanted * logs).sum(), flat + gradient.ravel()

    best = minimize(loss_and_gradient, np.zeros(start.weight.size), jac=True, method="L-BFGS-B", tol=1e-5).x
    weight = best.reshape(start.weight.shape) * strength**0.5
    return replace(start, weight=weight, bias=-mean @ weight)


def fit_softmax(features: np.ndarray, classes: np.ndarray) -> Linear:
    regression = LogisticRegression(class_weight="balanced", max_iter=1000)
    scaler, _ = make_pipeline(StandardScaler(), regression).fit(features, classes)
    weight = (regression.coef_ / scaler.scale_).T
    logits = Linear(weight, regression.intercept_ - scaler.mean_ @ weight)
    if classes.max() > 1:
        return logits
    return Linear(logits.weight * [0, 1], logits.bias * [0, 1])  # of two classes, scikit-learn scores only the second
