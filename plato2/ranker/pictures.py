"""A meme's picture as one vector, for a ranker that was trained with `meme_input=picture` or `both`."""

import logging
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from plato2.config import Strict
from plato2.errors import UserError
from plato2.images.decoding import BrokenImage
from plato2.memes.meme import Meme
from plato2.storage.model_folder import Arrays, write_arrays
from plato2.system.progress import track

if TYPE_CHECKING:
    from plato2.embeddings.image_text import ImageTextModel

log = logging.getLogger(__name__)

_FILE = "pictures.safetensors"


class PictureSettings(Strict):
    model: str  # as `load_image_text` takes it
    size: int
    with_text: bool


class MemePictures:
    """It holds the catalogue's vectors, so the image model is loaded only for a meme from elsewhere."""

    def __init__(self, settings: PictureSettings, vectors: Mapping[str, np.ndarray]) -> None:
        """`vectors` are by the digest of their file."""
        self.settings, self.size, self.with_text = settings, settings.size, settings.with_text
        self._vectors = {digest: vectors[digest] for digest in sorted(vectors)}
        self._mean = np.mean(list(self._vectors.values()), axis=0)
        self._other = lru_cache(1 << 14)(lambda image, digest: _embed(self._model, image))

    @classmethod
    def of(cls, memes: Iterable[Meme], source: str, with_text: bool) -> "MemePictures":
        model = _load(source)
        found = {one.digest: _embed(model, one.image) for one in track(list(memes), "Looking at memes") if one.image}
        if not (vectors := {digest: vector for digest, vector in found.items() if vector is not None}):
            raise UserError("no meme has an image that can be read; add the images, or set meme_input=text")
        return cls(PictureSettings(model=source, size=model.dimension, with_text=with_text), vectors)

    @classmethod
    def load(cls, folder: Path, settings: PictureSettings) -> "MemePictures":
        return cls(settings, Arrays(folder / _FILE))

    def save(self, folder: Path) -> None:
        write_arrays(folder / _FILE, self._vectors)

    def vector(self, meme: Meme) -> np.ndarray:
        """How its picture differs from the catalogue's mean, at length one. Zero for a meme with no picture."""
        vector = self._vectors.get(meme.digest)
        if vector is None and meme.image:
            vector = self._other(meme.image, meme.digest)
        difference = np.zeros(self.size) if vector is None else vector - self._mean
        return (difference / (np.linalg.norm(difference) or 1)).astype(np.float32)

    @cached_property
    def _model(self) -> "ImageTextModel":
        return _load(self.settings.model)


def _load(source: str) -> "ImageTextModel":
    from plato2.embeddings.image_text import load_image_text

    return load_image_text(source)


def _embed(model: "ImageTextModel", image: str) -> np.ndarray | None:
    try:
        return model.embed_images([image])[0]
    except BrokenImage as error:
        log.warning("%s", error)
        return None
