"""What a library has learnt from use, as sums that each event adds to. Reading them takes no longer as events grow.

For each meme there are the times that it suited, did not suit and was on offer; the sum of the occasions on which it
was rated; and the last turns that a caller said it suited and did not suit.
"""

import hashlib
import zlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from plato2.chat.gist import RECENT_TURNS, Gist
from plato2.chat.offer import among_allowed, highest
from plato2.chat.profiles import terms_of
from plato2.chat.score import RULED_OUT, Signals
from plato2.dialogue.turn import Turn
from plato2.library import word_matching
from plato2.library.store.feedback_queries import FeedbackTables

# Chosen on MOD's training split.
_POPULARITY, _CONTEXT = 0.65, 26.0
_ASSUMED_USES = 1.5  # a meme starts as if it had been used so often, at the rate below
_NEW_RATE = 1.6  # times the mean rate of use
_MORE_APPEAL, _HALFWAY = 1.4, 50  # a library in use trusts a meme's appeal more; half of that after so many uses
_MEME_SHRINKAGE, _MEAN_SHRINKAGE = 15, 10  # events
_WORDS, _PREVIOUS_TURN, _EARLIER_MEMES = 1.3, 0.6, 0.85  # their weight in an occasion, beside the last turn's vector
_HASHED = 1024

_SAME_TURN = -1.5 * RULED_OUT  # a caller's word on this very turn outweighs everything
_RATED_STEP, _LOGGED_STEP = 0.7, 0.03  # how far one event moves that signal
_SUITED_NEAR, _UNSUITED_NEAR, _NEAR, _VERY_NEAR = 2.5, -4.0, 0.65, 0.95  # two weights, and two cosines
_FAVOURITES, _LATELY_RATED, _SAME_TURN_MEMES = 100, 40, 50


class Occasion(NamedTuple):
    """The state of a conversation in which a meme may be sent."""

    term: str  # the same for the same words
    turn: np.ndarray
    features: np.ndarray

    @classmethod
    def of(cls, said: Sequence[Gist], turns: Sequence[Turn]) -> "Occasion":
        """`said` are the last two things said, the later first."""
        last = said[0]
        previous = said[1].vector if len(said) > 1 else np.zeros_like(last.vector)
        earlier = {f"meme {turn.meme.id}" for turn in turns[-RECENT_TURNS:-1] if turn.meme}
        hashed = _WORDS * _hashed(terms_of(last.text)) + _EARLIER_MEMES * _hashed(earlier)
        term = hashlib.sha256((word_matching.words_of(last.text) or last.text).encode()).hexdigest()[:16]
        return cls(term, last.vector, np.concatenate([last.vector, _PREVIOUS_TURN * previous, hashed]))


def _hashed(names: Iterable[str]) -> np.ndarray:
    vector = np.zeros(_HASHED, np.float32)
    for code in (zlib.crc32(name.encode(errors="replace")) for name in names):
        vector[code % _HASHED] += 1 if code >> 31 else -1
    return vector / max(float(np.linalg.norm(vector)), 1)


def _parts(sums: np.ndarray, occasion: Occasion) -> list[np.ndarray]:
    """Views of one meme's sums, or of several: net rating and events; occasions; last suited; last unsuited."""
    return np.split(sums, np.cumsum([2, len(occasion.features), len(occasion.turn)]), axis=-1)


def _width(occasion: Occasion) -> int:
    return 2 + len(occasion.features) + 2 * len(occasion.turn)


class Learnt:
    """The sums as they are now. `encoder` is the identity of the library's sentence encoder."""

    def __init__(self, tables: FeedbackTables, encoder: str, rows: int) -> None:
        self._tables, self._encoder = tables, encoder
        totals = tables.totals()
        self.is_empty = not totals
        self.is_outdated = not self.is_empty and totals["encoder"].decode() != encoder
        stored = np.frombuffer(totals.get("counts", b""), "<f4").reshape(-1, 3)
        self._counts = np.pad(stored, ((0, max(rows - len(stored), 0)), (0, 0)))
        self._suited, self._unsuited, self._offered = self._counts.T
        self._occasions = np.frombuffer(totals.get("occasions", b""), "<f4")  # their number, then their sum
        self._changed: dict[int, np.ndarray] = {}

    # Reading

    def candidates(self, occasion: Occasion, allowed: np.ndarray) -> np.ndarray:
        """The rows that use speaks for, which a search may not find."""
        used = among_allowed(np.flatnonzero(self._suited), allowed)
        same_turn = np.array(list(self._tables.term_weights(occasion.term, _SAME_TURN_MEMES)), np.int64)
        rated = among_allowed(np.concatenate([same_turn, self._tables.lately_rated(_LATELY_RATED)]), allowed)
        return np.union1d(highest(self._suited, used, _FAVOURITES), rated)

    def signals(self, occasion: Occasion, rows: np.ndarray, appeal: np.ndarray, in_scope: np.ndarray) -> Signals:
        """`appeal` is what was expected of each meme before any use, which use gradually replaces."""
        # One that came late has been on offer seldom, and so stays near its start; one that is never chosen sinks.
        scope = np.flatnonzero(in_scope)
        uses = self._suited[scope].sum() + 1
        share = uses / (self._offered[scope].max() + 1)  # of all uses
        expected = self._offered[rows] * _NEW_RATE * share / len(scope) + self._unsuited[rows] / 2
        more_appeal = appeal * _MORE_APPEAL * (uses - 1) / (uses + _HALFWAY)
        gain = (_ASSUMED_USES + self._suited[rows] * np.exp(-appeal - more_appeal)) / (_ASSUMED_USES + expected)
        same_turn = self._tables.term_weights(occasion.term, _SAME_TURN_MEMES)
        signals = {
            "popularity": _POPULARITY * np.log(gain) + more_appeal,
            "context": np.zeros(len(rows)),
            "feedback": _SAME_TURN * np.array([same_turn.get(row, 0.0) for row in rows.tolist()]),
        }
        if not self.is_outdated and (stored := self._tables.sums(rows)):
            places = [place for place, row in enumerate(rows.tolist()) if row in stored]
            counts, sums, suited, unsuited = _parts(np.array([stored[row] for row in rows[places].tolist()]), occasion)
            mean = self._occasions[1:] / (self._occasions[0] + _MEAN_SHRINKAGE)
            unusual = occasion.features - mean
            likeness = (sums @ unusual - counts[:, 0] * (mean @ unusual)) / (counts[:, 1] + _MEME_SHRINKAGE)
            signals["context"][places] = _CONTEXT * likeness
            for weight, turns in ((_SUITED_NEAR, suited), (_UNSUITED_NEAR, unsuited)):
                signals["feedback"][places] += weight * np.interp(turns @ occasion.turn, [_NEAR, _VERY_NEAR], [0, 1])
        return signals

    # Writing, inside a transaction that ends with `save`

    def count(self, occasion: Occasion, row: int, rating: int, logged: bool) -> None:
        """`logged` is a use found in a log, which says less of this very turn than a caller's rating does."""
        (self._suited if rating > 0 else self._unsuited)[row] += 1
        self._tables.move_term_weight(occasion.term, row, rating, _LOGGED_STEP if logged else _RATED_STEP)
        self.add_occasion(occasion, row, rating, logged)

    def offer(self, rows: np.ndarray, times: int) -> None:
        self._offered[rows] += times

    def add_occasion(self, occasion: Occasion, row: int, rating: int, logged: bool) -> None:
        if row not in self._changed:
            self._changed[row] = self._tables.sums([row]).get(row, np.zeros(_width(occasion), np.float32)).copy()
        counts, sums, suited, unsuited = _parts(self._changed[row], occasion)
        counts += (rating, 1)
        sums += rating * occasion.features
        if not logged:
            own, other = (suited, unsuited) if rating > 0 else (unsuited, suited)
            own[:] = occasion.turn
            other *= other @ occasion.turn < _VERY_NEAR  # the caller has changed their mind
        self._occasions = np.append(1, occasion.features) + (self._occasions if self._occasions.size else 0)

    def forget_occasions(self) -> None:
        """Another encoder's vectors mean nothing to this one."""
        self._tables.delete_sums()
        self._occasions, self.is_outdated = np.zeros(0), False

    def save(self) -> None:
        for row, sums in self._changed.items():
            self._tables.put_sums(row, sums)
        self._tables.put_total("encoder", self._encoder.encode())
        self._tables.put_total("counts", self._counts.astype("<f4").tobytes())
        self._tables.put_total("occasions", self._occasions.astype("<f4").tobytes())
