"""Telling memes and stickers from other images."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, overload

import numpy as np
from pydantic import Field, PositiveFloat

from plato2.config import Strict, parse
from plato2.embeddings.descriptors import Descriptor
from plato2.embeddings.siglip import BUILTIN, Siglip
from plato2.errors import UserError
from plato2.images.decoding import ImageSource
from plato2.memes.labels import LABELS, NON_MEME
from plato2.models.image_classifier import Classifier
from plato2.models.prompt_classifier import PromptClassifier
from plato2.ocr.layout import layout_of
from plato2.ocr.reader import Ocr
from plato2.recognizer.prompts import PROMPTS, Prompted, prompts_for
from plato2.storage.cache import key_of_files
from plato2.storage.model_folder import WEIGHTS, Arrays, find_model, new_model, read_settings, write_arrays

KIND = "recognizer"
OTHER = "other"  # under the threshold, where a user's own labels have no non-meme


class Decision(Strict):
    """How scores become a label."""

    ratio: PositiveFloat = 1.0  # non-memes to each meme among the images to be judged
    threshold: float = Field(default=0.0, ge=0, le=1)  # a meme or sticker with a lower score is called a non-meme

    def weigh(self, scores: np.ndarray, labels: Sequence[str]) -> np.ndarray:
        """Scores for equally common labels, as they are at this ratio."""
        weighted = scores * np.where(np.array(labels) == NON_MEME, self.ratio, 1)
        return weighted / weighted.sum(axis=1, keepdims=True)

    def label(self, weighted: np.ndarray, labels: Sequence[str]) -> np.ndarray:
        fallback = NON_MEME if NON_MEME in labels or set(labels) <= set(LABELS) else OTHER
        return np.where(weighted.max(axis=1) < self.threshold, fallback, np.array(labels)[weighted.argmax(axis=1)])


class RecognizerSettings(Strict):
    labels: tuple[Literal["meme", "sticker", "non-meme"], ...]
    descriptor: str
    decision: Decision = Decision()
    siglip: str | None = None  # its identity, where SigLIP is the descriptor. The folder then holds no copy of it


class Trained:
    """A model folder."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._settings = folder, read_settings(folder, KIND, RecognizerSettings)
        self.labels, self.decision = self._settings.labels, self._settings.decision
        self._siglip = Siglip.load() if self._settings.siglip else None
        self._descriptor = Descriptor.saved_in(folder / "descriptor", self._settings.descriptor)
        arrays = Arrays(folder / WEIGHTS)
        try:
            self.classifier = PromptClassifier.of(arrays) if "prompts" in arrays else Classifier.of(arrays)
        except (KeyError, TypeError):
            raise UserError(f"{folder / WEIGHTS}: these are not a recognizer's weights; copy it again") from None

    def identity(self) -> str:
        return key_of_files(sorted(self._folder.iterdir()))

    def describe(self, images: Sequence[ImageSource]) -> np.ndarray:
        if self._siglip is None:
            return self._descriptor.describe(images)
        vectors = self._siglip.embed_images(images)
        if self._siglip.identity != self._settings.siglip:  # certain only now that the weights are here
            raise UserError(f"{self._folder}: was trained on other SigLIP weights than those here; train it again")
        return vectors


@dataclass(frozen=True)
class Recognition:
    label: str
    scores: dict[str, float]

    @property
    def doubt(self) -> float:
        """0 where one label has all the score, and 1 where the two best tie."""
        second, first = sorted(self.scores.values())[-2:]
        return 1 - (first - second)


class Recognizer:
    """Cheap to load: its networks load for the first image that the caches lack."""

    def __init__(self, method: Prompted | Trained, decision: Decision, ocr: Ocr) -> None:
        self._method, self._decision, self._ocr = method, decision, ocr
        self.labels: tuple[str, ...] = method.labels

    @classmethod
    def load(
        cls,
        path: str | Path,
        *,
        ratio: float | None = None,
        threshold: float | None = None,
        ocr: Ocr | None = None,
        labels: Sequence[str] | None = None,
    ) -> "Recognizer":
        """`path` is a model folder, or "builtin". `ratio` and `threshold` replace those that it was saved with.

        `labels` are phrases for "builtin" to choose among, such as "a screenshot of a tweet".
        """
        if labels is not None and path != BUILTIN:
            raise UserError(f"{path}: knows only the labels that it was trained on; give your own to `builtin`")
        prompts = PROMPTS if labels is None else prompts_for(labels)
        method = Prompted(prompts) if path == BUILTIN else Trained(find_model(path))
        given = {name: value for name, value in {"ratio": ratio, "threshold": threshold}.items() if value is not None}
        saved = method.decision if isinstance(method, Trained) else Decision()
        return cls(method, parse(Decision, saved.model_dump() | given, path), ocr or Ocr())

    @staticmethod
    def create(path: Path, settings: RecognizerSettings, classifier: Classifier | PromptClassifier) -> None:
        with new_model(path, KIND, settings) as folder:
            write_arrays(folder / WEIGHTS, classifier.arrays())
            if not settings.siglip:
                Descriptor(settings.descriptor).save(folder / "descriptor")

    @cached_property
    def identity(self) -> str:
        """Changes whenever the results would, OCR aside."""
        return f"{self._method.identity()}-{self._decision.ratio:g}-{self._decision.threshold:g}"

    @overload
    def recognize(self, images: ImageSource) -> Recognition: ...  # type: ignore[overload-overlap]
    @overload
    def recognize(self, images: Sequence[ImageSource]) -> list[Recognition]: ...
    def recognize(self, images: ImageSource | Sequence[ImageSource]) -> Recognition | list[Recognition]:
        """An image's path or bytes, or a list of them."""
        if isinstance(images, ImageSource):
            return self.recognize([images])[0]
        if not images:
            return []
        scores = self._decision.weigh(self._scores(images), self.labels)
        return [
            Recognition(str(label), dict(zip(self.labels, row, strict=True)))
            for label, row in zip(self._decision.label(scores, self.labels), scores.tolist(), strict=True)
        ]

    def sure_non_meme(self, image: ImageSource) -> bool:
        """Whether its looks alone settle it, so that it needs no OCR."""
        if NON_MEME not in self.labels:
            return False
        [scores] = self._method.classifier.scores(self._method.describe([image]))
        return bool(scores[self.labels.index(NON_MEME)] > self._method.classifier.sure)

    def _scores(self, images: Sequence[ImageSource]) -> np.ndarray:
        descriptors, classifier = self._method.describe(images), self._method.classifier
        layouts = np.stack([layout_of(self._ocr.read(image)) for image in images]) if classifier.reads_text else None
        return classifier.scores(descriptors, layouts)
