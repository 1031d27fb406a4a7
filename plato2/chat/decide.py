"""The last step of a suggestion: whether to send the best sticker, so that the asked share of turns get one."""

import math
import threading
from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np
from cachetools import LRUCache

from plato2.acts.heads import fitted, sigmoid

_LARGE = 1000  # stickers; the best score was fitted up to so many, and hardly grows beyond
_RECENT = 200  # turns with which one is compared
_PRIOR_TURNS = 8  # a turn's own standing counts as so many comparisons
_CATCHING_UP = 12  # turns over which a sticker too many or too few is made up for
_MOST_OWED, _MOST_OWED_FOR_SERIOUS = 3.0, 0.5  # stickers; a long stretch without any must not end in a flood
_KEPT_CHATS, _KEPT_SCOPES, _KEPT_ANSWERS = 20_000, 16, 16


def standing_of(score: float, stickers: int) -> float:
    """The share of ordinary turns whose best sticker among so many scores less."""
    usual = fitted("decision")
    median = usual["median"] + usual["per_size"] * math.log(min(stickers, _LARGE))
    return float(sigmoid(np.array((score - median) / usual["spread"])))


def is_probably_wrong(score: float) -> bool:
    return score < fitted("decision")["least"]


@dataclass
class _Pace:
    recent: deque[float] = field(default_factory=lambda: deque(maxlen=_RECENT))
    owed: float = 0.0
    answers: LRUCache[int, bool] = field(default_factory=lambda: LRUCache(_KEPT_ANSWERS))

    def passes(self, standing: float | None, rate: float, serious: bool) -> bool:
        if serious:
            self.owed = max(self.owed, min(self.owed + rate, _MOST_OWED_FOR_SERIOUS))
            return False
        own = standing or 0.0
        below = sum((other < own) + (other == own) / 2 for other in self.recent)
        place = (below + _PRIOR_TURNS * own) / (len(self.recent) + _PRIOR_TURNS)
        passed = standing is not None and 1 - place < rate + self.owed / _CATCHING_UP
        self.owed = min(max(self.owed + rate - passed, -_CATCHING_UP), _MOST_OWED)
        self.recent.append(own)
        return passed


class RateKeeper:
    """A turn gets a sticker if it stands among the best of the recent ones, as many as the rate allows.

    The standing may be the score's or a ranker's. Each chat has its own record, which lives in memory alone.
    """

    def __init__(self) -> None:
        self._chats: LRUCache[str, LRUCache[Hashable, _Pace]] = LRUCache(_KEPT_CHATS)
        self._lock = threading.Lock()

    def passes(
        self, standing: float | None, rate: float, chat: str, scope: Hashable, turn: Hashable, serious: bool = False
    ) -> bool:
        """`standing` is from 0 to 1, or None for a turn that can get no sticker, which others then make up for.

        Each `scope` and rate within a chat is kept apart. A `turn` that is asked about again gets the same answer.
        """
        with self._lock:
            pace = self._chats.setdefault(chat, LRUCache(_KEPT_SCOPES)).setdefault((scope, rate), _Pace())
            if (question := hash((standing, turn, serious))) not in pace.answers:
                pace.answers[question] = pace.passes(standing, rate, serious)
            return pace.answers[question]
