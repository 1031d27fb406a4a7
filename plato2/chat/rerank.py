"""Letting a trained ranker put the candidates in order, and say whether the turn calls for a meme."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from plato2.chat.offer import among_allowed
from plato2.chat.profiles import terms_of
from plato2.chat.score import Signals, signals_at, total
from plato2.dialogue.turn import Turn
from plato2.library import Entry, Hit
from plato2.library.chat_view import ChatView

if TYPE_CHECKING:
    from plato2.ranker import MemeRanker

_ADDED = {"opposite": 1.0, "feedback": 1.0, "popularity": 0.5, "context": 0.5}  # the ranker has its own of the last two
_NAMESAKES = 20  # entries with a meme's words, among which an older ranker's meme is looked for


class Reranker:
    def __init__(self, view: ChatView, ranker: "MemeRanker", shortlist: int) -> None:
        from plato2.ranker.suggesting import READ, Suggester

        self.ranker, self._view, self._shortlist, self.read = ranker, view, shortlist, min(READ, shortlist)
        self._suggester = Suggester(ranker)
        self._known = lru_cache(1)(self._find_known)
        self._entries: tuple[int, dict[int, Entry]] = (-1, {})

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
        self, turns: Sequence[Turn], rows: np.ndarray, signals: Signals, allowed: np.ndarray, top_k: int
    ) -> tuple[list[Hit], float | None]:
        """The results, and the share of turns that call for a meme less than this one."""
        known, size = self.known_rows(allowed), max(top_k, self._shortlist)
        fit = total(signals)
        favoured = np.isin(rows, known[: max(size // 2, size - self.read)])
        kept = np.lexsort((rows, -fit, ~favoured))[:size]
        places = kept[np.argsort(-fit[kept], kind="stable")]
        entries = self._entries_at(rows[places])
        place_of = dict(zip((entry.id for entry in entries), places.tolist(), strict=True))
        new_memes = int(allowed.sum()) - len(known)
        ranked, usage = self._suggester.suggest(turns, entries, max(top_k, self.read), new_memes, self.read)
        parts = {place_of[one.meme.id]: dict(one.signals) or {"ranker": one.score} for one in ranked}
        if "feedback" in signals:  # a meme that a caller chose for this turn competes even if the ranker passed it over
            for place in np.flatnonzero(signals["feedback"] > 1).tolist():
                parts.setdefault(place, {"ranker": ranked[-1].score})
        added = {name: weight * signals[name] for name, weight in _ADDED.items() if name in signals}
        for place, own in parts.items():
            own |= signals_at(added, place)
        best = sorted(parts, key=lambda place: -sum(parts[place].values()))[:top_k]
        found = zip(self._view.entries(rows[best]), best, strict=True)
        return [Hit(entry, sum(parts[place].values()), signals=parts[place]) for entry, place in found], usage

    def _entries_at(self, rows: np.ndarray) -> list[Entry]:
        revision, entries = self._entries
        if revision != self._view.revision or len(entries) > 10 * self._shortlist:
            self._entries = revision, entries = self._view.revision, {}
        new = [row for row in rows.tolist() if row not in entries]
        entries.update(zip(new, self._view.entries(new, media=False), strict=True))
        return [entries[row] for row in rows.tolist()]
