"""The one interface to a decoded file, still or moving, and its implementation for what Pillow reads."""

import io
from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np
from PIL import ExifTags, Image, ImageOps, ImageSequence

# Named, as Pillow would also open formats such as EPS, for which it starts another program.
PILLOW_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF", "AVIF", "ICO")
_ANIMATED = ("GIF", "PNG", "WEBP", "AVIF")
_CONTENT_TYPES = {"MPO": "image/jpeg", "ICO": "image/x-icon", "HEIF": "image/heic"}  # a phone's JPEG may open as MPO
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")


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
        self._content = content
        self._header = image = self._open()
        name = str(image.format)
        self.content_type = _CONTENT_TYPES.get(name, f"image/{name.lower()}")
        # PNG's own `getexif` decodes the picture, which must wait until its size has been checked.
        on_its_side = Image.Image.getexif(image).get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        self.size = image.size[::-1] if on_its_side and name != "TIFF" else image.size  # Pillow turns a TIFF's size

    @property
    def count(self) -> int:
        return getattr(self._header, "n_frames", 1) if self._header.format in _ANIMATED else 1

    def durations(self) -> list[float]:
        milliseconds = []
        for frame in ImageSequence.Iterator(self._open()):
            frame.load()  # a WebP tells a frame's duration only then
            milliseconds.append(frame.info.get("duration") or 0)
        return [0.1 if time <= 10 else time / 1000 for time in milliseconds]  # as browsers play them

    def decode(self, indexes: Sequence[int], side: int | None = None) -> Iterator[Image.Image]:
        image = self._open()  # anew, because Pillow loses its place when it goes back in an animated PNG
        if side and self.content_type == "image/jpeg":
            image.draft("RGB", (side, side))
        for index in indexes:
            if self.count > 1:
                image.seek(index)
            yield _upright(image)

    def _open(self) -> Image.Image:
        if is_heic(self._content):
            from pi_heif import HeifImageFile

            return HeifImageFile(io.BytesIO(self._content))
        return Image.open(io.BytesIO(self._content), formats=PILLOW_FORMATS)


def _upright(image: Image.Image) -> Image.Image:
    """A copy of the current frame in RGB or RGBA, turned as its EXIF says."""
    frame = ImageOps.exif_transpose(image)
    if frame.mode.startswith(("I", "F")):  # converting would clip these at 255
        values = np.nan_to_num(np.asarray(frame, np.float32))
        frame = Image.fromarray(((values - values.min()) * (255 / (np.ptp(values) or 1))).astype(np.uint8))
    return frame.convert("RGBA" if frame.has_transparency_data else "RGB")
