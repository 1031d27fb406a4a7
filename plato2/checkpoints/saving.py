"""Writing a network's weights, so that the network which loading builds can take them."""

from pathlib import Path

from plato2.checkpoints.changes import write_changes
from plato2.errors import UserError
from plato2.models.weights import weights_of
from plato2.storage.model_folder import WEIGHTS, write_arrays
from plato2.system.framework import nn

TRAINING_HEADS = "training_heads.safetensors"


def check_loadable(network: nn.Layer, loaded: nn.Layer) -> None:
    """`loaded` is what loading will build. `network` may have further heads, which only its loss can have used."""

    def outline(root: nn.Layer) -> dict[str, object]:
        layers = root.named_sublayers(include_self=True)
        kinds: dict[str, object] = {name: (type(layer).__name__, "forward" in vars(layer)) for name, layer in layers}
        return kinds | {name: parameter.shape for name, parameter in root.state_dict().items()}

    ours = outline(network)
    if changed := [name for name, kind in outline(loaded).items() if ours.get(name) != kind]:
        raise UserError(
            f"the recipe replaces {changed[0] or 'the network'}, so its model could not be loaded; "
            "make that change in a class named Network, as docs/extending.md shows"
        )


def write_weights(folder: Path, network: nn.Layer, loaded: nn.Layer) -> None:
    """A network that was just trained with frozen weights leaves those with its base, if that is sure to last.

    A hub's model can be downloaded again. A folder may be deleted, so only LoRA, which asks for this, relies on one.
    """
    check_loadable(network, loaded)
    weights, needed = weights_of(network), loaded.state_dict()
    if heads := {name: weights.pop(name) for name in list(weights) if name not in needed}:
        write_arrays(folder / TRAINING_HEADS, heads)
    backbone = network.backbone
    frozen = any(parameter.stop_gradient for parameter in backbone.parameters())
    if backbone.base and (backbone.low_rank or (frozen and backbone.base.hub_name)):
        low_rank = {f"backbone.{name}": change for name, change in backbone.low_rank.items()}
        write_changes(folder, weights, backbone.base, low_rank)
    else:
        write_arrays(folder / WEIGHTS, weights)
