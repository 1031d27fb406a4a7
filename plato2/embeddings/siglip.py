"""SigLIP, which matches images with texts without any training of ours."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import numpy as np

from plato2.arrays import unit
from plato2.backends.export_cache import cached_export, export_folder
from plato2.embeddings.siglip_checkpoint import KIND, Side, SiglipCheckpoint, SiglipSettings
from plato2.embeddings.siglip_inputs import SiglipTokenizer, image_inputs
from plato2.images.decoding import ImageSource, blamed_on, read_image
from plato2.storage.cache import ImageCache, key_of
from plato2.storage.hub import weights_hash
from plato2.storage.model_folder import read_settings
from plato2.system.cores import Batcher, map_on_cores
from plato2.system.gpu import has_gpu, using_gpu
from plato2.system.runtime import cache_folder

T = TypeVar("T")

BUILTIN = "builtin"
DEFAULT = "google/siglip2-base-patch16-224"

_METHOD = 1  # part of the identity: raise it with any change to what the towers are shown

_in_use: "WeakValueDictionary[tuple[str, Path], Siglip]" = WeakValueDictionary()


class Siglip:
    """An `ImageTextModel`. Each tower is loaded when it is first needed, and threads may share it.

    The chance that a text describes an image is sigmoid(`logit_scale` × their product + `logit_bias`).
    """

    def __init__(self, source: str, identity: str) -> None:
        self._source, self.identity = source, identity
        self._cache = ImageCache(identity)
        self._loaded: dict[str, Any] = {}
        self._lock = threading.RLock()

    @classmethod
    def load(cls, source: str | Path = BUILTIN) -> "Siglip":
        """`source` is "builtin", a hub name or a folder. Callers who ask for the same weights share one copy."""
        name = DEFAULT if source == BUILTIN else str(source)
        if not weights_hash(name):  # an unpinned model's identity is known only from its download
            SiglipCheckpoint(name)
        identity = f"{KIND}-{_METHOD}-{weights_hash(name)}"
        return _in_use.setdefault((identity, cache_folder()), cls(name, identity))

    @property
    def dimension(self) -> int:
        return self._settings.shape.text_config.dimension

    @property
    def logit_scale(self) -> float:
        return self._settings.logit_scale

    @property
    def logit_bias(self) -> float:
        return self._settings.logit_bias

    def prepare(self) -> None:
        """Download and export now whatever the first use would. This loads neither tower."""
        self._files()

    def embed_images(self, images: Sequence[ImageSource]) -> np.ndarray:
        """Each content is embedded once, and then comes from the cache. An animation is the mean of its frames."""
        if not images:
            return np.zeros((0, self.dimension), np.float32)
        return np.stack(list((map_on_cores if len(images) > 1 else map)(self._embed_image, images)))

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        vectors = np.zeros((len(texts), self.dimension), np.float32)
        for vector, text in zip(vectors, texts, strict=True):
            tokenizer, words = self._once("vocabulary", self._load_vocabulary)
            vector[:] = self._tower("text")(np.asarray(words[tokenizer.encode(text)], np.float32))
        return unit(vectors)

    def _embed_image(self, image: ImageSource) -> np.ndarray:
        content = read_image(image)
        if stored := self._cache.get(key := key_of(content)):
            return np.frombuffer(stored, "<f4")
        settings = self._settings
        with blamed_on(image):
            frames = image_inputs(content, settings.shape.vision_config, settings.preprocessing)
        if has_gpu():
            vectors = np.stack(self._once("image on the GPU", self._load_on_gpu)(frames))
        else:
            vectors = np.concatenate(list(map(self._tower("image"), frames)))
        vector = unit(unit(vectors).mean(axis=0)).astype("<f4")
        self._cache.put(key, vector.tobytes())
        return vector

    def _once(self, name: str, load: Callable[[], T]) -> T:
        if name not in self._loaded:
            with self._lock:
                if name not in self._loaded:
                    self._loaded[name] = load()
        return self._loaded[name]

    def _files(self) -> Path | SiglipCheckpoint:
        """The export in the cache or, where there can be none, the checkpoint itself."""

        def find() -> Path | SiglipCheckpoint:
            if (folder := export_folder(self.identity)).exists():
                return folder
            checkpoint = SiglipCheckpoint(self._source)
            return cached_export(self.identity, self._source, checkpoint.export) or checkpoint

        return self._once("files", find)

    @property
    def _settings(self) -> SiglipSettings:
        files = self._files()
        if isinstance(files, SiglipCheckpoint):
            return files.settings
        return self._once("settings", lambda: read_settings(files, KIND, SiglipSettings))

    def _tower(self, side: Side) -> Callable[[np.ndarray], np.ndarray]:
        from plato2.backends.onnx_runtime import OnnxTower

        files = self._files()
        if isinstance(files, SiglipCheckpoint):
            return self._once(side, lambda: files.tower(side))
        # Images come in numbers, and one to each core is quicker than all cores on each.
        return self._once(side, lambda: OnnxTower(files / f"{side}.onnx", 1 if side == "image" else None))

    def _load_on_gpu(self) -> Batcher[np.ndarray, np.ndarray]:
        """A text is short and comes alone, so only images go there."""
        checkpoint = SiglipCheckpoint(self._source)
        with using_gpu():
            tower = checkpoint.tower("image")
        return Batcher(using_gpu()(lambda frames: tower(np.concatenate(frames))))

    def _load_vocabulary(self) -> tuple[SiglipTokenizer, Any]:
        from plato2.backends.onnx_runtime import WordTable

        files, length = self._files(), self._settings.shape.text_config.max_position_embeddings
        if isinstance(files, SiglipCheckpoint):
            return SiglipTokenizer(files.tokenizer_folder, length), files.words()
        return SiglipTokenizer(files, length), WordTable(files)
