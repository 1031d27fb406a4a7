"""The amount and layout of an image's text, as numbers. They are geometry alone, so they favour no language."""

import numpy as np

from plato2.ocr.reading import Reading

_FEATURES = (
    *("has_text", "lines", "length", "longest", "area", "size", "size_spread", "small_print"),
    *("off_centre", "at_top", "width", "aspect", "elongation"),
)


def layout_of(reading: Reading) -> np.ndarray:
    """One value for each feature. Stored models hold weights for them, so their meanings must not change."""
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
    return np.array([values.get(name, 0) for name in _FEATURES], np.float32)
