"""Lottie animations: Telegram's `.tgs`, which is gzipped, and the plain JSON of Discord's stickers."""

import gzip
import io
import json
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from PIL import Image

MAX_LOTTIE_BYTES = 16 * 1024**2  # unpacked
_GZIP = b"\x1f\x8b"
_RENDERER = Path(__file__).with_name("lottie_renderer.py")


def is_lottie(content: bytes) -> bool:
    return content.startswith(_GZIP) or (content.startswith(b"{") and b'"layers"' in content)


class LottieClip:
    def __init__(self, content: bytes) -> None:
        packed = content.startswith(_GZIP)
        self.content_type = "application/x-tgsticker" if packed else "video/lottie+json"
        text = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_LOTTIE_BYTES + 1) if packed else content
        if len(text) > MAX_LOTTIE_BYTES:
            raise ValueError(f"it unpacks to more than the limit of {MAX_LOTTIE_BYTES // 1024**2} MiB")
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
        job = json.dumps({"animation": self._animation, "size": self.size, "frames": list(indexes)})
        pipe = subprocess.PIPE
        with subprocess.Popen([sys.executable, _RENDERER], stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as child:
            assert child.stdin and child.stdout
            try:
                with suppress(BrokenPipeError), child.stdin:
                    child.stdin.write(job.encode())
                for _ in indexes:
                    if len(pixels := child.stdout.read(length)) < length:
                        raise ValueError("rlottie cannot draw it")
                    yield Image.frombytes("RGBA", self.size, pixels, "raw", "BGRa")
            finally:
                child.kill()
