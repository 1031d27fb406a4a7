"""How a search's signals make one score, and which results are real matches.

Each signal is an array over entries: `words` is an overlap from 0 to 1, and the others are products of vectors. The
numbers here were chosen on training images by `tools/benchmarks/library/library_quality.py`.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from plato2.library.duplicates.fingerprint import BACKDROPS, SAME_TEMPLATE

Signals = Mapping[str, np.ndarray]

TEXT_WEIGHTS = {"words": 1.0, "meaning": 1.0, "picture": 1.7}
_PICTURE_WEIGHT = 4.1
_WORDLESS_GAIN = 1.3  # an entry with no wording can be found only by its picture
_WORDING_WEIGHTS = {"words": 0.54, "meaning": 0.46, "picture": 0.6}
# SigLIP reads a picture's caption too, and understands a sentence about it better than a word or two.
_SENTENCE_WEIGHTS = {"words": 0.62, "meaning": 0.31, "picture": 1.7}
_SENTENCE_WORDS = (3, 8)  # between these lengths, a query comes to count as a sentence
_SOFTNESS = 0.04

# The least that a match has in a library of 100 entries, and its rise for each tenfold: the best filler rises too.
_LEAST_WORDING = (0.18, 0.06)
_LEAST_PICTURE = (0.028, 0.018)
_SIZES = (30, 3000)  # entries; outside these, a threshold stays as it is
_SHARE_OF_BEST = 0.5  # of the best picture's lead, or a query about memes in general would match them all
_LEAST_WORDS = 0.5
_LEAST_LIKENESS = {"fingerprint": SAME_TEMPLATE, "picture": 0.8, "words": _LEAST_WORDS, "meaning": 0.6}


class Blend(Protocol):
    def scores(self, signals: Signals, rough: bool = False) -> np.ndarray:
        """With `rough`, they need only be good enough for a shortlist."""

    def matches(self, signals: Signals) -> np.ndarray: ...


@dataclass(frozen=True)
class Wording:
    """For a text, in a library with no sight or with a trained encoder: a weighted mean."""

    entries: int
    nonsense: bool  # encoders place random letters anywhere, so only the words themselves can match

    def scores(self, signals: Signals, rough: bool = False) -> np.ndarray:
        return _weighted_mean(signals, TEXT_WEIGHTS)

    def matches(self, signals: Signals) -> np.ndarray:
        words = signals.get("words", np.zeros_like(signals["meaning"]))
        if self.nonsense:
            return words >= _LEAST_WORDS
        # A trained encoder puts a picture among the sentence vectors.
        meaning = np.maximum(signals["meaning"], signals.get("picture", -1))
        wording = _WORDING_WEIGHTS["words"] * words + _WORDING_WEIGHTS["meaning"] * meaning
        return (words >= _LEAST_WORDS) | (wording >= _least(_LEAST_WORDING, self.entries))


@dataclass(frozen=True)
class PictureOrWording:
    """For a text, in a library that sees. A query is about the picture or about the wording, seldom both, and a sum
    would let the noise of one spoil the other. So each gives a score, and a soft maximum takes the better."""

    wording: Wording
    usual: float  # the query's product with the library's mean picture
    lead: float  # how much nearer to that picture the query is than other texts are
    words: int  # the query's length

    def scores(self, signals: Signals, rough: bool = False) -> np.ndarray:
        signals = {**signals, "picture": signals["picture"] - np.float32(self.usual)}
        picture = _PICTURE_WEIGHT * signals["picture"]
        picture[signals["meaning"] == 0] *= _WORDLESS_GAIN
        weights = {
            name: float(np.interp(self.words, _SENTENCE_WORDS, (_WORDING_WEIGHTS[name], _SENTENCE_WEIGHTS[name])))
            for name in signals
        }
        wording = _weighted_sum(signals, weights)
        if rough:
            return np.maximum(picture, wording, out=wording)
        return _SOFTNESS * np.logaddexp(picture / _SOFTNESS, wording / _SOFTNESS)

    def matches(self, signals: Signals) -> np.ndarray:
        by_wording = self.wording.matches({name: values for name, values in signals.items() if name != "picture"})
        # Both of its leads count: over the library's other pictures, and over other texts for this picture.
        leads = signals["picture"] - self.usual
        shown = leads + self.lead >= _least(_LEAST_PICTURE, self.wording.entries)
        near_the_best = leads >= _SHARE_OF_BEST * leads.max(initial=0)
        return by_wording | (shown & near_the_best & (not self.wording.nonsense))


@dataclass(frozen=True)
class Likeness:
    """For an image, or an entry of the library."""

    weights: Mapping[str, float]

    def scores(self, signals: Signals, rough: bool = False) -> np.ndarray:
        return _weighted_mean(_with_one_fingerprint(signals), self.weights)

    def matches(self, signals: Signals) -> np.ndarray:
        merged = _with_one_fingerprint(signals)
        return np.logical_or.reduce([values >= _LEAST_LIKENESS[name] for name, values in merged.items()])


def _with_one_fingerprint(signals: Signals) -> Signals:
    best = np.max([values for name, values in signals.items() if name in ("fingerprint", *BACKDROPS)], axis=0)
    return {name: values for name, values in signals.items() if name not in BACKDROPS} | {"fingerprint": best}


def _weighted_mean(signals: Signals, weights: Mapping[str, float]) -> np.ndarray:
    """Cosines are squared, so that the noise of a signal with nothing to say counts for little."""
    sharpened = {name: values if name == "words" else values * np.abs(values) for name, values in signals.items()}
    return _weighted_sum(sharpened, weights) / sum(weights[name] for name in signals)


def _weighted_sum(signals: Signals, weights: Mapping[str, float]) -> np.ndarray:
    first, *others = (weights[name] * values for name, values in signals.items())
    return sum(others, first)


def _least(level: tuple[float, float], entries: int) -> float:
    return level[0] + level[1] * math.log10(np.clip(entries, *_SIZES) / 100)
