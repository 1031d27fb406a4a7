"""Reading the text in an image with PP-OCR, once for each content."""

import json
import os
import threading
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from plato2.images.decoding import ImageSource, blamed_on, frames, read_image
from plato2.ocr.engine import Engine
from plato2.ocr.reading import Line, Reading, across_frames, in_order_with_columns
from plato2.ocr.weights import DEFAULT_SCRIPT, OcrWeights
from plato2.storage.cache import ImageCache, key_of
from plato2.system.runtime import threads

_METHOD = 1  # libraries read every image again when this changes, so raise it only for a method that reads better
_REVISION = 2  # part of the cache's key: raise it with any change to what the engine gives
_FRAMES = 8
_MOST_ON_GPU = 4  # engines; each takes some of the card's memory, and one alone would leave it idle while it cuts lines
_MIN_SCORE = 0.7
_MIN_SCORE_IF_SHORT = 0.85
_SURE = 0.8  # Cyrillic, Hebrew and Korean that are misread as look-alikes mostly score less
_UNREAD_WEIGHT = 2  # so that a caption in two scripts, half of it read, is reported
# A caption's shape. Squarer or taller outlines are drawings, and lower ones are fine print that is merely blurred.
_LEAST_ELONGATION = 1.4
_CAPTION_HEIGHTS = (0.04, 0.4)  # as shares of the side of a square of the image's area


class Ocr:
    """Cheap to build: the networks are loaded for the first image that the cache lacks.

    `models` is a folder with `det/` and `rec/`. By default it is `PLATO2_OCR_MODELS`, or else the install's own.
    `script` picks the reader, such as "korean". By default it is `PLATO2_OCR_SCRIPT`.
    Threads that read at once take turns on all cores or, with `parallel`, each get networks of their own on one core.
    """

    def __init__(self, models: str | Path | None = None, script: str | None = None, parallel: bool = False) -> None:
        models = models or os.environ.get("PLATO2_OCR_MODELS")
        self.script = (script or os.environ.get("PLATO2_OCR_SCRIPT") or DEFAULT_SCRIPT).strip().lower()
        self._weights = OcrWeights(Path(models).expanduser() if models else None, self.script)
        self._parallel = parallel
        self._idle: list[Engine] = []
        self._lock = threading.Lock()

    @cached_property
    def identity(self) -> str:
        """Changes whenever the weights or the method do."""
        return f"ocr-{_METHOD}-{self._weights.identity}"

    @cached_property
    def _cache(self) -> ImageCache:
        return ImageCache(f"{self.identity}-{_REVISION}")

    @cached_property
    def _turns(self) -> threading.Semaphore:
        engines = threads() if self._parallel else 1
        return threading.Semaphore(min(engines, _MOST_ON_GPU) if self._weights.on_gpu else engines)

    @contextmanager
    def _engine(self) -> Iterator[Engine]:
        with self._lock:
            turns = self._turns
        with turns:
            with self._lock:  # loading, and the first download, happen one at a time
                engine = self._idle.pop() if self._idle else Engine(self._weights, 1 if self._parallel else threads())
            try:
                yield engine
            finally:
                self._idle.append(engine)

    def read(self, image: ImageSource) -> Reading:
        """Raises `BrokenImage` if this image is at fault, and a plain `UserError` if no image can be read."""
        content = read_image(image)
        key = key_of(content)
        if (stored := self._cache.get(key)) is None:
            with blamed_on(image):
                shown = frames(content, _FRAMES)
            with self._engine() as engine:
                stored = json.dumps([*shown[0].size, engine.read(shown)]).encode()
            self._cache.put(key, stored)
        width, height, found = json.loads(stored)
        lines = [[Line(text, score, tuple(box)) for text, score, box in frame] for frame in found]
        ordered = (in_order_with_columns(list(filter(_is_text, frame)), width / height) for frame in lines)
        # A caption that fades in or out is illegible in only a few of its frames.
        unread = [_is_mostly_unread(frame, width / height) for frame in lines if frame]
        return Reading(tuple(across_frames(ordered)), width, height, sum(unread) > len(unread) / 2)


def _is_text(line: Line) -> bool:
    """Eyes, rings and sparkles are read as a lone letter, digit or sign, or as a row of noughts."""
    letters = [letter for letter in line.text.casefold() if letter.isalnum()]
    if any(unicodedata.east_asian_width(letter) == "W" for letter in letters):
        return line.score >= _MIN_SCORE
    if len(letters) < 2 or set(letters) <= set("o0"):
        return False
    return line.score >= (_MIN_SCORE if len(letters) > 4 else _MIN_SCORE_IF_SHORT)


def _is_mostly_unread(lines: list[Line], aspect: float) -> bool:
    """The detector finds a caption in any script. Of one that it does not know, the reader gives doubts or scraps.

    Judged by area, as many a legible image also has a blurred watermark or a sign in its background.
    """
    balance = 0.0
    for text, score, (left, top, right, bottom) in lines:
        length, height = (right - left) * aspect**0.5, (bottom - top) / aspect**0.5
        if _CAPTION_HEIGHTS[0] < height < _CAPTION_HEIGHTS[1] and length > _LEAST_ELONGATION * height:
            unread = score < _SURE or len(text.replace(" ", "")) < length / height / 3
            balance += length * height * (_UNREAD_WEIGHT if unread else -1)
    return balance > 0
