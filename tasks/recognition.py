"""Recognition: meme, sticker or non-meme, from one descriptor of the whole image."""

from collections import Counter
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from plato2.config import Strict
from plato2.embeddings.descriptors import DEFAULT, Descriptor
from plato2.embeddings.siglip import Siglip
from plato2.errors import UserError
from plato2.experiments import recognition_protocols as protocols
from plato2.images.decoding import readable
from plato2.memes.labels import LABELS, NON_MEME, Labelled, read_labels
from plato2.models.image_classifier import Classifier
from plato2.models.prompt_classifier import PromptClassifier
from plato2.ocr.layout import layout_of
from plato2.ocr.reader import Ocr
from plato2.recognizer import BUILTIN, Decision, Recognizer, RecognizerSettings
from plato2.recognizer.prompts import PROMPTS, Prompted
from plato2.training.classifier_fitting import Examples, correct_prompts, fit_classifier, kernel_looks, svm_looks
from plato2.training.plots import plot_confusion

_FEWEST = 4  # of each label, to leave some out twice over: to score, and to calibrate


class Settings(Strict):
    descriptor: str = DEFAULT
    classifier: Literal["auto", "kernel", "linear_svm"] = "kernel"  # auto: the prompts for `builtin`, else kernel
    ocr: bool = True  # for kernel and linear_svm
    decision: Decision = Decision()
    most_per_label: int = Field(default=3000, ge=_FEWEST)
    seed: NonNegativeInt = 0

    folds: int = Field(default=10, ge=2)
    label_counts: tuple[PositiveInt, ...] = ()
    table: bool = False  # the paper's: HOG and `descriptor`, each with five classifiers
    repeats: PositiveInt = 10


def run(settings: Settings, data: Path, out: Path) -> dict[str, Any]:
    labelled = thin_out(read_labels(data), settings.most_per_label, settings.seed)
    labels_in(labelled, data)
    siglip, ocr = Siglip.load() if settings.descriptor == BUILTIN else None, Ocr()
    describe = siglip.embed_images if siglip else Descriptor(settings.descriptor).describe
    from_prompts = siglip and settings.classifier == "auto"
    reads_text = settings.ocr and not from_prompts

    def examine(image: Path) -> tuple[np.ndarray, np.ndarray | None]:
        return describe([image])[0], layout_of(ocr.read(image)) if reads_text else None

    found = readable([item.image for item in labelled], "Describing", examine)
    labelled = [item for item in labelled if item.image in found]
    labels = labels_in(labelled, data)

    def examples_of(found: dict[Path, Any], label_of: dict[Path, str]) -> Examples:
        descriptors, layouts = zip(*found.values(), strict=True)
        classes = np.array([labels.index(label_of[image]) for image in found])
        return Examples(np.stack(descriptors), np.stack(layouts) if reads_text else None, classes)

    examples = examples_of(found, {item.image: item.label for item in labelled})
    untrained = Prompted({label: PROMPTS[label] for label in labels}).classifier if siglip else None

    def fit(examples: Examples) -> Classifier | PromptClassifier:
        if untrained and from_prompts:
            return correct_prompts(untrained, examples)
        looks = svm_looks if settings.classifier == "linear_svm" else kernel_looks
        return fit_classifier(examples, looks, labels.index(NON_MEME) if NON_MEME in labels else None)

    stored = RecognizerSettings(
        labels=labels,
        descriptor=settings.descriptor,
        decision=settings.decision,
        siglip=siglip.identity if siglip else None,
    )
    Recognizer.create(out / "model", stored, classifier := fit(examples))
    metrics = evaluate(settings, fit, examples, labelled, labels)
    for split in ("validation", "test"):
        held_out = {item.image: item.label for item in read_labels(data, split) if item.label in labels}
        if found := readable(list(held_out), f"Describing the {split} images", examine):
            metrics[split] = protocols.score_held_out(classifier, examples_of(found, held_out), labels)
    if untrained:
        metrics["builtin"] = protocols.score_untrained(untrained, examples, labels)
    plot_confusion(out / "confusion.png", metrics["cross_validation"]["confusion"], labels, "Cross-validation")
    return metrics


def thin_out(labelled: list[Labelled], most: int, seed: int) -> list[Labelled]:
    """In a random order, with at most `most` of a label: the paper has forty non-memes to each meme."""
    counts: Counter[str] = Counter()
    kept = []
    for index in np.random.default_rng(seed).permutation(len(labelled)):
        counts[labelled[index].label] += 1
        if counts[labelled[index].label] <= most:
            kept.append(labelled[index])
    return kept


def labels_in(labelled: list[Labelled], data: Path) -> tuple[Any, ...]:
    counts = Counter(item.label for item in labelled)
    if len(counts) < 2 or min(counts.values()) < _FEWEST:
        found = ", ".join(f"{counts[label]} {label}" for label in LABELS)
        raise UserError(f"{data}: has {found}; it needs two labels or more, each on at least {_FEWEST} readable images")
    return tuple(label for label in LABELS if label in counts)


def evaluate(
    settings: Settings,
    fit: protocols.Fit,
    examples: Examples,
    labelled: list[Labelled],
    labels: tuple[str, ...],
) -> dict[str, Any]:
    metrics: dict[str, Any] = {"images": dict(zip(labels, np.bincount(examples.classes).tolist(), strict=True))}
    folds = protocols.stratified_folds(examples.classes, settings.folds, settings.seed)
    metrics["cross_validation"] = protocols.cross_validate(fit, examples, folds, labels)
    if by_source := protocols.source_folds(examples.classes, [item.source for item in labelled]):
        metrics["sources_left_out"] = protocols.cross_validate(fit, examples, by_source, labels)
    if curve := protocols.learning_curve(fit, examples, settings.label_counts, settings.repeats, settings.seed):
        metrics["f1_by_label_count"] = curve
    if settings.table:
        hog = Descriptor("hog").describe([item.image for item in labelled])
        rows = {"hog": hog, settings.descriptor: examples.descriptors}
        metrics["table"] = protocols.paper_table(
            rows, examples.classes, settings.folds, settings.repeats, settings.seed
        )
    return metrics
