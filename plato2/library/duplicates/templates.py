"""Variants of a template: images that hold the same picture, whatever their captions and however they are laid out."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from cachetools.func import lru_cache

from plato2.images.decoding import BrokenImage, ImageSource, picture
from plato2.library.duplicates.copies import Copies
from plato2.library.duplicates.fingerprint import SAME_TEMPLATE
from plato2.library.models import Models, remembered
from plato2.library.store import Store
from plato2.ocr.reading import Reading

_CANDIDATES = 12  # for each image, the most alike to sight, whose files are then compared
_LEAST_COSINE = 0.5
_SIDE = 400
_CORNERS = 500
_FEWEST_CORNERS = 12
_LEAST_AREA = 0.08  # of the smaller image; a watermark or a line of text covers less
_WINDOW = (21, 21)  # pixels, over which two pictures are correlated
_LEAST_CONTRAST = 12  # the deviation in brightness of a window in which something is drawn
_LEAST_CORRELATION = 0.6
_LEAST_AGREEMENT = 0.88  # of what is drawn; the rest allows for a watermark, or a word that OCR missed


class Drawing:
    """An image in grey. Its parts are found when they are first needed."""

    def __init__(self, file: ImageSource, read: Callable[[ImageSource], Reading]) -> None:
        self._file, self._read, image = file, read, picture(file, _SIDE).convert("L")
        scale = _SIDE / max(image.size)
        self.grey = np.asarray(image.resize([max(round(side * scale), 8) for side in image.size]))

    @cached_property
    def corners(self) -> tuple[np.ndarray, np.ndarray]:
        """Their places and their descriptors."""
        import cv2

        points, descriptors = cv2.SIFT_create(_CORNERS).detectAndCompute(self.grey, None)
        return np.array([point.pt for point in points], np.float32), descriptors

    @cached_property
    def uncaptioned(self) -> np.ndarray:
        """1 for the pixels outside its captions."""
        mask = np.ones_like(self.grey)
        for line in self._read(self._file).lines:
            left, top, right, bottom = np.rint(np.clip(line.box, 0, 1) * (2 * mask.shape[::-1])).astype(int)
            mask[top:bottom, left:right] = 0
        return mask


class Templates:
    """Fingerprints propose the variants that are laid out alike, and sight proposes others. Their files decide."""

    def __init__(self, store: Store, rows: np.ndarray, copies: Copies) -> None:
        self._copies, self._pictures, self._read = (
            copies,
            store.vectors("picture", rows),
            Models(remembered(store)).ocr.read,
        )
        self._drawing = lru_cache(1024)(self._open)

    def candidates(self, places: np.ndarray, start: int) -> np.ndarray:
        """[places, the places from `start` on]"""
        found = np.logical_or.reduce(self._copies.same_picture(places, start, SAME_TEMPLATE))
        cosines = np.where(found, -np.inf, self._pictures[places] @ self._pictures[start:].T)
        for line, place in enumerate(places):
            later = place + 1 + np.flatnonzero(cosines[line, place + 1 - start :] > _LEAST_COSINE)
            found[line, later[np.argsort(-cosines[line, later - start])[:_CANDIDATES]] - start] = True
        return found

    def confirmed(self, place: int, line: np.ndarray, start: int) -> np.ndarray:
        """The variants among a line of `candidates`, and the duplicates."""
        if not line.any():
            return np.zeros(0, int)
        duplicates = self._copies.confirmed(place, self._copies.candidates(np.array([place]), start)[0] * line, start)
        variants = [
            other
            for other in np.setdiff1d(start + np.flatnonzero(line), duplicates).tolist()
            if (one := self._drawing(place)) and (two := self._drawing(other)) and share_a_picture(one, two)
        ]
        return np.union1d(duplicates, self._copies.with_flattened(np.array(variants, int), start))

    def _open(self, place: int) -> Drawing | None:
        try:
            return Drawing(str(self._copies.closer.entry(place).image), self._read)
        except BrokenImage:  # out of reach since it was indexed
            return None


def share_a_picture(one: Drawing, other: Drawing) -> bool:
    """Whether they agree outside their captions, as they lie or once one is shifted and scaled onto the other."""
    height, width = np.divide(other.grey.shape, one.grey.shape)
    if _agreement(one, other, np.array([[width, 0, 0], [0, height, 0]])) >= _LEAST_AGREEMENT:
        return True
    return (transform := _alignment(one, other)) is not None and _agreement(one, other, transform) >= _LEAST_AGREEMENT


def _alignment(one: Drawing, other: Drawing) -> np.ndarray | None:
    """The shift and scale that take many corners of `one`, over a fair area, to their likes in `other`."""
    import cv2

    (sources, own), (targets, others) = one.corners, other.corners
    if min(len(sources), len(targets)) < _FEWEST_CORNERS:
        return None
    nearest = cv2.BFMatcher().knnMatch(own, others, k=2)
    pairs = [(best.queryIdx, best.trainIdx) for best, second in nearest if best.distance < 0.75 * second.distance]
    if len(pairs) < _FEWEST_CORNERS:
        return None
    sources, targets = sources[[pair[0] for pair in pairs]], targets[[pair[1] for pair in pairs]]
    transform, fitting = cv2.estimateAffinePartial2D(sources, targets)
    if transform is None or np.count_nonzero(fitting) < _FEWEST_CORNERS:
        return None
    outlines = [cv2.convexHull(places[fitting.ravel() > 0]) for places in (sources, targets)]
    shares = [cv2.contourArea(outline) / image.grey.size for outline, image in zip(outlines, (one, other), strict=True)]
    return transform if max(shares) >= _LEAST_AREA and min(shares) >= _LEAST_AREA / 8 else None


def _agreement(one: Drawing, other: Drawing, transform: np.ndarray) -> float:
    """Of the places where they overlap and either has something drawn, the share where both have the same.

    One correlation over the whole would join two faces in one outline.
    """
    import cv2

    size = other.grey.shape[::-1]
    moved, still = (
        cv2.blur(grey, (5, 5)).astype(np.float32) for grey in (cv2.warpAffine(one.grey, transform, size), other.grey)
    )
    first, second, *products = (cv2.blur(part, _WINDOW) for part in (moved, still, moved**2, still**2, moved * still))
    variances = np.maximum([products[0] - first**2, products[1] - second**2], 1)
    agrees = products[2] - first * second > _LEAST_CORRELATION * np.sqrt(variances.prod(axis=0))
    drawn = variances.max(axis=0) > _LEAST_CONTRAST**2
    if np.count_nonzero(agrees & drawn) < _LEAST_AREA / 4 * drawn.size:  # before OCR is troubled
        return 0
    shared = cv2.warpAffine(one.uncaptioned, transform, size, flags=cv2.INTER_NEAREST) & other.uncaptioned
    drawn &= cv2.erode(shared, np.ones(_WINDOW, np.uint8)) > 0
    return float(agrees[drawn].mean()) if drawn.mean() >= _LEAST_AREA / 4 else 0
