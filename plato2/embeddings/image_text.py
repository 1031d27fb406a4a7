"""Images and texts as vectors of one space, so that either can be searched by the other."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from plato2.embeddings.siglip import Siglip
from plato2.images.decoding import ImageSource
from plato2.storage.model_folder import is_model


class ImageTextModel(Protocol):
    """Both sides give float32 rows of length one, to be compared by dot product. It does its own preprocessing."""

    @property
    def identity(self) -> str:
        """Changes whenever the vectors would."""

    @property
    def dimension(self) -> int: ...

    def embed_images(self, images: Sequence[ImageSource]) -> np.ndarray:
        """Raises `BrokenImage` for the first that cannot be read."""

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray: ...


def load_image_text(source: str | Path) -> ImageTextModel:
    """`source` is "builtin", another SigLIP's hub name or folder, or a search model from `plato2 train`.

    Nothing is downloaded, and no network is loaded, until it is needed.
    """
    if source != "builtin" and is_model(Path(source).expanduser()):
        from plato2.embeddings.joint import JointEmbedding

        return JointEmbedding.load(source)
    return Siglip.load(source)
