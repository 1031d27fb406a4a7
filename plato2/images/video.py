"""WebM and MP4 stickers, decoded by FFmpeg from the given bytes alone."""

import io
import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice, pairwise
from typing import Any

from PIL import Image

from plato2.images.clips import within_time

_DECODERS = "vp8,vp9,libvpx,libvpx-vp9,libdav1d,h264,hevc,mpeg4"
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}  # FFmpeg's own decoders drop WebM's transparency
_USUAL_DURATION = 1 / 30


def video_container(start: bytes) -> str | None:
    if start.startswith(b"\x1a\x45\xdf\xa3"):
        return "webm"
    return "mp4" if start[4:8] == b"ftyp" and b"avi" not in start[8:32] else None


class VideoClip:
    """Counting stops one past `most_frames`, and no frame of more than `most_pixels` is decoded."""

    def __init__(self, content: bytes, most_frames: int, most_pixels: int) -> None:
        self._content = content
        self._most_pixels = most_pixels
        self.content_type = f"video/{video_container(content)}"
        with self._open() as container:
            if not container.streams.video:
                raise ValueError("it has no picture")
            stream = container.streams.video[0]
            if stream.codec_context is None or stream.codec_context.name not in _DECODERS.split(","):
                raise ValueError("its video is not VP8, VP9, AV1, H.264, HEVC or MPEG-4")
            self.size = (stream.width, stream.height)
            shown = (packet for packet in container.demux(stream) if packet.size and not packet.is_discard)
            times = sorted((packet.pts or 0, packet.duration or 0) for packet in islice(shown, most_frames + 1))
            if not times:
                raise ValueError("it has no frames")
            ticks = [later - start for (start, _), (later, _) in pairwise(times)] + [times[-1][1]]
            self._durations = [float(tick * stream.time_base) or _USUAL_DURATION for tick in ticks]
        self.count = len(times)
        if self.count <= most_frames and math.prod(self.size) <= most_pixels:
            with closing(self._frames()) as frames:  # only a decoded frame tells how a phone was held
                self.size = _as_image(next(frames)).size

    def durations(self) -> list[float]:
        return self._durations

    def decode(self, indexes: Sequence[int], side: int | None = None) -> Iterator[Image.Image]:
        with closing(self._frames()) as frames:
            frame, position = next(frames), 0
            for index in indexes:
                for frame in islice(frames, index - position):  # noqa: B007 - a packet may give no frame: keep the last
                    pass
                position = index
                yield _as_image(frame).resize(self.size)  # a stream may change its size midway

    def _open(self) -> Any:
        import av

        # Left to guess, FFmpeg would also take a playlist, and open the files and addresses that it names.
        limits = {"protocol_whitelist": "none", "codec_whitelist": _DECODERS, "max_pixels": str(self._most_pixels)}
        format = video_container(self._content)
        return av.open(io.BytesIO(self._content), "r", format, options=limits, metadata_errors="ignore")

    def _frames(self) -> Any:
        import av

        with self._open() as container:
            stream = container.streams.video[0]
            decoder = stream.codec_context
            if decoder.name in _ALPHA_DECODERS:
                decoder = av.CodecContext.create(_ALPHA_DECODERS[decoder.name], "r")
            # The limit on all frames' pixels was checked for the declared size, so no frame may be far larger.
            decoder.options = {"max_pixels": str(4 * (stream.width + 64) * (stream.height + 64))}
            decoder.thread_count = 1
            decoded = False
            for packet in within_time(container.demux(stream)):
                for frame in decoder.decode(packet):
                    decoded = True
                    yield frame
            if not decoded:
                raise ValueError("none of its frames can be decoded")


def _as_image(frame: Any) -> Image.Image:
    transparent = any(component.is_alpha for component in frame.format.components)
    image = Image.fromarray(frame.to_ndarray(format="rgba" if transparent else "rgb24"))
    return image.rotate(frame.rotation, expand=True) if frame.rotation else image
