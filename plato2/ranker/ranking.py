"""From the network's output and the other signals to memes in order, all of them or a shortlist."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from plato2.dialogue.turn import Turn
from plato2.memes.catalogue import id_key
from plato2.memes.meme import Meme
from plato2.ranker.features import SIGNALS, Features, parts_of
from plato2.ranker.scorer import Scorer

_NEW_SHARE = 0.25  # of a shortlist, kept for new memes, of which the cheap signals know little
_NETWORK, _NEW = SIGNALS.index("network"), SIGNALS.index("new")
_id_key = lru_cache(1 << 16)(id_key)


@dataclass(frozen=True)
class Ranked:
    meme: Meme
    score: float
    signals: Mapping[str, float] = field(default_factory=dict, compare=False)  # each one's part of the score


def best_first(memes: Sequence[Meme], scores: Sequence[float]) -> list[int]:
    """Indices. Of equal scores, the lower id comes first."""
    return sorted(range(len(memes)), key=lambda index: (-scores[index], _id_key(memes[index].id)))


def explained(
    memes: Sequence[Meme], signals: np.ndarray, weights: Mapping[str, float], top_k: int | None
) -> list[Ranked]:
    parts = parts_of(signals, weights)
    scores = parts.sum(axis=1).tolist()
    used = {name: column for column, name in enumerate(SIGNALS) if weights.get(name)}
    rows = best_first(memes, scores)[:top_k]
    return [
        Ranked(memes[row], scores[row], dict(zip(used, own, strict=True)))
        for row, own in zip(rows, parts[rows][:, list(used.values())].tolist(), strict=True)
    ]


def rank_all(
    scorer: Scorer,
    features: Features,
    weights: Mapping[str, float],
    asked: Sequence[tuple[Sequence[Turn], Sequence[Meme]]],
    top_k: int | None,
) -> list[list[Ranked]]:
    read = [features.as_trained(turns, memes) for turns, memes in asked]
    outputs = scorer.read(read, alone="context_affinity" in weights)
    return [
        explained(memes, features.signals(*question, output), weights, top_k)
        for (_, memes), question, output in zip(asked, read, outputs, strict=True)
    ]


def rank_shortlist(
    scorer: Scorer,
    features: Features,
    weights: Mapping[str, float],
    turns: Sequence[Turn],
    memes: Sequence[Meme],
    size: int,
    ordered: bool = False,
) -> tuple[list[Ranked], float]:
    """The `size` memes that the cheap signals favour, in the whole ranker's order, and the usage head's logit.

    If `memes` are `ordered` by their fit, the first of the new ones get the room that is kept for them.
    """
    turns, read = features.as_trained(turns, memes)
    encoded = scorer.encode(turns)
    signals = features.signals(turns, read, encoded.output._replace(logits=np.zeros(len(memes))))
    # A ranker with no signal that follows the conversation has nothing to choose by, so its network reads every meme.
    rows = _shortlist(signals, weights, size if "context_affinity" in weights else len(memes), ordered)
    signals[rows, _NETWORK] = scorer.read_memes(encoded, [read[row] for row in rows]).logits
    return explained([memes[row] for row in rows], signals[rows], weights, size), encoded.output.usage


def _shortlist(signals: np.ndarray, weights: Mapping[str, float], size: int, ordered: bool) -> np.ndarray:
    order = np.argsort(-parts_of(signals, weights).sum(axis=1), kind="stable")
    is_new = signals[order, _NEW] > 0
    known, new = order[~is_new], np.sort(order[is_new]) if ordered else order[is_new]
    new = new[: max(round(size * _NEW_SHARE), size - len(known))]
    return np.concatenate([known[: size - len(new)], new])
