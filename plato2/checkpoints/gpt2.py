"""Hugging Face's GPT-2."""

from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel

from plato2.checkpoints.checkpoint import Checkpoint
from plato2.checkpoints.naming import layer_names, weight_table
from plato2.checkpoints.weight_tables import Renamed, StoredWeight
from plato2.config import parse
from plato2.dialogue.reply_prompts import Prompting
from plato2.storage.files import read_json
from plato2.storage.model_folder import Arrays
from plato2.text.architecture import Architecture
from plato2.text.huggingface import HuggingFaceTokenizer

_IGNORED = ["*.attn.bias", "*.attn.masked_bias", "lm_head.weight"]  # causal masks, and the word embeddings again
_ACTIVATIONS = {"gelu_new": "gelu_tanh", "gelu_pytorch_tanh": "gelu_tanh", "gelu": "gelu", "relu": "relu"}
_LAYER = {
    "norm1": "ln_1",
    "self_attn.out_proj": "attn.c_proj",
    "norm2": "ln_2",
    "linear1": "mlp.c_fc",
    "linear2": "mlp.c_proj",
}


class _Gpt2Config(BaseModel):
    vocab_size: int
    n_embd: int
    n_layer: int
    n_head: int
    n_positions: int
    n_inner: int | None = None
    layer_norm_epsilon: float = 1e-5
    activation_function: str = "gelu_new"
    scale_attn_weights: Literal[True] = True
    scale_attn_by_inverse_layer_idx: Literal[False] = False
    tie_word_embeddings: Literal[True] = True


def gpt2_architecture(folder: Path) -> Architecture:
    config = parse(_Gpt2Config, read_json(folder / "config.json"), folder / "config.json")
    shape = {
        "dialect": "gpt2",
        "vocabulary": config.vocab_size,
        "hidden": config.n_embd,
        "layers": config.n_layer,
        "heads": config.n_head,
        "intermediate": config.n_inner or 4 * config.n_embd,
        "positions": config.n_positions,
        "activation": _ACTIVATIONS.get(config.activation_function, config.activation_function),
        "epsilon": config.layer_norm_epsilon,
    }
    return parse(Architecture, shape, folder / "config.json")


def open_gpt2(folder: Path, origin: str) -> Checkpoint:
    architecture, stored = gpt2_architecture(folder), Arrays(folder / "model.safetensors")
    root = "transformer." if any(name.startswith("transformer.") for name in stored) else ""
    types = np.zeros((architecture.types, architecture.hidden), np.float32)
    table = _table(architecture, root) | {"backbone.embeddings.token_type_embeddings.weight": types}
    weights = Renamed(stored, table, _IGNORED, origin)
    return Checkpoint(origin, architecture, HuggingFaceTokenizer(folder), weights, Prompting(style="causal"))


def _table(shape: Architecture, root: str) -> dict[str, StoredWeight]:
    names = {"word": f"{root}wte.weight", "position": f"{root}wpe.weight", "backbone.norm": f"{root}ln_f"}
    table = weight_table(shape, names | layer_names(shape, root + "h.{}.", _LAYER))
    for index in range(shape.layers):
        for third, part in enumerate("qkv"):
            ours, fused = f"backbone.layers.{index}.self_attn.{part}_proj", f"{root}h.{index}.attn.c_attn"
            table[f"{ours}.weight"] = StoredWeight(
                f"{fused}.weight", (shape.hidden, 3 * shape.hidden), partial(_third, third)
            )
            table[f"{ours}.bias"] = StoredWeight(f"{fused}.bias", (3 * shape.hidden,), partial(_third, third))
    return table


def _third(which: int, fused: np.ndarray) -> np.ndarray:
    return np.split(fused, 3, axis=-1)[which].copy()
