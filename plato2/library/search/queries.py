"""Turning a text, an image or an entry into what a search compares the entries with."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from plato2.arrays import unit
from plato2.embeddings.picture_words import picture_words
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
from plato2.text.words import HAN_AND_KANA

_IMAGE = Likeness({"words": 1.0, "fingerprint": 2.0, "picture": 1.0})  # where else is this image?
_ENTRY = Likeness({"words": 0.5, "meaning": 1.0, "fingerprint": 0.5, "picture": 2.0})  # what could stand in for it?

_SAMPLE = 2000  # entries that stand for the library in its statistics
_FEW = 30  # entries whose mean is still half their own doing
_RANDOM_LETTERS = ("qzkvw", "xbrjfdq", "mvtplkhs", "wgcynz", "jdhfkeubs", "ptkxq", "lkqwzrtmv", "hnbvcxzj")
_LIKE_RANDOM_LETTERS, _LIKE_RANDOM_IF_UNLIKELY = 0.55, 0.45  # cosines; less is needed where the spelling tells too
_SENTENCE_WORDS = (3, 8)  # between these lengths, a query comes to count as a sentence
_MAP_SPREAD = 0.6  # how much the map widens a query's products, which the weights of a blend do not expect

# Encoders hardly notice a negation, so what a query rules out is looked for apart.
_WITHOUT = (
    re.compile(
        r"(?P<wanted>.+?),? (?:without|with no|(?:but )?not wearing|but no|but not|except) "
        r"(?P<unwanted>\w+(?: \w+){0,2})\.?",
        re.IGNORECASE,
    ),
    re.compile(r"(?:[没沒]有?[戴带帶穿拿]|[没沒]有|不[戴带帶穿拿含])(?P<unwanted>\w{1,6}?)的(?P<wanted>\w+)"),
)
_NEGATION = re.compile(r"\b(?:no|not|without|except)\b|[没不无]")


class Query(NamedTuple):
    spelt: str
    vectors: dict[Kind, np.ndarray]  # each [alternatives, dimension]
    blend: Blend
    typed: bool = False  # then its words are also looked for as they stand
    unwanted: "Query | None" = None  # the glasses of "a face without glasses"


class Statistics:
    """What a library's entries have in common, from a sample of them. Each part is measured when it is first needed."""

    def __init__(self, entries: int, spellings: Callable[[], list[str]], vectors: Callable[[Kind], np.ndarray]) -> None:
        self.entries, self._spellings, self._vectors = entries, spellings, vectors

    @classmethod
    def of(cls, store: Store, rows: np.ndarray) -> "Statistics":
        sample = rows[:: 1 + len(rows) // _SAMPLE]
        return cls(len(rows), lambda: store.spellings(sample), lambda kind: store.vectors(kind, sample))

    @cached_property
    def grams(self) -> word_matching.Grams:
        return word_matching.Grams(self._spellings())

    @cached_property
    def _meanings(self) -> np.ndarray:
        return (meanings := self._vectors("meaning"))[meanings.any(axis=1)]

    @cached_property
    def mean_direction(self) -> np.ndarray:
        """[1, dimension]: the direction that all the meanings share, shortened where they are few."""
        total, count = self._meanings.sum(axis=0, keepdims=True), len(self._meanings)
        return total * np.float32((count / (count + _FEW)) ** 0.5 / max(float(np.linalg.norm(total)), 1e-9))

    def upper_quartile(self, meaning: np.ndarray) -> float:
        """Of its products with the entries, less where they are few."""
        count = len(self._meanings)
        return float(np.quantile(self._meanings @ meaning, 0.75)) * count / (count + _FEW) if count else 0.0

    @cached_property
    def mean_picture(self) -> np.ndarray:
        pictures = self._vectors("picture")
        return pictures.sum(axis=0) / max(np.count_nonzero(pictures.any(axis=1)), 1)


def is_negated(spelt: str) -> bool:
    return bool(_NEGATION.search(spelt))


def _parts(text: str) -> tuple[str, str]:
    """What a query asks for, and what it rules out."""
    if found := next(filter(None, (pattern.fullmatch(text.strip()) for pattern in _WITHOUT)), None):
        return found["wanted"], found["unwanted"]
    return text, ""


class QueryMaker:
    def __init__(self, models: Models) -> None:
        self._models = models

    @cached_property
    def reactions(self) -> Reactions | None:
        """In a library that sees with SigLIP, or with a search model that starts from it."""
        if not self._models.chosen.two_spaces:
            return None
        if not isinstance(getattr(self._models.image_text, "sight", self._models.image_text), Siglip):
            return None
        encoder = self._models.chosen.text_encoder
        return Reactions(self._models.image_text, self._models.meanings, f"{encoder.identity} {encoder.weights}")

    def for_texts(self, texts: Sequence[str], statistics: Statistics) -> Iterator[Query]:
        parts = list(map(_parts, texts))
        unwanted = self._for_plain_texts([ruled_out for _, ruled_out in parts if ruled_out], statistics)
        queries = self._for_plain_texts([wanted for wanted, _ in parts], statistics)
        for text, (_, ruled_out), query in zip(texts, parts, queries, strict=True):
            yield (
                query._replace(spelt=word_matching.query_spelling(text), unwanted=next(unwanted))
                if ruled_out
                else query
            )

    def _for_plain_texts(self, texts: Sequence[str], statistics: Statistics) -> Iterator[Query]:
        if not texts:
            return
        folded = [word_matching.for_encoder(text) for text in texts]
        meanings = self._models.meanings(folded)
        vectors: dict[Kind, np.ndarray] = {"meaning": self._without_vagueness(meanings, statistics)}
        wordings = [
            Wording(
                statistics.entries,
                self._is_nonsense(text, meaning),
                "unspaced" if re.search(f"[{HAN_AND_KANA}]", text) else "spaced",
                statistics.upper_quartile(distinct),
            )
            for text, meaning, distinct in zip(folded, meanings, vectors["meaning"], strict=True)
        ]
        blends: Sequence[Blend] = wordings
        if self.reactions:
            unspaced = np.array([wording.script == "unspaced" for wording in wordings], np.float32)
            lengths = np.interp([len(text.split()) for text in folded], _SENTENCE_WORDS, (0, 1)).astype(np.float32)
            vectors["picture"], leads = self._with_picture_words(self.reactions, folded, meanings, unspaced[:, None])
            mean = statistics.mean_picture if statistics.mean_picture.size else np.zeros(leads.shape[1])
            usuals = (np.dot(some, mean).tolist() for some in (vectors["picture"], leads))
            blends = list(map(PictureOrWording, wordings, *usuals, lengths.tolist()))
        elif self._models.chosen.encoder:
            two_spaces = self._models.chosen.two_spaces
            vectors["picture"] = self._models.image_text.embed_texts(folded) if two_spaces else meanings
        for index, (text, blend) in enumerate(zip(texts, blends, strict=True)):
            own = {kind: some[[index]] for kind, some in vectors.items()}
            yield Query(word_matching.query_spelling(text), own, blend, typed=True)

    def _with_picture_words(
        self, reactions: Reactions, texts: Sequence[str], meanings: np.ndarray, shares: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """`Reactions.queries`. Where the models suit, `shares` of the shipped map and of the pictures of the text's
        acts join it, and the reactions count less. English gains nothing from that."""
        identities = self._models.chosen.text_encoder.identity, self._models.image_text.identity
        if not (shares.any() and picture_words().suits(*identities)):
            return reactions.queries(texts, meanings)
        vectors, leads = reactions.queries(texts, meanings, 1 - shares / 2)
        mapped = shares * (picture_words()(texts, meanings) + self._models.judge.pictures_of_acts(texts))
        return (vectors + mapped) / (scale := 1 + _MAP_SPREAD * shares), (leads + mapped) / scale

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
        likeness = meaning @ self._random_letters if text.isascii() else 0
        if likeness >= _LIKE_RANDOM_IF_UNLIKELY and text.isalpha() and is_random(text):
            return True
        return likeness >= _LIKE_RANDOM_LETTERS and not (self.reactions and self.reactions.is_one(meaning))

    @cached_property
    def _random_letters(self) -> np.ndarray:
        return unit(self._models.meanings(_RANDOM_LETTERS).mean(axis=0))

    def for_image(self, image: ImageSource) -> Query:
        findings = examine(self._models, image, Todo.TEXT | Todo.PICTURE)
        vectors = {kind: vector[None] for kind, vector in findings.vectors.items() if vector is not None}
        vectors["fingerprint"] = views = fingerprints_around(findings.content)
        vectors |= dict.fromkeys(BACKDROPS, views[:1])
        return Query(word_matching.query_spelling(findings.found["text"]), vectors, _IMAGE)

    @staticmethod
    def for_entry(store: Store, row: int) -> Query:
        """From what is stored, so no model is loaded."""
        kinds: tuple[Kind, ...] = ("fingerprint", "meaning", "picture")
        vectors = {kind: vector for kind in kinds if (vector := store.vectors(kind, [row])).size}
        return Query(store.spellings(np.array([row]))[0], vectors, _ENTRY)
