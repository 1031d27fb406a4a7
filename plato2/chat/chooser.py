"""One suggestion from the stickers on offer: what is wanted, how each scores, and whether the best is sent."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import dropwhile, takewhile
from typing import NamedTuple

import numpy as np

from plato2.acts.heads import fitted, load_head
from plato2.acts.names import ACTS
from plato2.acts.stickers import scripts_of
from plato2.arrays import highest, softmax
from plato2.chat import score
from plato2.chat.decide import RateKeeper, is_probably_wrong, standing_of
from plato2.chat.gist import RECENT_TURNS, Gist, GistReader, is_answered, said_lately, spoken_turns
from plato2.chat.learning.learnt import Learnt
from plato2.chat.learning.lessons import Occasion
from plato2.chat.offer import Offer
from plato2.chat.options import Options
from plato2.chat.profiles import Profiles
from plato2.chat.rerank import Reranker
from plato2.chat.score import Call, Signals, signals_at, total
from plato2.chat.tone import Tone, judge_tone
from plato2.dialogue.messages import SENDER
from plato2.dialogue.turn import Turn
from plato2.library import Hit
from plato2.library.chat_view import ChatView
from plato2.text.chinese import close_up
from plato2.text.words import split_words

SHORTLISTED = 400  # stickers, the best by the untrained signals, of which what use has taught is looked up
_SEARCHED = 50  # results of a search for an intent
_SAME_ACT = 0.25  # the intent is as likely as not to mean an act, and the sticker as likely as not to perform it
_SAMPLED = 60  # characters of each message, to tell its script
_OTHER = list(ACTS).index("other")


class Choice(NamedTuple):
    results: list[Hit]
    reason: str | None  # why the first is not to be sent
    serious: bool


class _Question(NamedTuple):
    turns: Sequence[Turn]
    options: Options
    offer: Offer
    learnt: Learnt


class _Pick(NamedTuple):
    results: list[Hit]
    fit: float  # the log odds that the first fits, whatever people's taste in stickers
    usage: float | None = None  # by a ranker, the share of turns that call for a sticker less


@lru_cache(4096)  # as each call brings the earlier messages again
def _scripts_in(text: str) -> frozenset[int]:
    return frozenset(scripts_of(text))


class Chooser:
    def __init__(self, view: ChatView, rates: RateKeeper) -> None:
        self.view, self._rates = view, rates
        self.reader = GistReader(view.encode)
        self._profiles = Profiles(view)

    def choose(
        self, turns: Sequence[Turn], options: Options, offer: Offer, learnt: Learnt, reranker: Reranker | None
    ) -> Choice:
        tone, question = judge_tone(self.reader, turns), _Question(turns, options, offer, learnt)
        if not offer.allowed.any():
            return Choice([], offer.why_empty(options), tone.serious)
        if options.intent:
            results = self._for_intent(options.intent, question)
            reason = None if results[0].match else "no meme matches the intent"
        elif (request := self._request(turns)) is not None:
            results = self._for_intent(request, question) if request else []
            results = results if results and results[0].match else self._for_turn(question, reranker).results
            reason = None if options.send_rate else "the send rate is 0"
        else:
            pick = self._for_turn(question, reranker)
            heeded = Tone(business=tone.business) if options.allow_serious else tone
            results, reason = pick.results, self._reason_not_to_send(pick, heeded, question)
        if tone.serious and not options.allow_serious:
            reason = "the conversation is serious"
        return Choice(results, reason, tone.serious)

    def _request(self, turns: Sequence[Turn]) -> str | None:
        """The subject, or "", if someone has just asked for a sticker and has not had it."""
        waiting = takewhile(lambda turn: not (turn.meme and turn.speaker == SENDER), turns[:-3:-1])
        if not (asker := next((turn for turn in waiting if turn.speaker != SENDER), None)) or not asker.text.strip():
            return None
        [gist] = self.reader.read([asker.text])
        if gist.cues.request <= 0:
            return None
        words, is_asking = split_words(gist.text), fitted("tone")["request_words"].__contains__
        return close_up(" ".join([*dropwhile(is_asking, [*dropwhile(is_asking, words)][::-1])][::-1]))

    def _for_turn(self, question: _Question, reranker: Reranker | None) -> _Pick:
        turns, allowed, top_k = question.turns, question.offer.allowed, question.options.top_k
        spoken = spoken_turns(turns)[:2]
        said = self.reader.read([turn.text for turn in spoken])
        answered = [is_answered(turn, turns) for turn in spoken]
        call = Call.of(score.called_for(said, answered, spoken[0].speaker == spoken[-1].speaker))
        known = reranker.known_rows(allowed) if reranker else np.zeros(0, np.int64)
        rows, signals = self._score(question, call, said, known)
        fits = total({name: values for name, values in signals.items() if name not in score.TASTE})
        if reranker:
            ranked, usage = reranker.rerank(turns, rows, signals, fits, allowed, question.learnt.uses, top_k)
            return _Pick(list(ranked.values()), float(fits[next(iter(ranked))]), usage)
        best = np.lexsort((rows, -total(signals)))[:top_k]
        return _Pick(self._hits(rows, signals, best), float(fits[best[0]]))

    def _for_intent(self, intent: str, question: _Question) -> list[Hit]:
        """Those that perform its act or that a search finds for it come first, and count as matches."""
        [gist] = said = self.reader.read([intent])
        logits = load_head("stickers").logits([gist.text], None if gist.point is None else gist.point[None])
        [meant] = softmax(logits[:, : len(ACTS)])
        found = self.view.matches(intent, question.offer.allowed, _SEARCHED)
        rows, signals = self._score(question, Call.of_intent(meant), said, list(found))
        signals["intent"] = score.FOUND_BY_SEARCH * np.array([found.get(row, 0) for row in rows.tolist()])
        meant[_OTHER] = 0
        same_act = self._profiles.first(len(question.offer.allowed)).vectors[rows, : len(ACTS)] @ meant >= _SAME_ACT
        rated = signals.get("feedback", np.zeros(len(rows)))
        matches = (same_act | np.isin(rows, list(found)) | (rated > score.ENDORSED)) & (rated > -score.ENDORSED)
        best = np.lexsort((rows, -total(signals), ~matches))[: question.options.top_k]
        return [
            replace(hit, match=bool(matches[at])) for hit, at in zip(self._hits(rows, signals, best), best, strict=True)
        ]

    def _score(
        self, question: _Question, call: Call, said: list[Gist], also: Sequence[int] | np.ndarray
    ) -> tuple[np.ndarray, Signals]:
        """The rows that may win, `also` among them, and their signals."""
        turns, options, offer, learnt = question
        # An intent is a program's words, and tells the chat's language only if nothing else does.
        written = [turn.text[:_SAMPLED] for turn in turns[-RECENT_TURNS:] if turn.text.strip()] or [options.intent]
        scripts, count = frozenset().union(*map(_scripts_in, written)), len(offer.allowed)
        cosines = self.view.closeness(score.topic_of(said[0]), count)
        signals = score.untrained_signals(call, said, scripts, self._profiles.first(count), cosines)
        best = highest(np.where(offer.allowed, total(signals), -np.inf), max(options.top_k, SHORTLISTED))
        rows = np.union1d(best, also).astype(np.int64)
        if learnt.is_empty:
            return rows, {name: values[rows] for name, values in signals.items()}
        occasion = Occasion.of_intent(said[0]) if call.kind == "intent" else Occasion.of(said, turns)
        rows = np.union1d(rows, learnt.candidates(occasion, offer.allowed)).astype(np.int64)
        signals = {name: values[rows] for name, values in signals.items()}
        return rows, signals | learnt.signals(occasion, rows, signals, offer.in_scope)

    def _hits(self, rows: np.ndarray, signals: Signals, places: np.ndarray) -> list[Hit]:
        parts = [signals_at(signals, place) for place in places.tolist()]
        entries = self.view.entries(rows[places])
        return [Hit(entry, sum(own.values()), signals=own) for entry, own in zip(entries, parts, strict=True)]

    def _reason_not_to_send(self, pick: _Pick, tone: Tone, question: _Question) -> str | None:
        turns, options, offer, _ = question
        if not options.send_rate:
            return "the send rate is 0"
        held = None
        if tone.businesslike:
            held = "the conversation is businesslike"
        elif tone.nearly_serious:
            held = "the conversation may be serious"
        elif is_probably_wrong(pick.fit):
            held = "no meme fits"
        if options.send_rate == 1:
            return held
        by_ranker = pick.usage is not None
        standing = standing_of(pick.fit, int(offer.allowed.sum())) if pick.usage is None else pick.usage
        scope, turn = (options.collection, options.tag, by_ranker), (len(turns), *said_lately(turns))
        if self._rates.passes(None if held else standing, options.send_rate, options.chat, scope, turn, tone.serious):
            return None
        return held or ("this turn does not call for a meme" if by_ranker else "no meme stands out enough")
