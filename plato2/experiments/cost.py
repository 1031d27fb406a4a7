"""A run's time and disk, roughly: good for telling minutes from days."""

from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from plato2.checkpoints import backbone_architecture
from plato2.experiments.plan import Run
from plato2.memes.annotations import read_annotations
from plato2.memes.labels import read_labels
from plato2.storage.hub import pretrained_folder
from plato2.system.runtime import threads
from plato2.text.architecture import Architecture
from plato2.text.chinese import words

_TOKENS_A_SECOND = 700  # measured: one core trains the MiniLM, with its lower half frozen
_CORES_TO_A_GPU = 100  # assumed: a V100 in float32
_SCORING = 1.25  # tuning and scoring, on top of training
_MEME_TOKENS = 8
_SECONDS_AN_IMAGE = {"descriptor": 0.3, "ocr": 0.5}
_IMAGE_MODEL_BYTES = 100e6


class Cost(NamedTuple):
    seconds: float
    kept: float  # bytes
    passing: float = 0  # bytes of checkpoints, which go when the run ends


def _work(layers: int, hidden: int, frozen: int) -> float:
    """For a token. A layer's backward pass costs twice its forward pass."""
    return (3 * layers - 2 * frozen) * hidden**2


_MINILM_WORK = _work(layers=12, hidden=384, frozen=6)


def estimate(run: Run) -> Cost:
    """It refuses a backbone that the run would refuse, and downloads no weights."""
    settings = run.settings
    _check_other_models(settings)
    if run.task == "recognition":
        each = _SECONDS_AN_IMAGE["descriptor"] + settings.ocr * _SECONDS_AN_IMAGE["ocr"]
        images = min(len(read_labels(run.summary.data)), 3 * settings.most_per_label)
        return Cost(images * each / threads(), _IMAGE_MODEL_BYTES)
    if run.task == "search":
        images = len(read_annotations(run.summary.data))
        return Cost(images * _SECONDS_AN_IMAGE["descriptor"] / threads(), _IMAGE_MODEL_BYTES)

    size, train = _checked_backbone(run), settings.train
    lengths = _example_lengths(run, causal=size.causal) or [0]
    examples = len(lengths) * (1 - settings.tuning_share) * train.epochs
    if train.max_steps is not None:
        examples = min(examples, train.max_steps * train.batch_size)
    rate = _cores() * _TOKENS_A_SECOND * _MINILM_WORK / _work(size.layers, size.hidden, train.freeze_layers)
    layer, table = 12 * size.hidden**2, size.vocabulary * size.hidden
    trained = (size.layers - train.freeze_layers) * layer + (not train.freeze_words) * table
    # While a checkpoint is saved there are two, each with weights and Adam's two moments, and the best weights.
    return Cost(_SCORING * examples * fmean(lengths) / rate, 4 * (size.layers * layer + table), 4 * 7 * trained)


def _cores() -> int:
    from plato2.system.framework import paddle

    gpus = paddle.device.cuda.device_count() if paddle.is_compiled_with_cuda() else 0
    return gpus * _CORES_TO_A_GPU or threads()


def _check_other_models(settings: Any) -> None:
    """Of those named by a path or on Hugging Face, that they exist."""
    for key in ("descriptor", "text_encoder", "picture_model"):
        name = str(getattr(settings, key, ""))
        if "/" in name and not name.startswith("paddle/") and not Path(name).expanduser().is_dir():
            pretrained_folder(name, ["config.json"])


def _checked_backbone(run: Run) -> Architecture:
    settings = run.settings
    architecture = backbone_architecture(
        settings.backbone_for(run.summary.language) if run.task != "task2" else settings.backbone
    )
    settings.train.check_layers(architecture.layers)
    if run.task != "task1":  # which adds positions where it needs them
        settings.lengths.check(architecture)
    return architecture


def _example_lengths(run: Run, causal: bool) -> list[float]:
    """The tokens in each of an epoch's examples, counting a word or a Chinese character as one."""
    settings: Any = run.settings
    lengths: list[float] = []
    for turns in run.summary.dialogues:
        so_far = 0
        for turn in turns:
            so_far += (own := len(words(turn.text)) + 1)
            if run.task == "task1" and so_far > own and not (causal and settings.whole_dialogues):
                lengths.append(min(so_far - own, settings.lengths.context) + own)
            elif run.task == "task2" and turn.meme:
                dialogue, candidates = min(so_far, settings.lengths.dialogue), 1 + settings.negative_count
                passes = (candidates if settings.interaction == "full" else 1) + settings.usage_head / 2
                lengths.append(passes * dialogue + candidates * _MEME_TOKENS)
            elif run.task == "task3" and turn.emotion:
                lengths.append(min(so_far, settings.lengths.dialogue) + _MEME_TOKENS)
        if run.task == "task1" and causal and settings.whole_dialogues:
            lengths.append(so_far)
    return lengths
