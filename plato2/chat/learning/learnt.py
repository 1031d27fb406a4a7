"""What use says of each candidate: the lessons of the owner and of one chat, taken together."""

from collections.abc import Sequence

import numpy as np

from plato2.acts.heads import sigmoid
from plato2.arrays import highest
from plato2.chat.learning.lessons import VERY_NEAR, Lessons, Occasion, parts
from plato2.chat.offer import among_allowed
from plato2.chat.score import ENDORSED, Signals, total

# Chosen on MOD's training split.
_POPULARITY, _CONTEXT = 1.15, 34.0
_ASSUMED_USES = 1.5  # a meme starts as if it had been used so often, at the rate below
_NEW_RATE = 2.6  # times the mean rate of use: the most that costs the known memes nothing
_MEME_SHRINKAGE, _MEAN_SHRINKAGE = 15, 10  # events

_FEW_USES = 6  # in all, at which popularity counts half. One rating must not make a favourite for other messages
_SAME_TURN = 3 * ENDORSED  # a caller's word on this very turn outweighs everything
_SUITED_NEAR, _UNSUITED_NEAR, _NEAR = 5.0, -4.0, 0.65  # two weights, and the cosine from which turns are alike
_FAVOURITES, _LATELY_RATED, _SAME_TURN_MEMES = 100, 40, 50


class Learnt:
    def __init__(self, lessons: Sequence[Lessons], rows: int) -> None:
        self._lessons = [one for one in lessons if not one.is_empty]
        self.is_empty = not self._lessons
        counts = sum((one.counts[:rows] for one in self._lessons), np.zeros((rows, 3), np.float32))
        self._suited, self._unsuited, self._offered = counts.T
        self.uses = float(self._suited.sum())

    def candidates(self, occasion: Occasion, allowed: np.ndarray) -> np.ndarray:
        """The rows that use speaks for, which a search may not find."""
        used = among_allowed(np.flatnonzero(self._suited), allowed)
        same_turn = np.array(list(self._same_turn(occasion)), np.int64)
        rated = np.concatenate([same_turn, *(one.tables.lately_rated(_LATELY_RATED) for one in self._lessons)])
        return np.union1d(used[highest(self._suited[used], _FAVOURITES)], among_allowed(rated, allowed))

    def signals(self, occasion: Occasion, rows: np.ndarray, untrained: Signals, in_scope: np.ndarray) -> Signals:
        """A rating for a like turn counts only as far as this one has no plain match of its own."""
        unsure = float(sigmoid(-total(untrained).max()))
        same_turn = self._same_turn(occasion)
        context, suited_near, unsuited_near = self._likeness(occasion, rows)
        feedback = _SAME_TURN * np.array([same_turn.get(row, 0.0) for row in rows.tolist()])
        for weight, cosines in ((_SUITED_NEAR * unsure, suited_near), (_UNSUITED_NEAR, unsuited_near)):
            feedback += weight * np.interp(cosines, [_NEAR, VERY_NEAR], [0, 1])
        popularity = self._popularity(rows, untrained["caption"], in_scope)
        return {"popularity": popularity, "context": _CONTEXT * context, "feedback": feedback}

    def _same_turn(self, occasion: Occasion) -> dict[int, float]:
        """By row, from -1 to 1: what was said of the meme for these very words."""
        weights: dict[int, float] = {}
        for one in self._lessons:
            for row, weight in one.tables.term_weights(occasion.term, _SAME_TURN_MEMES).items():
                weights[row] = min(max(weights.get(row, 0) + weight, -1), 1)
        return weights

    def _popularity(self, rows: np.ndarray, appeal: np.ndarray, in_scope: np.ndarray) -> np.ndarray:
        """One that came late has been on offer seldom, and so stays near its start; one that is never chosen sinks.

        `appeal` is what was expected of each meme before any use, which use gradually replaces.
        """
        scope = np.flatnonzero(in_scope)
        uses = self._suited[scope].sum() + 1
        share = uses / (self._offered[scope].max() + 1)  # of all uses
        expected = self._offered[rows] * _NEW_RATE * share / len(scope) + self._unsuited[rows] / 2
        gain = (_ASSUMED_USES + self._suited[rows] * np.exp(-appeal)) / (_ASSUMED_USES + expected)
        return _POPULARITY * np.log(gain) * uses**2 / (uses**2 + _FEW_USES**2)

    def _likeness(self, occasion: Occasion, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of this occasion to those on which each meme was rated, and to the last that it did and did not suit."""
        likeness, events, suited_near, unsuited_near = np.zeros((4, len(rows)))
        if current := [one for one in self._lessons if not one.is_outdated and one.occasions.size]:
            occasions = np.sum([one.occasions for one in current], axis=0)
            mean = occasions[1:] / (occasions[0] + _MEAN_SHRINKAGE)
            # What is unusual about an occasion shows only once there are others to tell what is usual.
            unusual = (occasion.features - mean) * occasions[0] / (occasions[0] + _MEAN_SHRINKAGE)
        for one in current:
            if stored := one.tables.sums(rows[one.counts[rows, :2].any(axis=1)]):
                places = [place for place, row in enumerate(rows.tolist()) if row in stored]
                counts, sums, suited, unsuited = parts(np.array([stored[row] for row in rows[places].tolist()]))
                likeness[places] += sums @ unusual - counts[:, 0] * (mean @ unusual)
                events[places] += counts[:, 1]
                for near, turns in ((suited_near, suited), (unsuited_near, unsuited)):
                    near[places] = np.maximum(near[places], turns @ occasion.turn)
        return likeness / (events + _MEME_SHRINKAGE), suited_near, unsuited_near
