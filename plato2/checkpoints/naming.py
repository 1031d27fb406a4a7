"""The table of weights for a checkpoint that differs from ours only in what its parts are called."""

from collections.abc import Mapping
from typing import NamedTuple

from plato2.checkpoints.weight_tables import StoredWeight, layer_norm
from plato2.text.architecture import Architecture


class Suffixes(NamedTuple):
    linear: tuple[str, str] = (".weight", ".bias")
    norm: tuple[str, str] = (".weight", ".bias")


_USUAL = Suffixes()

# What a checkpoint that uses Paddle's own TransformerEncoder calls the parts of a layer.
ENCODER_LAYER = {
    part: part for part in ("linear1", "linear2", "norm1", "norm2", *(f"self_attn.{x}_proj" for x in (*"qkv", "out")))
}


def layer_names(shape: Architecture, stem: str, parts: Mapping[str, str]) -> dict[str, str]:
    """`parts` for every layer. The `{}` in `stem` takes the layer's number."""
    return {
        f"backbone.layers.{index}.{ours}": stem.format(index) + theirs
        for index in range(shape.layers)
        for ours, theirs in parts.items()
    }


def weight_table(shape: Architecture, names: Mapping[str, str], suffixes: Suffixes = _USUAL) -> dict[str, StoredWeight]:
    """`names` gives their name for each of our embedding tables, linear layers and norms, and for `lm_head.bias`."""
    hidden = shape.hidden
    rows = {"word": shape.vocabulary, "position": shape.positions, "token_type": shape.types, "role": shape.roles or 0}
    oblong = {
        "linear1": (hidden, shape.intermediate),
        "linear2": (shape.intermediate, hidden),
        "classifier": (hidden, 2),
    }
    table = {}
    for ours, theirs in names.items():
        part = ours.rpartition(".")[2]
        if ours in rows:
            table[f"backbone.embeddings.{ours}_embeddings.weight"] = StoredWeight(theirs, (rows[ours], hidden))
        elif ours == "lm_head.bias":
            table[ours] = StoredWeight(theirs, (shape.vocabulary,))
        elif part.startswith("norm"):
            table |= layer_norm(ours, theirs, hidden, suffixes.norm)
        else:
            matrix = oblong.get(part, (hidden, hidden))
            table[f"{ours}.weight"] = StoredWeight(theirs + suffixes.linear[0], matrix)
            table[f"{ours}.bias"] = StoredWeight(theirs + suffixes.linear[1], matrix[1:])
    return table
