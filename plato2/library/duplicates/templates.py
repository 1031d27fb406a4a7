"""Variants of a template: images that hold the same picture, whatever their captions and however they are laid out."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from plato2.images.decoding import BrokenImage, ImageSource, picture
from plato2.library.duplicates.copies import Copies
from plato2.library.duplicates.fingerprint import SAME_TEMPLATE
from plato2.library.store import Store

_CANDIDATES = 12  # for each image, the most alike to sight, whose files are then compared
_LEAST_COSINE = 0.5
_SIDE = 400
_CORNERS = 500
_FEWEST_CORNERS = 12
_LEAST_AREA = 0.08  # of the smaller image; a watermark or a line of text covers less
_LEAST_CORRELATION = 0.8


class Corners(NamedTuple):
    grey: np.ndarray
    places: np.ndarray  # [corners, 2]
    descriptors: np.ndarray


class Templates:
    """Fingerprints find the variants that are laid out alike. In a library that sees, sight proposes others."""

    def __init__(self, store: Store, rows: np.ndarray, copies: Copies) -> None:
        self._copies, self._pictures = copies, store.vectors("picture", rows)
        self._corners = lru_cache(1024)(lambda place: corners_of(str(store.entries([rows[place]])[0].image)))

    def alike(self, places: np.ndarray, start: int) -> np.ndarray:
        """[places, the places from `start` on]"""
        found = np.logical_or.reduce(self._copies.same_picture(places, start, SAME_TEMPLATE))
        cosines = np.where(found, -np.inf, self._pictures[places] @ self._pictures[start:].T)
        for line, place in enumerate(places):
            later = place + 1 + np.flatnonzero(cosines[line, place + 1 - start :] > _LEAST_COSINE)
            for other in later[np.argsort(-cosines[line, later - start])[:_CANDIDATES]]:
                found[line, other - start] = share_a_picture(self._corners(place), self._corners(other))
        return found


def corners_of(file: ImageSource) -> Corners | None:
    import cv2

    try:
        image = picture(file, _SIDE).convert("L")
    except BrokenImage:  # out of reach since it was indexed; its fingerprint still counts
        return None
    scale = _SIDE / max(image.size)
    grey = np.asarray(image.resize([max(round(side * scale), 8) for side in image.size]))
    points, descriptors = cv2.SIFT_create(_CORNERS).detectAndCompute(grey, None)
    return Corners(grey, np.array([one.pt for one in points], np.float32), descriptors) if len(points) > 1 else None


def share_a_picture(one: Corners | None, other: Corners | None) -> bool:
    """Whether one shift and scale takes many corners of `one` to their likes in `other`, and the pixels between too."""
    import cv2

    if one is None or other is None:
        return False
    nearest = cv2.BFMatcher().knnMatch(one.descriptors, other.descriptors, k=2)
    pairs = [(best.queryIdx, best.trainIdx) for best, second in nearest if best.distance < 0.75 * second.distance]
    if len(pairs) < _FEWEST_CORNERS:
        return False
    sources, targets = one.places[[pair[0] for pair in pairs]], other.places[[pair[1] for pair in pairs]]
    transform, fitting = cv2.estimateAffinePartial2D(sources, targets)
    if transform is None or np.count_nonzero(fitting) < _FEWEST_CORNERS:
        return False
    outlines = [cv2.convexHull(places[fitting.ravel() > 0]) for places in (sources, targets)]
    shares = [cv2.contourArea(outline) / image.grey.size for outline, image in zip(outlines, (one, other), strict=True)]
    if max(shares) < _LEAST_AREA or min(shares) < _LEAST_AREA / 8:
        return False
    inside = cv2.fillConvexPoly(np.zeros_like(other.grey), outlines[1].astype(np.int32), 1) > 0
    moved = cv2.warpAffine(one.grey, transform, other.grey.shape[::-1])
    values = [cv2.blur(grey, (5, 5))[inside] for grey in (moved, other.grey)]
    return bool(min(map(np.std, values)) > 0 and np.corrcoef(values)[0, 1] > _LEAST_CORRELATION)
