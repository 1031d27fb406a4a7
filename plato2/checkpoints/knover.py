"""PLATO-2 as Baidu published it: Knover's folders, and the `.pdparams` of PaddleNLP's plato-2 example."""

import glob
import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel

from plato2.checkpoints.checkpoint import Checkpoint
from plato2.checkpoints.naming import ENCODER_LAYER, Suffixes, layer_names, weight_table
from plato2.checkpoints.paddle_files import PickledArrays, VariableFiles
from plato2.checkpoints.weight_tables import Renamed, StoredWeight
from plato2.config import parse
from plato2.dialogue.reply_prompts import Prompting
from plato2.errors import UserError
from plato2.storage.files import read_json
from plato2.text.architecture import Architecture
from plato2.text.pieces import MODEL, VOCABULARY, PieceTokenizer

log = logging.getLogger(__name__)

_OFFICIAL = {24: (1024, 16), 32: (2048, 32)}  # hidden size and heads, by the number of layers
_IGNORED = ["*_moment[12]_0", "*_fp32_master_0", "bow_*"]  # the optimiser's state, and a head for pretraining only
_SUFFIXES = Suffixes(linear=(".w_0", ".b_0"), norm=("_layer_norm_scale", "_layer_norm_bias"))
_LAYER = {
    "norm1": "pre_att",
    "self_attn.q_proj": "multi_head_att_query_fc",
    "self_attn.k_proj": "multi_head_att_key_fc",
    "self_attn.v_proj": "multi_head_att_value_fc",
    "self_attn.out_proj": "multi_head_att_output_fc",
    "norm2": "pre_ffn",
    "linear1": "ffn_fc_0",
    "linear2": "ffn_fc_1",
}
_EXAMPLE_LAYER = ENCODER_LAYER | {
    "norm1": "pre_norm_layer",
    "norm2": "post_norm_layer",
    "linear1": "fc1",
    "linear2": "fc2",
}
_EMBEDDINGS = {"word": "word_embedding", "position": "pos_embedding", "token_type": "sent_embedding"}


@dataclass(frozen=True)
class Companions:
    """What these checkpoints do not hold. A file that is not given is looked for beside the weights."""

    config: Path | None = None
    vocab: Path | None = None
    spm: Path | None = None
    lower_case: bool | None = None


class _KnoverConfig(BaseModel):
    hidden_size: int
    num_hidden_layers: int
    num_attention_heads: int
    vocab_size: int = 8001
    max_position_embeddings: int = 256
    type_vocab_size: int = 2
    latent_type_size: int = 20
    hidden_act: Literal["gelu", "relu"] = "gelu"
    # Knover can order a block's norm, dropout and addition in other ways, which PLATO-2 does not use.
    pre_encoder_cmd: Literal["d"] = "d"
    preprocess_cmd: Literal["n"] = "n"
    postprocess_cmd: Literal["da"] = "da"
    post_cls_cmd: Literal["n"] = "n"


def is_knover(folder: Path) -> bool:
    return any(folder.glob("encoder_layer_0_*"))


def open_knover(folder: Path, companions: Companions) -> Checkpoint:
    """A `UnifiedTransformer`, `Plato` or `NSP` folder. Its weights tell which."""
    stored = VariableFiles(folder)
    model = _Model(folder, stored, r"encoder_layer_(\d+)_", companions)
    names = _EMBEDDINGS | layer_names(model.shape, "encoder_layer_{}_", _LAYER) | {"backbone.norm": "post_encoder"}
    evaluates = any(name.startswith(("pooled_fc", "next_sent_fc")) for name in stored)
    if evaluates:
        names |= {"nsp_head.pooler": "pooled_fc", "nsp_head.classifier": "next_sent_fc"}
    if not evaluates or any(name.startswith("mask_lm") for name in stored):
        names |= {
            "lm_head.transform": "mask_lm_trans_fc",
            "lm_head.norm": "mask_lm_trans",
            "lm_head.bias": "mask_lm_out_fc.b_0",
        }
    latent = {}
    if any(name.startswith(("latent_", "recognition_")) for name in stored):
        names["latent.recognition"] = "recognition_fc"
        latent = model.latents("latent_embedding") | {
            "latent.bias": StoredWeight("recognition_bias", (model.latent_count,))
        }
    no_weights = [glob.escape(name) for name in stored if not stored.is_weight(name)]
    return model.checkpoint(weight_table(model.shape, names, _SUFFIXES) | latent, _IGNORED + no_weights)


def open_example(path: Path, companions: Companions) -> tuple[Checkpoint, Checkpoint]:
    """The generation and evaluation models in `24L.pdparams` or `32L.pdparams`. The posterior is not in them."""
    stored = PickledArrays(path)
    if not any(name.startswith("plato2_encoder.") for name in stored):
        raise UserError(f"{path}: not from PaddleNLP's plato-2 example; for another PaddleNLP model, give its folder")
    model = _Model(path, stored, r"plato2_encoder\.layers\.(\d+)\.", companions)

    def embeddings(root: str) -> dict[str, str]:
        return {ours: f"{root}.{theirs}_layer.weight" for ours, theirs in _EMBEDDINGS.items()}

    generation = embeddings("plato2_encoder") | layer_names(model.shape, "plato2_encoder.layers.{}.", _EXAMPLE_LAYER)
    generation |= {
        "backbone.norm": "plato2_encoder.post_encoder_layer_norm",
        "lm_head.transform": "logits_fc_layer",
        "lm_head.norm": "logits_layer_norm",
        "lm_head.bias": "logits_bias",
    }
    evaluation = embeddings("nsp_predictor") | layer_names(
        model.shape, "nsp_predictor.encoder.layers.{}.", ENCODER_LAYER
    )
    evaluation |= {
        "backbone.norm": "nsp_predictor.encoder.norm",
        "nsp_head.pooler": "nsp_predictor.fc1",
        "nsp_head.classifier": "nsp_predictor.fc2",
    }
    table = weight_table(model.shape, generation) | model.latents("latent_weight")
    return (
        model.checkpoint(table, ["nsp_predictor.*", "after_eos"]),
        model.checkpoint(weight_table(model.shape, evaluation), ["[!n]*"]),
    )


class _Model:
    """The shape and the tokenizer that go with some stored weights."""

    def __init__(self, source: Path, stored: Mapping[str, np.ndarray], layer: str, companions: Companions) -> None:
        self._source, self._stored = source, stored
        if path := companions.config or self._beside("config.json"):
            config = parse(_KnoverConfig, read_json(path), path)
        else:
            config = self._official(len({match[1] for name in stored if (match := re.match(layer, name))}))
        values = {
            "dialect": "plato",
            "vocabulary": config.vocab_size,
            "hidden": config.hidden_size,
            "layers": config.num_hidden_layers,
            "heads": config.num_attention_heads,
            "intermediate": 4 * config.hidden_size,
            "positions": config.max_position_embeddings,
            "types": config.type_vocab_size,
            "activation": config.hidden_act,
        }
        self.shape, self.latent_count = parse(Architecture, values, path or source), config.latent_type_size
        self._tokenizer = self._open_tokenizer(companions)

    def _beside(self, name: str) -> Path | None:
        return next(
            (file for file in (self._source / name, self._source.resolve().parent / name) if file.is_file()), None
        )

    def _official(self, layers: int) -> _KnoverConfig:
        if layers not in _OFFICIAL:
            raise UserError(
                f"{self._source}: has no config.json beside it; convert it with --config, Knover's JSON file"
            )
        hidden, heads = _OFFICIAL[layers]
        return _KnoverConfig(hidden_size=hidden, num_hidden_layers=layers, num_attention_heads=heads)

    def _open_tokenizer(self, companions: Companions) -> PieceTokenizer:
        vocab, spm = companions.vocab or self._beside(VOCABULARY), companions.spm or self._beside(MODEL)
        if vocab is None or spm is None:
            raise UserError(
                f"{self._source}: has no {MODEL if vocab else VOCABULARY} beside it; "
                "convert it with --vocab and --spm, which Knover keeps in package/dialog_en"
            )
        lower_case = companions.lower_case
        if lower_case is None and (lower_case := (self.shape.layers, self.shape.hidden) == (32, 2048)):
            log.info("%s: lower-casing text, as the official 32L model does; --keep-case prevents it", self._source)
        tokenizer = PieceTokenizer(vocab, spm, bool(lower_case))
        if tokenizer.size != self.shape.vocabulary:
            raise UserError(f"{vocab}: has {tokenizer.size} ids, and the model {self.shape.vocabulary}; give its own")
        return tokenizer

    def latents(self, name: str) -> dict[str, StoredWeight]:
        return {"latent.embeddings": StoredWeight(name, (self.shape.hidden, self.latent_count), np.transpose)}

    def checkpoint(self, table: Mapping[str, StoredWeight], ignored: list[str]) -> Checkpoint:
        weights = Renamed(self._stored, table, ignored, self._source)
        return Checkpoint(str(self._source), self.shape, self._tokenizer, weights, Prompting(bans_start=False))
