"""Hugging Face's SigLIP and SigLIP 2, of a fixed image size."""

from pathlib import Path

from plato2.checkpoints.weight_tables import Renamed, StoredWeight, layer_norm, torch_linear
from plato2.models.siglip_shapes import ImageShape, SiglipShape, TextShape, TowerShape
from plato2.storage.model_folder import Arrays


def open_siglip(folder: Path, shape: SiglipShape) -> Renamed:
    """The towers' weights under `image.` and `text.`, with `words`, `logit_scale` and `logit_bias`."""
    text = shape.text_config
    table = {
        "words": StoredWeight("text_model.embeddings.token_embedding.weight", (text.vocab_size, text.hidden_size)),
        "logit_scale": StoredWeight("logit_scale", (1,)),
        "logit_bias": StoredWeight("logit_bias", (1,)),
        **_image_tower(shape.vision_config),
        **_text_tower(text),
    }
    return Renamed(Arrays(folder / "model.safetensors"), table, ["*.position_ids"], folder)


def _image_tower(shape: ImageShape) -> dict[str, StoredWeight]:
    hidden, patch = shape.hidden_size, shape.patch_size
    patches, head = "vision_model.embeddings.patch_embedding", "vision_model.head"
    table = {
        # A convolution whose stride is its size is a matrix over each patch's pixels.
        "image.patches.weight": StoredWeight(
            f"{patches}.weight", (hidden, 3, patch, patch), lambda weight: weight.reshape(hidden, -1).T
        ),
        "image.patches.bias": StoredWeight(f"{patches}.bias", (hidden,)),
        **_transformer("image", "vision_model", "post_layernorm", shape, shape.grid**2),
        "image.probe": StoredWeight(f"{head}.probe", (1, 1, hidden), lambda probe: probe[0]),
        **torch_linear("image.attention.mix", f"{head}.attention.out_proj", hidden, hidden),
        **_feed_forward("image", head, "layernorm", shape),
    }
    for index, name in enumerate(("query", "key", "value")):
        rows = slice(index * hidden, (index + 1) * hidden)
        for part, stored in {"weight": (3 * hidden, hidden), "bias": (3 * hidden,)}.items():
            table[f"image.attention.{name}.{part}"] = StoredWeight(
                f"{head}.attention.in_proj_{part}",
                stored,
                lambda array, rows=rows: array[rows].T,  # type: ignore[misc]
            )
    return table


def _text_tower(shape: TextShape) -> dict[str, StoredWeight]:
    table = _transformer("text", "text_model", "final_layer_norm", shape, shape.max_position_embeddings)
    return table | torch_linear("text.head", "text_model.head", shape.hidden_size, shape.dimension)


def _transformer(tower: str, root: str, last_norm: str, shape: TowerShape, tokens: int) -> dict[str, StoredWeight]:
    hidden = shape.hidden_size
    table = layer_norm(f"{tower}.transformer.norm", f"{root}.{last_norm}", hidden)
    table[f"{tower}.transformer.positions"] = StoredWeight(
        f"{root}.embeddings.position_embedding.weight", (tokens, hidden)
    )
    for index in range(shape.num_hidden_layers):
        ours, theirs = f"{tower}.transformer.layers.{index}", f"{root}.encoder.layers.{index}"
        table |= layer_norm(f"{ours}.norm", f"{theirs}.layer_norm1", hidden)
        for name, short in {"query": "q", "key": "k", "value": "v", "mix": "out"}.items():
            table |= torch_linear(f"{ours}.attention.{name}", f"{theirs}.self_attn.{short}_proj", hidden, hidden)
        table |= _feed_forward(ours, theirs, "layer_norm2", shape)
    return table


def _feed_forward(ours: str, theirs: str, norm: str, shape: TowerShape) -> dict[str, StoredWeight]:
    hidden, inner = shape.hidden_size, shape.intermediate_size
    return {
        **layer_norm(f"{ours}.feed_forward.norm", f"{theirs}.{norm}", hidden),
        **torch_linear(f"{ours}.feed_forward.widen", f"{theirs}.mlp.fc1", hidden, inner),
        **torch_linear(f"{ours}.feed_forward.narrow", f"{theirs}.mlp.fc2", inner, hidden),
    }
