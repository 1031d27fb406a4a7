"""PaddleOCR's two networks: one finds the lines of text, and the other reads each."""

import logging
import math
import os
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from plato2.errors import UserError
from plato2.ocr.reading import Line
from plato2.ocr.weights import OcrWeights
from plato2.storage.yaml_files import read_yaml
from plato2.system.runtime import prepare_environment

# Lines are found in a copy whose area is that of a square of these sides, and read from the original.
_SMALLEST = 192
_USUAL = 384
_LARGEST = 1280
_LONGEST_SIDE = 4000
_FINE_PRINT = 13  # pixels of line height in that copy
_LINE_HEIGHT = 48
_DETECTION = {
    "limit_type": "max",
    "limit_side_len": _LONGEST_SIDE,
    "thresh": 0.3,
    "box_thresh": 0.6,
    "unclip_ratio": 1.5,
}


class Engine:
    def __init__(self, weights: OcrWeights, threads: int) -> None:
        prepare_environment()
        try:
            from paddleocr import TextDetection, TextRecognition
        except ImportError as error:
            raise UserError(f"PaddleOCR does not load ({error}); `plato2 doctor` says what is missing") from None

        logging.getLogger("paddlex").setLevel(logging.CRITICAL)
        self._detector = weights.load("det", lambda folder: TextDetection(**_options(folder, threads), **_DETECTION))
        self._reader = weights.load("rec", lambda folder: TextRecognition(**_options(folder, threads)))

    def read(self, frames: list[Image.Image]) -> list[list[Line]]:
        """Each frame's lines, in no order."""
        known: dict[bytes, tuple[str, float]] = {}  # a caption often stands still while the picture moves
        result = []
        for frame in frames:
            lines = []
            for corners in self._find(frame):
                strip = _cut(frame, corners)
                if (pixels := strip.tobytes()) not in known:
                    known[pixels] = self._read_strip(strip)
                shares = (corners / frame.size).clip(0, 1).round(4)
                (left, top), (right, bottom) = shares.min(axis=0).tolist(), shares.max(axis=0).tolist()
                lines.append(Line(*known[pixels], (left, top, right, bottom)))
            result.append([line for line in lines if line.text])
        return result

    def _find(self, frame: Image.Image) -> np.ndarray:
        """[lines, 4, 2]: each line's corners in the frame, clockwise from its top left."""
        side = math.sqrt(frame.width * frame.height)
        pictures = max(1, max(frame.size) / min(frame.size) / 2)  # a long screenshot is several
        usual = max(_USUAL * math.sqrt(pictures), min(side / 4, _LARGEST))
        scale = min(max(side, _SMALLEST), usual) / side
        lines = self._find_at(frame, scale)
        heights = np.linalg.norm(lines[:, 3] - lines[:, 0], axis=1) * scale
        if scale < 0.9 and np.count_nonzero(heights < _FINE_PRINT) > len(lines) / 2:
            return self._find_at(frame, min(1, 2 * scale))
        return lines

    def _find_at(self, frame: Image.Image, scale: float) -> np.ndarray:
        size = np.array(frame.size)
        shown = (np.round(size * min(scale, _LONGEST_SIDE / size.max()) / 32).clip(min=1) * 32).astype(int)
        [found] = self._detector.predict(_bgr(frame.resize(tuple(shown), Image.Resampling.BILINEAR, reducing_gap=2)))
        return np.reshape(found["dt_polys"], (-1, 4, 2)) * (size / shown)

    def _read_strip(self, strip: Image.Image) -> tuple[str, float]:
        # One at a time: a batch is padded to its longest line, which costs more on a CPU than batching saves.
        [read] = self._reader.predict(_bgr(strip))
        return unicodedata.normalize("NFC", read["rec_text"]).strip(), round(float(read["rec_score"]), 4)


def _options(folder: Path, threads: int) -> dict[str, Any]:
    named = {"model_name": read_yaml(folder / "inference.yml")["Global"]["model_name"], "model_dir": str(folder)}
    if (folder / "inference.pdiparams").is_file():  # oneDNN crashes on Paddle 3.3
        return named | {"enable_mkldnn": False, "cpu_threads": threads, "device": _device()}
    # Naming the device spares loading Paddle only to ask it for one.
    settings = {"intra_op_num_threads": threads, "log_severity_level": 3}
    return named | {"engine": "onnxruntime", "engine_config": settings, "device": "cpu"}


def _device() -> str:
    """PaddleX takes the first GPU, where Paddle's launcher has given each worker its own."""
    from paddlex.utils.device import get_default_device

    device, selected = get_default_device(), os.environ.get("FLAGS_selected_gpus", "").partition(",")[0]  # noqa: SIM112
    return f"gpu:{selected}" if device.startswith("gpu") and selected.isdecimal() else device


def _cut(frame: Image.Image, corners: np.ndarray) -> Image.Image:
    """The line, straightened. One that runs downwards is turned on its side, as the reader was trained."""
    width, height = (max(1, round(np.linalg.norm(corners[index] - corners[0]))) for index in (1, 3))
    quad = corners[[0, 3, 2, 1]].ravel().tolist()
    strip = frame.transform((width, height), Image.Transform.QUAD, quad, Image.Resampling.BILINEAR)
    if height >= 1.5 * width:
        strip = strip.transpose(Image.Transpose.ROTATE_90)
    width = math.ceil(strip.width * _LINE_HEIGHT / strip.height)
    return strip.resize((width, _LINE_HEIGHT), Image.Resampling.BICUBIC)


def _bgr(image: Image.Image) -> np.ndarray:
    return np.ascontiguousarray(np.asarray(image)[..., ::-1])
