"""A map from a short text into SigLIP's text space, by way of the multilingual sentence encoder.

SigLIP knows "a picture of a frog" far better than 青蛙. The map was taught what SigLIP makes of the English for each
of its words, and a new text borrows from the words that it resembles. `tools/fit_search.py` fits it.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from plato2.embeddings import sentences

FILE = Path(__file__).with_name("heads") / "picture_words.safetensors"

_SHARPNESS = 2.0  # of the kernel over sentence vectors
_SPELLING_SHARE = 0.5  # of the kernel over characters, which knows the rare words that the encoder does not


def _grams(text: str) -> set[str]:
    """The characters of a text that is not in ASCII, and their pairs."""
    return set() if text.isascii() else {*text, *map(str.__add__, text, text[1:])}


class Resemblance:
    """A kernel between texts and the known `words`, whose sentence vectors are `meanings`."""

    def __init__(self, words: Sequence[str], meanings: np.ndarray) -> None:
        self._meanings, grams = meanings, list(map(_grams, words))
        self._sizes = np.array([max(len(own), 1) for own in grams], np.float32)
        self._words_with: dict[str, list[int]] = defaultdict(list)
        for place, own in enumerate(grams):
            for gram in own:
                self._words_with[gram].append(place)

    def __call__(self, texts: Sequence[str], meanings: np.ndarray) -> np.ndarray:
        """[texts, words]"""
        kernel = np.exp(_SHARPNESS * (meanings @ self._meanings.T - 1))
        for line, grams in zip(kernel, map(_grams, texts), strict=True):
            for places in filter(None, map(self._words_with.get, grams)):
                line[places] += _SPELLING_SHARE / np.sqrt(len(grams) * self._sizes[places])
        return kernel


class PictureWords:
    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        meanings, self._weights = (arrays[name] * arrays[f"{name}_steps"][:, None] for name in ("meanings", "weights"))
        self._resemblance = Resemblance(arrays["words"].tobytes().decode().split("\n"), meanings)
        self._directions = arrays["directions"].astype(np.float32)
        self._sight = arrays["sight"].tobytes().decode()

    def suits(self, text_encoder: str, sight: str) -> bool:
        """Whether these are the identities of the models that it was fitted to. SigLIP's ends in its weights' hash."""
        return text_encoder == sentences.DEFAULT and sight.split("-")[-1] == self._sight.split("-")[-1]

    def __call__(self, texts: Sequence[str], meanings: np.ndarray) -> np.ndarray:
        """For each text and its sentence vector, how SigLIP's vector for a picture of it differs from the usual one.

        Its product with a picture's vector is near zero for a picture of anything else.
        """
        return self._resemblance(texts, meanings) @ self._weights @ self._directions


@cache
def picture_words() -> PictureWords:
    return PictureWords(load_file(FILE))
