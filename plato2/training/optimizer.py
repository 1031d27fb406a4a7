"""One update of the weights, from the gradients of every worker."""

import logging
from collections.abc import Mapping
from contextlib import AbstractContextManager, redirect_stdout

import numpy as np

from plato2.system.framework import Tensor, fleet, fused_allreduce_gradients, nn, paddle
from plato2.training import workers
from plato2.training.settings import Training

log = logging.getLogger(__name__)


class Optimizer:
    """Adam or SGD, with clipping, loss scaling for float16, and fleet's data parallelism or sharding."""

    def __init__(self, network: nn.Layer, settings: Training) -> None:
        self.parameters = {name: value for name, value in network.named_parameters() if not value.stop_gradient}
        self.sharded = settings.sharding and workers.count() > 1
        self.float16 = settings.float16 and paddle.get_device().startswith("gpu")
        if settings.float16 and not self.float16:
            log.info("train.float16 needs a GPU; training in float32")
        self._scaler = paddle.amp.GradScaler(self.float16, init_loss_scaling=2.0**15, decr_every_n_nan_or_inf=1)
        self._optimizer = self._build(settings)
        if workers.count() > 1:
            strategy = fleet.DistributedStrategy()
            shards = workers.count() if self.sharded else 1
            strategy.hybrid_configs = {"dp_degree": workers.count() // shards, "sharding_degree": shards}
            fleet.init(is_collective=True, strategy=strategy, log_level="ERROR")
            self._optimizer = fleet.distributed_optimizer(self._optimizer)
            if self.float16:
                self._scaler = fleet.distributed_scaler(self._scaler)

    def _build(self, settings: Training) -> paddle.optimizer.Optimizer:
        for name, parameter in self.parameters.items():
            if settings.head_learning_rate and not name.startswith("backbone."):
                parameter.optimize_attr["learning_rate"] = settings.head_learning_rate / settings.learning_rate
        common = {
            "learning_rate": settings.learning_rate,
            "parameters": list(self.parameters.values()),
            "weight_decay": settings.weight_decay,
            "grad_clip": nn.ClipGradByGlobalNorm(settings.clip) if settings.clip else None,
        }
        if settings.optimizer == "sgd":
            return paddle.optimizer.SGD(**common)
        matrices = {parameter.name for parameter in self.parameters.values() if parameter.ndim > 1}
        return paddle.optimizer.AdamW(**common, epsilon=settings.epsilon, apply_decay_param_fun=matrices.__contains__)

    def precision(self) -> AbstractContextManager[None]:
        return paddle.amp.auto_cast(enable=self.float16, dtype="float16")

    def accumulate(self, loss: Tensor) -> None:
        """Add the gradient of this worker's part of the batch's loss. Fleet will average the parts, not sum them."""
        self._scaler.scale(loss * workers.count()).backward()

    def step(self, learning_rate: float) -> bool:
        """Whether the weights were updated. In float16, a step whose gradient is not finite is skipped."""
        for parameter in self.parameters.values():
            if parameter.grad is None:  # or workers that used different heads would exchange different tensors
                (parameter.sum() * 0).backward()
        if workers.count() > 1 and not self.sharded:  # a sharded optimiser exchanges gradients by itself
            fused_allreduce_gradients(list(self.parameters.values()), fleet.get_hybrid_communicate_group())
        self._optimizer.set_lr(learning_rate)
        scale = self._loss_scale()
        self._scaler.step(self._optimizer)
        with redirect_stdout(None):  # it prints a line for each skipped step, where our results go
            self._scaler.update()
        self._optimizer.clear_grad(set_to_zero=workers.count() > 1)  # freeing them spares adding to zeros
        return self._loss_scale() >= scale

    def _loss_scale(self) -> float:
        """The scaler lowers it exactly when it skips a step."""
        return float(self._scaler.state_dict()["scale"].item()) if self.float16 else 1.0

    def state(self) -> dict[str, np.ndarray]:
        """This worker's moments, under the parameters' own names: Paddle's depend on what else the process built."""
        ours = {parameter.name: name for name, parameter in self.parameters.items()}
        state = {"loss_scale": self._scaler.state_dict()["scale"]} if self.float16 else {}
        for key, value in self._optimizer.state_dict().items():
            owner = next(name for name in ours if key.startswith(f"{name}_"))
            state[f"{ours[owner]}:{key.removeprefix(owner)}"] = value.numpy()
        return state

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """From all workers' moments together. Only those that this worker keeps are read."""
        kept = list(self.parameters.values())
        if self.sharded:
            kept = self._optimizer.filter_parameters(kept, fleet.get_hybrid_communicate_group())
        paddle_names = {parameter.name for parameter in kept}
        moments = {}
        for key in state:
            name, _, kind = key.partition(":")
            if kind and self.parameters[name].name in paddle_names:
                # Left on the host: Paddle copies each to the device when the first step needs it.
                moments[self.parameters[name].name + kind] = paddle.to_tensor(state[key], place=paddle.CPUPlace())
        self._optimizer.set_state_dict(moments)
        if self.float16 and "loss_scale" in state:
            self._scaler.set_init_loss_scaling(state["loss_scale"].item())
