"""What a generation model reads before it replies, and what it learns from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from pydantic import Field

from plato2.config import Strict
from plato2.dialogue.tokens import Layout, meme_words
from plato2.dialogue.turn import Turn
from plato2.text.architecture import Architecture
from plato2.text.packing import Tokens
from plato2.text.tokenizer import Tokenizer

UNLEARNT = -1  # a target that has no loss
_MEME_TOKENS = 16


class ReplyLengths(Strict):
    """In tokens, those that start and end a turn included."""

    context: int = Field(default=128, ge=4, le=8192)
    response: int = Field(default=128, ge=2, le=8192)

    def within(self, positions: int) -> "ReplyLengths":
        """Shortened, where a model has fewer positions than both need."""
        response = min(self.response, positions // 2)
        return ReplyLengths(context=min(self.context, positions - response), response=response)


class Prompting(Strict):
    """How a model expects its input.

    prefix: PLATO-2's layout, in which the context sees itself whole and the response sees what came before.
    relative: the same, with positions counted away from the response's start, as in PLATO-XL.
    causal: a turn on each line, read from left to right, as GPT-2 reads any text.
    """

    style: Literal["prefix", "relative", "causal"] = "prefix"
    lengths: ReplyLengths = ReplyLengths()
    bans_start: bool = True  # Knover alone leaves the start token in the softmax
    memes: bool = False  # in the context, a meme's title and text follow the text of its turn


@dataclass(frozen=True)
class ReplyPrompt:
    tokens: Tokens  # the last of them starts the response
    prefix: int  # how many see each other in both directions
    latent: int | None = None


class Example(NamedTuple):
    """Each of the prompt's last `len(targets)` tokens predicts one target."""

    prompt: ReplyPrompt
    targets: list[int]


class ReplyPrompter:
    def __init__(self, tokenizer: Tokenizer, architecture: Architecture, prompting: Prompting) -> None:
        self._layout = Layout(tokenizer, architecture)
        self._style, self._lengths = prompting.style, prompting.lengths
        self._memes = prompting.memes
        special = tokenizer.special
        newline = self._layout.ids("\n") if self._style == "causal" else ()  # a GPT-2 with BERT's vocabulary has none
        self.end = newline[0] if newline else special.eos
        banned = {special.unknown, special.mask, special.bos if prompting.bans_start else None, *tokenizer.controls}
        self.banned = sorted(id for id in banned if id is not None and id != self.end)

    def ids(self, text: str) -> tuple[int, ...]:
        return self._layout.ids(" ".join(text.split()))

    def _meme_ids(self, turn: Turn) -> tuple[int, ...]:
        words = meme_words(turn.meme) if self._memes and turn.meme else ""
        return self._layout.ids(f" {words}")[:_MEME_TOKENS] if words else ()

    def prompt(self, turns: Sequence[Turn], speaker: str | None = None) -> ReplyPrompt:
        """The newest whole turns that fit, or the end of the last if it alone is too long."""
        last = next((turn for turn in reversed(turns) if self.ids(turn.text) or self._meme_ids(turn)), None)
        if not speaker:  # whoever spoke before the last speaker did
            speaker = next((turn.speaker for turn in reversed(turns) if turn.speaker != turns[-1].speaker), "")

        def ids(turn: Turn) -> Sequence[int]:
            return (self.ids(turn.text) + self._meme_ids(turn))[2 - self._lengths.context if turn is last else 0 :]

        context = self._layout.context(turns, speaker, self._lengths.context, ids)
        special, count = self._layout.special, len(context)
        if self._style == "causal":
            lines = [self.end if id == special.eos else id for id in context.ids[1:]]
            return ReplyPrompt(Tokens.of([special.bos, *lines]), 0)
        if self._style == "relative":
            context = replace(context, positions=[self._lengths.response + place for place in reversed(range(count))])
        return ReplyPrompt(
            context + self._layout.following([special.bos], 0 if self._style == "relative" else count), count
        )

    def example(self, prompt: ReplyPrompt, response: Sequence[int]) -> Example:
        """A response that is too long is cut, and so loses its end token."""
        targets = self._targets(response)
        return Example(replace(prompt, tokens=_continued(prompt.tokens, targets[:-1])), targets)

    def pair(self, prompt: ReplyPrompt, response: Sequence[int]) -> Tokens:
        """Context and response, end token included, as the evaluation model and the posterior read them."""
        return _continued(prompt.tokens, self._targets(response))

    def _targets(self, response: Sequence[int]) -> list[int]:
        return [*response, self.end][: self._lengths.response - 1]

    def passages(self, turns: Sequence[Turn]) -> Iterator[Example]:
        """A whole dialogue for a causal model, as runs of whole turns that fit its positions.

        A meme's words are read and never learnt: after a turn's text, the target is the end token all the same.
        """
        read: list[int] = []
        targets: list[int] = []
        for turn in turns:
            text, meme = self.ids(turn.text), self._meme_ids(turn)
            if not (text or meme):
                continue
            tokens = self._targets([*text, *meme])
            if len(read) + len(tokens) > self._lengths.context + self._lengths.response:
                yield from self._passage(read, targets)
                read, targets = [], []
            learnt = self._targets(text) if text else []
            read += tokens
            targets += learnt + [UNLEARNT] * (len(tokens) - len(learnt))
        yield from self._passage(read, targets)

    def _passage(self, read: list[int], targets: list[int]) -> Iterator[Example]:
        if any(target != UNLEARNT for target in targets):
            yield Example(ReplyPrompt(Tokens.of([self._layout.special.bos, *read[:-1]]), 0), targets)


def after(tokens: Tokens, ids: Sequence[int], skipped: int = 0) -> Tokens:
    """`ids` as more of the turn that `tokens` end in, `skipped` places further on."""
    return Tokens.of(ids, tokens.types[-1], tokens.positions[-1] + 1 + skipped)


def _continued(tokens: Tokens, ids: Sequence[int]) -> Tokens:
    return tokens + after(tokens, ids)
