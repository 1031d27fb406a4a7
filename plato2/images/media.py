"""An image on its way out: what it is, and cached copies in the form that a browser or a chat platform takes."""

import math
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageStat

from plato2.errors import UserError, did_you_mean
from plato2.images.clips import Clip
from plato2.images.decoding import ImageSource, blamed_on, opened, read_image
from plato2.images.media_writers import CONTENT_TYPES, FRAME_RATE, WRITERS
from plato2.storage.cache import ImageCache, key_of

MIN_SIDE = 16
MAX_SIDE = 2048
_MOST_PIXELS = 64_000_000  # of all frames together, which are held in memory; past it, frames are left out
_QUALITIES = (80, 50, 25, 5)
_KIB = 1024
_CACHE = "media-1"  # raise the number with any change to what a conversion gives


class Description(NamedTuple):
    content_type: str
    width: int
    height: int
    animated: bool


class Converted(NamedTuple):
    path: Path
    content_type: str


@dataclass(frozen=True)
class Target:
    """The rules that a copy must meet."""

    format: str
    side: int = MAX_SIDE  # the longer one
    enlarge: bool = False
    square: bool = False  # padded with transparency
    moves: bool = True
    most_bytes: float = math.inf
    most_seconds: float = math.inf


# For each name, the target for a still image and the target for an animation. docs/formats.md gives the sources.
_TARGETS = {
    **{name: (Target(name), Target(name)) for name in WRITERS},
    "telegram": (
        Target("webp", 512, enlarge=True, most_bytes=512_000),
        Target("webm", 512, enlarge=True, most_bytes=256_000, most_seconds=2.95),
    ),
    "whatsapp": (
        Target("webp", 512, enlarge=True, square=True, most_bytes=100_000),
        Target("webp", 512, enlarge=True, square=True, most_bytes=500_000, most_seconds=9.95),
    ),
    "discord": (
        Target("png", 320, enlarge=True, square=True, most_bytes=500 * _KIB),
        Target("gif", 320, enlarge=True, square=True, most_bytes=500 * _KIB, most_seconds=4.95),
    ),
    "qq": (Target("png", 512), Target("gif", 512, most_bytes=2048 * _KIB)),
}
FORMATS = tuple(_TARGETS)

# Every content type that `describe` gives. None of them can hold a script, as SVG can.
SUFFIXES = {
    **{f"image/{name}": f".{name}" for name in ("png", "gif", "webp", "bmp", "tiff", "avif", "heic")},
    "image/jpeg": ".jpg",
    "image/x-icon": ".ico",
    "video/webm": ".webm",
    "video/mp4": ".mp4",
    "application/x-tgsticker": ".tgs",
    "video/lottie+json": ".json",
}


def describe(image: ImageSource) -> Description:
    """Told by the content, whatever the name. The size is the upright one. Raises `BrokenImage`."""
    with opened(image) as clip:
        return Description(clip.content_type, *clip.size, clip.count > 1)


def convert(image: ImageSource, format: str | None = None, side: int | None = None, still: bool = False) -> Converted:
    """A copy in one of `FORMATS` (by default WebP) whose longer side is `side`. `still` keeps one frame."""
    format = (format or "webp").lower()
    if format not in _TARGETS:
        raise UserError(f'"{format}" is not a format; {did_you_mean(format, FORMATS)}')
    if side is not None and not MIN_SIDE <= side <= MAX_SIDE:
        raise UserError(f"side is {side}, and must be from {MIN_SIDE} to {MAX_SIDE}")
    targets = [replace(target, side=side, enlarge=True) if side else target for target in _TARGETS[format]]
    if still:
        targets[1] = replace(targets[0], moves=False)
    content, cache = read_image(image), ImageCache(_CACHE)
    stem = f"{key_of(content)}-{format}-{side or 0}{'-still' * still}"
    for target in targets:
        if path := cache.get_file(f"{stem}.{target.format}"):
            return Converted(path, CONTENT_TYPES[target.format])
    with blamed_on(image), opened(content) as clip:
        target = targets[clip.count > 1]
        if not _already_meets(clip, len(content), target):
            content = _encode(clip, target)
    return Converted(cache.put_file(f"{stem}.{target.format}", content), CONTENT_TYPES[target.format])


def _already_meets(clip: Clip, length: int, target: Target) -> bool:
    return (
        clip.content_type == CONTENT_TYPES[target.format]
        and clip.size == _canvas_size(clip.size, target)
        and length <= target.most_bytes
        and (clip.count == 1 or (target.moves and target.most_seconds == math.inf))
    )


def _scaled_size(size: tuple[int, int], target: Target) -> tuple[int, int]:
    scale = target.side / max(size) if target.enlarge else min(1, target.side / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _canvas_size(size: tuple[int, int], target: Target) -> tuple[int, int]:
    return (target.side, target.side) if target.square else _scaled_size(size, target)


def _encode(clip: Clip, target: Target) -> bytes:
    """At the best quality, and then with the most frames, that fit the target's bytes."""
    if clip.count > 1 and target.moves:
        indexes, starts, seconds = _timeline(clip.durations(), target.most_seconds)
        kept = _spread(len(indexes), _MOST_PIXELS // math.prod(_canvas_size(clip.size, target)))
        decoded, starts = clip.decode([indexes[n] for n in kept], target.side), [starts[n] for n in kept]
    else:
        decoded, starts, seconds = iter([_still(clip, target.side)]), [0.0], 1.0
    frames = [_fit(frame, clip.size, target) for frame in decoded]

    count = len(frames)
    for quality in (*_QUALITIES, *[_QUALITIES[-1]] * 4):
        kept = _spread(len(frames), count)
        durations = [end - start for start, end in pairwise([*(starts[n] for n in kept), seconds])]
        encoded = WRITERS[target.format]([frames[n] for n in kept], durations, quality)
        if (excess := len(encoded) / target.most_bytes) <= 1:
            return encoded
        # A step down in quality saves about a third. Where that will not do, frames must go as well.
        saving = 1.5 if quality > _QUALITIES[-1] else 0.9
        count = max(min(2, count), min(count, int(count * saving / excess)))
    raise UserError(f"the image does not fit in {target.most_bytes:,} bytes at this size; ask for a smaller side")


def _still(clip: Clip, side: int) -> Image.Image:
    """The middle frame, unless an earlier one shows far more: many stickers pop up, stay, and shrink away."""
    *earlier, middle = clip.decode(sorted({eighth * clip.count // 8 for eighth in range(5)}), side)
    if middle.mode != "RGBA":
        return middle
    fullest = max([middle, *earlier], key=_opacity)
    return fullest if _opacity(fullest) > 2 * _opacity(middle) else middle


def _opacity(frame: Image.Image) -> float:
    return ImageStat.Stat(frame.getchannel("A")).mean[0] if frame.mode == "RGBA" else 255


def _timeline(durations: list[float], most_seconds: float) -> tuple[list[int], list[float], float]:
    """The frames to show, when each starts, and the whole length. What is too long is played faster, not cut."""
    speed = max(1, sum(durations) / most_seconds)
    *starts, seconds = (time / speed for time in accumulate(durations, initial=0))
    first_in_tick: dict[int, int] = {}
    for index, start in enumerate(starts):
        first_in_tick.setdefault(int(start * FRAME_RATE + 0.05), index)  # containers round times to milliseconds
    indexes = list(first_in_tick.values())
    if len(indexes) == 1:  # so brief an animation is slowed down, or it would stand still
        return [0, len(starts) - 1], [0, 1 / FRAME_RATE], 2 / FRAME_RATE
    return indexes, [starts[index] for index in indexes], seconds


def _spread(count: int, most: int) -> list[int]:
    most = min(count, most)
    return [n * count // most for n in range(most)]


def _fit(frame: Image.Image, size: tuple[int, int], target: Target) -> Image.Image:
    frame = frame.resize(_scaled_size(size, target), Image.Resampling.LANCZOS, reducing_gap=2)
    if frame.size != _canvas_size(size, target):
        canvas = Image.new("RGBA", _canvas_size(size, target))
        canvas.paste(frame, ((canvas.width - frame.width) // 2, (canvas.height - frame.height) // 2))
        frame = canvas
    frame.info = {}  # or the writers would take the source's timing, palette and metadata
    return frame
