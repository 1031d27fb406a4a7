"""An image on its way out: what it is, and cached copies in the form that a browser or a chat platform takes."""

import io
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageStat

from plato2.errors import UserError, did_you_mean
from plato2.images.clips import Clip
from plato2.images.decoding import ImageSource, blamed_on, opened, read_image
from plato2.storage.cache import ImageCache, key_of

FRAME_RATE = 30  # the most that Telegram takes
CONTENT_TYPES = {"webp": "image/webp", "png": "image/png", "gif": "image/gif", "webm": "video/webm"}
_CLEAR = 255  # a GIF's transparent colour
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
    **{name: (Target(name), Target(name)) for name in CONTENT_TYPES},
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
    "image/x-apple-png": ".png",
    "image/x-npy": ".npy",
    "image/x-icon": ".ico",
    "video/webm": ".webm",
    "video/mp4": ".mp4",
    "application/x-tgsticker": ".tgs",
    "application/was": ".was",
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
        encoded = _WRITERS[target.format]([frames[n] for n in kept], durations, quality)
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


def _webp(frames: Sequence[Image.Image], seconds: Sequence[float], quality: int) -> bytes:
    options = {"quality": quality, "alpha_quality": min(100, quality * 3 // 2), "method": 2, "background": (0, 0, 0, 0)}
    # With no key frames, each frame is encoded once and not twice.
    return _save(frames, "WEBP", _milliseconds(seconds, 1), kmin=0, kmax=0, **options)


def _png(frames: Sequence[Image.Image], seconds: Sequence[float], quality: int) -> bytes:
    mode = "RGBA" if _transparent(frames) else "RGB"
    return _save([frame.convert(mode) for frame in frames], "PNG", _milliseconds(seconds, 1))


def _gif(frames: Sequence[Image.Image], seconds: Sequence[float], quality: int) -> bytes:
    transparent = _transparent(frames)
    # A GIF's pixel is either solid or clear. The line is drawn so that a faint picture does not vanish.
    alphas = [np.asarray(frame.convert("RGBA").getchannel("A")) for frame in frames]
    faintest = max(alpha.max() for alpha in alphas) // 2
    paletted = []
    for frame, alpha in zip(frames, alphas, strict=True):
        colours = frame.convert("RGB").quantize(min(_CLEAR, 24 + 3 * quality), Image.Quantize.FASTOCTREE)
        if transparent:
            colours.putpalette([*(colours.getpalette() or []), *[0] * 768][:768])
            colours.paste(_CLEAR, mask=Image.fromarray(alpha <= faintest))
        paletted.append(colours)
    # Disposal 2 clears each frame, which would otherwise show through the next.
    options = {"transparency": _CLEAR, "disposal": 2} if transparent else {}
    return _save(paletted, "GIF", _milliseconds(seconds, 10), **options)


def _webm(frames: Sequence[Image.Image], seconds: Sequence[float], quality: int) -> bytes:
    import av

    *starts, end = (int(time * FRAME_RATE + 0.05) for time in accumulate(seconds, initial=0.0))
    shown = dict(zip(starts, frames, strict=True))
    file = io.BytesIO()
    with av.open(file, "w", "webm") as container:
        options = {"crf": str(round(63 - 0.4 * quality)), "b": "0", "cpu-used": "5", "deadline": "good"}
        stream: Any = container.add_stream("libvpx-vp9", FRAME_RATE, options)
        stream.width, stream.height = frames[0].size
        stream.pix_fmt = "yuva420p" if _transparent(frames) else "yuv420p"
        packets = []
        for tick, image in shown.items():
            frame = av.VideoFrame.from_ndarray(np.asarray(image.convert("RGBA")), format="rgba")
            frame.pts, frame.time_base = tick, Fraction(1, FRAME_RATE)
            packets += stream.encode(frame)
        packets += stream.encode()
        packets[-1].duration = max(1, end - starts[-1])  # the others last until the next
        container.mux(packets)
    return file.getvalue()


# Each takes frames, their seconds, and a quality from 0 to 100.
_WRITERS: dict[str, Callable[[Sequence[Image.Image], Sequence[float], int], bytes]] = {
    "webp": _webp,
    "png": _png,
    "gif": _gif,
    "webm": _webm,
}


def _transparent(frames: Sequence[Image.Image]) -> bool:
    return any(frame.mode == "RGBA" and np.asarray(frame.getchannel("A")).min() < 255 for frame in frames)


def _milliseconds(seconds: Sequence[float], step: int) -> list[int]:
    """Rounded so that the errors do not add up. Browsers slow down a frame that is shorter than 20."""
    times = (round(time * 1000 / step) * step for time in accumulate(seconds, initial=0.0))
    spaced = accumulate(times, lambda earlier, time: max(time, earlier + 20))
    return [min(60_000, end - start) for start, end in pairwise(spaced)]


def _save(frames: Sequence[Image.Image], format: str, milliseconds: list[int], **options: Any) -> bytes:
    if len(frames) > 1:
        options |= {"save_all": True, "append_images": frames[1:], "duration": milliseconds, "loop": 0}
    file = io.BytesIO()
    frames[0].save(file, format, **options)
    return file.getvalue()
