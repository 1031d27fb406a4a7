"""Ways to score a recognizer: the paper's, on sources that it never saw, and from few labels."""

from collections.abc import Callable, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from plato2.memes.labels import MEME, NON_MEME
from plato2.metrics.classification import calibration_error, confusion, macro_scores, precision_and_recall
from plato2.metrics.ranking import percent
from plato2.models.image_classifier import Classifier
from plato2.models.prompt_classifier import PromptClassifier
from plato2.recognizer import Decision
from plato2.system.progress import track
from plato2.training.classifier_fitting import Examples, linear_svm

Fit = Callable[[Examples], Classifier | PromptClassifier]
Folds = list[tuple[np.ndarray, np.ndarray]]

PAPER_RATIO = 41  # non-memes to a meme, in the paper's collection
_THRESHOLDS = (0.0, 0.7, 0.9)


def stratified_folds(classes: np.ndarray, count: int, seed: int) -> Folds:
    splitter = StratifiedKFold(min(count, np.bincount(classes).min()), shuffle=True, random_state=seed)
    return list(splitter.split(classes, classes))


def source_folds(classes: np.ndarray, sources: Sequence[str]) -> Folds:
    """Each source against the rest, or nothing if some label cannot be learnt without one of them."""
    names = np.array(sources)
    folds = [(np.flatnonzero(names != name), np.flatnonzero(names == name)) for name in np.unique(names)]
    return (
        folds if all(np.bincount(classes[train], minlength=classes.max() + 1).min() > 1 for train, _ in folds) else []
    )


def cross_validate(fit: Fit, examples: Examples, folds: Folds, labels: Sequence[str]) -> dict[str, Any]:
    """Scores of the predictions of all folds together."""
    scores = np.zeros((len(examples.classes), len(labels)))
    sure = np.zeros(len(scores), bool)
    for train, test in track(folds, "Cross-validating"):
        classifier, unseen = fit(examples[train]), examples[test]
        scores[test] = classifier.scores(unseen.descriptors, unseen.layouts)
        if NON_MEME in labels:
            sure[test] = classifier.scores(unseen.descriptors)[:, labels.index(NON_MEME)] > classifier.sure
    metrics = _score(scores, examples.classes, labels)
    if NON_MEME in labels:
        metrics["skips_ocr"] = {label: percent(sure[examples.classes == n].mean()) for n, label in enumerate(labels)}
    return metrics


def score_untrained(classifier: PromptClassifier, examples: Examples, labels: Sequence[str]) -> dict[str, Any]:
    everything = np.arange(len(examples.classes))
    return cross_validate(lambda _: classifier, examples, [(everything[:0], everything)], labels)


def score_held_out(
    classifier: Classifier | PromptClassifier, examples: Examples, labels: Sequence[str]
) -> dict[str, Any]:
    called = classifier.scores(examples.descriptors, examples.layouts).argmax(axis=1)
    return {"cases": len(called), **macro_scores([confusion(examples.classes, called, len(labels))])}


def _score(scores: np.ndarray, classes: np.ndarray, labels: Sequence[str]) -> dict[str, Any]:
    metrics = macro_scores([confusion(classes, scores.argmax(axis=1), len(labels))])
    truth, evenly = np.array(labels)[classes], 1 / np.bincount(classes)[classes]
    metrics["calibration_error"] = calibration_error(classes, scores, evenly)
    if MEME in labels and NON_MEME in labels:
        weights = evenly * np.where(truth == NON_MEME, PAPER_RATIO, 1)
        decisions = [Decision(), *(Decision(ratio=PAPER_RATIO, threshold=least) for least in _THRESHOLDS)]
        metrics[f"memes_at_{PAPER_RATIO}_to_1"] = [
            decision.model_dump()
            | precision_and_recall(
                truth == MEME, decision.label(decision.weigh(scores, labels), labels) == MEME, weights
            )
            for decision in decisions
        ]
    return metrics


def learning_curve(fit: Fit, examples: Examples, counts: Sequence[int], repeats: int, seed: int) -> dict[str, float]:
    """Macro F1 on the other images, after training on that many labels drawn evenly from the classes."""
    generator, sizes = np.random.default_rng(seed), np.bincount(examples.classes)
    curve = {}
    for count in (count for count in counts if 2 <= count // len(sizes) < sizes.min()):
        matrices = []
        for _ in range(repeats):
            train = undersample(examples.classes, count // len(sizes), generator)
            rest = examples[np.setdiff1d(np.arange(sizes.sum()), train)]
            predicted = fit(examples[train]).scores(rest.descriptors, rest.layouts).argmax(axis=1)
            matrices.append(confusion(rest.classes, predicted, len(sizes)))
        curve[str(count)] = macro_scores(matrices)["f1"]
    return curve


def undersample(classes: np.ndarray, each: int, generator: np.random.Generator) -> np.ndarray:
    return np.concatenate([generator.permutation(np.flatnonzero(classes == n))[:each] for n in np.unique(classes)])


def paper_table(
    descriptors: Mapping[str, np.ndarray], classes: np.ndarray, folds: int, repeats: int, seed: int
) -> dict[str, dict[str, Any]]:
    """By descriptor and classifier: means over `repeats` undersamplings, each cross-validated."""
    generator, sizes = np.random.default_rng(seed), np.bincount(classes)
    samples = [undersample(classes, sizes.min(), generator) for _ in range(repeats)]
    network = MLPClassifier((64,), tol=1e-2, n_iter_no_change=3, random_state=seed)
    classifiers = {
        "decision_tree": DecisionTreeClassifier(random_state=seed),
        "naive_bayes": GaussianNB(),
        "knn": KNeighborsClassifier(min(5, sizes.min())),
        "linear_svm": linear_svm(),
        "neural_network": make_pipeline(StandardScaler(), network),
    }
    matrices: dict[str, dict[str, list[np.ndarray]]] = {name: {} for name in descriptors}
    for name, kind, rows in track(list(product(descriptors, classifiers, samples)), "The paper's table"):
        splits = stratified_folds(classes[rows], folds, seed)
        predicted = cross_val_predict(classifiers[kind], descriptors[name][rows], classes[rows], cv=splits)
        matrices[name].setdefault(kind, []).append(confusion(classes[rows], predicted, len(sizes)))
    return {name: {kind: macro_scores(each) for kind, each in row.items()} for name, row in matrices.items()}
