"""Whether the networks that look at images run on a GPU."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import distributions

from plato2.errors import UserError


@cache
def has_gpu() -> bool:
    """Whether Paddle's GPU build is installed and sees a card. An empty `CUDA_VISIBLE_DEVICES` hides them all."""
    if not any(distributions(name="paddlepaddle-gpu")) or os.environ.get("CUDA_VISIBLE_DEVICES") == "":
        return False  # without the seconds that loading Paddle takes
    from plato2.system.framework import paddle

    return paddle.is_compiled_with_cuda() and paddle.device.cuda.device_count() > 0


@contextmanager
def using_gpu() -> Iterator[None]:
    """Puts Paddle's complaints, as of a card's memory or its driver, into one line."""
    try:
        yield
    except (MemoryError, OSError, RuntimeError) as error:
        cause = next((line for line in str(error).splitlines() if "rror" in line), str(error)).strip()[:200]
        raise UserError(f"the GPU failed ({cause}); to go on without it, set CUDA_VISIBLE_DEVICES to nothing") from None
