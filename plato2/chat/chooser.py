"""Retrieving and scoring the memes of one library, with what is worth keeping between suggestions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plato2.chat.decide import log_odds, standing_of_fit
from plato2.chat.gist import GistReader
from plato2.chat.learnt import Learnt, Occasion
from plato2.chat.profiles import Profiles
from plato2.chat.recording import Recorder
from plato2.chat.rerank import Reranker
from plato2.chat.retrieve import BY_MEANING, candidates, said_lately
from plato2.chat.score import APPEAL, FIT, signals_at, total, untrained_signals
from plato2.dialogue.turn import Turn
from plato2.library import Hit
from plato2.library.search.searcher import Searcher
from plato2.library.store import Store
from plato2.library.store.feedback_queries import FeedbackTables

_ENDORSED = 5.0  # of the feedback signal: a caller has said that the meme suits this very turn


class Choice(NamedTuple):
    results: list[Hit]
    standing: float  # the log odds that another turn calls for a meme less
    by_ranker: bool  # the standing is the ranker's


class Chooser:
    """It holds while the library keeps its models and its file."""

    def __init__(self, store: Store, searcher: Searcher) -> None:
        self.store, self.searcher = store, searcher
        self.reader = GistReader(searcher.models.meanings)
        self._encoder = searcher.models.chosen.text_encoder.identity
        self.recorder = Recorder(store, self.reader, self._encoder)
        self._profiles = Profiles(store, searcher, self.reader)

    def for_intent(self, intent: str, allowed: np.ndarray, top_k: int) -> list[Hit]:
        """A search of the allowed memes, with the real matches first."""
        hidden = np.where(allowed, 0, -np.inf).astype(np.float32)
        ranking = self.searcher.rank(next(self.searcher.text_queries([intent])), top_k, hidden)
        found = zip(self.store.entries(ranking.rows), ranking.scores.tolist(), ranking.matches.tolist(), strict=True)
        return [Hit(entry, score, match, {"intent": score}) for entry, score, match in found]

    def for_turn(
        self, turns: Sequence[Turn], in_scope: np.ndarray, allowed: np.ndarray, top_k: int, reranker: Reranker | None
    ) -> Choice:
        said = self.reader.read(said_lately(turns))
        learnt = Learnt(FeedbackTables(self.store), self._encoder, len(allowed))
        occasion = Occasion.of(said, turns)

        count = max(top_k, reranker.read if reranker else BY_MEANING)
        rows = candidates(self.store, self.searcher, said[0], allowed, count)
        if reranker:
            rows = np.union1d(rows, reranker.known_rows(allowed))
        if not learnt.is_empty:
            rows = np.union1d(rows, learnt.candidates(occasion, allowed))

        signals = untrained_signals(said, self._profiles.of(rows))
        if not learnt.is_empty:
            signals |= learnt.signals(occasion, rows, total(signals, APPEAL), in_scope)
            signals["opposite"] *= signals["feedback"] < _ENDORSED
        scores = total(signals)
        best = np.lexsort((rows, -scores))[:top_k]
        fit = float(total(signals, (*FIT, "feedback"))[best[0]])
        standing = standing_of_fit(fit, int(allowed.sum()), said[0].text, self.reader.is_default)
        if reranker:
            results, usage = reranker.rerank(turns, rows, signals, allowed, top_k)
            return Choice(results, standing if usage is None else log_odds(usage), usage is not None)
        found = zip(self.store.entries(rows[best]), best.tolist(), strict=True)
        results = [Hit(entry, float(scores[place]), signals=signals_at(signals, place)) for entry, place in found]
        return Choice(results, standing, False)
