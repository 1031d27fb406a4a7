"""The one interface to a decoded file, still or moving, and its implementation for what Pillow reads."""

import io
import math
import time
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol, TypeVar

import numpy as np
from PIL import ExifTags, Image, ImageOps, ImageSequence, PngImagePlugin

T = TypeVar("T")

MAX_SECONDS = 20  # of the processor, to decode one file
# Named, as Pillow would also open formats such as EPS, for which it starts another program.
PILLOW_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF", "AVIF", "ICO")
_ANIMATED = ("GIF", "PNG", "WEBP", "AVIF")
_CONTENT_TYPES = {"MPO": "image/jpeg", "ICO": "image/x-icon", "HEIF": "image/heic"}  # a phone's JPEG may open as MPO
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_APPLE_PNG = b"\x89PNG\r\n\x1a\n\0\0\0\x04CgBI"
_MOST_APPLE_BYTES = 64 * 1024**2
_JPEG_SCAN = b"\xff\xda"
_MOST_SCANNED_PIXELS = 20_000_000_000  # a progressive JPEG has about ten scans, and each passes over every pixel


class PastLimit(Exception):
    """A file that may well be whole, but is too much work."""


def too_slow() -> PastLimit:
    return PastLimit(f"takes longer to decode than the limit of {MAX_SECONDS} seconds")


def within_time(frames: Iterable[T]) -> Iterator[T]:
    """By the processor's time, so that a busy machine refuses no more than an idle one."""
    end = time.thread_time() + MAX_SECONDS
    for frame in frames:
        if time.thread_time() > end:
            raise too_slow()
        yield frame


class Clip(Protocol):
    """An image's frames. A still image has one."""

    content_type: str
    size: tuple[int, int]  # as it is shown, after any turning

    @property
    def count(self) -> int: ...

    def durations(self) -> list[float]:
        """For how many seconds each frame is shown."""

    def decode(self, indexes: Sequence[int], side: int | None = None) -> Iterator[Image.Image]:
        """Upright RGB or RGBA frames, for ascending `indexes`. With `side` they may be smaller, though not below it."""


class KeptClip:
    """Another clip, decoded whole at the first request and then kept."""

    def __init__(self, clip: Clip) -> None:
        self.content_type, self.size, self.count = clip.content_type, clip.size, clip.count
        self.durations, self._decode = clip.durations, clip.decode
        self._frames: list[Image.Image] = []

    def decode(self, indexes: Sequence[int], side: int | None = None) -> Iterator[Image.Image]:
        if side and self.content_type == "image/jpeg" and min(self.size) >= 2 * side:
            return self._decode(indexes, side)  # a JPEG decodes at a reduced size faster than it can be shrunk
        self._frames = self._frames or list(self._decode(range(self.count)))
        return (self._frames[index].copy() for index in indexes)


def is_heic(start: bytes) -> bool:
    """AVIF shares two of HEIC's brands, and then names itself among the brands that follow."""
    return start[4:8] == b"ftyp" and start[8:12] in _HEIC_BRANDS and b"avi" not in start[16:32]


class PillowClip:
    def __init__(self, content: bytes) -> None:
        self._from_apple = content.startswith(_APPLE_PNG)
        self._content = _as_standard_png(content) if self._from_apple else content
        self._header = image = self._open()
        if image.info.get("progressive") and content.count(_JPEG_SCAN) * math.prod(image.size) > _MOST_SCANNED_PIXELS:
            raise too_slow()
        name = "X-APPLE-PNG" if self._from_apple else str(image.format)  # few programs can show it, so it is no PNG
        self.content_type = _CONTENT_TYPES.get(name, f"image/{name.lower()}")
        # PNG's own `getexif` decodes the picture, which must wait until its size has been checked.
        on_its_side = Image.Image.getexif(image).get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        self.size = image.size[::-1] if on_its_side and name != "TIFF" else image.size  # Pillow turns a TIFF's size

    @property
    def count(self) -> int:
        return getattr(self._header, "n_frames", 1) if self._header.format in _ANIMATED else 1

    def durations(self) -> list[float]:
        milliseconds = []
        for frame in within_time(ImageSequence.Iterator(self._open())):
            frame.load()  # a WebP tells a frame's duration only then
            milliseconds.append(frame.info.get("duration") or 0)
        return [0.1 if length <= 10 else length / 1000 for length in milliseconds]  # as browsers play them

    def decode(self, indexes: Sequence[int], side: int | None = None) -> Iterator[Image.Image]:
        image = self._open()  # anew, because Pillow loses its place when it goes back in an animated PNG
        if side and self.content_type == "image/jpeg":
            image.draft("RGB", (side, side))
        if self._from_apple and image.mode in ("RGB", "RGBA"):  # blue comes first, and is multiplied by the opacity
            image = Image.frombytes(image.mode, image.size, image.tobytes(), "raw", "BGRa"[: len(image.mode)])
        wanted = Counter(indexes)
        for index in within_time(range(max(wanted, default=-1) + 1)):  # a frame is drawn over those before it
            if self.count > 1:
                image.seek(index)
            yield from (_upright(image) for _ in range(wanted[index]))

    def _open(self) -> Image.Image:
        if self._content.startswith(np.lib.format.MAGIC_PREFIX):
            return _from_array(self._content)
        if is_heic(self._content):
            from pi_heif import HeifImageFile

            return HeifImageFile(io.BytesIO(self._content))
        return Image.open(io.BytesIO(self._content), formats=PILLOW_FORMATS)


def _from_array(content: bytes) -> Image.Image:
    """A `.npy` file, as StickerChat has its stickers. Their scale is not published, so floats tell it by range."""
    values = np.load(io.BytesIO(content), allow_pickle=False)
    if values.ndim != 3 or values.shape[2] != 3 or values.dtype.kind not in "iuf" or not values.size:
        raise ValueError("it is not an array of height × width × 3 numbers")
    if values.dtype.kind == "f":
        values = np.nan_to_num(values)
        values = (values + 1) * 127.5 if values.min() < 0 else values * 255 if values.max() <= 1 else values
    image = Image.fromarray(values.round().clip(0, 255).astype(np.uint8))
    image.format = "X-NPY"
    return image


def _as_standard_png(content: bytes) -> bytes:
    """Apple's tools put a chunk of their own first, and compress the pixels without zlib's header and checksum."""
    head, compressed, place = bytearray(content[:8]), bytearray(), len(_APPLE_PNG) + 8
    while place < len(content):
        end = place + 12 + int.from_bytes(content[place : place + 4], "big")
        if content[place + 4 : place + 8] == b"IDAT":
            compressed += content[place + 8 : end - 4]
        elif not compressed:
            head += content[place:end]
        place = end
    pixels = zlib.decompressobj(-zlib.MAX_WBITS).decompress(compressed, _MOST_APPLE_BYTES)
    if len(pixels) == _MOST_APPLE_BYTES:
        raise PastLimit(f"unpacks to more than the limit of {_MOST_APPLE_BYTES // 1024**2} MiB for Apple's PNGs")
    file = io.BytesIO()
    file.write(head)
    PngImagePlugin.putchunk(file, b"IDAT", zlib.compress(pixels, 0))
    PngImagePlugin.putchunk(file, b"IEND")
    return file.getvalue()


def _upright(image: Image.Image) -> Image.Image:
    """A copy of the current frame in RGB or RGBA, turned as its EXIF says."""
    frame = ImageOps.exif_transpose(image)
    if frame.mode.startswith(("I", "F")):  # converting would clip these at 255
        values = np.nan_to_num(np.asarray(frame, np.float32))
        frame = Image.fromarray(((values - values.min()) * (255 / (np.ptp(values) or 1))).astype(np.uint8))
    return frame.convert("RGBA" if frame.has_transparency_data else "RGB")
