"""A SigLIP checkpoint in Hugging Face's layout: its towers on Paddle, and their export."""

import math
import shutil
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from plato2 import sample
from plato2.config import Strict, parse
from plato2.embeddings.siglip_inputs import TOKENIZER_FILES, Preprocessing, SiglipTokenizer, image_inputs
from plato2.errors import UserError
from plato2.models.siglip_shapes import SiglipShape, TowerShape
from plato2.storage.files import read_json
from plato2.storage.hub import HUB_WEIGHTS, pretrained_folder
from plato2.storage.model_folder import new_model
from plato2.system.runtime import keep_freed_memory

if TYPE_CHECKING:
    from onnx import ModelProto

    from plato2.backends.paddle_network import PaddleTower

KIND = "siglip"
Side = Literal["image", "text"]
SIDES: tuple[Side, ...] = ("image", "text")

_TRIAL_IMAGES = ("crying.png", "吃饭.png", "hug.png", "大笑.gif", "sleepy.png")
_TRIAL_TEXTS = (
    "a cat that looks very pleased with itself",
    "谢谢你",
    "good morning",
    "今天又要加班，好累",
    "¿qué pasó mañana?",
    "dog",
    "a drawing of two people who argue at a table, with a caption about how nobody reads the manual before asking",
)


class SiglipSettings(Strict):
    shape: SiglipShape
    preprocessing: Preprocessing
    logit_scale: float
    logit_bias: float


class SiglipCheckpoint:
    """Downloads the files if `source` is a hub name."""

    def __init__(self, source: str) -> None:
        from plato2.checkpoints.siglip_weights import open_siglip

        config = read_json(pretrained_folder(source, ["config.json"]) / "config.json")
        if (kind := config.get("model_type") if isinstance(config, dict) else None) != "siglip":
            raise UserError(
                f'{source}: its model type is "{kind}"; give a SigLIP or SigLIP 2 of a fixed image size, '
                "or a search model made by `plato2 train`"
            )
        shape = parse(SiglipShape, config, source)
        folder = pretrained_folder(source, ["preprocessor_config.json", HUB_WEIGHTS])
        preprocessing = parse(Preprocessing, read_json(folder / "preprocessor_config.json"), source)
        self.tokenizer_folder = _tokenizer_folder(source)
        self._source, self._file, self._weights = source, folder / HUB_WEIGHTS, open_siglip(folder, shape)
        self.settings = SiglipSettings(
            shape=shape,
            preprocessing=preprocessing,
            logit_scale=math.exp(self._weights["logit_scale"].item()),
            logit_bias=self._weights["logit_bias"].item(),
        )

    def words(self) -> np.ndarray:
        return self._weights["words"]

    def tower(self, side: Side) -> "PaddleTower":
        from plato2.backends.paddle_network import PaddleTower
        from plato2.models.siglip_towers import ImageTower, TextTower
        from plato2.models.weights import load_weights
        from plato2.system.framework import paddle

        keep_freed_memory()
        shape = self.settings.shape
        with paddle.LazyGuard():
            layer = ImageTower(shape.vision_config) if side == "image" else TextTower(shape.text_config)
        load_weights(layer, self._weights, self._source, f"{side}.")
        return PaddleTower(layer)

    def shape(self, side: Side) -> TowerShape:
        return self.settings.shape.vision_config if side == "image" else self.settings.shape.text_config

    def trace(self, side: Side) -> "ModelProto":
        """The tower's graph without weights, from Paddle."""
        from plato2.backends.onnx_export import require_converter, trace_tower

        require_converter()
        image, text = self.settings.shape.vision_config, self.settings.shape.text_config
        patches, words = (image.grid**2, 3 * image.patch_size**2), (text.max_position_embeddings, text.hidden_size)
        return trace_tower(self.tower(side), patches if side == "image" else words, f"{side}.")

    def export(self, out: Path) -> None:
        """Only a model of another shape than the default's needs Paddle for this."""
        from plato2.backends.graphs import copy_words, shipped_graph
        from plato2.backends.onnx_runtime import WordTable
        from plato2.backends.tower_int8 import write_tower

        graphs = {side: shipped_graph(f"{KIND}-{side}", self.shape(side)) or self.trace(side) for side in SIDES}
        image, text = self.settings.shape.vision_config, self.settings.shape.text_config
        tokenizer = SiglipTokenizer(self.tokenizer_folder, text.max_position_embeddings)
        with new_model(out, KIND, self.settings) as folder:
            shutil.copyfile(tokenizer.file, folder / tokenizer.file.name)
            # float16 takes half the disk, and is far finer than 8 bits.
            copy_words(self._file, "token_embedding.weight", (text.vocab_size, text.hidden_size), folder, np.float16)
            texts = [WordTable(folder)[tokenizer.encode(trial)].astype(np.float32) for trial in _TRIAL_TEXTS]
            write_tower(graphs["text"], self._weights, texts, folder / "text.onnx")
            files = (sample.FOLDER / "meme_set" / name for name in _TRIAL_IMAGES)
            images = [image_inputs(file, image, self.settings.preprocessing)[0] for file in files]
            write_tower(graphs["image"], self._weights, images, folder / "image.onnx")


def _tokenizer_folder(source: str) -> Path:
    for name in TOKENIZER_FILES[:-1]:
        with suppress(UserError):
            return pretrained_folder(source, [name])
    return pretrained_folder(source, TOKENIZER_FILES[-1:])
