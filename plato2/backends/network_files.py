"""A backbone with its heads, into a model folder and out again."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from plato2.dialogue.tokens import Layout
from plato2.errors import UserError
from plato2.storage.model_folder import ONNX, new_model
from plato2.storage.own_code import OwnCode
from plato2.text.packing import Network

if TYPE_CHECKING:
    from plato2.backends.paddle_network import PaddleNetwork


def load_network(folder: Path, build: Callable[[], Any]) -> Network:
    """An exported folder runs on ONNX Runtime, and never loads Paddle. Any other fills the layer that `build` makes."""
    if (folder / ONNX).exists():
        from plato2.backends.onnx_runtime import OnnxNetwork

        return OnnxNetwork(folder / ONNX)
    return load_paddle(folder, build)


def load_paddle(folder: Path, build: Callable[[], Any]) -> "PaddleNetwork":
    from plato2.checkpoints.changes import stored_weights

    weights = stored_weights(folder)  # before Paddle loads, so as to fail soon
    from plato2.backends.paddle_network import PaddleNetwork
    from plato2.models.weights import load_weights

    layer = build()
    load_weights(layer, weights, folder)
    return PaddleNetwork(layer)


@contextmanager
def save_network(
    path: Path, kind: str, settings: BaseModel, network: Network, layout: Layout, build: Callable[[OwnCode], Any]
) -> Iterator[Path]:
    """A new model folder with the weights, the tokenizer and any recipe in it, for the caller to add to."""
    from plato2.backends.paddle_network import PaddleNetwork
    from plato2.checkpoints.saving import write_weights

    if not isinstance(network, PaddleNetwork):
        raise UserError("an exported model cannot be saved again; copy its folder")
    with new_model(path, kind, settings) as folder:
        write_weights(folder, network.layer, build(layout.code))
        layout.tokenizer.save(folder)
        layout.code.save(folder)
        yield folder
