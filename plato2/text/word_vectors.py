"""A text as the mean of its FastText word vectors."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from plato2.errors import UserError
from plato2.storage.files import read_json, write_json
from plato2.storage.model_folder import Arrays, write_arrays
from plato2.text.words import HAN, split_words

_DIMENSION = 300


def words_of(text: str) -> list[str]:
    return split_words(unicodedata.normalize("NFC", text).lower(), HAN)


class WordVectors:
    """A plain table of words, so that a saved model needs neither gensim nor its pickles."""

    def __init__(self, words: Sequence[str], vectors: np.ndarray) -> None:
        self._rows, self._vectors = {word: row for row, word in enumerate(words)}, vectors

    @classmethod
    def read(cls, path: Path, texts: Sequence[str], most: int) -> "WordVectors":
        """The `most` commonest words of a `.vec` or `.bin` file, and whatever it gives for the words of `texts`."""
        from gensim.models import KeyedVectors, fasttext

        if not path.is_file():  # gensim would fetch an address
            raise UserError(f"{path}: no such file; give FastText's .vec or .bin file")
        try:
            if ".bin" in path.suffixes:
                return cls._table(fasttext.load_facebook_vectors(str(path.absolute())), texts, most)
            return cls._table(KeyedVectors.load_word2vec_format(str(path.absolute())), texts, most)
        except Exception as error:  # gensim's parsers raise nearly every built-in kind
            raise UserError(f"{path}: not FastText vectors, or cut short ({error})") from None

    @classmethod
    def learn(cls, texts: Sequence[str], most: int, seed: int) -> "WordVectors":
        from gensim.models import FastText

        sentences = [words for words in map(words_of, texts) if words]
        if not sentences:
            raise UserError("the training texts hold no words to learn vectors from")
        # Skip-gram does better on little text, and one worker makes the result repeatable.
        options = {"sg": 1, "min_count": 1, "epochs": 20, "bucket": 50_000, "workers": 1, "seed": seed}
        return cls._table(FastText(sentences, vector_size=_DIMENSION, **options).wv, texts, most)

    @classmethod
    def _table(cls, known: Any, texts: Sequence[str], most: int) -> "WordVectors":
        used = (word for text in texts for word in words_of(text) if word in known)
        words = list(dict.fromkeys([*known.index_to_key[:most], *used]))
        return cls(words, known[words].astype(np.float32))

    @classmethod
    def load(cls, folder: Path) -> "WordVectors":
        return cls(read_json(folder / "words.json"), Arrays(folder / "words.safetensors")["vectors"])

    def save(self, folder: Path) -> None:
        write_json(folder / "words.json", list(self._rows))
        write_arrays(folder / "words.safetensors", {"vectors": self._vectors})

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """[texts, dimension]. A text without one known word is all zeros."""
        means = np.zeros((len(texts), self._vectors.shape[1]), np.float32)
        for mean, text in zip(means, texts, strict=True):
            if rows := [self._rows[word] for word in words_of(text) if word in self._rows]:
                mean[:] = self._vectors[rows].mean(axis=0)
        return means
