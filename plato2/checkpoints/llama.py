"""Hugging Face's Llama, Qwen2 and Qwen3, and models of their shape such as SmolLM2."""

from collections import ChainMap
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, cast

import numpy as np
from pydantic import BaseModel

from plato2.checkpoints.checkpoint import Checkpoint
from plato2.checkpoints.weight_tables import Renamed, StoredWeight
from plato2.config import parse
from plato2.dialogue.reply_prompts import Prompting
from plato2.storage.files import read_json
from plato2.storage.hub import HUB_WEIGHTS, DownloadFailed, pretrained_folder
from plato2.storage.model_folder import Arrays
from plato2.text.architecture import Architecture, RotaryScaling
from plato2.text.chat_template import CONFIG, TEMPLATE, read_chat_template
from plato2.text.huggingface import HuggingFaceTokenizer

_SHARDS = f"{HUB_WEIGHTS}.index.json"


class _Rope(BaseModel, extra="allow"):
    rope_type: Literal["default", "llama3"] = "default"
    type: Literal["default", "llama3"] = "default"  # an older name for the same
    rope_theta: float | None = None


class _LlamaConfig(BaseModel):
    model_type: str
    vocab_size: int
    hidden_size: int
    num_hidden_layers: int
    num_attention_heads: int
    num_key_value_heads: int | None = None
    head_dim: int | None = None
    intermediate_size: int
    max_position_embeddings: int
    rms_norm_eps: float = 1e-6
    tie_word_embeddings: bool = False
    rope_theta: float = 10000
    rope_scaling: _Rope | None = None
    rope_parameters: _Rope | None = None  # where transformers 5 puts the two above
    hidden_act: Literal["silu"] = "silu"
    attention_bias: Literal[False] = False
    mlp_bias: Literal[False] = False
    use_sliding_window: Literal[False] = False
    quantization_config: None = None


class _Shards(BaseModel):
    weight_map: dict[str, str]


def llama_architecture(folder: Path) -> Architecture:
    config = parse(_LlamaConfig, read_json(folder / "config.json"), folder / "config.json")
    rope = config.rope_parameters or config.rope_scaling or _Rope()
    scaling = {name: getattr(rope, name, None) for name in RotaryScaling.model_fields}
    shape = {
        "dialect": config.model_type,
        "vocabulary": config.vocab_size,
        "hidden": config.hidden_size,
        "layers": config.num_hidden_layers,
        "heads": config.num_attention_heads,
        "intermediate": config.intermediate_size,
        "positions": config.max_position_embeddings,
        "activation": config.hidden_act,
        "epsilon": config.rms_norm_eps,
        "llama": {
            "key_heads": config.num_key_value_heads or config.num_attention_heads,
            "head_size": config.head_dim or config.hidden_size // max(1, config.num_attention_heads),
            "rotary_base": rope.rope_theta or config.rope_theta,
            "rotary_scaling": scaling if "llama3" in (rope.rope_type, rope.type) else None,
            "tied": config.tie_word_embeddings,
        },
    }
    return parse(Architecture, shape, folder / "config.json")


def llama_files(source: str | Path, revision: str | None) -> list[str]:
    """The files to read beside the config and the tokenizer: the weights, in one file or several, and any template."""
    from huggingface_hub import try_to_load_from_cache

    folder = pretrained_folder(source, ["config.json"], revision)
    # The weights come last, so with them at hand there is no need to ask the hub what else there is.
    complete = Path(source).expanduser().is_dir() or any(
        isinstance(try_to_load_from_cache(str(source), name, revision=revision), str) for name in (HUB_WEIGHTS, _SHARDS)
    )

    def has(name: str) -> bool:
        with suppress(DownloadFailed):
            return (folder / name).exists() if complete else bool(pretrained_folder(source, [name], revision))
        return False

    files = [name for name in (CONFIG, TEMPLATE) if has(name)]
    if has(HUB_WEIGHTS) or not has(_SHARDS):
        return [*files, HUB_WEIGHTS]
    return [*files, _SHARDS, *_weight_files(pretrained_folder(source, [_SHARDS], revision))]


def _weight_files(folder: Path) -> list[str]:
    if (folder / HUB_WEIGHTS).exists():
        return [HUB_WEIGHTS]
    shards = parse(_Shards, read_json(folder / _SHARDS), folder / _SHARDS)
    return sorted({Path(file).name for file in shards.weight_map.values()})


def open_llama(folder: Path, origin: str) -> Checkpoint:
    import ml_dtypes  # noqa: F401 - teaches NumPy the bfloat16 in which these are stored

    architecture, tokenizer = llama_architecture(folder), HuggingFaceTokenizer(folder)
    stored = ChainMap(*(cast(Any, Arrays(folder / name)) for name in _weight_files(folder)))
    weights = Renamed(stored, _table(architecture), ["lm_head.weight", "*.rotary_emb.inv_freq"], origin)
    template = read_chat_template(folder)
    prompting = Prompting(style="chat" if template else "causal", template=template)
    return Checkpoint(origin, architecture, tokenizer, weights, prompting)


def _table(shape: Architecture) -> dict[str, StoredWeight | np.ndarray]:
    hidden, queries, keys = shape.hidden, shape.heads * shape.head_size, shape.key_heads * shape.head_size
    matrices = {  # ours: theirs, inputs, outputs
        "self_attn.q_proj": ("self_attn.q_proj", hidden, queries),
        "self_attn.k_proj": ("self_attn.k_proj", hidden, keys),
        "self_attn.v_proj": ("self_attn.v_proj", hidden, keys),
        "self_attn.out_proj": ("self_attn.o_proj", queries, hidden),
        "linear1": ("mlp.gate_proj", hidden, shape.intermediate),
        "gated": ("mlp.up_proj", hidden, shape.intermediate),
        "linear2": ("mlp.down_proj", shape.intermediate, hidden),
    }
    vectors = {"norm1.weight": ("input_layernorm.weight", hidden)}
    vectors["norm2.weight"] = ("post_attention_layernorm.weight", hidden)
    own = {
        "qwen2": {"q_proj.bias": queries, "k_proj.bias": keys, "v_proj.bias": keys},
        "qwen3": {"q_norm.weight": shape.head_size, "k_norm.weight": shape.head_size},
    }
    vectors |= {f"self_attn.{name}": (f"self_attn.{name}", size) for name, size in own.get(shape.dialect, {}).items()}

    words = (shape.vocabulary, hidden)
    table: dict[str, StoredWeight | np.ndarray] = {
        "backbone.embeddings.word_embeddings.weight": StoredWeight("model.embed_tokens.weight", words, _float32),
        "backbone.embeddings.token_type_embeddings.weight": np.zeros((shape.types, hidden), np.float32),
        "backbone.norm.weight": StoredWeight("model.norm.weight", (hidden,), _float32),
    }
    if shape.llama and not shape.llama.tied:
        table["lm_head.words"] = StoredWeight("lm_head.weight", words, _float32)
    for index in range(shape.layers):
        ours, theirs = f"backbone.layers.{index}.", f"model.layers.{index}."
        for part, (name, inputs, outputs) in matrices.items():
            table[f"{ours}{part}.weight"] = StoredWeight(f"{theirs}{name}.weight", (outputs, inputs), _transposed)
        for part, (name, size) in vectors.items():
            table[ours + part] = StoredWeight(theirs + name, (size,), _float32)
    return table


def _float32(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array, np.float32)


def _transposed(matrix: np.ndarray) -> np.ndarray:
    return _float32(matrix.T)
