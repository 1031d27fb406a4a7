"""How a search's signals make one score, and which results are real matches.

Each signal is an array over entries: `words` is an overlap from 0 to 1, and the others are products of vectors. The
weights were chosen on the sets of `tools/benchmarks/library/library_quality.py tune`, and `tools/fit_search.py` fits
the thresholds of a match.
"""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Protocol

import numpy as np

from plato2.library.duplicates.fingerprint import BACKDROPS, SAME_TEMPLATE

Signals = Mapping[str, np.ndarray]

TEXT_WEIGHTS = {"words": 1.0, "meaning": 1.0, "picture": 1.7}
_PICTURE_WEIGHT = 4.1
# An entry with no wording can be found only by its picture, whose score gets this factor and this head start.
_WORDLESS = {"spaced": (1.3, 0.0), "unspaced": (1.0, 0.15)}
# By the query's script. SigLIP hardly reads a Chinese caption, so there the sentence encoder must do more.
_WORDING_WEIGHTS = {
    "spaced": {"words": 0.54, "meaning": 0.46, "picture": 0.6},
    "unspaced": {"words": 0.54, "meaning": 0.6, "picture": 0.6},
}
# SigLIP reads a picture's caption too, and understands a sentence about it better than a word or two.
_SENTENCE_WEIGHTS = {"words": 0.62, "meaning": 0.31, "picture": 1.7}
_SOFTNESS = 0.04

THRESHOLDS = Path(__file__).parents[2] / "embeddings/heads/match_thresholds.json"
SIZES = (30, 300)  # the numbers of entries at which they are fitted
_FOLLOWED = (100, 1000)  # entries; the best filler rises with a library's size, and within these the thresholds do too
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
    script: str = "spaced"  # or "unspaced", as Chinese is; the encoders score the two differently
    usual: float = 0.0  # the meaning that a quarter of the library exceeds. A vague query is near to everything

    def scores(self, signals: Signals, rough: bool = False) -> np.ndarray:
        return _weighted_mean(signals, TEXT_WEIGHTS)

    def evidence(self, signals: Signals) -> np.ndarray:
        # A trained encoder puts a picture among the sentence vectors.
        meaning = np.maximum(signals["meaning"], signals.get("picture", -1))
        return meaning - self.usual + signals.get("words", 0)

    def matches(self, signals: Signals) -> np.ndarray:
        by_words = signals.get("words", np.zeros_like(signals["meaning"])) >= _LEAST_WORDS
        return by_words if self.nonsense else by_words | (self.evidence(signals) >= self.least("wording"))

    def least(self, signal: str) -> float:
        small, large = _thresholds()[signal][self.script]
        return small + (large - small) * math.log(np.clip(self.entries, *_FOLLOWED) / SIZES[0], SIZES[1] / SIZES[0])


@dataclass(frozen=True)
class PictureOrWording:
    """For a text, in a library that sees. A query is about the picture or about the wording, seldom both, and a sum
    would let the noise of one spoil the other. So each gives a score, and a soft maximum takes the better."""

    wording: Wording
    usual: float  # the query's product with the library's mean picture
    lead: float  # how much nearer to that picture the query is than other texts are
    length: float  # from 0 for a few words to 1 for a sentence

    def scores(self, signals: Signals, rough: bool = False) -> np.ndarray:
        signals = {**signals, "picture": signals["picture"] - np.float32(self.usual)}
        picture = _PICTURE_WEIGHT * signals["picture"]
        (gain, head_start), wordless = _WORDLESS[self.wording.script], np.flatnonzero(signals["meaning"] == 0)
        picture[wordless] = gain * picture[wordless] + head_start
        short = _WORDING_WEIGHTS[self.wording.script]
        weights = {name: (1 - self.length) * short[name] + self.length * _SENTENCE_WEIGHTS[name] for name in signals}
        wording = _weighted_sum(signals, weights)
        if rough:
            return np.maximum(picture, wording, out=wording)
        return _SOFTNESS * np.logaddexp(picture / _SOFTNESS, wording / _SOFTNESS)

    def evidence(self, signals: Signals) -> np.ndarray:
        """Both of a picture's leads count: over the library's other pictures, and over other texts for this one."""
        return signals["picture"] - self.usual + self.lead

    def matches(self, signals: Signals) -> np.ndarray:
        by_wording = self.wording.matches({name: values for name, values in signals.items() if name != "picture"})
        shown, leads = self.evidence(signals) >= self.wording.least("picture"), signals["picture"] - self.usual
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


@cache
def _thresholds() -> dict[str, dict[str, list[float]]]:
    return json.loads(THRESHOLDS.read_bytes())
