"""Frames as WebP, PNG, GIF or WebM. Each writer takes frames, their seconds, and a quality from 0 to 100."""

import io
from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from PIL import Image

FRAME_RATE = 30  # the most that Telegram takes
CONTENT_TYPES = {"webp": "image/webp", "png": "image/png", "gif": "image/gif", "webm": "video/webm"}
_CLEAR = 255  # a GIF's transparent colour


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


WRITERS: dict[str, Callable[[Sequence[Image.Image], Sequence[float], int], bytes]] = {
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
