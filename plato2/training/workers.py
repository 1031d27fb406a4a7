"""The processes that `paddle.distributed.launch` started. Without it there is one, and nothing here loads Paddle."""

import atexit
import ctypes
import os
import platform
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")


def count() -> int:
    return int(os.environ.get("PADDLE_TRAINERS_NUM", "1"))


def rank() -> int:
    return int(os.environ.get("PADDLE_TRAINER_ID", "0"))


def leads() -> bool:
    """Whether this is the one worker that writes."""
    return rank() == 0


def gather(value: T) -> list[T]:
    """Every worker's `value`, by rank. It also makes all wait for the slowest."""
    if count() == 1:
        return [value]
    from plato2.system.framework import paddle

    if not paddle.distributed.is_initialized():
        paddle.distributed.init_parallel_env()
    skip_cpp_destructors()  # also where fleet has joined the workers
    values: list[Any] = []
    paddle.distributed.all_gather_object(values, value)
    return values


@cache
def skip_cpp_destructors() -> None:
    """End this process, with its own status, as soon as Python has finished.

    The first worker hosts Paddle's store in a thread that is never stopped. If another worker hangs up after C++ has
    destroyed its static objects, that thread uses them and aborts the process, although the run is whole.
    """
    if platform.libc_ver()[0] == "glibc":  # what is registered last runs first, and is handed the status
        libc = ctypes.CDLL(None)
        atexit.register(libc.on_exit, libc._exit, None)


def wait() -> None:
    gather(None)


def share_out(work: Callable[[Sequence[T]], Sequence[R]], items: Sequence[T]) -> list[R]:
    """`work(items)`, with each item done by one worker, and the whole result known to all."""
    mine = items[rank() :: count()]
    shares = gather(work(mine) if mine else [])
    return [shares[index % count()][index // count()] for index in range(len(items))]
