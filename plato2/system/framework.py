"""Paddle, loaded with its threads set and its chatter muted. Our modules import Paddle from here, never directly."""

# ruff: noqa: E402 - Paddle reads the environment while it loads

from plato2.errors import UserError
from plato2.system.runtime import NEEDS_FULL_INSTALL, is_serving_install, prepare_environment

if is_serving_install():
    raise UserError(f"this model must first go through `plato2 export`, or run on Paddle, which {NEEDS_FULL_INSTALL}")
prepare_environment()

import paddle
import paddle.nn.functional as F
from paddle import Tensor, nn
from paddle.autograd import PyLayer, PyLayerContext
from paddle.distributed import fleet
from paddle.distributed.fleet.utils import recompute
from paddle.distributed.fleet.utils.hybrid_parallel_util import fused_allreduce_gradients
from paddle.static import InputSpec
from paddle.vision.models import resnet

__all__ = [
    "F", "InputSpec", "PyLayer", "PyLayerContext", "Tensor", "fleet", "fused_allreduce_gradients", "nn", "paddle",
    "recompute", "resnet",
]  # fmt: skip
