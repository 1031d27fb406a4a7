"""One vector for a whole image, computed once for each content."""

import shutil
import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from plato2.images.decoding import ImageSource, blamed_on, picture, read_image
from plato2.storage.cache import ImageCache, key_of, key_of_files
from plato2.storage.hub import pretrained_folder
from plato2.system.runtime import keep_freed_memory

DEFAULT = "facebook/dinov2-small"

_METHOD = 1  # part of the cache's key. Stored models were fitted to what this method shows a network
_WITHOUT_FILES = ("hog", "paddle/resnet50", "paddle/resnet152")
_FILES = ("config.json", "model.safetensors")
_SIDE = 224
_BATCH = 4
_MEAN, _DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


class Descriptor:
    """Cheap to build: the network is loaded for the first image that the cache lacks.

    `name` is `hog`, `paddle/resnet50`, `paddle/resnet152`, or a ResNet or DINOv2 by Hugging Face name or folder.
    """

    def __init__(self, name: str | Path = DEFAULT) -> None:
        self.name = str(name)
        self._lock = threading.Lock()

    @classmethod
    def saved_in(cls, folder: Path, name: str) -> "Descriptor":
        return cls(name if name in _WITHOUT_FILES else folder.absolute())

    def save(self, folder: Path) -> None:
        """Copy the weights for `saved_in`, so that a model that was trained on them can move."""
        if self.name not in _WITHOUT_FILES:
            folder.mkdir()
            for file in _FILES:
                shutil.copyfile(self._folder / file, folder / file)

    @cached_property
    def identity(self) -> str:
        """Changes whenever the vectors would."""
        if self.name in _WITHOUT_FILES:
            return f"descriptor-{_METHOD}-{self.name.replace('/', '-')}"
        return f"descriptor-{_METHOD}-{key_of_files(self._folder / file for file in _FILES)}"

    def describe(self, images: Sequence[ImageSource]) -> np.ndarray:
        """[images, features] in float32. Raises `BrokenImage` for the first that cannot be read."""
        rows = [row for start in range(0, len(images), _BATCH) for row in self._batch(images[start : start + _BATCH])]
        return np.stack(rows) if rows else np.zeros((0, 0), np.float32)

    def _batch(self, images: Sequence[ImageSource]) -> list[np.ndarray]:
        keys, known, wanted = [], {}, {}
        for image in images:
            content = read_image(image)
            keys.append(key := key_of(content))
            if stored := self._cache.get(key):
                known[key] = np.frombuffer(stored, "<f4")
            else:
                with blamed_on(image):  # squeezed, not cropped: a caption sits at the edge
                    wanted[key] = picture(content, 2 * _SIDE).resize((_SIDE, _SIDE), Image.Resampling.BICUBIC)
        if wanted:
            compute = _hog if self.name == "hog" else self._run
            for key, vector in zip(wanted, compute(list(wanted.values())), strict=True):
                known[key] = vector.astype("<f4")
                self._cache.put(key, known[key].tobytes())
        return [known[key] for key in keys]

    def _run(self, pictures: list[Image.Image]) -> np.ndarray:
        from plato2.system.framework import paddle

        pixels = (np.stack([np.asarray(image, np.float32) for image in pictures]) / 255 - _MEAN) / _DEVIATION
        with self._lock, paddle.no_grad():
            self._network.eval()
            return self._network(paddle.to_tensor(pixels.transpose(0, 3, 1, 2).copy())).flatten(1).numpy()

    @cached_property
    def _network(self) -> Any:
        from plato2.checkpoints.vision import download_paddle_resnet, open_image_network

        keep_freed_memory()

        if self.name in _WITHOUT_FILES:
            return download_paddle_resnet(self.name.removeprefix("paddle/"))
        return open_image_network(self._folder)

    @cached_property
    def _folder(self) -> Path:
        return pretrained_folder(self.name, _FILES)

    @cached_property
    def _cache(self) -> ImageCache:
        return ImageCache(self.identity)


def _hog(pictures: list[Image.Image]) -> np.ndarray:
    from skimage.feature import hog

    return np.stack([hog(np.asarray(image.convert("L")), 9, (28, 28), (2, 2)) for image in pictures])
