"""Search: bring memes and what people wrote about them into one space, and find each by the other."""

import logging
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from plato2.config import Strict
from plato2.embeddings import sentences
from plato2.embeddings.descriptors import DEFAULT, Descriptor
from plato2.embeddings.image_text import ImageTextModel
from plato2.embeddings.joint import JointEmbedding, JointSettings, fit_projection, fit_text_map
from plato2.embeddings.siglip import BUILTIN, Siglip
from plato2.errors import UserError
from plato2.images.decoding import readable
from plato2.memes.annotations import KINDS, Annotated, read_annotations
from plato2.metrics.ranking import percent
from plato2.metrics.search import chance_average_precision, mean_average_precision
from plato2.text.word_vectors import WordVectors
from plato2.training.settings import Training

log = logging.getLogger(__name__)

_FEWEST = 10
_FOLDS = 3
_CENTRINGS, _WHITENINGS, _PAIRINGS = (0.2, 0.6), (0.1, 0.3), (0.0, 0.15, 0.3)
_OTHER_KINDS_WEIGHT = 0.3  # beside a description, which is what a picture can show


class Settings(Strict):
    method: Literal["siglip", "ridge", "triplet"] = "siglip"
    sight: str = BUILTIN
    descriptor: str = DEFAULT
    held_out: float = Field(default=0.15, ge=0, lt=1)  # the share to score on, if the annotations name no split
    seed: NonNegativeInt = 0

    text_encoder: str = sentences.DEFAULT
    penalty: PositiveFloat = 1.0

    word_vectors: Path | None = None
    most_words: PositiveInt = 100_000
    dimension: PositiveInt = 300
    margin: PositiveFloat = 1.0
    train: Training = Training()

    @model_validator(mode="before")
    @classmethod
    def _ridge_for_its_settings(cls, given: Any) -> Any:
        """SigLIP has no use for these, so whoever names one and no method means `ridge`."""
        ridge = isinstance(given, dict) and given.keys() & {"descriptor", "text_encoder", "penalty"}
        return {"method": "ridge", **given} if ridge else given


def run(settings: Settings, data: Path, out: Path) -> dict[str, Any]:
    annotated = read_annotations(data)
    if settings.word_vectors and not settings.word_vectors.is_file():
        raise UserError(f"word_vectors={settings.word_vectors}: no such file; give FastText's .vec or .bin file")
    sight = Siglip.load(settings.sight) if settings.method == "siglip" else None
    describe = sight.embed_images if sight else Descriptor(settings.descriptor).describe
    usable = readable([item.image for item in annotated], "Describing", lambda image: describe([image]))
    train, test = split([item for item in annotated if item.image in usable], settings)
    if len(train) < _FEWEST:
        raise UserError(f"{data}: has {len(train)} annotated images to train on; at least {_FEWEST} are needed")
    descriptors = np.concatenate([usable[item.image] for item in train])
    fit = {"siglip": from_siglip, "ridge": by_ridge, "triplet": by_triplets}[settings.method]
    metrics = evaluate(fit(settings, train, descriptors, out), test)
    for kind, untrained in (evaluate(sight, test) if sight else {}).items():
        metrics[kind] |= {f"untrained_{name}": value for name, value in untrained.items() if name != "chance_map"}
    return {"train_images": len(train), "test_images": len(test), **metrics}


def split(annotated: list[Annotated], settings: Settings) -> tuple[list[Annotated], list[Annotated]]:
    if any(item.held_out for item in annotated):
        return [item for item in annotated if not item.held_out], [item for item in annotated if item.held_out]
    shuffled = [annotated[index] for index in np.random.default_rng(settings.seed).permutation(len(annotated))]
    count = round(settings.held_out * len(shuffled))
    return shuffled[count:], shuffled[:count]


def pairs_of(annotated: Sequence[Annotated]) -> tuple[np.ndarray, list[str], list[str]]:
    """For every text: its image's number, its kind, and itself."""
    rows = [(n, kind, text) for n, item in enumerate(annotated) for kind, texts in item.texts.items() for text in texts]
    owners, kinds, texts = zip(*rows, strict=True)
    return np.array(owners), list(kinds), list(texts)


def from_siglip(settings: Settings, train: list[Annotated], images: np.ndarray, out: Path) -> JointEmbedding:
    """The strengths are chosen by cross-validation, for the greatest gain on the kind of text that gains least. SigLIP
    as it is stands among the choices."""
    owners, kinds, texts = pairs_of(train)
    log.info("Encoding %d texts", len(texts))
    vectors, kind_of = Siglip.load(settings.sight).embed_texts(texts), np.array(kinds)

    def precisions(strengths: tuple[float, ...]) -> np.ndarray:
        """For each kind, summed over the folds."""
        sums = dict.fromkeys(kinds, 0.0)
        for held in (owners % _FOLDS == fold for fold in range(_FOLDS)):
            fitted, shown = fit_text_map(images, vectors[~held], owners[~held], *strengths), np.unique(owners[held])
            for kind in set(kind_of[held]):
                asked = held & (kind_of == kind)
                scores = (vectors[asked] @ fitted["text.weight"] + fitted["text.bias"]) @ images[shown].T
                sums[kind] += mean_average_precision(scores, owners[asked, None] == shown)
        return np.array(list(sums.values()))

    untrained = precisions(none := (0.0, 0.0, 0.0))
    choices = [none, *product(_CENTRINGS, _WHITENINGS, _PAIRINGS)]
    strengths = max(choices, key=lambda choice: (precisions(choice) - untrained).min())
    log.info("Centring, whitening and pairing: %s", strengths)
    source = str(Path(settings.sight).resolve()) if Path(settings.sight).is_dir() else settings.sight
    stored = JointSettings(method="siglip", descriptor=source, dimension=images.shape[1])
    return JointEmbedding.create(out / "model", stored, fit_text_map(images, vectors, owners, *strengths))


def by_ridge(settings: Settings, train: list[Annotated], descriptors: np.ndarray, out: Path) -> JointEmbedding:
    owners, kinds, texts = pairs_of(train)
    source = Path(settings.text_encoder)
    encoder = sentences.TextEncoder.load(settings.text_encoder)
    log.info("Encoding %d texts", len(texts))
    weights = np.where(np.array(kinds) == "description", 1, _OTHER_KINDS_WEIGHT)
    sums = np.zeros((len(train), encoder.dimension))
    np.add.at(sums, owners, encoder.encode(texts) * weights[:, None])
    projection = fit_projection(descriptors, sums / np.bincount(owners, weights)[:, None], settings.penalty)
    stored = JointSettings(
        method="ridge",
        descriptor=settings.descriptor,
        dimension=encoder.dimension,
        text_source=str(source.resolve()) if source.is_dir() else settings.text_encoder,
        text_identity=encoder.identity,
    )
    return JointEmbedding.create(out / "model", stored, projection.arrays())


def by_triplets(settings: Settings, train: list[Annotated], descriptors: np.ndarray, out: Path) -> JointEmbedding:
    from plato2.training.triplets import ImageTextPairs, fit_triplets

    owners, _, texts = pairs_of(train)
    if settings.word_vectors:
        words = WordVectors.read(settings.word_vectors, texts, settings.most_words)
    else:
        log.info("No word_vectors file was given: learning FastText vectors from the %d training texts", len(texts))
        words = WordVectors.learn(texts, settings.most_words, settings.seed)
    pairs = ImageTextPairs(descriptors, words.encode(texts), owners)
    arrays = fit_triplets(pairs, settings.dimension, settings.margin, settings.train, out, settings.seed)
    stored = JointSettings(method="triplet", descriptor=settings.descriptor, dimension=settings.dimension)
    return JointEmbedding.create(out / "model", stored, arrays, words)


def evaluate(model: ImageTextModel, test: list[Annotated]) -> dict[str, Any]:
    """mAP for each kind of text, among the held-out images that have one. An image's first is its query."""
    images = model.embed_images([item.image for item in test])
    metrics = {}
    for kind in KINDS:
        if chosen := [index for index, item in enumerate(test) if kind in item.texts]:
            scores = model.embed_texts([test[index].texts[kind][0] for index in chosen]) @ images[chosen].T
            relevant = np.eye(len(chosen), dtype=bool)
            metrics[kind] = {
                "text_to_meme_map": percent(mean_average_precision(scores, relevant)),
                "meme_to_text_map": percent(mean_average_precision(scores.T, relevant)),
                "chance_map": percent(chance_average_precision(relevant)),
            }
    return metrics
