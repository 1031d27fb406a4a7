"""The amount and layout of an image's text, as numbers. They are geometry alone, so they favour no language."""

import numpy as np

from plato2.ocr.reading import Reading

BY_LAYOUT = "builtin-1"  # the name of the recognizer that judges by these numbers alone

# Each feature, with what it adds for a meme, a sticker and a non-meme in a library that was labelled by layout alone
# (`ByLayout` in recognizer/methods.py). These weights are a logistic regression's, rounded.
FEATURES = {
    "has_text": (0.6, 0.2, -0.8),
    "lines": (0.2, -0.5, 0.3),
    "length": (0.4, -0.2, -0.2),
    "longest": (0.3, -0.1, -0.2),
    "area": (-0.3, 0.5, -0.2),
    "size": (-0.4, 1.6, -1.2),
    "size_spread": (-1.1, -1.5, 2.6),
    "small_print": (-1.2, -0.4, 1.6),
    "off_centre": (0.5, -0.5, 0.0),
    "at_top": (0.8, -0.8, 0.0),
    "width": (-0.6, 0.6, 0.1),
    "aspect": (-0.3, 0.5, -0.2),
    "elongation": (-0.9, -7.7, 8.6),
}
_BIAS = (-1.0, 1.7, -0.7)


def builtin_logits(layouts: np.ndarray) -> np.ndarray:
    return layouts @ np.array(list(FEATURES.values())) + _BIAS


def layout_of(reading: Reading) -> np.ndarray:
    """One value for each of `FEATURES`. Stored models hold weights for them, so their meanings must not change."""
    aspect = float(np.clip(np.log(reading.width / reading.height), -1, 1))
    values = {"aspect": aspect, "elongation": min(abs(aspect), 0.3)}
    if reading.lines:
        left, top, right, bottom = np.array([line.box for line in reading.lines]).T
        widths, heights = right - left, bottom - top
        sides = np.maximum([widths * np.exp(aspect / 2), heights * np.exp(-aspect / 2)], 1e-3)
        sizes = sides.min(axis=0)  # the height of the letters, whichever way the line runs
        lengths = sides.max(axis=0) / sizes
        shares = lengths / lengths.sum()
        typical = shares @ np.log(sizes)
        values |= {
            "has_text": 1,
            "lines": np.log(len(sizes)),
            "length": np.log(lengths.sum()),
            "longest": np.log(lengths.max()),
            "area": np.sqrt(widths @ heights),
            "size": np.clip(typical - np.log(0.06), -1, 1),
            "size_spread": np.log(sizes).std(),
            "small_print": shares @ (sizes < 0.04),
            "off_centre": shares @ np.abs(left + right - 1),
            "at_top": shares @ (top + bottom < 0.6),
            "width": widths.max(),
        }
    return np.array([values.get(name, 0) for name in FEATURES], np.float32)
