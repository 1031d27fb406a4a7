"""A conversation's next move: the reply, whether a meme goes with it, which one, and its emotion."""

import math
import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from typing_extensions import Unpack

from plato2.chat.chooser import Choice, Chooser
from plato2.chat.decide import RateKeeper, with_tact
from plato2.chat.gist import MAX_CHARACTERS
from plato2.chat.options import SuggestOptions
from plato2.chat.recording import Rated, Rating, history
from plato2.chat.rerank import Reranker
from plato2.chat.retrieve import memes_in_scope, said_lately, without_repeats
from plato2.chat.tone import Tone, judge_tone
from plato2.dialogue.turn import Turn, as_batch
from plato2.errors import UserError, check_top_k
from plato2.library import Entry, Hit, Library
from plato2.library.entry import storable
from plato2.memes.meme import Meme

if TYPE_CHECKING:
    from plato2.emotion import EmotionClassifier
    from plato2.ranker import MemeRanker
    from plato2.responder import Responder

SEND_RATE = 0.3
SHORTLIST = 400
RECORDED_TURNS = 8  # of the conversation that comes with feedback

_SERIOUS = "the conversation is serious"


@dataclass(frozen=True)
class Response:
    send: bool
    reason: str | None  # why not
    results: list[Hit]  # best first, even when none is to be sent
    emotion: str | None = None
    reply: str | None = None
    serious: bool = False  # the talk seemed to be of grief, danger or distress

    @property
    def meme(self) -> Entry | None:
        """The one to send, if any."""
        return self.results[0].meme if self.send else None


class Chat:
    """It remembers no conversation: each call brings the turns so far. Threads may share one."""

    def __init__(
        self,
        library: Library,
        ranker: "MemeRanker | None" = None,
        responder: "Responder | None" = None,
        emotion: "EmotionClassifier | None" = None,
        *,
        send_rate: float = SEND_RATE,
        shortlist: int = SHORTLIST,
    ) -> None:
        """`send_rate` is the share of turns that get a meme. The ranker chooses among `shortlist` memes at most."""
        if shortlist < 1:
            raise UserError(f"the shortlist is {shortlist}, and must be at least 1")
        self.library, self.ranker, self.responder, self.emotion = library, ranker, responder, emotion
        self.send_rate, self._shortlist = _checked(send_rate), shortlist
        self._rates = RateKeeper()
        self._lock = threading.Lock()
        self._chooser: Chooser | None = None
        self._reranker: Reranker | None = None

    @classmethod
    def load(
        cls,
        library: str | Path | Library,
        ranker: str | Path | None = None,
        responder: str | Path | None = None,
        emotion: str | Path | None = None,
        *,
        send_rate: float = SEND_RATE,
        shortlist: int = SHORTLIST,
    ) -> "Chat":
        """From a library and model folders."""
        opened = library if isinstance(library, Library) else Library.load(library)
        chat = cls(opened, send_rate=send_rate, shortlist=shortlist)
        if ranker:
            from plato2.ranker import MemeRanker

            chat.ranker = MemeRanker.load(ranker)
        if responder:
            from plato2.responder import Responder

            chat.responder = Responder.load(responder)
        if emotion:
            from plato2.emotion import EmotionClassifier

            chat.emotion = EmotionClassifier.load(emotion)
        return chat

    @overload
    def respond(self, turns: Sequence[Turn], **wishes: Unpack[SuggestOptions]) -> Response: ...

    @overload
    def respond(self, turns: Sequence[Sequence[Turn]], **wishes: Unpack[SuggestOptions]) -> list[Response]: ...

    def respond(self, turns: Any, **wishes: Unpack[SuggestOptions]) -> Response | list[Response]:
        """The responder's reply, and a meme to go with it. Without a responder, the same as `suggest`."""
        if not self.responder or _intent_alone(turns, wishes):
            return self.suggest(turns, **wishes)
        batch, single = as_batch(turns)
        responses = [
            replace(self._suggest([*before, Turn(_next_speaker(before), reply)], **wishes), reply=reply)
            for before, reply in zip(batch, self.responder.reply(batch), strict=True)
        ]
        return responses[0] if single else responses

    @overload
    def suggest(self, turns: Sequence[Turn], **wishes: Unpack[SuggestOptions]) -> Response: ...

    @overload
    def suggest(self, turns: Sequence[Sequence[Turn]], **wishes: Unpack[SuggestOptions]) -> list[Response]: ...

    def suggest(self, turns: Any, **wishes: Unpack[SuggestOptions]) -> Response | list[Response]:
        """A meme to go with the last turn. Never one of `exclude` or of the recent turns, nor a near-duplicate."""
        if _intent_alone(turns, wishes):
            return self._suggest([], **wishes)
        batch, single = as_batch(turns)
        responses = [self._suggest(conversation, **wishes) for conversation in batch]
        return responses[0] if single else responses

    def feedback(self, turns: Sequence[Turn], meme: Meme | str, rating: int = 1) -> None:
        """Record that a meme of the library, or its id, suited the last turn (1) or did not (-1)."""
        if isinstance(rating, bool) or rating not in (1, -1):
            raise UserError(f"the rating is {rating}; give 1 if the meme suited the turn, or -1 if it did not")
        if not as_batch(turns)[1]:
            raise UserError('feedback is about one conversation, such as [Turn("A", "hello")]')
        row = self.library._store.row(meme.id if isinstance(meme, Meme) else str(meme))
        recent = history(turns, len(turns) - 1)[-RECORDED_TURNS:]
        if not said_lately(recent):
            raise UserError("the conversation has no text; give the message that the meme went with, or answered")
        self._current()[0].recorder.record([Rated(recent, [Rating(len(recent) - 1, row, int(rating))])])

    def _current(self) -> tuple[Chooser, Reranker | None]:
        store, searcher = self.library._store, self.library._current()
        with self._lock:
            if not self._chooser or self._chooser.searcher is not searcher:
                self._chooser, self._reranker = Chooser(store, searcher), None
            if self.ranker is not (self._reranker and self._reranker.ranker):
                self._reranker = Reranker(store, self.ranker, self._shortlist) if self.ranker else None
            return self._chooser, self._reranker

    def _suggest(
        self,
        turns: Sequence[Turn],
        top_k: int = 5,
        collection: str | None = None,
        exclude: Collection[str] = (),
        send_rate: float | None = None,
        intent: str | None = None,
        tag: str | None = None,
        allow_serious: bool = False,
    ) -> Response:
        rate = self.send_rate if send_rate is None else _checked(send_rate)
        check_top_k(top_k)
        intent = storable((intent or "")[:MAX_CHARACTERS]).strip()
        if not (intent or said_lately(turns)):
            return Response(False, "the conversation has no text", [])
        chooser, reranker = self._current()
        tone = judge_tone(chooser.reader, turns)
        in_scope = memes_in_scope(chooser.searcher, collection, tag)
        excluded = [exclude] if isinstance(exclude, str) else exclude
        allowed = without_repeats(chooser.store, chooser.searcher, in_scope, turns, excluded)
        if not allowed.any():
            return Response(False, _why_none(bool(in_scope.any()), collection, tag), [], serious=tone.serious)

        heeded = tone._replace(serious=False, nearly_serious=0) if allow_serious else tone
        if intent:
            results = chooser.for_intent(intent, allowed, top_k)
            reason = _SERIOUS if heeded.serious else None if results[0].match else "no meme matches the intent"
        else:
            choice = chooser.for_turn(turns, in_scope, allowed, top_k, reranker)
            results, reason = choice.results, self._reason_not_to_send(choice, heeded, turns, rate, (collection, tag))
        emotion = None
        if self.emotion and turns:
            last = turns[-1] if reason else replace(turns[-1], meme=results[0].meme)
            emotion = self.emotion.classify([*turns[:-1], last], top_k=1)[0].name
        return Response(reason is None, reason, results, emotion, serious=tone.serious)

    def _reason_not_to_send(
        self, choice: Choice, tone: Tone, turns: Sequence[Turn], rate: float, scope: tuple[str | None, str | None]
    ) -> str | None:
        if rate in (0, 1):
            return None if rate else "the send rate is 0"
        held = None
        if tone.serious:
            held = _SERIOUS
        elif tone.businesslike:
            held = "the conversation is businesslike"
        elif "opposite" in choice.results[0].signals:
            held = "no meme suits the mood"
        standing = -math.inf if held else with_tact(choice.standing, tone)
        turn = (len(turns), *said_lately(turns))
        if self._rates.passes(standing, rate, (*scope, choice.by_ranker), turn, tone.serious):
            return None
        return held or ("this turn does not call for a meme" if choice.by_ranker else "no meme stands out enough")


def _intent_alone(turns: Any, wishes: SuggestOptions) -> bool:
    return len(turns) == 0 and bool(wishes.get("intent"))


def _why_none(any_in_scope: bool, collection: str | None, tag: str | None) -> str:
    if any_in_scope:
        return "every meme was sent recently or is excluded"
    return "no meme has that tag" if tag else f"the {'collection' if collection else 'library'} has no memes"


def _next_speaker(turns: Sequence[Turn]) -> str:
    last = turns[-1].speaker
    return next((turn.speaker for turn in reversed(turns) if turn.speaker != last), f"not {last}")


def _checked(send_rate: float) -> float:
    if not 0 <= send_rate <= 1:
        raise UserError(f"the send rate is {send_rate}; give a share from 0 to 1, such as 0.3")
    return send_rate
