"""How an image looks from afar, as a vector that resizing and recompression hardly move. It needs no model."""

import numpy as np
from PIL import Image

from plato2.images.decoding import ImageSource, flatten, picture, transparent_picture
from plato2.library.store import Kind

SAME_PICTURE = 0.93  # cosines between fingerprints
SAME_TEMPLATE = 0.76
BACKDROPS: dict[Kind, str] = {"on_white": "white", "on_black": "black"}  # what apps put behind a sticker in a JPEG

_LEAST_CONTRAST = 4  # the deviation in brightness under which a backdrop has swallowed the picture
_SIDE = 32
_ACROSS, _DOWN = np.indices((_SIDE, _SIDE)).reshape(2, -1)
_FREQUENCY = np.hypot(_ACROSS, _DOWN)
_COARSEST = np.argsort(_FREQUENCY, kind="stable")
_KEPT = (110, 9, 9)  # coefficients of brightness, and of each colour difference
_PLACES = (np.arange(_SIDE) + 0.5) / _SIDE
_COSINES = np.cos(np.pi * np.outer(np.arange(_SIDE), _PLACES))
# Captions, margins and panel borders are common to unrelated memes. They lie at the rim, or run straight across.
_WINDOW = np.outer(*2 * [np.sin(np.pi * _PLACES)])
_WEIGHTS = (_FREQUENCY + 0.01) * np.where(_ACROSS * _DOWN, 1, 0.3)  # a picture's energy falls with frequency

# As (left, top, right, bottom) in shares of a query image: where the original may have ended.
_VIEWS = (
    (-0.05, -0.05, 1.05, 1.05),
    (-0.12, -0.12, 1.12, 1.12),
    (0, 0, 1, 1.12),
    (0, -0.12, 1, 1),
    (0.07, 0.07, 0.93, 0.93),
)


def fingerprint(image: ImageSource) -> np.ndarray:
    return _of(picture(image, side=256))


def fingerprints(image: ImageSource) -> dict[Kind, np.ndarray | None]:
    """The image's own, and if it is partly transparent, those of its flattened copies."""
    frame = transparent_picture(image, side=256)
    return {"fingerprint": _of(flatten(frame)), **{kind: _on(frame, colour) for kind, colour in BACKDROPS.items()}}


def fingerprints_around(image: ImageSource) -> np.ndarray:
    """The image's own, and those of what it may have been, or become, when someone cropped, framed or flattened it."""
    frame = transparent_picture(image, side=256)
    whole = flatten(frame)
    small = whole.resize((100, 100), Image.Resampling.BOX)
    wide = Image.fromarray(np.pad(np.asarray(small), ((20, 20), (20, 20), (0, 0)), "edge"))
    views = [wide.crop(tuple(20 + 100 * np.array(view))) for view in _VIEWS]
    flattened = [vector for colour in BACKDROPS.values() if (vector := _on(frame, colour)) is not None]
    return np.stack([*map(_of, (whole, *views)), *flattened])


def _on(frame: Image.Image, colour: str) -> np.ndarray | None:
    if frame.mode != "RGBA" or np.asarray(frame.getchannel("A")).min() == 255:
        return None
    copy = Image.alpha_composite(Image.new("RGBA", frame.size, colour), frame).convert("RGB")
    return _of(copy) if np.asarray(copy.convert("L")).std() > _LEAST_CONTRAST else None


def _of(image: Image.Image) -> np.ndarray:
    """The coarsest coefficients of a cosine transform, as a unit vector."""
    small = image.resize((_SIDE, _SIDE), Image.Resampling.BOX).convert("YCbCr")
    planes = np.asarray(small, np.float32).transpose(2, 0, 1) - 127.5
    level = planes.mean(axis=(1, 2), keepdims=True)
    spectra = (_COSINES @ (level + (planes - level) * _WINDOW) @ _COSINES.T).reshape(3, -1) * _WEIGHTS
    vector = np.concatenate([spectrum[_COARSEST[:kept]] for spectrum, kept in zip(spectra, _KEPT, strict=True)])
    vector = np.sign(vector) * np.abs(vector) ** 0.7  # so that no few strong edges decide
    return (vector / np.linalg.norm(vector)).astype(np.float32)
