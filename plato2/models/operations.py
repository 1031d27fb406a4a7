"""The operations that the backbone and its heads share, with quicker gradients on a CPU than Paddle's own."""

import math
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


class _LayerNorm(PyLayer):
    """Paddle's CPU kernel for the gradient is slow to broadcast, which matrix products do here. It is also wrong where
    the weight is frozen, as under LoRA: it then takes the weight for 1."""

    @staticmethod
    def forward(context: PyLayerContext, x: Tensor, weight: Tensor, bias: Tensor, epsilon: float) -> Tensor:
        context.save_for_backward(x, weight)
        context.wanted, context.epsilon = [not tensor.stop_gradient for tensor in (x, weight, bias)], epsilon
        return F.layer_norm(x, x.shape[1], weight, bias, epsilon)

    @staticmethod
    def backward(context: PyLayerContext, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = context.saved_tensor()
        down, across = paddle.ones([1, x.shape[0]]), paddle.ones([1, x.shape[1]])
        centred = x - (x @ across.T / x.shape[1]) @ across
        scales = paddle.rsqrt((centred * centred) @ across.T / x.shape[1] + context.epsilon)  # [rows, 1]
        product, means = gradient * centred, weight.unsqueeze(1) / x.shape[1]
        of_x = gradient * (scales @ weight.unsqueeze(0)) - (scales * (gradient @ means)) @ across
        of_x -= centred * ((scales**3 * (product @ means)) @ across)
        gradients = of_x, (scales.T @ product).flatten(), (down @ gradient).flatten()
        return tuple(one if wanted else None for one, wanted in zip(gradients, context.wanted, strict=True))


def layer_norm(layer: nn.LayerNorm, x: Tensor, epsilon: float) -> Tensor:
    """For `x` of [rows, features]."""
    if _is_learning_on_cpu(x):
        return _LayerNorm.apply(x, layer.weight, layer.bias, epsilon)
    return F.layer_norm(x, layer.weight.shape[0], layer.weight, layer.bias, epsilon)


class _Gelu(PyLayer):
    """Paddle's CPU kernel for the gradient takes each exponential by itself, and the error function anew."""

    @staticmethod
    def forward(context: PyLayerContext, x: Tensor) -> Tensor:
        share = paddle.erf(x * math.sqrt(0.5)).scale_(0.5, 0.5)
        density = (x * x).scale_(-0.5, -math.log(2 * math.pi) / 2).exp_()
        context.save_for_backward(density.multiply_(x).add_(share))  # the slope takes no more memory than `x` would
        return share.multiply_(x)

    @staticmethod
    def backward(context: PyLayerContext, gradient: Tensor) -> Tensor:
        return gradient * context.saved_tensor()[0]


def gelu(x: Tensor) -> Tensor:
    return _Gelu.apply(x) if _is_learning_on_cpu(x) else F.gelu(x)


def _is_learning_on_cpu(x: Tensor) -> bool:
    return paddle.in_dynamic_mode() and x.place.is_cpu_place() and paddle.is_grad_enabled() and not x.stop_gradient


ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": gelu,
    "gelu_tanh": partial(F.gelu, approximate=True),
    "relu": F.relu,
    "silu": F.silu,
}
