"""Whether a turn wants a meme: the usage head's logit, as a share of the turns that want one less."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from plato2.config import Strict
from plato2.dialogue.turn import Turn

DEPTHS = 3  # first turns, second turns and later ones, to which the network gives different logits


def depth_of(turns: Sequence[Turn]) -> int:
    return min(len(turns), DEPTHS) - 1


def usage_features(turns: Sequence[Turn], logit: float, longest: int | None = None) -> list[float]:
    """People open with a meme more often than they go on with one, and seldom send two running."""
    turns = turns[-longest:] if longest else turns
    sent = [False, False, *(turn.meme is not None for turn in turns[:-1])]
    return [logit, math.log(len(turns)), sent[-1], sent[-2], sum(sent) / len(sent)]


def without_memes(turns: Sequence[Turn]) -> list[Turn]:
    return [replace(turn, meme=None) for turn in turns]


class UsageScale(Strict):
    """The logit, weighed with the rhythm of the conversation."""

    weights: list[float]  # of the features
    percentiles: list[float]  # of their weighted sum, over turns that the network was not trained on
    longest: int | None = None  # only so many turns count, as few in training came later

    def share(self, turns: Sequence[Turn], logit: float) -> float:
        """The share of turns that want a meme less than the last of these."""
        return _share(np.dot(usage_features(turns, logit, self.longest), self.weights), self.percentiles)


class DepthScale(Strict):
    """The logit alone, among turns of the same depth, so that a conversation's length does not move the shares."""

    by_depth: list[list[float]]  # percentiles

    def share(self, turns: Sequence[Turn], logit: float) -> float:
        return _share(logit, self.by_depth[depth_of(turns)])


def _share(value: float, percentiles: Sequence[float]) -> float:
    return float(np.interp(value, percentiles, np.linspace(0, 1, len(percentiles))))
