"""Turns as token ids, for training and inference alike."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from pydantic import Field

from plato2.config import Strict
from plato2.dialogue.turn import Turn
from plato2.errors import UserError
from plato2.memes.meme import Meme
from plato2.storage.own_code import BUILT_IN, OwnCode
from plato2.text.architecture import Architecture
from plato2.text.packing import Tokens
from plato2.text.tokenizer import Tokenizer


class Lengths(Strict):
    """In tokens."""

    dialogue: int = Field(default=128, ge=8)  # the last turn's text, and as many whole turns before it as fit
    meme: int = Field(default=32, ge=2)

    def check(self, architecture: Architecture, extra: int = 0) -> None:
        if (needed := self.dialogue + self.meme + extra) > architecture.positions:
            raise UserError(
                f"lengths.dialogue and lengths.meme need {needed} positions, "
                f"and the backbone has {architecture.positions}; lower them"
            )


class Dialogue(NamedTuple):
    tokens: Tokens
    response: int  # the index at which the last turn starts
    turns: Sequence[Turn] = ()  # that it was made from, for the loss of a user's recipe


def meme_words(meme: Meme) -> str:
    """Title and text, without saying anything twice."""
    title, text = " ".join(meme.title.split()), " ".join(meme.text.split())
    return text if title.casefold() in text.casefold() else f"{title} {text}".strip()


class Layout:
    """PLATO-2's input: `BOS turn EOS … turn EOS` of type 0, then `BOS response EOS` of type 1."""

    def __init__(self, tokenizer: Tokenizer, architecture: Architecture, code: OwnCode = BUILT_IN) -> None:
        self.tokenizer, self.special, self.architecture = tokenizer, tokenizer.special, architecture
        self.code = code
        self.turn_text: Callable[[Turn], str] = code.text_of("turn_text", lambda turn: turn.text)
        self.meme_text: Callable[[Meme], str] = code.text_of("meme_text", meme_words)
        self._response_type = min(1, architecture.types - 1)
        # A turn is in the context of all the later ones, and a meme in every ranking.
        self.ids: Callable[[str], tuple[int, ...]] = lru_cache(1 << 16)(lambda text: tuple(tokenizer.encode([text])[0]))

    def context(self, turns: Sequence[Turn], speaker: str, budget: int, ids: Callable[[Turn], Sequence[int]]) -> Tokens:
        """BOS and the newest whole turns that fit in `budget` tokens. `speaker` has role 0, and anyone else role 1."""
        kept: list[tuple[list[int], int]] = []
        room = budget - 1
        for turn in reversed(turns):
            if not (own := ids(turn)):
                continue
            if (room := room - len(own) - 1) < 0:
                break
            kept.append(([*own, self.special.eos], int(turn.speaker != speaker)))
        tokens = Tokens.of([self.special.bos])
        for own, role in reversed(kept):
            tokens += Tokens.of(own, start=len(tokens), role=role)
        return tokens

    def dialogue(self, turns: Sequence[Turn], lengths: Lengths, earlier: Callable[[Turn], Sequence[int]]) -> Dialogue:
        """The context, as `earlier` spells its turns, and the text of the last turn, which is cut but never dropped."""
        if not turns:
            raise UserError("a conversation needs at least one turn")
        *before, last = turns
        text = self.turn_text(replace(last, meme=None, emotion=None))  # these are the answers
        response = [self.special.bos, *self.ids(text)[: lengths.dialogue - 3], self.special.eos]
        context = self.context(before, last.speaker, lengths.dialogue - len(response), earlier)
        return Dialogue(context + self.following(response, len(context)), len(context), turns)

    def following(self, ids: Sequence[int], start: int) -> Tokens:
        """Tokens of the last turn, from position `start`."""
        return Tokens.of(ids, self._response_type, start)

    def meme(self, meme: Meme, lengths: Lengths) -> tuple[int, ...]:
        return (*self.ids(self.meme_text(meme))[: lengths.meme - 1], self.special.eos)

    def text_and_meme(self, turn: Turn, lengths: Lengths) -> tuple[int, ...]:
        return self.ids(self.turn_text(turn)) + (self.meme(turn.meme, lengths)[:-1] if turn.meme else ())
