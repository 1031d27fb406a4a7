"""Letting a trained ranker put the candidates in order, and say whether the turn calls for a meme."""

import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from cachetools import LRUCache

from plato2.acts.heads import fitted
from plato2.chat.offer import among_allowed
from plato2.chat.profiles import terms_of
from plato2.chat.score import ENDORSED, Signals, signals_at, total
from plato2.dialogue.turn import Turn
from plato2.library import Entry, Hit
from plato2.library.chat_view import ChatView

if TYPE_CHECKING:
    from plato2.ranker import MemeRanker

# A ranker and a library both learn these two from use. Each is one signal, a mean weighted by their numbers of uses.
_FROM_USE = {"prior": "popularity", "new": "popularity", "context_affinity": "context", "cooccurrence": "context"}
_NAMESAKES = 20  # entries with a meme's words, among which an older ranker's meme is looked for


class Reranker:
    def __init__(self, view: ChatView, ranker: "MemeRanker", shortlist: int) -> None:
        from plato2.ranker.suggesting import READ, Suggester

        self.ranker, self._view, self._shortlist, self.read = ranker, view, shortlist, min(READ, shortlist)
        self._suggester = Suggester(ranker)
        self._known = lru_cache(1)(self._find_known)
        self._entries: LRUCache[tuple[int, int], Entry] = LRUCache(10 * shortlist)
        self._lock = threading.Lock()

    def known_rows(self, allowed: np.ndarray) -> np.ndarray:
        """The entries that the ranker was trained with, its favourites first. A search would pass many over."""
        return among_allowed(self._known(self._view.size), allowed)[: self._shortlist]

    def _find_known(self, size: int) -> np.ndarray:
        if digests := self._suggester.digests:
            rows = self._view.rows_with_content(digests)
            order = {digest: place for place, digest in enumerate(digests)}
            places = [order[entry.digest] for entry in self._view.entries(rows, media=False)]
            return np.asarray(rows, np.int64)[np.argsort(places, kind="stable")]
        found: dict[int, None] = {}
        for meme in self._suggester.favourites[: self._shortlist]:
            if terms := sorted(terms_of(meme.title or meme.text)):
                rows = self._view.rows_with_terms(terms, _NAMESAKES)
                entries = zip(rows.tolist(), self._view.entries(rows, media=False), strict=True)
                found |= {row: None for row, entry in entries if self._suggester.knows(entry)}
        return np.array(list(found), np.int64)

    def rerank(
        self,
        turns: Sequence[Turn],
        rows: np.ndarray,
        signals: Signals,
        fits: np.ndarray,
        allowed: np.ndarray,
        uses: float,
        top_k: int,
    ) -> tuple[dict[int, Hit], float | None]:
        """The results by their places in `rows`, and the share of turns that call for a meme less than this one.

        `uses` are those that the library has learnt from.
        """
        known, size = self.known_rows(allowed), max(top_k, self._shortlist)
        scores = total(signals)
        favoured = np.isin(rows, known[: max(size // 2, size - self.read)])
        kept = np.lexsort((rows, -scores, ~favoured))[:size]
        places = kept[np.argsort(-scores[kept], kind="stable")]
        entries = self._entries_at(rows[places])
        place_of = dict(zip((entry.id for entry in entries), places.tolist(), strict=True))
        new_memes = int(allowed.sum()) - len(known)
        ranked, usage = self._suggester.suggest(turns, entries, max(top_k, self.read), new_memes, self.read)

        share = uses / (uses + self._suggester.uses or 1)
        parts = {place_of[one.meme.id]: _in_the_chats_terms(one.signals, 1 - share) for one in ranked}
        added = {name: share * signals[name] for name in set(_FROM_USE.values()) if name in signals}
        if "feedback" in signals:  # a meme that a caller chose for this turn competes even if the ranker passed it over
            added["feedback"] = signals["feedback"]
            for place in np.flatnonzero(signals["feedback"] > ENDORSED).tolist():
                parts.setdefault(place, Counter({"network": ranked[-1].score}))
        added["acts"] = np.minimum(fits - fitted("decision")["least"], 0)  # one that is probably wrong gives way
        for place, own in parts.items():
            own.update(signals_at(added, place))
        best = sorted(parts, key=lambda place: -sum(parts[place].values()))[:top_k]
        found = zip(self._view.entries(rows[best]), best, strict=True)
        return {
            place: Hit(entry, sum(parts[place].values()), signals=dict(parts[place])) for entry, place in found
        }, usage

    def _entries_at(self, rows: np.ndarray) -> list[Entry]:
        revision = self._view.revision
        with self._lock:
            found = {row: entry for row in rows.tolist() if (entry := self._entries.get((revision, row)))}
            new = [row for row in rows.tolist() if row not in found]
            for row, entry in zip(new, self._view.entries(new, media=False), strict=True):
                found[row] = self._entries[revision, row] = entry
        return [found[row] for row in rows.tolist()]


def _in_the_chats_terms(signals: Mapping[str, float], share: float) -> Counter[str]:
    """A ranker's signals. Those that it has from use get the chat's names, and the `share` that its uses deserve."""
    renamed: Counter[str] = Counter()
    for name, value in signals.items():
        renamed.update({_FROM_USE[name]: share * value} if name in _FROM_USE else {name: value})
    return renamed
