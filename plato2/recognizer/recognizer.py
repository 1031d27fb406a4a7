"""Telling memes and stickers from other images."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import overload

import numpy as np

from plato2.config import parse
from plato2.embeddings.descriptors import Descriptor
from plato2.errors import UserError
from plato2.images.decoding import ImageSource
from plato2.memes.labels import NON_MEME
from plato2.models.image_classifier import Classifier
from plato2.models.kernel import softmax
from plato2.models.prompt_classifier import PromptClassifier
from plato2.ocr.layout import BY_LAYOUT, builtin_logits, layout_of
from plato2.ocr.reader import Ocr
from plato2.recognizer.decision import Decision
from plato2.recognizer.methods import BUILTIN, KIND, ByLayout, Method, Prompted, RecognizerSettings, Trained
from plato2.recognizer.prompts import PROMPTS, prompts_for
from plato2.storage.model_folder import WEIGHTS, find_model, new_model, write_arrays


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

    def __init__(self, method: Method, decision: Decision, ocr: Ocr) -> None:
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
        method: Method
        if path == BUILTIN:
            method = Prompted(PROMPTS if labels is None else prompts_for(labels))
        else:
            method = ByLayout() if path == BY_LAYOUT else Trained(find_model(path))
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
        if isinstance(self._method, ByLayout) or NON_MEME not in self.labels:
            return False
        [scores] = self._method.classifier.scores(self._method.describe([image]))
        return bool(scores[self.labels.index(NON_MEME)] > self._method.classifier.sure)

    def _scores(self, images: Sequence[ImageSource]) -> np.ndarray:
        if isinstance(self._method, ByLayout):
            return softmax(builtin_logits(self._layouts(images)), np.float64)
        descriptors, classifier = self._method.describe(images), self._method.classifier
        return classifier.scores(descriptors, self._layouts(images) if classifier.reads_text else None)

    def _layouts(self, images: Sequence[ImageSource]) -> np.ndarray:
        return np.stack([layout_of(self._ocr.read(image)) for image in images])
