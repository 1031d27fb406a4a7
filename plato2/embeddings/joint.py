"""Images and texts as vectors of one space, so that either can be searched by the other."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from plato2.arrays import unit
from plato2.config import Strict
from plato2.embeddings import sentences
from plato2.embeddings.descriptors import Descriptor
from plato2.embeddings.siglip import Siglip
from plato2.errors import UserError
from plato2.images.decoding import ImageSource
from plato2.models.kernel import KernelRidge
from plato2.storage.cache import key_of_files
from plato2.storage.model_folder import WEIGHTS, Arrays, find_model, new_model, read_settings, write_arrays
from plato2.text.word_vectors import WordVectors

KIND = "joint"


class JointSettings(Strict):
    """`siglip` maps the texts of the SigLIP that `descriptor` names, and leaves its images. `ridge` maps images into a
    sentence encoder's own space. `triplet`, the paper's, maps both sides linearly."""

    method: Literal["siglip", "ridge", "triplet"]
    descriptor: str
    dimension: int
    text_source: str | None = None
    text_identity: str | None = None


def fit_projection(descriptors: np.ndarray, text_vectors: np.ndarray, penalty: float = 1.0) -> KernelRidge:
    """A map from each image's descriptor to its text's vector. Its results are still to be made `unit`.

    The direction that all the texts share is taken out of the targets. An image that leaned that way would be
    close to every query, and this way the queries need no centring of their own.
    """
    shared = unit(text_vectors.mean(axis=0))
    targets = text_vectors - np.outer(text_vectors @ shared, shared)
    return KernelRidge.fit(descriptors, targets, penalty)


def fit_text_map(
    images: np.ndarray, texts: np.ndarray, owners: np.ndarray, centring: float, whitening: float, pairing: float
) -> dict[str, np.ndarray]:
    """A linear map of SigLIP's text vectors, after which each is nearer to `images[owner]`. Three zeros change nothing.

    It takes away what all these texts share, damps the directions in which either side varies most, and adds how the
    two sides vary together.
    """
    sides = [rows - rows.mean(axis=0) for rows in (texts, images[owners])]
    dampers = []
    for rows in sides:
        variances, axes = np.linalg.eigh(rows.T @ rows)
        dampers.append(axes / np.sqrt(1 + whitening * variances.clip(0) / max(variances.mean(), 1e-12)) @ axes.T)
    together = (sides[0] @ dampers[0]).T @ (sides[1] @ dampers[1])
    together *= len(together) ** 0.5 / max(np.linalg.norm(together), 1e-12)  # as large as the identity
    weight = (dampers[0] @ (np.eye(len(together)) + pairing * together) @ dampers[1]).astype(np.float32)
    bias = -centring * texts.mean(axis=0) @ weight
    before, after = ((rows @ sides[1][:2000].T).std() for rows in (texts[:2000], unit(texts[:2000] @ weight + bias)))
    return {
        "text.weight": weight,
        "text.bias": bias,
        "length": np.array([before / after if before and after else 1], np.float32),
    }


class JointEmbedding:
    """Both sides give float32 rows of length one, to be compared by dot product. Networks load on first use.

    Mapped SigLIP texts have one other length, at which their products spread as SigLIP's do: a library expects that.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._settings = read_settings(folder, KIND, JointSettings)
        self.sight = Siglip.load(self._settings.descriptor) if self._settings.method == "siglip" else None
        if self.sight:
            self._describe = self.sight.embed_images
        else:
            self._describe = Descriptor.saved_in(folder / "descriptor", self._settings.descriptor).describe
        self._arrays = dict(Arrays(folder / WEIGHTS))
        self.dimension = self._settings.dimension
        # The identity of the `TextEncoder` whose vectors are the text side as they stand, if there is one.
        self.text_encoder = self._settings.text_identity

    @classmethod
    def load(cls, path: str | Path) -> "JointEmbedding":
        return cls(find_model(path))

    @classmethod
    def create(
        cls, path: Path, settings: JointSettings, arrays: Mapping[str, np.ndarray], words: WordVectors | None = None
    ) -> "JointEmbedding":
        with new_model(path, KIND, settings) as folder:
            write_arrays(folder / WEIGHTS, arrays)
            if settings.method != "siglip":
                Descriptor(settings.descriptor).save(folder / "descriptor")
            if words:
                words.save(folder)
        return cls(path)

    @cached_property
    def identity(self) -> str:
        """One that starts from SigLIP ends in its identity, as what was fitted to its pictures still holds."""
        own = key_of_files(sorted(self._folder.iterdir()))
        return f"{own}-{self.sight.identity}" if self.sight else own

    def embed_images(self, images: Sequence[ImageSource]) -> np.ndarray:
        if not images:
            return np.zeros((0, self.dimension), np.float32)
        descriptors = self._describe(images)
        if self.sight:
            return descriptors
        if self._settings.method == "ridge":
            return unit(KernelRidge.of(self._arrays)(descriptors))
        return self._project("image", descriptors)

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        if self.sight:
            return self._arrays["length"] * self._project("text", self.sight.embed_texts(texts))
        vectors = self._encode(texts)
        return vectors if self._settings.method == "ridge" else self._project("text", vectors)

    def _project(self, side: str, rows: np.ndarray) -> np.ndarray:
        return unit(rows @ self._arrays[f"{side}.weight"] + self._arrays[f"{side}.bias"])

    @cached_property
    def _encode(self) -> Callable[[Sequence[str]], np.ndarray]:
        if (source := self._settings.text_source) is None:
            return WordVectors.load(self._folder).encode
        loaded = sentences.TextEncoder.load(source)
        if loaded.identity != self.text_encoder:
            raise UserError(f"{source}: has changed since {self._folder} was trained for it; train that again")
        return loaded.encode
