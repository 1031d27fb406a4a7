"""Hugging Face's BERT, and RoBERTa and XLM-R, which differ from it only in their names and first position."""

from operator import itemgetter
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from plato2.checkpoints.checkpoint import Checkpoint
from plato2.checkpoints.weight_tables import Renamed, StoredWeight, layer_norm, torch_linear
from plato2.config import parse
from plato2.storage.files import read_json
from plato2.storage.model_folder import Arrays
from plato2.text.architecture import Architecture
from plato2.text.huggingface import HuggingFaceTokenizer

# The decoder repeats the word embeddings. Sentence encoders never trained their pooler, so no task starts from it.
_IGNORED = ["*embeddings.position_ids", "*pooler.*", "cls.seq_relationship.*", "cls.predictions.decoder.*"]
_IGNORED += ["lm_head.decoder.*"]
_HEADS = {  # by the head's bias: its linear layer and its norm
    "cls.predictions.bias": ("cls.predictions.transform.dense", "cls.predictions.transform.LayerNorm"),
    "lm_head.bias": ("lm_head.dense", "lm_head.layer_norm"),
}


class _BertConfig(BaseModel):
    model_type: str = "bert"
    pad_token_id: int | None = 1
    vocab_size: int
    hidden_size: int
    num_hidden_layers: int
    num_attention_heads: int
    intermediate_size: int
    max_position_embeddings: int
    type_vocab_size: int = 2
    layer_norm_eps: float = 1e-12
    hidden_act: Literal["gelu", "relu"] = "gelu"
    position_embedding_type: Literal["absolute"] = "absolute"

    @property
    def first_position(self) -> int:
        """RoBERTa counts positions from one past its padding id, so the rows before that are never used."""
        return 0 if self.model_type == "bert" else (self.pad_token_id or 0) + 1


def open_bert(folder: Path, origin: str) -> Checkpoint:
    architecture, stored = bert_architecture(folder), Arrays(folder / "model.safetensors")
    weights = Renamed(stored, _table(architecture, stored, _config(folder).first_position), _IGNORED, origin)
    return Checkpoint(origin, architecture, HuggingFaceTokenizer(folder), weights)


def _config(folder: Path) -> _BertConfig:
    return parse(_BertConfig, read_json(folder / "config.json"), folder / "config.json")


def bert_architecture(folder: Path) -> Architecture:
    config = _config(folder)
    shape = {
        "dialect": "bert",
        "vocabulary": config.vocab_size,
        "hidden": config.hidden_size,
        "layers": config.num_hidden_layers,
        "heads": config.num_attention_heads,
        "intermediate": config.intermediate_size,
        "positions": config.max_position_embeddings - config.first_position,
        "types": config.type_vocab_size,
        "activation": config.hidden_act,
        "epsilon": config.layer_norm_eps,
    }
    return parse(Architecture, shape, folder / "config.json")


def _table(shape: Architecture, stored: Arrays, first_position: int) -> dict[str, StoredWeight]:
    root = next((root for root in ("bert.", "roberta.") if f"{root}embeddings.word_embeddings.weight" in stored), "")
    names = (".gamma", ".beta") if f"{root}embeddings.LayerNorm.gamma" in stored else (".weight", ".bias")
    hidden = shape.hidden
    table = layer_norm("backbone.norm", f"{root}embeddings.LayerNorm", hidden, names)
    tables = {
        "word": (shape.vocabulary, 0),
        "position": (shape.positions, first_position),
        "token_type": (shape.types, 0),
    }
    for kind, (rows, unused) in tables.items():
        name = f"embeddings.{kind}_embeddings.weight"
        table[f"backbone.{name}"] = StoredWeight(root + name, (unused + rows, hidden), itemgetter(slice(unused, None)))
    for index in range(shape.layers):
        ours, theirs = f"backbone.layers.{index}", f"{root}encoder.layer.{index}"
        for part in ("query", "key", "value"):
            table |= torch_linear(f"{ours}.self_attn.{part[0]}_proj", f"{theirs}.attention.self.{part}", hidden, hidden)
        table |= torch_linear(f"{ours}.self_attn.out_proj", f"{theirs}.attention.output.dense", hidden, hidden)
        table |= torch_linear(f"{ours}.linear1", f"{theirs}.intermediate.dense", hidden, shape.intermediate)
        table |= torch_linear(f"{ours}.linear2", f"{theirs}.output.dense", shape.intermediate, hidden)
        table |= layer_norm(f"{ours}.norm1", f"{theirs}.attention.output.LayerNorm", hidden, names)
        table |= layer_norm(f"{ours}.norm2", f"{theirs}.output.LayerNorm", hidden, names)
    for bias, (transform, norm) in _HEADS.items():
        if bias in stored:
            table |= torch_linear("lm_head.transform", transform, hidden, hidden)
            table |= layer_norm("lm_head.norm", norm, hidden, names)
            table["lm_head.bias"] = StoredWeight(bias, (shape.vocabulary,))
    return table
