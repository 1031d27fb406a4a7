"""Whether a turn wants a meme: the usage head's logit, as a share of the turns that want one less."""

import hashlib
import math
from collections import OrderedDict, deque
from collections.abc import Sequence
from dataclasses import replace
from threading import Lock

import numpy as np

from plato2.config import Strict
from plato2.dialogue.turn import Turn

DEPTHS = 3  # first turns, second turns and later ones, to which the network gives different logits
_RECENT_TURNS = 300  # at each depth
_SCALE_COUNTS_AS = 4  # recent turns
_REMEMBERED_ANSWERS = 4096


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


class UsageMeter:
    """A turn's place among the recent turns of its depth. That is spread evenly from 0 to 1 whatever people talk about,
    where a scale from training holds only for talk like the training's. Threads may share one."""

    def __init__(self, scale: UsageScale | DepthScale | None) -> None:
        """`scale` stands in until there are turns to compare with. One that depends on the length cannot."""
        self._scale = scale if isinstance(scale, DepthScale) else None
        self._recent: list[deque[float]] = [deque(maxlen=_RECENT_TURNS) for _ in range(DEPTHS)]
        self._answers: OrderedDict[float, float] = OrderedDict()  # so that asking again changes nothing
        self._lock = Lock()

    def share(self, turns: Sequence[Turn], logit: float) -> float:
        lot = _lot(turns)
        with self._lock:
            if lot not in self._answers:
                recent = self._recent[depth_of(turns)]
                guess, weight = (self._scale.share(turns, logit), _SCALE_COUNTS_AS) if self._scale else (lot, 1)
                below = sum(other < logit for other in recent) + lot * recent.count(logit)
                self._answers[lot] = (below + weight * guess) / (len(recent) + weight)
                recent.append(logit)
                if len(self._answers) > _REMEMBERED_ANSWERS:
                    self._answers.popitem(last=False)
            return self._answers[lot]


def _lot(turns: Sequence[Turn]) -> float:
    """A number from 0 to 1 that looks random and is fixed by what was said. It settles ties."""
    digest = hashlib.sha256(ascii([turn.text for turn in turns]).encode()).digest()
    return int.from_bytes(digest[:6], "big") / 256**6
