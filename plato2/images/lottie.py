"""Lottie animations: Telegram's `.tgs`, which is gzipped, WhatsApp's `.was`, which is a zip, and Discord's JSON."""

import gzip
import io
import json
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, cast
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from PIL import Image

from plato2.images import clips
from plato2.images.clips import PastLimit
from plato2.images.lottie_renderer import TOO_SLOW

MAX_LOTTIE_BYTES = 16 * 1024**2  # unpacked
_GZIP, _ZIP = b"\x1f\x8b", b"PK\x03\x04"
_IN_WAS = "animation/animation.json"
_RENDERER = Path(__file__).with_name("lottie_renderer.py")


def is_lottie(content: bytes) -> bool:
    if content.startswith(_ZIP):
        with suppress(BadZipFile, ValueError, NotImplementedError), ZipFile(io.BytesIO(content)) as zipped:
            return _IN_WAS in zipped.namelist()
    return content.startswith(_GZIP) or (content.startswith(b"{") and b'"layers"' in content)


def _unpacked(content: bytes) -> tuple[str, IO[bytes]]:
    """The content type, and the JSON."""
    file = io.BytesIO(content)
    if content.startswith(_GZIP):
        return "application/x-tgsticker", cast(IO[bytes], gzip.GzipFile(fileobj=file))
    if not content.startswith(_ZIP):
        return "video/lottie+json", file
    if (zipped := ZipFile(file)).getinfo(_IN_WAS).compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise ValueError("it is compressed by an unusual method")  # which Python unpacks with no bound on memory
    return "application/was", zipped.open(_IN_WAS)


class LottieClip:
    def __init__(self, content: bytes) -> None:
        self.content_type, file = _unpacked(content)
        if len(text := file.read(MAX_LOTTIE_BYTES + 1)) > MAX_LOTTIE_BYTES:
            raise PastLimit(f"unpacks to more than the limit of {MAX_LOTTIE_BYTES // 1024**2} MiB")
        self._animation = animation = json.loads(text)
        if not (isinstance(animation, dict) and {"w", "h", "ip", "op", "fr", "layers"} <= animation.keys()):
            raise ValueError("it is not a Lottie animation")
        self.size = (int(animation["w"]), int(animation["h"]))
        self.count = max(1, round(animation["op"] - animation["ip"]))
        if not (min(self.size) > 0 and 0 < animation["fr"] <= 1000):
            raise ValueError("its size or its frame rate is impossible")
        # An asset with a path is a picture, which rlottie would read from the disk. Stickers may not have any.
        animation["assets"] = [asset for asset in animation.get("assets", []) if not {"p", "u"} & asset.keys()]

    def durations(self) -> list[float]:
        return [1 / self._animation["fr"]] * self.count

    def decode(self, indexes: Sequence[int], side: int | None = None) -> Iterator[Image.Image]:
        length = 4 * self.size[0] * self.size[1]
        job = {"animation": self._animation, "size": self.size, "frames": list(indexes), "seconds": clips.MAX_SECONDS}
        pipe = subprocess.PIPE
        with subprocess.Popen([sys.executable, _RENDERER], stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as child:
            assert child.stdin and child.stdout
            try:
                with suppress(BrokenPipeError), child.stdin:
                    child.stdin.write(json.dumps(job).encode())
                for _ in indexes:
                    if len(pixels := child.stdout.read(length)) < length:
                        raise clips.too_slow() if child.wait() == TOO_SLOW else ValueError("rlottie cannot draw it")
                    yield Image.frombytes("RGBA", self.size, pixels, "raw", "BGRa")
            finally:
                child.kill()
