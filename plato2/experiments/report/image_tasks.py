"""The second paper's tables: recognition and search."""

from collections.abc import Iterator, Mapping

import numpy as np

from plato2.experiments.report import published
from plato2.experiments.report.figures import draw_curves
from plato2.experiments.report.parts import Confusion, Estimate, Group, Row, Section, Table
from plato2.experiments.report.published import CLASSIFIERS
from plato2.experiments.report.results import Seeds
from plato2.metrics.classification import macro_scores
from plato2.metrics.intervals import middle, resample

_MACRO = {"f1": "F1", "precision": "precision", "recall": "recall"}
_DIRECTIONS = {"text_to_meme_map": "mAP, text to meme", "meme_to_text_map": "mAP, meme to text"}


def image_sections(results: Mapping[str, Seeds]) -> Iterator[Section]:
    if seeds := results.get("recognition"):
        labels, counts = list(seeds.first.metrics["images"]), _counts(seeds, "cross_validation").tolist()
        tables = [_recognition(seeds), *_classifiers(seeds)]
        confusion = Confusion("Confusion in cross-validation", labels, counts)
        yield Section("recognition", "Recognising memes", tables, confusion=confusion)
    if seeds := results.get("search"):
        yield Section("search", "Searching memes", [_search(seeds)], draw_curves([seeds]))


def _counts(seeds: Seeds, protocol: str) -> np.ndarray:
    return np.sum([scores["confusion"] for scores in seeds.scores(protocol)], axis=0)


def _macro(seeds: Seeds, protocol: str) -> dict[str, Estimate]:
    counts = _counts(seeds, protocol)
    drawn = [macro_scores([matrix]) for matrix in resample(counts, counts.sum() // len(seeds.runs))]
    cells = seeds.cells(protocol, intervals={name: middle([one[name] for one in drawn]) for name in _MACRO})
    return {column: cells[name] for name, column in _MACRO.items()}


def _chance(sizes: np.ndarray) -> dict[str, Estimate]:
    """Of guessing each label as often as it occurs."""
    scores = macro_scores([np.outer(sizes, sizes)])
    return {column: Estimate(scores[name]) for name, column in _MACRO.items()}


def _recognition(seeds: Seeds) -> Table:
    metrics = seeds.first.metrics
    rows = [Row("Ours, cross-validated", _macro(seeds, "cross_validation"))]
    rows += [
        Row(f"On the {split} split", _macro(seeds, split), "part")
        for split in ("validation", "test")
        if split in metrics
    ]
    if "sources_left_out" in metrics:
        rows.append(Row("Each source left out in turn", _macro(seeds, "sources_left_out"), "part"))
    if "f1_by_label_count" in metrics:
        few = seeds.cells("f1_by_label_count")
        rows += [Row(f"From {count} labels", {"F1": cell}, "part") for count, cell in few.items()]
    if "builtin" in metrics:
        untrained = "SigLIP's prompts" if seeds.first.settings["descriptor"] == "builtin" else "The text's layout"
        rows.append(Row(f"{untrained}, untrained", _macro(seeds, "builtin"), "baseline"))
    rows.append(Row("Chance", _chance(np.array(list(metrics["images"].values()))), "baseline"))
    images = ", ".join(f"{count:,} {label}" for label, count in metrics["images"].items())
    best = {"ResNet, linear SVM": published.RECOGNITION["ResNet"][:1]}
    groups = [Group("labelled images", rows, images), published.image_group(best, ["F1"], seeds)]
    note = "Each figure is a mean over the labels. Where sources differ in style, cross-validation flatters a model."
    return Table("Meme, sticker or neither", list(_MACRO.values()), groups, note)


def _classifiers(seeds: Seeds) -> Iterator[Table]:
    if table := seeds.first.metrics.get("table"):
        rows = [
            Row(
                "HOG" if descriptor == "hog" else descriptor,
                {column: seeds.cells("table", descriptor, kind)["f1"] for kind, column in CLASSIFIERS.items()},
            )
            for descriptor in table
        ]
        columns, settings = list(CLASSIFIERS.values()), seeds.first.settings
        protocol = f"{settings['repeats']} × {settings['folds']} folds, undersampled to balance the labels"
        groups = [
            Group("labelled images", rows, protocol),
            published.image_group(published.RECOGNITION, columns, seeds),
        ]
        yield Table("F1 by descriptor and classifier", columns, groups)


def _search(seeds: Seeds) -> Table:
    columns, groups = list(_DIRECTIONS.values()), []
    for kind in seeds.scored("chance_map"):
        cells = seeds.cells(kind)
        ours = Row("Ours", {column: cells[name] for name, column in _DIRECTIONS.items()})
        groups.append(
            Group(f"by {kind}", [ours, Row("Chance", dict.fromkeys(columns, cells["chance_map"]), "baseline")])
        )
    metrics = seeds.first.metrics
    note = (
        f"Trained on {metrics['train_images']:,} images and scored among {metrics['test_images']:,} others, by the "
        "picture alone. A library's search also matches the text in it. The paper gives one mAP."
    )
    return Table(
        "The joint embedding", columns, [*groups, published.image_group(published.SEARCH, columns, seeds)], note
    )
