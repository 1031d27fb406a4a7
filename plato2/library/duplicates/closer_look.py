"""What fingerprints cannot settle, and the files themselves can: small differences, motion, and sharpness."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np
from cachetools.func import lru_cache
from PIL import Image, ImageFilter

from plato2.arrays import unit
from plato2.images.decoding import BrokenImage, opened, picture, read_image
from plato2.library.entry import Entry
from plato2.library.store import Store
from plato2.storage.cache import ImageCache, key_of

T = TypeVar("T")

_SKETCH_SIDE, _DETAIL_SIDE, _SHARPNESS_SIDE = 24, 384, 1024
# In shades of 255. Resizing and JPEG changed 75 real images by 48 at most; another digit, 8 pixels high, makes 56.
_SAME_SHADE = 50
_SAME_SKETCH = 20  # the same for sketches, which spare most pairs the comparison
_MOST_MISSES = 3  # or a thousand captions of one picture would be compared pair by pair
_KEPT = 4096
_MOMENTS = 48
_SAME_MOTION = 0.8  # a cosine. The tests hold it between a copy with half of the frames, and another gesture
_SHARPER = 1.25  # times the detail; JPEG's own noise adds less


class CloserLook:
    """At the entries of `rows`, which it knows by their places there. It opens files only when it is asked."""

    def __init__(self, store: Store, rows: np.ndarray) -> None:
        self.entry = lru_cache(_KEPT)(lambda place: store.entries([rows[place]])[0])
        self._measured = lru_cache(_KEPT)(lambda place, measure: _measured(self.entry(place), measure))
        self._detail = lru_cache(_KEPT // 16)(lambda place: _opened(self.entry(place), _detail))

    def same_pixels(self, place: int, others: Sequence[int]) -> Iterator[int]:
        """Those that differ from it only in size or quality, and not even by a letter."""
        if not others or (own := self._measured(place, _sketch)) is None:
            return
        sketches = [np.full_like(own, np.inf) if (one := self._measured(n, _sketch)) is None else one for n in others]
        gaps, misses = np.abs(np.stack(sketches) - own).max(axis=1), 0
        for nearest in np.argsort(gaps, kind="stable"):
            if gaps[nearest] >= _SAME_SKETCH or misses == _MOST_MISSES:
                return
            first, second = self._detail(place), self._detail(others[nearest])
            if first and second and _greatest_difference(first, second) < _SAME_SHADE:
                yield others[nearest]
            else:
                misses += 1

    def move_differently(self, one: int, other: int) -> bool:
        """Of two animations, one that cannot be opened is not known to be a copy, so it counts as different."""
        entries = self.entry(one), self.entry(other)
        if not all(entry.animated for entry in entries) or entries[0].digest == entries[1].digest:
            return False
        first, second = self._measured(one, _motion), self._measured(other, _motion)
        return first is None or second is None or bool(np.square(first - second).sum() / 2 > 1 - _SAME_MOTION)


def _greatest_difference(one: Image.Image, other: Image.Image) -> int:
    """In brightness, at the smaller one's size, and blurred enough to hide how each was resized."""
    size = min(one.size, other.size)
    blurred = [
        image.resize(size, Image.Resampling.LANCZOS).filter(ImageFilter.GaussianBlur(0.7)) for image in (one, other)
    ]
    return int(np.abs(np.subtract(*map(np.asarray, blurred), dtype=np.int16)).max())


def sharpness(copies: Sequence[Entry]) -> list[tuple[bool, float]]:
    """For each copy of one picture: whether no other clearly has more detail, and how much it has.

    Pixels alone would not tell, as an enlarged copy has more of them and no more detail.
    """
    images = [_opened(entry, lambda content: picture(content, _SHARPNESS_SIDE).convert("L")) for entry in copies]
    if not (present := [image for image in images if image]):
        return [(False, 0)] * len(copies)
    width, height = max(image.size for image in present)
    scale = min(1, _SHARPNESS_SIDE / max(width, height))
    size = max(round(width * scale), 2), max(round(height * scale), 2)
    details = [
        _steepness(image.resize(size, Image.Resampling.LANCZOS))
        if image and not any(_is_in_blocks_of(image, other) for other in present)
        else -1
        for image in images
    ]
    return [(_SHARPER * detail >= max(details), detail) for detail in details]


def _steepness(image: Image.Image) -> float:
    shades = np.asarray(image, np.float32)
    return float(sum(np.square(np.diff(shades, axis=axis)).mean() for axis in (0, 1)))


def _is_in_blocks_of(large: Image.Image, small: Image.Image) -> bool:
    """Whether it was enlarged by repeating the small one's pixels, whose hard edges would pass for detail."""
    if large.width <= small.width:
        return False
    blocks, smooth = (
        np.square(np.asarray(small.resize(large.size, way), np.float32) - np.asarray(large)).mean()
        for way in (Image.Resampling.NEAREST, Image.Resampling.LANCZOS)
    )
    return bool(blocks < smooth / 2)


def _opened(entry: Entry, work: Callable[[bytes], T]) -> T | None:
    """Nothing if the file has gone or changed since it was indexed."""
    try:
        content = read_image(str(entry.image))
        return work(content) if key_of(content) == entry.digest else None
    except BrokenImage:
        return None


def _measured(entry: Entry, measure: Callable[[bytes], np.ndarray]) -> np.ndarray | None:
    store, key = ImageCache("closer-look-1"), f"{entry.digest} {measure.__name__}"
    if stored := store.get(key):
        return np.frombuffer(stored, "<f4")
    if (values := _opened(entry, measure)) is not None:
        store.put(key, values.astype("<f4").tobytes())
    return values


def _detail(content: bytes) -> Image.Image:
    image = picture(content, 2 * _DETAIL_SIDE).convert("L")
    image.thumbnail((_DETAIL_SIDE, _DETAIL_SIDE), Image.Resampling.LANCZOS, reducing_gap=None)
    return image


def _shrunk(image: Image.Image) -> np.ndarray:
    return np.asarray(image.convert("L").resize((_SKETCH_SIDE,) * 2, Image.Resampling.BILINEAR), np.float32).ravel()


def _sketch(content: bytes) -> np.ndarray:
    return _shrunk(picture(content, _DETAIL_SIDE))


def _motion(content: bytes) -> np.ndarray:
    """Where the picture changes, and its slowest changes in their order. It goes by shares of the whole time, so a
    copy that is quicker or has fewer frames comes out alike."""
    moments = (np.arange(_MOMENTS) + 0.5) / _MOMENTS
    with opened(content) as clip:
        ends = np.cumsum(clip.durations())
        indexes, shown = np.unique(np.searchsorted(ends, moments * ends[-1]), return_inverse=True)
        frames = np.stack([_shrunk(_on_white(frame)) for frame in clip.decode(indexes.tolist(), _DETAIL_SIDE)])[shown]
    slowest = np.cos(np.pi * np.outer([1, 2], moments)) @ frames / _MOMENTS
    return unit(np.concatenate([frames.std(axis=0), *slowest])).astype(np.float32)


def _on_white(frame: Image.Image) -> Image.Image:
    """`flatten` could choose another backdrop for each frame, which would pass for motion."""
    return Image.alpha_composite(Image.new("RGBA", frame.size, "white"), frame.convert("RGBA"))
