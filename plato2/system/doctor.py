"""What `plato2 doctor` looks at. Nothing is downloaded."""

import os
import platform
import subprocess
import sys
from collections.abc import Iterator, Mapping
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from plato2 import __version__
from plato2.errors import UserError
from plato2.system import machine, runtime

_SHOWN = ("paddlepaddle", "paddlepaddle-gpu", "paddlenlp", "paddleocr", "rapidocr", "onnxruntime", "numpy")
_OPENCV = "opencv-contrib-python"
_REINSTALL = "run tools/setup.sh, or install plato2 again with pip"
_TRIAL = """
from plato2.system import runtime
runtime.prepare_paddlenlp()
import cv2, paddle, paddlenlp.transformers
assert float((paddle.ones([2, 2]) @ paddle.ones([2, 2])).sum()) == 8, "a matrix product came out wrong"
print(paddle.get_device())
"""
_SERVING_TRIAL = "import cv2, onnxruntime; print(onnxruntime.get_device().lower())"


class Finding(NamedTuple):
    subject: str
    text: str
    fault: bool = False


def examine() -> Iterator[Finding]:
    versions = {str(canonicalize_name(found.name)): found.version for found in metadata.distributions() if found.name}
    yield Finding("plato2", f"{__version__}, Python {platform.python_version()}, {platform.platform()}")
    yield Finding("packages", ", ".join(f"{name} {versions[name]}" for name in _SHOWN if name in versions))
    if serving := runtime.is_serving_install():
        yield from _requirements("plato2-serve", versions)
        yield _trial(_SERVING_TRIAL, "ONNX Runtime or OpenCV")
    else:
        yield from _requirements("plato2", versions)
        yield from _opencv(versions)
        if missing := machine.missing_libraries():
            yield Finding("libraries", machine.library_advice(missing), fault=True)
        yield from _gpu(versions)
        yield _trial(_TRIAL, "Paddle, PaddleNLP or OpenCV")
    yield Finding("threads", str(runtime.threads()))
    yield _ocr_weights(serving)
    yield _cache()


def _requirements(distribution: str, versions: Mapping[str, str]) -> Iterator[Finding]:
    if distribution not in versions:
        yield Finding("packages", f"{distribution} is not installed; {_REINSTALL}", fault=True)
        return
    for needed in map(Requirement, metadata.requires(distribution) or []):
        if needed.marker and not needed.marker.evaluate({"extra": ""}):
            continue
        found = versions.get(canonicalize_name(needed.name))
        if needed.name.startswith("paddlepaddle"):  # either build will do
            found = versions.get("paddlepaddle-gpu") or versions.get("paddlepaddle")
        if not (found and needed.specifier.contains(found, prereleases=True)):
            yield Finding("packages", f"needs {needed}, found {found or 'none'}; {_REINSTALL}", fault=True)


def _opencv(versions: Mapping[str, str]) -> Iterator[Finding]:
    others = " ".join(name for name in versions if name.startswith("opencv-") and name != _OPENCV)
    if others and _OPENCV in versions:
        cure = f"pip uninstall -y {others} && pip install --force-reinstall --no-deps {_OPENCV}=={versions[_OPENCV]}"
        yield Finding("OpenCV", f"{others} and {_OPENCV} overwrite each other; run: {cure}", fault=True)


def _gpu(versions: Mapping[str, str]) -> Iterator[Finding]:
    cards = machine.nvidia_cards()
    yield Finding("GPU", ", ".join(f"{card.name} (driver {card.driver})" for card in cards) or "no NVIDIA card")
    build = os.environ.get("PLATO2_PADDLE") or machine.paddle_build(cards)
    if {"paddlepaddle", "paddlepaddle-gpu"} <= versions.keys():
        cure = "uninstall both, then install one as docs/install.md shows"
        yield Finding("GPU", f"paddlepaddle and paddlepaddle-gpu overwrite each other; {cure}", fault=True)
    elif build != "cpu" and "paddlepaddle" in versions:
        cure = f"run tools/setup.sh, or install paddlepaddle-gpu from {machine.GPU_INDEX.format(build=build)}"
        yield Finding("GPU", f"unused, as Paddle is the CPU build; {cure} as docs/install.md shows", fault=True)


def _trial(program: str, parts: str) -> Finding:
    """Tried in another process, as a build that doesn't suit the machine crashes rather than raises."""
    try:
        trial = subprocess.run([sys.executable, "-c", program], capture_output=True, errors="replace", timeout=300)
    except subprocess.TimeoutExpired:
        return Finding("device", f"{parts} did not start in five minutes; check the GPU's driver", fault=True)
    if trial.returncode == 0:
        return Finding("device", trial.stdout.split()[-1])
    cause = trial.stderr.strip().rpartition("\n")[2] or f"exit status {trial.returncode}"
    return Finding("device", f"{parts} does not run ({cause}); see docs/install.md", fault=True)


def _ocr_weights(serving: bool) -> Finding:
    if not (folder := os.environ.get("PLATO2_OCR_MODELS")):
        if serving:
            return Finding("OCR", "PP-OCRv6 small, from RapidOCR")
        home = Path(os.environ.get("PADDLE_PDX_CACHE_HOME") or Path.home() / ".paddlex") / "official_models"
        names = ", ".join(sorted(model.name for model in home.glob("PP-OCR*")))
        return Finding(
            "OCR", f"{names} in {home}" if names else "no weights yet; PaddleOCR downloads them on first use"
        )
    try:
        from plato2.ocr.reader import Ocr

        return Finding("OCR", f"{folder} ({Ocr(folder).identity})")
    except (UserError, ImportError, OSError) as error:
        return Finding("OCR", str(error), fault=True)


def _cache() -> Finding:
    folder = runtime.cache_folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryFile(dir=folder, buffering=0) as file:
            file.write(b"trial")
    except OSError as error:
        return Finding("cache", f"{folder}: {error.strerror}; set PLATO2_CACHE to a writable folder", fault=True)
    return Finding("cache", str(folder))
