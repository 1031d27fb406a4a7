"""The two papers' figures, and what sets a run apart from theirs."""

from collections.abc import Mapping, Sequence

from plato2.experiments.report.parts import Estimate, Group, Row
from plato2.experiments.report.results import Seeds

Figures = Mapping[str, Sequence[float]]  # by row, in the order of the columns

GENERATION = ("BLEU-2", "BLEU-4", "DIST-1", "DIST-2", "perplexity", "perplexity per byte")
RETRIEVAL = ("R@1", "R@2", "R@3", "R@5", "MAP", "MAP@5")
EMOTION = ("accuracy@1", "accuracy@3", "accuracy@5")

TASK1: Figures = {
    "Easy test": (3.57, 1.32, 1.93, 21.5),
    "Hard test": (3.65, 1.30, 1.17, 17.68),
    "Best other team, easy": (5.08,),
    "Best other team, hard": (5.04,),
}
TASK2: Figures = {
    "Easy test": (56.8, 84.7, 94.4, 72),
    "Hard test": (42.0, 69.7, 80.9, 58.8),
    "Best other team, easy": (34.4,),
    "Best other team, hard": (27.9,),
}
TASK3: Figures = {
    "Easy test": (62.3, 83.4, 89.5),
    "Hard test": (27.3, 39.2, 47.5),
    "Best other team, easy": (58.3,),
    "Best other team, hard": (29.7,),
}
RATINGS: Figures = {
    "Easy test": (3.69,),
    "Hard test": (3.72,),
    "Best other team, easy": (3.74,),
    "Best other team, hard": (3.68,),
}
UNSEEN: Figures = {"Trained with them": (50.4, 85.0, 93.6, 68.9), "Trained without": (43.6, 73.3, 88.0, 62.1)}
EMOTION_ABLATION: Figures = {"Base": (62.7, 83.8, 90.3), "+ EF": (64.9, 84.1, 90.8), "+ EF + EDP": (65.3, 84.4, 90.8)}

CLASSIFIERS = {
    "linear_svm": "Linear SVM",
    "knn": "KNN",
    "naive_bayes": "Naive Bayes",
    "decision_tree": "Decision tree",
    "neural_network": "Neural network",
}
RECOGNITION: Figures = {"HOG": (57, 54.6, 54.7, 53.3), "ResNet": (73, 67.2, 63.1, 64.9)}
SEARCH: Figures = {"Triplet loss, among 83 memes": (30,)}

_DIALOGUES = 41_644
_LAYERS = 32
_METHOD: dict[str, dict[str, object]] = {
    "task2": {"interaction": "full", "loss": "hinge", "negatives": "uniform", "prior_weight": 0, "evidence": False},
    "task3": {"flow_head": False, "pooling": "first"},
    "recognition": {"descriptor": "paddle/resnet152", "classifier": "linear_svm", "ocr": False},
    "search": {"descriptor": "paddle/resnet152", "method": "triplet"},
}
# Settings that a run may lack, each with the value that keeps to the papers.
_ADDED: dict[str, object] = {
    "recipe": None,
    "context_memes": False,
    "meme_input": "text",
    "hard_negatives": 0,
    "blend": 0,
}


def dialogue_group(figures: Figures, columns: Sequence[str], seeds: Seeds, on_test: bool = False) -> Group:
    run, differences = seeds.first, []
    summary = seeds.summary
    if summary.lack("task1") or len(summary.dialogues) != _DIALOGUES:
        differences.append(f"the data is not MOD's {_DIALOGUES:,} training dialogues")
    elif on_test and not any("test" in stem for stem in seeds.scored(columns[0])):
        differences.append("no test file here has answers")
    shape = run.model["architecture"]
    if (shape["dialect"], shape["layers"]) != ("plato", _LAYERS):
        differences.append(f"the model has {shape['layers']} layers of {shape['hidden']}, and is not PLATO-2 32L")
    if (run.settings["train"]["epochs"], run.settings["train"]["max_steps"]) != (5, None):
        differences.append("training was not five epochs long")
    return _group("Lu et al. (2022)", figures, columns, differences + _other_method(seeds))


def ratings_group() -> Group:
    return _group("Lu et al. (2022)", RATINGS, ["score"], ["other people rated them"])


def image_group(figures: Figures, columns: Sequence[str], seeds: Seeds) -> Group:
    metrics = seeds.first.metrics
    same = metrics.get("test_images") == 83 or metrics.get("images", {}).get("meme") == 1194
    differences = [] if same else ["the images are not the paper's collection from Chilean accounts"]
    return _group("Perez-Martin, Bustos and Saldana", figures, columns, differences + _other_method(seeds))


def _other_method(seeds: Seeds) -> list[str]:
    settings = seeds.first.settings
    changed = [key for key, value in _METHOD.get(settings["task"], {}).items() if settings.get(key) != value]
    changed += [key for key, value in _ADDED.items() if settings.get(key, value) != value]
    return [f"the method differs in {', '.join(changed)}"] if changed else []


def _group(authors: str, figures: Figures, columns: Sequence[str], differences: list[str]) -> Group:
    columns = [column for column in columns if column != "R@2"]  # StickerChat's measure, which the paper lacks
    rows = [
        Row(label, dict(zip(columns, map(Estimate, values), strict=False)), "published")
        for label, values in figures.items()
    ]
    return Group("Published", rows, authors, differences, among="10" if "R@1" in columns else "")
