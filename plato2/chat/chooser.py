"""Scoring the memes on offer, and deciding whether to send the best."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plato2.chat.decide import RateKeeper, log_odds, standing_of_fit, with_tact
from plato2.chat.gist import Gist, GistReader, said_lately
from plato2.chat.learning.learnt import Learnt
from plato2.chat.learning.lessons import Occasion
from plato2.chat.offer import Offer, highest
from plato2.chat.options import Options
from plato2.chat.profiles import Profiles, terms_of
from plato2.chat.rerank import Reranker
from plato2.chat.score import APPEAL, FIT, signals_at, total, untrained_signals
from plato2.chat.tone import Tone, judge_tone
from plato2.dialogue.turn import Turn
from plato2.library import Hit
from plato2.library.chat_view import ChatView

_SERIOUS = "the conversation is serious"
_ENDORSED = 5.0  # of the feedback signal: a caller has said that the meme suits this very turn
_ALL = 500  # of so few memes, each is scored
BY_MEANING = 120  # and a third as many by their pictures
_TERMS, _RARE = 12, 2000  # a turn's terms that are looked up, and the most entries that a telling one is in
_TERM_BONUS = 0.1  # as a cosine


class Choice(NamedTuple):
    results: list[Hit]
    reason: str | None  # why the first is not to be sent
    serious: bool


class Chooser:
    def __init__(self, view: ChatView, rates: RateKeeper) -> None:
        self.view, self._rates = view, rates
        self.reader = GistReader(view.encode)
        self._profiles = Profiles(view, self.reader)

    def choose(
        self, turns: Sequence[Turn], options: Options, offer: Offer, learnt: Learnt, reranker: Reranker | None
    ) -> Choice:
        tone = judge_tone(self.reader, turns)
        if not offer.allowed.any():
            return Choice([], offer.why_empty(options), tone.serious)
        heeded = tone._replace(serious=False, nearly_serious=0) if options.allow_serious else tone
        if options.intent:
            found = self.view.search(options.intent, offer.allowed, options.top_k).values()
            results = [Hit(hit.meme, hit.score, hit.match, {"intent": hit.score}) for hit in found]
            reason = _SERIOUS if heeded.serious else None if results[0].match else "no meme matches the intent"
            return Choice(results, reason, tone.serious)

        said = self.reader.read(said_lately(turns))
        occasion, allowed, top_k = Occasion.of(said, turns), offer.allowed, options.top_k
        rows = candidates(self.view, said[0], allowed, max(top_k, reranker.read if reranker else BY_MEANING))
        if reranker:
            rows = np.union1d(rows, reranker.known_rows(allowed))
        if not learnt.is_empty:
            rows = np.union1d(rows, learnt.candidates(occasion, allowed))

        signals = untrained_signals(said, self._profiles.of(rows))
        if not learnt.is_empty:
            signals |= learnt.signals(occasion, rows, total(signals, APPEAL), offer.in_scope)
            signals["opposite"] *= signals["feedback"] < _ENDORSED
        scores, usage = total(signals), None
        best = np.lexsort((rows, -scores))[:top_k]
        fit = float(total(signals, (*FIT, "feedback"))[best[0]])
        standing = standing_of_fit(fit, int(allowed.sum()), said[0].text, self.reader.is_default)
        if reranker:
            results, usage = reranker.rerank(turns, rows, signals, allowed, top_k)
        else:
            entries = zip(self.view.entries(rows[best]), best.tolist(), strict=True)
            results = [Hit(entry, float(scores[place]), signals=signals_at(signals, place)) for entry, place in entries]
        standing = standing if usage is None else log_odds(usage)
        return Choice(
            results, self._reason(results[0], standing, usage is not None, heeded, turns, options), tone.serious
        )

    def _reason(
        self, best: Hit, standing: float, by_ranker: bool, tone: Tone, turns: Sequence[Turn], options: Options
    ) -> str | None:
        if (rate := options.send_rate) in (0, 1):
            return None if rate else "the send rate is 0"
        held = None
        if tone.serious:
            held = _SERIOUS
        elif tone.businesslike:
            held = "the conversation is businesslike"
        elif "opposite" in best.signals:
            held = "no meme suits the mood"
        standing = -math.inf if held else with_tact(standing, tone)
        scope, turn = (options.chat, options.collection, options.tag, by_ranker), (len(turns), *said_lately(turns))
        if self._rates.passes(standing, rate, scope, turn, tone.serious):
            return None
        return held or ("this turn does not call for a meme" if by_ranker else "no meme stands out enough")


def candidates(view: ChatView, turn: Gist, allowed: np.ndarray, count: int) -> np.ndarray:
    """The rows to score: all that are allowed or, of many, `count` or more that are near the turn."""
    rows = np.flatnonzero(allowed)
    if len(rows) <= max(_ALL, count):
        return rows
    nearness = view.closeness(turn.vector, len(allowed))
    for term in sorted(terms_of(turn.text), key=lambda term: (-len(term), term))[:_TERMS]:
        if len(having := view.rows_with_terms([term], _RARE)) < _RARE:
            nearness[having[having < len(allowed)]] += _TERM_BONUS
    found = highest(nearness, rows, count)
    return np.union1d(found, highest(view.searcher.reaction_scores(turn.vector, len(allowed)), rows, count // 3))
