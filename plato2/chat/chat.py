"""A conversation's next move: the reply, whether a meme goes with it, which one, and its emotion."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from typing_extensions import Unpack

from plato2.chat.chats import Chats
from plato2.chat.chooser import Chooser
from plato2.chat.decide import RateKeeper
from plato2.chat.gist import said_lately
from plato2.chat.learning.recording import Rated, Recorder
from plato2.chat.offer import Offer
from plato2.chat.options import Options, SuggestOptions, checked_chat, checked_intent, checked_rate
from plato2.chat.rerank import Reranker
from plato2.dialogue.messages import SENDER, is_user
from plato2.dialogue.turn import Turn, as_batch
from plato2.errors import UserError
from plato2.library import Entry, Hit, Library, UnknownEntry
from plato2.memes.meme import Meme

if TYPE_CHECKING:
    from plato2.emotion import EmotionClassifier
    from plato2.ranker import MemeRanker
    from plato2.responder import Responder

SEND_RATE = 0.3
SHORTLIST = 400

_UNTEACHABLE = (
    "the conversation is serious",
    "the conversation may be serious",
    "the conversation is businesslike",
    "the send rate is 0",
)


@dataclass(frozen=True)
class Response:
    send: bool
    reason: str | None  # why not
    results: list[Hit]  # best first, even when none is to be sent
    emotion: str | None = None
    reply: str | None = None
    serious: bool = False  # the talk seemed to be of grief, danger or distress
    teachable: bool = False  # a rating could change what is sent on this turn

    @property
    def meme(self) -> Entry | None:
        """The one to send, if any."""
        return self.results[0].meme if self.send else None


class Chat:
    """Each call brings the turns so far, and may name the `chat` that they are from. Threads may share one."""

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
        self.send_rate, self._shortlist = checked_rate(send_rate), shortlist
        self.chats = Chats(library, self._recorder)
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
        chat.chats.expire()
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
    def respond(self, turns: Sequence[Turn], **options: Unpack[SuggestOptions]) -> Response: ...

    @overload
    def respond(self, turns: Sequence[Sequence[Turn]], **options: Unpack[SuggestOptions]) -> list[Response]: ...

    def respond(self, turns: Any, **options: Unpack[SuggestOptions]) -> Response | list[Response]:
        """The responder's reply, and a meme to go with it. Without a responder, the same as `suggest`."""
        if not self.responder or _intent_alone(turns, options):
            return self.suggest(turns, **options)
        batch, single = as_batch(turns)
        responses = [
            replace(self._suggest(_with_reply(before, reply), options), reply=reply)
            for before, reply in zip(batch, self.responder.reply(batch), strict=True)
        ]
        return responses[0] if single else responses

    @overload
    def suggest(self, turns: Sequence[Turn], **options: Unpack[SuggestOptions]) -> Response: ...

    @overload
    def suggest(self, turns: Sequence[Sequence[Turn]], **options: Unpack[SuggestOptions]) -> list[Response]: ...

    def suggest(self, turns: Any, **options: Unpack[SuggestOptions]) -> Response | list[Response]:
        """A meme to go with the last turn. Never one of `exclude` or of the recent turns, nor a near-duplicate."""
        if _intent_alone(turns, options):
            return self._suggest([], options)
        batch, single = as_batch(turns)
        responses = [self._suggest(conversation, options) for conversation in batch]
        return responses[0] if single else responses

    def read_ahead(self, texts: Sequence[str]) -> None:
        """Encode these messages in one batch, which is quicker than each in the suggestion that will need it."""
        self._current()[0].reader.read(texts)

    def feedback(
        self,
        turns: Sequence[Turn],
        meme: Meme | str,
        rating: int = 1,
        *,
        chat: str | int | None = None,
        intent: str | None = None,
    ) -> None:
        """Record that a meme of the library, or its id, suited the last turn or the intent (1), or did not (-1).

        It takes the place of an opposite rating for the same turns, and 0 withdraws the last. What a `chat` teaches
        applies there alone. With none it is the owner's, and applies everywhere.
        """
        if isinstance(rating, bool) or rating not in (1, 0, -1):
            raise UserError(f"the rating is {rating}; give 1 if the meme suited the turn, -1 if not, or 0 to withdraw")
        if not (intent := checked_intent(intent)) and not as_batch(turns)[1]:
            raise UserError('feedback is about one conversation, such as [Turn("A", "hello")]')
        recorder, view, id = self._recorder(), self.library.chat_view(), checked_chat(chat)
        entry = self.library.get(meme.id if isinstance(meme, Meme) else str(meme))
        if id and not entry.approved and entry.chat != id:
            raise UnknownEntry(f'this chat has no meme "{entry.id}"')
        rated = Rated.by_caller(turns, intent, view.row(entry.id), int(rating))
        if not said_lately(rated.turns):
            raise UserError("the conversation has no text; give the message that the meme went with, or answered")
        recorder.rate(rated, id)

    def _recorder(self) -> Recorder:
        chooser, _ = self._current()
        return Recorder(chooser.view, chooser.reader)

    def _current(self) -> tuple[Chooser, Reranker | None]:
        view = self.library.chat_view()
        with self._lock:
            if not self._chooser or self._chooser.view.searcher is not view.searcher:
                self._chooser, self._reranker = Chooser(view, self._rates), None
            if self.ranker is not (self._reranker and self._reranker.ranker):
                self._reranker = Reranker(view, self.ranker, self._shortlist) if self.ranker else None
            return self._chooser, self._reranker

    def _suggest(self, turns: Sequence[Turn], asked: SuggestOptions) -> Response:
        settings = self.chats.settings(asked.get("chat"))
        options = Options.of(asked, settings, self.send_rate)
        if settings.off:
            return Response(False, "the chat is switched off", [])
        if not (options.intent or said_lately(turns)):
            return Response(False, "the conversation has no text", [])
        options = replace(options, exclude=options.exclude + self.chats.just_sent(options.chat))
        chooser, reranker = self._current()
        offer = Offer.of(chooser.view, turns, options)
        learnt = Recorder(chooser.view, chooser.reader).learnt(options.chat, len(offer.allowed))
        choice = chooser.choose(turns, options, offer, learnt, reranker)
        results, reason = choice.results, choice.reason
        if options.chat:
            self.chats.note(options.chat, turns, options.intent, None if reason else results[0].meme)
        emotion = None
        if self.emotion and turns and results:
            last = turns[-1] if reason else replace(turns[-1], meme=results[0].meme)
            emotion = self.emotion.classify([*turns[:-1], last], top_k=1)[0].name
        teachable = bool(results) and reason not in _UNTEACHABLE
        return Response(reason is None, reason, results, emotion, serious=choice.serious, teachable=teachable)


def _intent_alone(turns: Any, options: SuggestOptions) -> bool:
    return len(turns) == 0 and bool(options.get("intent"))


def _with_reply(turns: Sequence[Turn], reply: str) -> list[Turn]:
    """The reply is the sender's. Between two speakers of no known role, it continues the part of the earlier one."""
    speakers, last = {turn.speaker for turn in turns}, turns[-1].speaker
    if len(speakers) == 2 and SENDER not in speakers and not any(map(is_user, speakers)):
        turns = [turn if turn.speaker == last else replace(turn, speaker=SENDER) for turn in turns]
    return [*turns, Turn(SENDER, reply)]
