"""What the networks are shown: how large a copy of a frame, and which strips of it."""

import math
import unicodedata
from collections.abc import Iterator

import numpy as np
from PIL import Image

from plato2.ocr import networks
from plato2.ocr.networks import LINE_HEIGHT, LONGEST_SIDE
from plato2.ocr.reading import Line
from plato2.ocr.weights import OcrWeights
from plato2.storage.cache import key_of

# Lines are found in a copy whose area is that of a square of these sides, and read from the original.
_SMALLEST = 192
_USUAL = 384  # 320 is little quicker, and misses 3% of the letters in MemeCap's memes
_LARGEST = 1280
_FINE_PRINT = 13  # pixels of line height in that copy
_WIDEST_LINE = 3200  # pixels of a strip, as in PaddleOCR
_MOST_WIDTH = 300_000  # of all of one image's strips: some 15,000 letters and ten seconds. The rest is left unread


class Engine:
    def __init__(self, weights: OcrWeights, threads: int) -> None:
        self._detector = weights.load("det", lambda network: networks.detector(network, threads))
        self._reader = weights.load("rec", lambda network: networks.reader(network, threads))

    def read(self, frames: list[Image.Image]) -> list[list[Line]]:
        """Each frame's lines, in no order. One that could not be read has no text."""
        strips: dict[str, Image.Image] = {}  # by digest, as a caption often stands still while the picture moves
        found, width = [], 0
        for number, corners in self._outlines(frames):
            strip = _cut(frames[number], corners)
            if (digest := key_of(strip.tobytes())) not in strips:
                if (width := width + strip.width) > _MOST_WIDTH:
                    break
                strips[digest] = strip
            found.append((number, digest, (corners / frames[number].size).clip(0, 1).round(4)))
        order = sorted(strips, key=lambda digest: strips[digest].width)  # a batch is padded to its widest
        read = dict(zip(order, self._reader([strips[digest] for digest in order]) if order else [], strict=True))
        result: list[list[Line]] = [[] for _ in frames]
        for number, digest, shares in found:
            (left, top), (right, bottom) = shares.min(axis=0).tolist(), shares.max(axis=0).tolist()
            text, score = unicodedata.normalize("NFC", read[digest][0]).strip(), round(float(read[digest][1]), 4)
            result[number].append(Line(text, score, (left, top, right, bottom)))
        return result

    def _outlines(self, frames: list[Image.Image]) -> Iterator[tuple[int, np.ndarray]]:
        """Each line's frame and corners, from the top down."""
        for number, frame in enumerate(frames):
            yield from ((number, corners) for corners in sorted(self._find(frame), key=lambda corners: corners[0, 1]))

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
        shown = (np.round(size * min(scale, LONGEST_SIDE / size.max()) / 32).clip(min=1) * 32).astype(int)
        return self._detector(frame.resize(tuple(shown), Image.Resampling.BILINEAR, reducing_gap=2)) * (size / shown)


def _cut(frame: Image.Image, corners: np.ndarray) -> Image.Image:
    """The line, straightened. One that runs downwards is turned on its side, as the reader was trained."""
    width, height = (max(1, round(np.linalg.norm(corners[index] - corners[0]))) for index in (1, 3))
    quad = corners[[0, 3, 2, 1]].ravel().tolist()
    strip = frame.transform((width, height), Image.Transform.QUAD, quad, Image.Resampling.BILINEAR)
    if height >= 1.5 * width:
        strip = strip.transpose(Image.Transpose.ROTATE_90)
    width = math.ceil(strip.width * LINE_HEIGHT / strip.height)
    return strip.resize((min(width, _WIDEST_LINE), LINE_HEIGHT), Image.Resampling.BICUBIC)
