"""What a recognizer judges by: phrases, a trained model, or the layout of the text."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from plato2.config import Strict
from plato2.embeddings.descriptors import Descriptor
from plato2.embeddings.siglip import Siglip
from plato2.errors import UserError
from plato2.images.decoding import ImageSource
from plato2.memes.labels import LABELS
from plato2.models.image_classifier import Classifier
from plato2.models.prompt_classifier import PromptClassifier
from plato2.ocr.layout import BY_LAYOUT
from plato2.recognizer.decision import Decision
from plato2.storage.cache import ImageCache, key_of, key_of_files
from plato2.storage.model_folder import WEIGHTS, Arrays, read_settings

KIND = "recognizer"
BUILTIN = "builtin"

# Added to the logit of a user's phrase. Otherwise "a movie poster" loses to non-meme, whose phrases cover posters.
_OWN_LABEL_LEAD = 2.0


class RecognizerSettings(Strict):
    labels: tuple[Literal["meme", "sticker", "non-meme"], ...]
    descriptor: str
    decision: Decision = Decision()
    siglip: str | None = None  # its identity, where SigLIP is the descriptor. The folder then holds no copy of it


class Prompted:
    """SigLIP, with some phrases for each label. An image's vector is the one that a library searches by."""

    def __init__(self, prompts: Mapping[str, Sequence[str]]) -> None:
        self.labels, self.siglip = tuple(prompts), Siglip.load()
        self._phrases = [(number, phrase) for number, label in enumerate(prompts) for phrase in prompts[label]]

    def identity(self) -> str:
        return f"{BUILTIN}-2-{key_of(ascii((self.siglip.identity, self._phrases)).encode())[:16]}"

    def describe(self, images: Sequence[ImageSource]) -> np.ndarray:
        return self.siglip.embed_images(images)

    @cached_property
    def classifier(self) -> PromptClassifier:
        scale, vectors = self.siglip.logit_scale, []
        cache = ImageCache(f"{self.siglip.identity}-phrases")  # so that later runs need no text tower
        for _, phrase in self._phrases:
            if not (stored := cache.get(key := key_of(ascii(phrase).encode()))):
                cache.put(key, stored := self.siglip.embed_texts([phrase]).astype("<f4").tobytes())
            vectors.append(np.frombuffer(stored, "<f4"))
        owners = np.array([number for number, _ in self._phrases])
        leads = np.where(np.isin(self.labels, LABELS), 0, _OWN_LABEL_LEAD)
        return PromptClassifier(scale * np.stack(vectors), owners, np.zeros((len(vectors[0]), len(leads))), leads)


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


class ByLayout:
    """What `builtin` means in a library that was labelled without SigLIP. It needs OCR alone, and so no download."""

    labels = LABELS

    def identity(self) -> str:
        return BY_LAYOUT


Method = Prompted | Trained | ByLayout
