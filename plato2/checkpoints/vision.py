"""Image networks from Hugging Face's layout, or from Paddle's own hub."""

import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

from plato2.checkpoints.weight_tables import Renamed, StoredWeight, layer_norm, torch_linear
from plato2.errors import UserError
from plato2.models.dinov2 import Dinov2, Shape
from plato2.models.weights import load_weights
from plato2.storage.files import read_json
from plato2.storage.model_folder import Arrays
from plato2.system.framework import nn, paddle, resnet

_RESNET_DEPTHS = {(3, 4, 6, 3): 50, (3, 4, 23, 3): 101, (3, 8, 36, 3): 152}
_BATCH_NORM = {"weight": "weight", "bias": "bias", "_mean": "running_mean", "_variance": "running_var"}


def open_image_network(folder: Path) -> nn.Layer:
    """The ResNet or DINOv2 in a folder with `config.json` and `model.safetensors`, less any classifier."""
    config, stored = read_json(folder / "config.json"), Arrays(folder / "model.safetensors")
    kind = config.get("model_type") if isinstance(config, dict) else None
    if kind not in ("resnet", "dinov2"):
        raise UserError(f'{folder}: its model type is "{kind}"; an image descriptor must be a resnet or a dinov2')
    try:
        with paddle.LazyGuard():
            network, weights = (_resnet if kind == "resnet" else _dinov2)(config, stored, folder)
    except KeyError as error:
        raise UserError(f"{folder}: {error} is missing from its config or its weights") from None
    load_weights(network, weights, folder)
    return network


def download_paddle_resnet(name: str) -> nn.Layer:
    """`resnet50` or `resnet152`. Paddle checks the file against the digest that it ships."""
    try:
        with redirect_stdout(sys.stderr):  # where Paddle draws its progress bar
            return getattr(resnet, name)(pretrained=True, num_classes=0)
    except (OSError, RuntimeError) as error:
        cure = f"check the network, or set descriptor=microsoft/resnet-{name.removeprefix('resnet')}"
        raise UserError(f"paddle/{name}: the download failed ({error}); {cure}") from None


def _resnet(config: dict[str, Any], stored: Mapping[str, np.ndarray], folder: Path) -> tuple[nn.Layer, Renamed]:
    depth = _RESNET_DEPTHS.get(tuple(config["depths"]))
    strides_elsewhere = config.get("downsample_in_first_stage") or config.get("downsample_in_bottleneck")
    if depth is None or config["layer_type"] != "bottleneck" or strides_elsewhere:
        raise UserError(f"{folder}: only the standard ResNet-50, -101 and -152 can be imported")
    network = resnet.ResNet(resnet.BottleneckBlock, depth, num_classes=0)

    root = "resnet." if any(name.startswith("resnet.") for name in stored) else ""
    units = [("conv1", "bn1", "embedder.embedder")]
    for stage, blocks in enumerate(config["depths"]):
        for block in range(blocks):
            ours, theirs = f"layer{stage + 1}.{block}", f"encoder.stages.{stage}.layers.{block}"
            units += [(f"{ours}.conv{n + 1}", f"{ours}.bn{n + 1}", f"{theirs}.layer.{n}") for n in range(3)]
            if block == 0:
                units.append((f"{ours}.downsample.0", f"{ours}.downsample.1", f"{theirs}.shortcut"))
    names = {}
    for convolution, norm, theirs in units:
        names[f"{convolution}.weight"] = f"{theirs}.convolution.weight"
        names |= {f"{norm}.{ours}": f"{theirs}.normalization.{name}" for ours, name in _BATCH_NORM.items()}
    table = {ours: StoredWeight(root + names[ours], tuple(value.shape)) for ours, value in network.state_dict().items()}
    return network, Renamed(stored, table, ["classifier.*", "*.num_batches_tracked"], folder)


def _dinov2(config: dict[str, Any], stored: Mapping[str, np.ndarray], folder: Path) -> tuple[nn.Layer, Renamed]:
    if config.get("use_swiglu_ffn") or config["hidden_act"] != "gelu":
        raise UserError(f"{folder}: only DINOv2 small, base and large can be imported")
    hidden, patch = config["hidden_size"], config["patch_size"]
    shape = Shape(
        hidden=hidden,
        layers=config["num_hidden_layers"],
        heads=config["num_attention_heads"],
        inner=int(hidden * config["mlp_ratio"]),
        patch=patch,
        grid=config["image_size"] // patch,
        epsilon=config["layer_norm_eps"],
    )

    def scaled(ours: str, theirs: str, inputs: int, scale_name: str) -> dict[str, StoredWeight]:
        scale = stored[scale_name]
        return {
            f"{ours}.weight": StoredWeight(f"{theirs}.weight", (hidden, inputs), lambda weight: weight.T * scale),
            f"{ours}.bias": StoredWeight(f"{theirs}.bias", (hidden,), lambda bias: bias * scale),
        }

    table = {
        "patches.weight": StoredWeight("embeddings.patch_embeddings.projection.weight", (hidden, 3, patch, patch)),
        "patches.bias": StoredWeight("embeddings.patch_embeddings.projection.bias", (hidden,)),
        "class_token": StoredWeight("embeddings.cls_token", (1, 1, hidden)),
        "positions": StoredWeight("embeddings.position_embeddings", (1, 1 + shape.grid**2, hidden)),
        **layer_norm("norm", "layernorm", hidden),
    }
    for layer in range(shape.layers):
        ours, theirs = f"blocks.{layer}", f"encoder.layer.{layer}"
        for name in ("norm1", "norm2"):
            table |= layer_norm(f"{ours}.{name}", f"{theirs}.{name}", hidden)
        for name in ("query", "key", "value"):
            table |= torch_linear(f"{ours}.{name}", f"{theirs}.attention.attention.{name}", hidden, hidden)
        table |= scaled(f"{ours}.mix", f"{theirs}.attention.output.dense", hidden, f"{theirs}.layer_scale1.lambda1")
        table |= torch_linear(f"{ours}.widen", f"{theirs}.mlp.fc1", hidden, shape.inner)
        table |= scaled(f"{ours}.narrow", f"{theirs}.mlp.fc2", shape.inner, f"{theirs}.layer_scale2.lambda1")
    return Dinov2(shape), Renamed(stored, table, ["embeddings.mask_token", "*.lambda1"], folder)
