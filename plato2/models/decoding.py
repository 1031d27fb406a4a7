"""Choosing tokens from logits: greedy, beam search and sampling, by Knover's rules. Nothing here loads Paddle."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from plato2.config import Strict, parse


class Decoding(Strict):
    """The `decode` section. docs/responses.md describes each key."""

    beams: int = Field(default=1, ge=1, le=100)
    top_k: PositiveInt | None = None
    top_p: float | None = Field(default=None, gt=0, le=1)
    temperature: float = Field(default=1.0, ge=0.01, le=100)
    seed: NonNegativeInt | None = None
    min_tokens: NonNegativeInt = 1
    max_tokens: PositiveInt = 64
    no_repeat: NonNegativeInt = 0
    score: Literal["mean", "sum"] = "mean"
    latent: NonNegativeInt | None = None

    @property
    def samples(self) -> bool:
        return self.top_k is not None or self.top_p is not None

    @model_validator(mode="after")
    def _one_method(self) -> "Decoding":
        if self.samples and self.beams > 1:
            raise ValueError("top_k and top_p sample, and beams searches; set beams=1, or leave them out")
        return self

    def changed(self, changes: Mapping[str, object]) -> "Decoding":
        """With `changes`, which may be text. Asking for one method sets the other aside."""
        values = self.model_dump()
        if any(changes.get(name) is not None for name in ("top_k", "top_p")):
            values["beams"] = 1
        elif "beams" in changes:
            values |= {"top_k": None, "top_p": None}
        return parse(Decoding, values | dict(changes), "decode")


@dataclass(frozen=True)
class Hypothesis:
    ids: tuple[int, ...] = ()  # with the end token, if it has `ended`
    total: float = 0.0  # log-probability
    score: float = 0.0
    ended: bool = False

    @property
    def words(self) -> tuple[int, ...]:
        return self.ids[:-1] if self.ended else self.ids


# Takes each prompt's unfinished responses, and gives a row of next-token logits for each of those.
Step = Callable[[Sequence[Sequence[tuple[int, ...]]]], np.ndarray]


def search(
    step: Step,
    generators: Sequence[np.random.Generator],
    settings: Decoding,
    end: int,
    banned: Sequence[int],
    is_blank: Callable[[Sequence[int]], bool] = lambda ids: not ids,
) -> list[list[Hypothesis]]:
    """Each prompt's hypotheses, best first. A prompt has its own generator, so its batch does not affect its samples.

    A hypothesis that has ended keeps its score and its claim to a beam, until those in all beams have ended.
    `is_blank` tells whether ids spell nothing but spaces.
    """
    beams = [[Hypothesis()] for _ in generators]
    for _ in range(settings.max_tokens):
        unfinished = [[hypothesis.ids for hypothesis in beam if not hypothesis.ended] for beam in beams]
        if not any(unfinished):
            break
        rows = iter(step(unfinished))
        for beam, generator in zip(beams, generators, strict=True):
            candidates = [hypothesis for hypothesis in beam if hypothesis.ended]
            for parent in (hypothesis for hypothesis in beam if not hypothesis.ended):
                scores = _log_probabilities(next(rows), parent.ids, settings, end, banned)
                tokens = _choose(scores, settings, generator)
                # A reply may open with a token that is a bare space, as XLM-R's Chinese does, but the next must speak.
                if settings.min_tokens and (is_blank(parent.ids) if parent.ids else settings.max_tokens == 1):
                    while mute := [token for token in tokens if token == end or is_blank((*parent.ids, token))]:
                        scores[mute] = -np.inf
                        if scores.max() == -np.inf:
                            break
                        tokens = _choose(scores, settings, generator)
                for token in tokens:
                    ids, total = (*parent.ids, token), parent.total + float(scores[token])
                    score = total / len(ids) if settings.score == "mean" else total
                    candidates.append(Hypothesis(ids, total, score, token == end))
            beam[:] = sorted(candidates, key=lambda hypothesis: -hypothesis.score)[: settings.beams]
    return beams


def _log_probabilities(
    logits: np.ndarray, ids: tuple[int, ...], settings: Decoding, end: int, banned: Sequence[int]
) -> np.ndarray:
    scores = logits / np.float32(settings.temperature)
    scores[[*banned, *_repeating(ids, settings.no_repeat)]] = -np.inf
    ending, scores[end] = scores[end], -np.inf
    if len(ids) >= settings.min_tokens or scores.max() == -np.inf:
        scores[end] = ending
    scores -= scores.max()
    return scores - np.log(np.exp(scores).sum())


def _repeating(ids: tuple[int, ...], size: int) -> list[int]:
    """The tokens that would complete an n-gram of `size` for the second time."""
    if not size:
        return []
    opening = ids[len(ids) - size + 1 :]
    return [ids[last] for last in range(size - 1, len(ids)) if ids[last - size + 1 : last] == opening]


def _choose(scores: np.ndarray, settings: Decoding, generator: np.random.Generator) -> list[int]:
    return [_sample(scores, settings, generator)] if settings.samples else _best(scores, settings.beams)


def _best(scores: np.ndarray, count: int) -> list[int]:
    """The likeliest tokens in order, without those that are ruled out."""
    # The maxima of `count` slices bound the answer from below, which spares sorting the whole vocabulary.
    count = min(count, len(scores))
    floor = scores[: len(scores) // count * count].reshape(count, -1).max(axis=1).min()
    near = np.flatnonzero(scores >= max(floor, np.finfo(np.float32).min))
    return near[np.argsort(-scores[near], kind="stable")[:count]].tolist()


def _sample(scores: np.ndarray, settings: Decoding, generator: np.random.Generator) -> int:
    tokens = _best(scores, settings.top_k or len(scores))
    mass = np.cumsum(np.exp(scores[tokens], dtype=np.float64))
    kept = np.searchsorted(mass, (settings.top_p or 1) * mass[-1])
    return tokens[np.searchsorted(mass, generator.random() * mass[kept])]
