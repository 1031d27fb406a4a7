"""Setting a network's weights, and taking them out."""

from collections.abc import Mapping

import numpy as np

from plato2.errors import UserError
from plato2.system.framework import nn, paddle


def load_weights(network: nn.Layer, weights: Mapping[str, np.ndarray], source: object, prefix: str = "") -> None:
    """Set every parameter from `weights[prefix + name]`. A missing, misshapen or left-over weight is an error."""
    parameters = {prefix + name: parameter for name, parameter in network.state_dict().items()}
    if missing := [name for name in parameters if name not in weights]:
        raise UserError(f"{source}: the weight {missing[0]} is missing")
    if extra := [name for name in weights if name.startswith(prefix) and name not in parameters]:
        raise UserError(f"{source}: the weight {extra[0]} has no place in this model")
    for name, parameter in parameters.items():
        array = weights[name]
        if list(array.shape) != parameter.shape:
            raise UserError(f"{source}: the weight {name} has shape {list(array.shape)}, not {parameter.shape}")
        _assign(parameter, array)


def draw_weights(network: nn.Layer, generator: np.random.Generator, deviation: float = 0.02) -> None:
    """Start a network as BERT and PLATO started: normal matrices, zero biases, and norms that change nothing."""
    for parameter_name, parameter in network.state_dict().items():
        if len(parameter.shape) > 1:
            _assign(parameter, generator.standard_normal(parameter.shape, np.float32) * deviation)
        else:
            _assign(parameter, np.full(parameter.shape, parameter_name.endswith("weight")))


def _assign(parameter: paddle.Tensor, array: np.ndarray) -> None:
    # Unlike set_value, this also fills a parameter that was made without memory, under LazyGuard.
    parameter.get_tensor().set(np.ascontiguousarray(array, np.float32), paddle.framework._current_expected_place())


def weights_of(network: nn.Layer) -> dict[str, np.ndarray]:
    return {name: parameter.numpy() for name, parameter in network.state_dict().items()}
