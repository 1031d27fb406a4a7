"""What the owner or one chat has taught, as sums that each rating adds to. Reading them takes no longer as they grow.

For each meme there are the times that it suited, did not suit and was on offer; the sum of the occasions on which it
was rated; and the last turns that a caller said it suited and did not suit.
"""

import hashlib
import zlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from plato2.chat.gist import RECENT_TURNS, Gist
from plato2.chat.profiles import terms_of
from plato2.dialogue.turn import Turn
from plato2.library import word_matching
from plato2.library.chat_view import ChatView
from plato2.library.store.feedback_queries import Event

VERY_NEAR = 0.95  # the cosine above which two turns say the same

# Chosen on MOD's training split. Stored sums hold them, so they cannot change without encoding those again.
_WORDS, _PREVIOUS_TURN, _EARLIER_MEMES = 1.3, 0.6, 0.85  # their weight in an occasion, beside the last turn's vector
_HASHED = 1024
_RATED_STEP, _LOGGED_STEP = 0.7, 0.03  # how far a rating, and a use in a log, move the weight for those very words
_FEW = 32  # ratings of a meme in a chat; three digits are enough for a sum of so few, and most have only one or two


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

    @classmethod
    def of_intent(cls, intent: Gist) -> "Occasion":
        """Asking for "thanks" is not the same turn as being told "thanks"."""
        occasion = cls.of([intent], [])
        return occasion._replace(term=f"intent {occasion.term}")


def _hashed(names: Iterable[str]) -> np.ndarray:
    vector = np.zeros(_HASHED, np.float32)
    for code in (zlib.crc32(name.encode(errors="replace")) for name in names):
        vector[code % _HASHED] += 1 if code >> 31 else -1
    return vector / max(float(np.linalg.norm(vector)), 1)


def parts(sums: np.ndarray) -> list[np.ndarray]:
    """Views of one meme's sums, or of several: net rating and events; occasions; last suited; last unsuited."""
    width = (sums.shape[-1] - 2 - _HASHED) // 4  # of a sentence vector
    return np.split(sums, np.cumsum([2, 2 * width + _HASHED, width]), axis=-1)


def joined(sums: np.ndarray, later: np.ndarray) -> np.ndarray:
    """Two sums as one. The last turns are those of `later`, where it has any."""
    total = sums + later
    for last, own in zip(parts(total)[2:], parts(later)[2:], strict=True):
        if own.any():
            last[:] = own
    return total


class Lessons:
    """One scope's, as they are now. Changes belong inside a transaction that ends with `save`."""

    def __init__(self, view: ChatView, scope: str, rows: int) -> None:
        """The counts are for `rows` rows or more."""
        self.tables, self._encoder = view.feedback.lessons(scope), view.encoder_identity
        totals, nothing = self.tables.totals(), np.zeros(0, np.float32)
        self.is_empty = totals is None
        self._encoded_by, counts, occasions = totals or (self._encoder, nothing, nothing)
        self.occasions: np.ndarray = occasions  # their number, then their sum
        self.counts = np.zeros((max(rows, len(counts) // 3), 3), np.float32)
        self.counts[: len(counts) // 3] = counts.reshape(-1, 3)
        self._suited, self._unsuited, self._offered = self.counts.T
        self._changed: dict[int, np.ndarray] = {}

    @property
    def is_outdated(self) -> bool:
        """The sums of occasions are another encoder's, and mean nothing to this one."""
        return self._encoded_by != self._encoder

    def count(self, event: Event, occasion: Occasion) -> None:
        (self._suited if event.rating > 0 else self._unsuited)[event.row] += 1
        self._move_term_weight(event)
        self.add_occasion(event, occasion)

    def offer(self, rows: np.ndarray, times: int) -> None:
        self._offered[rows] += times

    def add_occasion(self, event: Event, occasion: Occasion) -> None:
        counts, sums, suited, unsuited = parts(self._sums(event.row, occasion))
        counts += (event.rating, 1)
        sums += event.rating * occasion.features
        if not event.logged:
            own, other = (suited, unsuited) if event.rating > 0 else (unsuited, suited)
            own[:] = occasion.turn
            other *= other @ occasion.turn < VERY_NEAR  # the caller has changed their mind
        self._add_occasions(np.concatenate([[1.0], occasion.features]))

    def withdraw(self, event: Event, occasion: Occasion) -> None:
        """Undo `count` and `offer`, for an event that has been deleted."""
        (self._suited if event.rating > 0 else self._unsuited)[event.row] -= 1
        np.maximum(self._offered - (event.rating > 0), 0, out=self._offered)
        self._weigh_again(event.term, event.row)
        counts, sums, suited, unsuited = parts(self._sums(event.row, occasion))
        counts -= (event.rating, 1)
        sums -= event.rating * occasion.features
        own = suited if event.rating > 0 else unsuited
        own *= own @ occasion.turn < VERY_NEAR
        self._add_occasions(-np.concatenate([[1.0], occasion.features]))

    def adopt(self, other: "Lessons") -> None:
        """Take over all that `other` has learnt, which is then left with nothing. Neither may be outdated."""
        self._offered += other._offered
        self._add_occasions(other.occasions)
        for row in np.flatnonzero(other._suited + other._unsuited).tolist():
            self.inherit(other, row, row)
        other.tables.delete()

    def inherit(self, other: "Lessons", row: int, heir: int) -> None:
        """Move what `other`, which may be this one, has learnt of a meme to the row `heir`."""
        self.counts[heir, :2] += other.counts[row, :2]
        self._offered[heir] = max(self._offered[heir], other._offered[row])
        other.counts[row, :2] = 0
        for term in other.tables.hand_over(row, self.tables.scope, heir):
            self._weigh_again(term, heir)
        if (theirs := other.tables.sums([row]).get(row)) is not None:
            own = self._changed.get(heir, self.tables.sums([heir]).get(heir))
            self._changed[heir] = theirs.copy() if own is None else joined(theirs, own)
            other.tables.delete_sums(row)

    def forget_occasions(self) -> None:
        self.tables.delete_sums()
        self.occasions, self._encoded_by = np.zeros(0), self._encoder

    def save(self) -> None:
        if not (self._suited.any() or self._unsuited.any()):
            self.tables.delete()
            return
        for row, sums in self._changed.items():
            if (events := sums[1]) > 0:
                self.tables.put_sums(row, sums, packed=bool(self.tables.scope and events < _FEW))
            else:
                self.tables.delete_sums(row)
        self.tables.put_totals(self._encoded_by, self.counts, self.occasions)

    def _sums(self, row: int, occasion: Occasion) -> np.ndarray:
        if row not in self._changed:
            nothing = np.zeros(2 + len(occasion.features) + 2 * len(occasion.turn), np.float32)
            self._changed[row] = self.tables.sums([row]).get(row, nothing).copy()
        return self._changed[row]

    def _add_occasions(self, occasions: np.ndarray) -> None:
        if occasions.size:
            self.occasions = occasions + (self.occasions if self.occasions.size else 0)

    def _move_term_weight(self, event: Event) -> None:
        self.tables.move_term_weight(event.term, event.row, event.rating, _LOGGED_STEP if event.logged else _RATED_STEP)

    def _weigh_again(self, term: str, row: int) -> None:
        for event in self.tables.reset_term_weight(term, row):
            self._move_term_weight(event)
