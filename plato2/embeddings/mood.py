"""The mood of a message or of a meme's words: how pleasant or unpleasant it is."""

from collections.abc import Sequence

import numpy as np

from plato2.embeddings.text_head import load_head, plain

MOODS = ("negative", "neutral", "positive")


def moods(texts: Sequence[str], vectors: np.ndarray | None = None) -> np.ndarray:
    """[texts, 3]: the probability of each of `MOODS`.

    `vectors` are the default sentence encoder's, for the same texts in lower case. Without them the words alone
    decide, which needs no model and is less accurate.
    """
    return load_head("mood").probabilities([plain(text) for text in texts], vectors)


def valence_of(probabilities: np.ndarray) -> np.ndarray:
    """From -1 for a surely unpleasant text to 1 for a surely pleasant one, given what `moods` makes of it."""
    return np.dot(probabilities, np.array([-1, 0, 1], np.float32))
