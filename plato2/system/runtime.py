"""Threads, the cache folder, and the workarounds that third-party packages need."""

import ctypes
import io
import logging
import os
import platform
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import NoReturn

from plato2.errors import UserError

NEEDS_FULL_INSTALL = "needs the full install; in a new environment, run `pip install .` without PLATO2_PADDLE=none"


def is_serving_install() -> bool:
    return find_spec("paddle") is None


def threads() -> int:
    """Threads for numerical work: `OMP_NUM_THREADS`, or else the cores that this process may use."""
    if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        return max(1, int(asked))
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def prepare_environment() -> None:
    """Set what the frameworks read only while they load. Call it just before loading one. The user's values win."""
    defaults = {
        "OMP_NUM_THREADS": str(threads()),  # Paddle would take one
        "GLOG_minloglevel": "2",
        "TOKENIZERS_PARALLELISM": "false",
    }
    if mirror := os.environ.get("HF_ENDPOINT"):  # PaddleOCR downloads from Hugging Face too, but has its own setting
        defaults["PADDLE_PDX_HUGGING_FACE_ENDPOINT"] = mirror.rstrip("/")
    if level := _mkl_level_for_amd():
        defaults["MKL_DEBUG_CPU_TYPE"] = level
    for name, value in defaults.items():
        os.environ.setdefault(name, value)
    warnings.filterwarnings("ignore", module=r"(paddle\w*|jieba|visualdl|_distutils_hack)(\.|$)")
    sys.meta_path.insert(0, _QuietPaddle)


class _QuietPaddle(SourceFileLoader):
    """Importing Paddle prints a warning against using threads, and takes over the program's root logger."""

    @classmethod
    def find_spec(cls, name: str, *_: object) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name) if name == "paddle" else None
        if spec and spec.origin:
            spec.loader = cls(name, spec.origin)
        return spec

    def exec_module(self, module: ModuleType) -> None:
        level, handlers = logging.root.level, logging.root.handlers[:]
        with redirect_stderr(io.StringIO()):
            super().exec_module(module)
        logging.root.setLevel(level)
        logging.root.handlers = handlers


def _mkl_level_for_amd() -> str | None:
    """Paddle's MKL ignores AVX-512 and AVX2 on AMD's processors, and runs at under half the speed, unless told."""
    with suppress(OSError), Path("/proc/cpuinfo").open() as file:
        first_core = set(file.read(4096).split())
        if "AuthenticAMD" in first_core:
            return "7" if {"avx512f", "avx512bw", "avx512vl"} <= first_core else "5" if "avx2" in first_core else None
    return None


@cache
def keep_freed_memory() -> None:
    """Have glibc reuse large blocks. It otherwise maps and faults in every tensor anew, a quarter of a forward pass."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 * 1024**2)
        ctypes.CDLL(None).mallopt(trim_threshold, 512 * 1024**2)


def share_freed_memory() -> None:
    """Have glibc keep one heap for all threads, so that what one frees serves the next. Call it before any starts."""
    if platform.libc_ver()[0] == "glibc":
        arena_max = -8
        ctypes.CDLL(None).mallopt(arena_max, 1)


def release_freed_memory() -> None:
    """Have glibc give back what was freed amid blocks that are still in use, as after filling or loading a model."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


@cache
def prepare_paddlenlp() -> None:
    """Make PaddleNLP importable and quiet. Call it before importing anything from there."""
    prepare_environment()
    import setuptools  # noqa: F401, I001 - supplies distutils, which PaddleNLP imports
    import aistudio_sdk.hub

    def download(*_: object, **__: object) -> NoReturn:
        raise UserError("PaddleNLP can no longer download from AI Studio; download the model and give its folder")

    if not hasattr(aistudio_sdk.hub, "download"):  # dropped from the SDK, yet PaddleNLP imports it
        aistudio_sdk.hub.download = download
    from paddlenlp.utils.log import logger

    logger.logger.setLevel(logging.ERROR)


def cache_folder() -> Path:
    """Where results that can be computed again are kept: `PLATO2_CACHE`, or else the user's cache folder."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("PLATO2_CACHE") or user_cache_path("plato2"))


@contextmanager
def muted() -> Iterator[None]:
    """Drop what is printed meanwhile, by Python or by compiled code, for libraries that have no switch for it."""
    with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere), redirect_stderr(nowhere):
        streams = {number: os.dup(number) for number in (1, 2)}
        try:
            for number in streams:
                os.dup2(nowhere.fileno(), number)
            yield
        finally:
            for number, original in streams.items():
                os.dup2(original, number)
                os.close(original)
