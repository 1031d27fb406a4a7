"""Finding image files, and decoding them into the pixels that a person sees."""

import logging
import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image, ImageChops, ImageFilter, UnidentifiedImageError

from plato2.errors import UserError
from plato2.images.clips import PILLOW_FORMATS, Clip, KeptClip, PastLimit, PillowClip, is_heic
from plato2.images.folders import walk
from plato2.images.lottie import LottieClip, is_lottie
from plato2.images.video import VideoClip, video_container
from plato2.system.progress import track

log = logging.getLogger(__name__)

T = TypeVar("T")
ImageSource = str | Path | bytes

MAX_BYTES = 100 * 1024**2
MAX_PIXELS = 120_000_000
MAX_FRAMES = 5_000
MAX_ANIMATION_PIXELS = 1_000_000_000

_FORMATS = (*PILLOW_FORMATS, "HEIC", "WEBM", "MP4", "TGS", "WAS")
IMAGE_SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".apng", ".gif", ".webp", ".bmp", ".tif", ".tiff", ".avif"}
IMAGE_SUFFIXES |= {".heic", ".heif", ".webm", ".mp4", ".tgs", ".was"}
_MOST_KEPT_PIXELS = 4_000_000  # 70 frames of a usual GIF. Keeping a video sticker whole costs a small server 0.2 GB
_FEWEST_NEW_EDGES = 20  # of 128 × 128


class SharedImage(bytes):
    """An image's content that keeps its frames once they are decoded, so that several steps share one decoding.

    It goes wherever content does. It holds up to 100 MB of pixels, so drop it when the steps are done.
    """

    clip: Clip | None = None


class BrokenImage(UserError):
    """One file that cannot be read as an image. Work on the others can go on."""

    def __init__(self, source: ImageSource, reason: str) -> None:
        super().__init__(reason if isinstance(source, bytes) else f"{source}: {reason}")
        self.reason = reason


@contextmanager
def blamed_on(source: ImageSource) -> Iterator[None]:
    """Puts the file's name on a fault that is found in its content."""
    try:
        yield
    except BrokenImage as error:
        raise BrokenImage(source, error.reason) from None


def readable(images: Sequence[Path], label: str, examine: Callable[[Path], T]) -> dict[Path, T]:
    """What `examine` gives for each image, with progress. A broken one is left out, with a warning."""
    results = {}
    for image in track(images, label):
        try:
            results[image] = examine(image)
        except BrokenImage as error:
            log.warning("%s; going on without it", error)
    return results


def find_images(paths: Iterable[str | Path]) -> Iterator[Path]:
    """Each named file, and the images under each named folder, by name.

    A file in a folder counts if its extension or its content says so: broken images are kept, to be reported.
    """
    named = [Path(path) for path in paths]
    if missing := [path for path in named if not path.exists()]:
        raise UserError(f"{missing[0]}: no such file or folder")
    for path in named:
        yield from filter(is_image, walk(path)) if path.is_dir() else [path]


def is_image(path: Path) -> bool:
    """By its extension or its content."""
    return path.suffix.lower() in IMAGE_SUFFIXES or _starts_like_an_image(path)


def _starts_like_an_image(path: Path) -> bool:
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            start = file.read(16)
    except OSError:
        return False
    return (
        start.startswith((b"\xff\xd8\xff", b"\x89PNG", b"GIF87a", b"GIF89a", b"II*\0", b"MM\0*"))
        or (start[:4], start[8:12]) == (b"RIFF", b"WEBP")
        or (start[:2], start[6:10]) == (b"BM", bytes(4))
        or start[4:12] in (b"ftypavif", b"ftypavis", b"ftypheic")
        or (not path.suffix and bool(video_container(start)))  # .mov, .mkv and .m4a start alike, and are no stickers
    )


def read_image(source: ImageSource) -> bytes:
    """The file's content, within the limit on size."""
    if isinstance(source, bytes):
        content, size = source, len(source)
    else:
        path = Path(source)
        try:
            size = path.stat().st_size
            if not path.is_file():
                raise BrokenImage(source, "not an ordinary file")
            content = path.read_bytes() if size <= MAX_BYTES else b""
        except OSError as error:
            raise BrokenImage(source, str(error.strerror)) from None
    if size > MAX_BYTES:
        raise BrokenImage(source, f"larger than the limit of {MAX_BYTES // 1024**2} MiB")
    if not content:
        raise BrokenImage(source, "the file is empty")
    return content


def picture(source: ImageSource, side: int | None = None) -> Image.Image:
    """One upright RGB picture: of an animation, its middle frame. With `side`, a large JPEG may come out smaller,
    though never below that."""
    return flatten(transparent_picture(source, side))


def transparent_picture(source: ImageSource, side: int | None = None) -> Image.Image:
    """`picture` before it is put on a background: RGBA if it has transparency, or else RGB."""
    with opened(source) as clip:
        [frame] = clip.decode([clip.count // 2], side)
        return frame


def frames(source: ImageSource, most: int) -> list[Image.Image]:
    """Upright RGB frames in their order: the only one, or up to `most` that show what the others lack."""
    with opened(source) as clip:
        chosen = [0]
        if clip.count > 1:
            chosen = _distinct(np.stack([_edges(frame) for frame in clip.decode(range(clip.count))]), most)
        return [flatten(frame) for frame in clip.decode(chosen)]


@contextmanager
def opened(source: ImageSource) -> Iterator[Clip]:
    """The image, within the limits. Frames are decoded late, so a fault inside the block is the file's too."""
    content = read_image(source)
    too_large = f"has more pixels than the limit of {MAX_PIXELS:,}"
    warnings.filterwarnings("ignore", module=r"PIL\.")  # its remarks on size and metadata name no file
    try:
        clip = getattr(content, "clip", None) or _clip_of(content)
        if (pixels := math.prod(clip.size)) > MAX_PIXELS:
            raise BrokenImage(source, too_large)
        if clip.count > MAX_FRAMES or clip.count * pixels > MAX_ANIMATION_PIXELS:
            raise BrokenImage(
                source, f"longer than the limit of {MAX_FRAMES:,} frames or {MAX_ANIMATION_PIXELS:,} pixels in all"
            )
        if isinstance(content, SharedImage) and not content.clip and clip.count * pixels <= _MOST_KEPT_PIXELS:
            clip = content.clip = KeptClip(clip)
        yield clip
    except UserError:
        raise
    except PastLimit as error:
        raise BrokenImage(source, str(error)) from None
    except ImportError as error:
        raise UserError(f"a decoder does not load ({error}); install plato2 again") from None
    except Image.DecompressionBombError:
        raise BrokenImage(source, too_large) from None
    except UnidentifiedImageError:
        raise BrokenImage(source, f"damaged, or not one of {', '.join(_FORMATS)}") from None
    except Exception as error:  # the decoders raise nearly every built-in kind
        cause = getattr(error, "strerror", None) or " ".join(str(error).split())
        raise BrokenImage(source, f"damaged or cut short ({cause})") from None


def _clip_of(content: bytes) -> Clip:
    """The content decides, as a sticker's name often has the wrong extension."""
    if video_container(content) and not is_heic(content):
        return VideoClip(content, MAX_FRAMES, MAX_PIXELS)
    return LottieClip(content) if is_lottie(content) else PillowClip(content)


def flatten(frame: Image.Image) -> Image.Image:
    """The frame on white, black or grey: whichever hides the least of what borders on the transparent parts."""
    if frame.mode == "RGB":
        return frame
    small = frame.reduce(1 + max(frame.size) // 512)
    alpha = np.asarray(small.getchannel("A"))
    seen = alpha > alpha.max() // 4
    beside_clear = np.asarray(Image.fromarray(~seen).convert("L").filter(ImageFilter.BoxBlur(1))) > 0
    border = np.asarray(small.convert("L"), np.int16)[seen & beside_clear]
    shade = min((255, 0, 128), key=lambda shade: np.count_nonzero(abs(border - shade) < 64) // (border.size / 50 + 1))
    flat = Image.new("RGB", frame.size, (shade,) * 3)
    flat.paste(frame, mask=frame)
    return flat


def _distinct(edges: np.ndarray, most: int) -> list[int]:
    """Frames with edges that each of the others lacks, as new letters have. `edges` is [frames, pixels].

    In a film clip every frame adds some, so half of the picks are spread evenly, from the end backwards.
    """
    spread = np.linspace(len(edges) - 1, 0, most // 2, endpoint=False).round().astype(int).tolist()
    gains = edges.sum(axis=1)
    chosen = [int(gains.argmax())]
    while len(chosen) < most:
        gains = np.minimum(gains, (edges & ~edges[chosen[-1]]).sum(axis=1))
        if gains.max() < _FEWEST_NEW_EDGES:
            break
        chosen.append(next((index for index in spread if gains[index] >= _FEWEST_NEW_EDGES), int(gains.argmax())))
    return sorted(chosen)


def _edges(frame: Image.Image) -> np.ndarray:
    small = frame.resize((128, 128), Image.Resampling.BOX)
    grey = Image.new("L", small.size, 128)
    grey.paste(small.convert("L"), mask=small if small.mode == "RGBA" else None)
    return np.asarray(ImageChops.difference(grey, grey.filter(ImageFilter.BoxBlur(1)))).ravel() > 16
