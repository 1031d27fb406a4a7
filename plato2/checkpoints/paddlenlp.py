"""PaddleNLP's `UnifiedTransformer` checkpoints."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from plato2.checkpoints.checkpoint import Checkpoint
from plato2.checkpoints.naming import ENCODER_LAYER, layer_names, weight_table
from plato2.checkpoints.paddle_files import PickledArrays
from plato2.checkpoints.weight_tables import Renamed
from plato2.config import parse
from plato2.dialogue.reply_prompts import Prompting, ReplyLengths
from plato2.errors import UserError
from plato2.storage.files import read_json
from plato2.storage.model_folder import Arrays
from plato2.system.runtime import cache_folder, prepare_paddlenlp
from plato2.text.architecture import Architecture
from plato2.text.pieces import MODEL, VOCABULARY, PieceTokenizer

NAMES = ("plato-mini", "plato-xl", "unified_transformer-12L-cn", "unified_transformer-12L-cn-luge")
WEIGHTS = "model_state.pdparams"
_IGNORED = ["lm_head.decoder_weight"]  # the word embeddings again


class _PaddleNlpConfig(BaseModel):
    """With PaddleNLP's defaults, which it may leave out of the file."""

    vocab_size: int = 30004
    hidden_size: int = 768
    num_hidden_layers: int = 12
    num_attention_heads: int = 12
    intermediate_size: int = 3072
    max_position_embeddings: int = 512
    type_vocab_size: int = 2
    role_type_size: int | None = None
    hidden_act: Literal["gelu", "relu"] = "gelu"
    normalize_before: Literal[True] = True


class _TokenizerConfig(BaseModel):
    do_lower_case: bool = False


class _OlderConfig(BaseModel):
    """PaddleNLP 2 kept the config of a model with a head as that model's first argument."""

    init_args: list[dict[str, Any]] = []


def open_paddlenlp(folder: Path) -> Checkpoint:
    """A folder that `save_pretrained` wrote, for the model and for its tokenizer."""
    path = folder / ("config.json" if (folder / "config.json").exists() else "model_config.json")
    config = read_json(path)
    config = next(iter(parse(_OlderConfig, config, path).init_args), config)
    settings = folder / "tokenizer_config.json"
    lower_case = settings.exists() and parse(_TokenizerConfig, read_json(settings), settings).do_lower_case
    safetensors = folder / "model.safetensors"
    stored = Arrays(safetensors) if safetensors.exists() else PickledArrays(folder / WEIGHTS)
    tokenizer = PieceTokenizer(folder / VOCABULARY, folder / MODEL, lower_case)
    return _checkpoint(str(folder), parse(_PaddleNlpConfig, config, path), stored, tokenizer)


def download_paddlenlp(name: str) -> Checkpoint:
    """One of `NAMES`, from the addresses that PaddleNLP lists for it."""
    prepare_paddlenlp()
    from paddlenlp.transformers import UnifiedTransformerModel, UnifiedTransformerTokenizer
    from paddlenlp.utils.downloader import get_path_from_url_with_filelock

    def fetch(owner: Any, resource: str) -> Path:
        url = owner.pretrained_resource_files_map[resource][name]
        try:
            return Path(get_path_from_url_with_filelock(url, os.fspath(cache_folder() / "paddlenlp")))
        except (OSError, RuntimeError) as error:
            raise UserError(
                f"{name}: could not download {url} ({type(error).__name__}); "
                "check the network, or give another backbone's name or folder"
            ) from None

    files = [fetch(UnifiedTransformerTokenizer, resource) for resource in ("vocab_file", "sentencepiece_model_file")]
    config = parse(_PaddleNlpConfig, UnifiedTransformerModel.pretrained_init_configuration[name], name)
    stored = PickledArrays(fetch(UnifiedTransformerModel, "model_state"))
    return _checkpoint(name, config, stored, PieceTokenizer(files[0], files[1]))


def named_architecture(name: str) -> Architecture:
    """Of one of `NAMES`, with nothing downloaded."""
    prepare_paddlenlp()
    from paddlenlp.transformers import UnifiedTransformerModel

    return _architecture(
        name, parse(_PaddleNlpConfig, UnifiedTransformerModel.pretrained_init_configuration[name], name)
    )


def _architecture(origin: str, config: _PaddleNlpConfig) -> Architecture:
    values = {
        "dialect": "plato",
        "vocabulary": config.vocab_size,
        "hidden": config.hidden_size,
        "layers": config.num_hidden_layers,
        "heads": config.num_attention_heads,
        "intermediate": config.intermediate_size,
        "positions": config.max_position_embeddings,
        "types": config.type_vocab_size,
        "roles": config.role_type_size,
        "activation": config.hidden_act,
    }
    return parse(Architecture, values, origin)


def _checkpoint(
    origin: str, config: _PaddleNlpConfig, stored: Mapping[str, np.ndarray], tokenizer: PieceTokenizer
) -> Checkpoint:
    shape = _architecture(origin, config)
    if tokenizer.size > shape.vocabulary:
        raise UserError(
            f"{origin}: {VOCABULARY} has {tokenizer.size} ids, and the model {shape.vocabulary}; give its own"
        )
    root = "unified_transformer." if any(name.startswith("unified_transformer.") for name in stored) else ""
    tables = ["word", "position", "token_type", *(["role"] if shape.roles else [])]
    names = {table: f"{root}embeddings.{table}_embeddings.weight" for table in tables}
    names |= layer_names(shape, root + "encoder.layers.{}.", ENCODER_LAYER) | {"backbone.norm": f"{root}encoder.norm"}
    if any(name.startswith("lm_head.") for name in stored):
        names |= {
            "lm_head.transform": "lm_head.transform",
            "lm_head.norm": "lm_head.layer_norm",
            "lm_head.bias": "lm_head.decoder_bias",
        }
    # No config records the position style. PLATO-XL, the one model with roles, is also the one with relative positions.
    prompting = Prompting(style="relative" if shape.roles else "prefix", lengths=ReplyLengths(context=384))
    return Checkpoint(
        origin, shape, tokenizer, Renamed(stored, weight_table(shape, names), _IGNORED, origin), prompting
    )
