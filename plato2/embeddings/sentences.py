"""Sentences as vectors, close where their meanings are."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from cachetools import LRUCache

from plato2.arrays import unit
from plato2.backends.export_cache import cached_export, export_folder
from plato2.config import Strict
from plato2.errors import UserError
from plato2.storage.files import content_hash
from plato2.storage.hub import HUB_WEIGHTS, pretrained_folder, weights_hash
from plato2.storage.model_folder import ONNX, is_model, model_kind, new_model, read_settings
from plato2.text import load_tokenizer
from plato2.text.architecture import Architecture
from plato2.text.packing import Network, Pack, Packer, Tokens, averaging, by_length
from plato2.text.tokenizer import Tokenizer

if TYPE_CHECKING:
    from onnx import ModelProto

    from plato2.backends.paddle_network import PaddleNetwork

DEFAULT = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
KIND = "encoder"
MAX_TOKENS = 128
_KEPT = 256  # texts; a caption or a query is encoded for its meaning, and soon again for its acts
# Batches on which an export is calibrated and checked.
_TRIALS = [
    ["Good morning"],
    ["今天又要加班，好累", "¿Qué pasó mañana?", "Well done, I am so proud of you"],
    ["lol", "谢谢", "哈哈哈哈，你也太可爱了吧！", "ありがとう", "Спасибо, до завтра"],
    ["when you finally fix the bug at 3 am and nobody is awake to see it"],
]


class EncoderSettings(Strict):
    architecture: Architecture
    identity: str


def identity_of(source: str | Path = DEFAULT) -> str:
    """A hub model's name, or a hash of a folder's weights. It is found without loading the model."""
    folder = Path(source)
    if _is_exported(folder):
        return read_settings(folder, KIND, EncoderSettings).identity
    weights = sorted(folder.glob("*.safetensors")) if folder.is_dir() else []
    return "+".join(content_hash(file)[:16] for file in weights) or str(source)


def weights_behind(source: str | Path) -> str | None:
    """A hash of the weights that a hub name stands for on this machine, where that is known."""
    return None if Path(source).is_dir() else weights_hash(source)


def _is_exported(folder: Path) -> bool:
    return (folder / ONNX).exists() and is_model(folder) and model_kind(folder) == KIND


class TextEncoder:
    def __init__(self, network: Network, tokenizer: Tokenizer, settings: EncoderSettings) -> None:
        self._network, self._tokenizer, self._architecture = network, tokenizer, settings.architecture
        self.dimension, self.identity = settings.architecture.hidden, settings.identity
        self._recent: LRUCache[tuple[int, ...], np.ndarray] = LRUCache(_KEPT)
        self._lock = threading.Lock()

    @classmethod
    def load(cls, source: str | Path = DEFAULT) -> "TextEncoder":
        """A BERT sentence encoder that was trained with mean pooling: a hub name, a folder, or an export of one.

        It runs on ONNX Runtime, so the first use exports it to the cache, in 8 bits if it has the default's shape.
        Where that cannot be done, it runs on Paddle.
        """
        from plato2.backends.onnx_runtime import OnnxNetwork

        if not (folder := prepare_encoder(source)):
            return cls(*_on_paddle(source))
        return cls(OnnxNetwork(folder / ONNX), load_tokenizer(folder), read_settings(folder, KIND, EncoderSettings))

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """[texts, dimension] in float32, each row of length one."""
        return np.ascontiguousarray(self.encode_layers(texts)[:, -1])

    def encode_layers(self, texts: Sequence[str]) -> np.ndarray:
        """[texts, 2, dimension]: the same from the halfway layer, and then from the last.

        An export whose graph gives only the last layer's states gives [texts, 1, dimension].
        """
        if not (asked := [tuple(run.ids) for run in _runs(texts, self._tokenizer, self._architecture)]):
            return np.zeros((0, 2, self.dimension), np.float32)
        with self._lock:
            vectors = {ids: self._recent[ids] for ids in asked if ids in self._recent}
        new = [ids for ids in dict.fromkeys(asked) if ids not in vectors]
        for batch in by_length(list(map(len, new))):
            pack, means = _lay_out([Tokens.of(new[index]) for index in batch])
            layers = np.stack([means @ states for states in self._network(pack)[::-1]], axis=1)
            vectors |= {new[index]: unit(own) for index, own in zip(batch, layers, strict=True)}
        with self._lock:
            self._recent.update({ids: vectors[ids] for ids in new[-_KEPT:]})
        return np.stack([vectors[ids] for ids in asked])


def _runs(texts: Sequence[str], tokenizer: Tokenizer, architecture: Architecture) -> list[Tokens]:
    room = min(MAX_TOKENS, architecture.positions) - 2
    return [Tokens.of([tokenizer.special.bos, *ids[:room], tokenizer.special.eos]) for ids in tokenizer.encode(texts)]


def _lay_out(runs: Sequence[Tokens]) -> tuple[Pack, np.ndarray]:
    packer = Packer()
    read, means = averaging([packer.sequence(run) for run in runs])
    return packer.pack(read), means


def _examples(tokenizer: Tokenizer, architecture: Architecture) -> list[tuple[Pack]]:
    return [_lay_out(_runs(texts, tokenizer, architecture))[:1] for texts in _TRIALS]


def prepare_encoder(source: str | Path) -> Path | None:
    """Download and export it, unless that is done. Gives the export, if there can be one."""
    if _is_exported(Path(source)):
        return Path(source)
    if not export_folder(_export_key(source)).exists() and not Path(source).expanduser().is_dir():
        pretrained_folder(source, ["config.json", HUB_WEIGHTS])  # which settles the key
    return cached_export(_export_key(source), source, lambda folder: _fill_or_export(source, folder))


def _export_key(source: str | Path) -> str:
    weights = weights_behind(source)
    return f"{source}@{weights}" if weights else identity_of(source)


def _fill_or_export(source: str | Path, out: Path) -> None:
    """Only an encoder of another shape than the default's, or a model folder of ours, needs Paddle."""
    from plato2.backends.graphs import copy_words, fill, shipped_graph
    from plato2.backends.int8 import quantise
    from plato2.checkpoints import open_checkpoint

    checkpoint = open_checkpoint(source)
    shape = checkpoint.architecture
    if is_model(Path(source).expanduser()) or not (graph := shipped_graph(KIND, shape)):
        export_encoder(source, out)
        return
    file = pretrained_folder(source, [HUB_WEIGHTS]) / HUB_WEIGHTS
    with new_model(out, KIND, EncoderSettings(architecture=shape, identity=identity_of(source))) as folder:
        checkpoint.tokenizer.save(folder)
        copy_words(file, "word_embeddings.weight", (shape.vocabulary, shape.hidden), folder, np.float32)
        in_float32 = fill(graph, checkpoint.weights, folder / ONNX)
        quantise(folder / ONNX, _examples(checkpoint.tokenizer, shape), fixed_scales=True)
        in_float32.unlink()


def _on_paddle(source: str | Path) -> tuple["PaddleNetwork", Tokenizer, EncoderSettings]:
    from plato2.backends.paddle_network import EncoderStates, PaddleNetwork
    from plato2.checkpoints import open_checkpoint
    from plato2.models.backbone import Backbone
    from plato2.models.weights import load_weights

    checkpoint = open_checkpoint(source)
    if checkpoint.architecture.dialect != "bert":
        raise UserError(f"{source}: is not a sentence encoder of BERT's kind")
    backbone = Backbone(checkpoint.architecture)
    load_weights(backbone, checkpoint.weights, source, "backbone.")
    settings = EncoderSettings(architecture=checkpoint.architecture, identity=identity_of(source))
    return PaddleNetwork(EncoderStates(backbone)), checkpoint.tokenizer, settings


def trace_encoder(source: str | Path) -> tuple[Architecture, "ModelProto"]:
    """Its shape, and its graph without weights."""
    from plato2.backends.onnx_export import trace_network

    network, tokenizer, settings = _on_paddle(source)
    return settings.architecture, trace_network(network, _examples(tokenizer, settings.architecture)[1])


def export_encoder(source: str | Path, out: Path, int8: bool = False) -> None:
    from plato2.backends.onnx_export import require_converter, write_onnx

    require_converter()
    network, tokenizer, settings = _on_paddle(source)
    with new_model(out, KIND, settings.model_copy(update={"identity": settings.identity + "+int8" * int8})) as folder:
        tokenizer.save(folder)
        write_onnx(network, _examples(tokenizer, settings.architecture), folder / ONNX, int8)
