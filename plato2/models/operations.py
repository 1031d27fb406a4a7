"""The operations that the backbone and its heads share."""

from collections.abc import Callable
from functools import partial

from plato2.system.framework import F, PyLayer, PyLayerContext, Tensor, nn, paddle


class _Linear(PyLayer):
    """Paddle's CPU kernels add a bias, and sum its gradient, element by element. Matrix products do both here."""

    @staticmethod
    def forward(context: PyLayerContext, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        context.save_for_backward(x, weight)
        context.wanted = [not tensor.stop_gradient for tensor in (x, weight, bias)]
        return paddle.addmm(bias.unsqueeze(0), x, weight)

    @staticmethod
    def backward(context: PyLayerContext, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = context.saved_tensor()
        return (
            paddle.matmul(gradient, weight, transpose_y=True) if context.wanted[0] else None,
            paddle.matmul(x, gradient, transpose_x=True) if context.wanted[1] else None,
            paddle.matmul(paddle.ones([1, x.shape[0]]), gradient).flatten() if context.wanted[2] else None,
        )


def linear(layer: nn.Linear, x: Tensor) -> Tensor:
    """`layer(x)`, for `x` of [rows, features], with the layer's LoRA adapter while it has one."""
    if layer.bias is not None and paddle.in_dynamic_mode() and x.place.is_cpu_place():
        result = _Linear.apply(x, layer.weight, layer.bias)
    else:
        result = layer(x)
    return result + layer.adapter(x) if hasattr(layer, "adapter") else result


ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": F.gelu,
    "gelu_tanh": partial(F.gelu, approximate=True),
    "relu": F.relu,
    "silu": F.silu,
}
