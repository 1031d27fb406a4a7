from functools import partial

import numpy as np
import pytest

from plato2.models.operations import gelu, layer_norm, linear
from plato2.system.framework import nn, paddle

OPERATIONS = {
    "linear": (lambda: nn.Linear(6, 4), linear),
    "layer norm": (lambda: nn.LayerNorm(6, 0.001), partial(layer_norm, epsilon=0.001)),
    "gelu": (nn.GELU, lambda _, x: gelu(x)),
}


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("name", OPERATIONS)
def test_our_operations_have_the_values_and_gradients_of_paddles_unfrozen_ones(name, frozen):
    (make, ours), random = OPERATIONS[name], np.random.default_rng(0)
    layer, rows = make(), random.normal(1, 2, (5, 6)).astype(np.float32)
    rows[0], rows[1] = 3, 10 * rows[1]
    x = paddle.to_tensor(rows, stop_gradient=False)
    for parameter in layer.parameters():
        parameter.set_value(random.normal(size=parameter.shape).astype(np.float32))
    expected = [y := layer(x), *paddle.grad(paddle.sin(y).sum(), [x, *layer.parameters()])]
    for parameter in layer.parameters():
        parameter.stop_gradient = frozen
    wanted = [x, *([] if frozen else layer.parameters())]
    found = [y := ours(layer, x), *paddle.grad(paddle.sin(y).sum(), wanted)]
    for first, second in zip(found, expected[: len(found)], strict=True):
        np.testing.assert_allclose(first.numpy(), second.numpy(), rtol=1e-4, atol=1e-5)
