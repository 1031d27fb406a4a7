"""Turning a text, an image or an entry into what a search compares the entries with."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from plato2.embeddings.reactions import Reactions
from plato2.embeddings.siglip import Siglip
from plato2.images.decoding import ImageSource
from plato2.library import word_matching
from plato2.library.duplicates.fingerprint import BACKDROPS, fingerprints_around
from plato2.library.indexing.analysis import examine
from plato2.library.indexing.file_names import is_random
from plato2.library.models import Models
from plato2.library.search.blends import Blend, Likeness, PictureOrWording, Wording
from plato2.library.store import Kind, Store, Todo
from plato2.models.kernel import unit

_IMAGE = Likeness({"words": 1.0, "fingerprint": 2.0, "picture": 1.0})  # where else is this image?
_ENTRY = Likeness({"words": 0.5, "meaning": 1.0, "fingerprint": 0.5, "picture": 2.0})  # what could stand in for it?

_SAMPLE = 2000  # entries that stand for the library in its statistics
_FEW = 30  # entries whose mean is still half their own doing
_RANDOM_LETTERS = ("qzkvw", "xbrjfdq", "mvtplkhs", "wgcynz", "jdhfkeubs", "ptkxq", "lkqwzrtmv", "hnbvcxzj")
_LIKE_RANDOM_LETTERS = 0.55


class Query(NamedTuple):
    spelt: str
    vectors: dict[Kind, np.ndarray]  # each [alternatives, dimension]
    blend: Blend


class Statistics:
    """What the entries of `rows` have in common. Each part is measured when it is first needed."""

    def __init__(self, store: Store, rows: np.ndarray) -> None:
        self._store, self._sample, self.entries = store, rows[:: 1 + len(rows) // _SAMPLE], len(rows)

    @cached_property
    def grams(self) -> word_matching.Grams:
        return word_matching.Grams(self._store.spellings(self._sample))

    @cached_property
    def mean_direction(self) -> np.ndarray:
        """[1, dimension]: the direction that all the meanings share, shortened where they are few."""
        meanings = self._store.vectors("meaning", self._sample)
        total, count = meanings.sum(axis=0, keepdims=True), np.count_nonzero(meanings.any(axis=1))
        return total * np.float32((count / (count + _FEW)) ** 0.5 / max(float(np.linalg.norm(total)), 1e-9))

    @cached_property
    def mean_picture(self) -> np.ndarray:
        pictures = self._store.vectors("picture", self._sample)
        return pictures.sum(axis=0) / max(np.count_nonzero(pictures.any(axis=1)), 1)


class QueryMaker:
    def __init__(self, store: Store, models: Models) -> None:
        self._store, self._models = store, models

    @cached_property
    def reactions(self) -> Reactions | None:
        """In a library that sees with SigLIP."""
        if not (self._models.chosen.two_spaces and isinstance(self._models.image_text, Siglip)):
            return None
        encoder = self._models.chosen.text_encoder
        return Reactions(self._models.image_text, self._models.meanings, f"{encoder.identity} {encoder.weights}")

    def for_texts(self, texts: Sequence[str], statistics: Statistics) -> Iterator[Query]:
        if not texts:
            return
        folded = [word_matching.for_encoder(text) for text in texts]
        meanings = self._models.meanings(folded)
        vectors: dict[Kind, np.ndarray] = {"meaning": self._without_vagueness(meanings, statistics)}
        wordings = [Wording(statistics.entries, self._is_nonsense(*one)) for one in zip(folded, meanings, strict=True)]
        blends: Sequence[Blend] = wordings
        if self.reactions and statistics.mean_picture.size:
            vectors["picture"], leads = self.reactions.queries(folded, meanings)
            usuals = zip(vectors["picture"] @ statistics.mean_picture, leads @ statistics.mean_picture, strict=True)
            blends = [
                PictureOrWording(wording, usual, lead, len(text.split()))
                for wording, (usual, lead), text in zip(wordings, usuals, folded, strict=True)
            ]
        elif self._models.chosen.encoder and not self.reactions:
            two_spaces = self._models.chosen.two_spaces
            vectors["picture"] = self._models.image_text.embed_texts(folded) if two_spaces else meanings
        for index, (text, blend) in enumerate(zip(texts, blends, strict=True)):
            yield Query(word_matching.query_spelling(text), {kind: v[[index]] for kind, v in vectors.items()}, blend)

    def _without_vagueness(self, meanings: np.ndarray, statistics: Statistics) -> np.ndarray:
        """Less two directions that would bring the vaguest captions near to every query: the library's mean, and that
        of random letters, where the encoder also puts rare words and OCR's slips."""
        if not (mean := statistics.mean_direction).size:
            return meanings
        meanings, letters = (one - one @ mean.T @ mean for one in (meanings, self._random_letters[None]))
        return meanings - meanings @ unit(letters).T @ unit(letters)

    def _is_nonsense(self, text: str, meaning: np.ndarray) -> bool:
        """Whether it has no words, or the encoder takes it for random letters, and it is no reaction such as "hmm"."""
        if not word_matching.words_of(text):
            return True
        if not text.isascii() or meaning @ self._random_letters < _LIKE_RANDOM_LETTERS:
            return False
        return (text.isalpha() and is_random(text)) or not (self.reactions and self.reactions.is_one(meaning))

    @cached_property
    def _random_letters(self) -> np.ndarray:
        return unit(self._models.meanings(_RANDOM_LETTERS).mean(axis=0))

    def for_image(self, image: ImageSource) -> Query:
        findings = examine(self._models, image, Todo.TEXT | Todo.PICTURE)
        vectors = {kind: vector[None] for kind, vector in findings.vectors.items() if vector is not None}
        vectors["fingerprint"] = views = fingerprints_around(findings.content)
        vectors |= dict.fromkeys(BACKDROPS, views[:1])
        return Query(word_matching.query_spelling(findings.found["text"]), vectors, _IMAGE)

    def for_entry(self, row: int) -> Query:
        """From what is stored, so no model is loaded."""
        kinds: tuple[Kind, ...] = ("fingerprint", "meaning", "picture")
        vectors = {kind: vector for kind in kinds if (vector := self._store.vectors(kind, [row])).size}
        return Query(self._store.spellings(np.array([row]))[0], vectors, _ENTRY)
