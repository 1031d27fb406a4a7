"""What a generation model reads before it replies, and what it learns from."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal, NamedTuple

from pydantic import Field

from plato2.config import Strict
from plato2.dialogue.tokens import Layout
from plato2.dialogue.turn import Turn
from plato2.errors import UserError
from plato2.storage.own_code import BUILT_IN, OwnCode
from plato2.text.architecture import Architecture
from plato2.text.chat_template import ChatTemplate
from plato2.text.huggingface import HuggingFaceTokenizer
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
    chat: by the model's own `template`. Whoever replies is the assistant, and everyone else the user.
    """

    style: Literal["prefix", "relative", "causal", "chat"] = "prefix"
    template: ChatTemplate | None = None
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


class _ChatLayout:
    def __init__(self, tokenizer: HuggingFaceTokenizer, template: ChatTemplate) -> None:
        self._tokenizer, self._template = tokenizer, template

    def ids(self, newest_first: Iterable[tuple[bool, Sequence[int]]], budget: int) -> list[int]:
        """From whether each turn is the assistant's, and its ids. The template's own tokens count in `budget`."""
        kept: list[tuple[bool, Sequence[int]]] = []
        for own, ids in newest_first:
            if kept and sum(len(one) for _, one in kept) + len(ids) > budget:
                break
            kept = [(own, ids), *kept] if ids else kept
        while (excess := len(laid := self._lay_out(kept)) - budget) > 0:
            if len(kept) > 1:
                del kept[0]
            elif kept and excess < len(kept[0][1]):
                kept = [(kept[0][0], kept[0][1][excess:])]
            else:
                raise UserError(f"the chat template leaves no room in {budget} tokens; raise lengths.context")
        return laid

    def _lay_out(self, turns: Sequence[tuple[bool, Sequence[int]]]) -> list[int]:
        # Some templates insist that the user speaks first and last, and that the two take turns.
        messages = []
        for own, run in groupby([(False, ()), *turns, (False, ())], key=lambda turn: turn[0]):
            text = "\n".join(self._tokenizer.decode(ids) for _, ids in run if ids)
            messages.append({"role": "assistant" if own else "user", "content": self._tokenizer.without_marks(text)})
        return self._tokenizer.encode_marked(self._template.render(messages))


class ReplyPrompter:
    def __init__(
        self, tokenizer: Tokenizer, architecture: Architecture, prompting: Prompting, code: OwnCode = BUILT_IN
    ) -> None:
        self._layout = Layout(tokenizer, architecture, code)
        self._style, self._lengths = prompting.style, prompting.lengths
        self._memes = prompting.memes
        special = tokenizer.special
        newline = self._layout.ids("\n") if self._style == "causal" else ()  # a GPT-2 with BERT's vocabulary has none
        self.end = newline[-1] if newline else special.eos  # Llama 2 puts a space before it
        self._chat = None
        if self._style == "chat":
            if not (prompting.template and isinstance(tokenizer, HuggingFaceTokenizer)):
                raise UserError("the style chat needs a template and a tokenizer.json; convert the model again")
            self._chat = _ChatLayout(tokenizer, prompting.template)
            self.end = tokenizer.encode_marked(prompting.template.eos_token)[-1]
        banned = {special.unknown, special.mask, special.bos if prompting.bans_start else None, *tokenizer.controls}
        self.banned = sorted(id for id in banned if id is not None and id != self.end)

    def ids(self, text: str) -> tuple[int, ...]:
        return self._layout.ids(" ".join(text.split()))

    def _meme_ids(self, turn: Turn) -> tuple[int, ...]:
        words = self._layout.meme_text(turn.meme) if self._memes and turn.meme else ""
        return self._layout.ids(f" {words}")[:_MEME_TOKENS] if words else ()

    def _read(self, turn: Turn) -> tuple[int, ...]:
        return self.ids(self._layout.turn_text(turn)) + self._meme_ids(turn)

    def prompt(self, turns: Sequence[Turn], speaker: str | None = None) -> ReplyPrompt:
        """The newest whole turns that fit, or the end of the last if it alone is too long."""
        last = next((turn for turn in reversed(turns) if self._read(turn)), None)
        if not speaker:  # whoever spoke before the last speaker did
            speaker = next((turn.speaker for turn in reversed(turns) if turn.speaker != turns[-1].speaker), "")

        def ids(turn: Turn) -> Sequence[int]:
            return self._read(turn)[2 - self._lengths.context if turn is last else 0 :]

        if self._chat:
            said = ((turn.speaker == speaker, ids(turn)) for turn in reversed(turns))
            return ReplyPrompt(Tokens.of(self._chat.ids(said, self._lengths.context)), 0)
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

    def ended(self, prompt: ReplyPrompt, response: Sequence[int]) -> ReplyPrompt:
        """With the response and its end token, at which a meme head reads."""
        return replace(prompt, tokens=self.pair(prompt, response))

    def pair(self, prompt: ReplyPrompt, response: Sequence[int]) -> Tokens:
        """Context and response, end token included, as the evaluation model and the posterior read them."""
        return _continued(prompt.tokens, self._targets(response))

    def _targets(self, response: Sequence[int]) -> list[int]:
        return [*response, self.end][: self._lengths.response - 1]

    def scored_bytes(self, response: str) -> int:
        """The size in UTF-8 of what `example` keeps of a response. Its end counts as one byte, like a line's."""
        ids = self.ids(response)
        if len(targets := self._targets(ids)) > len(ids):
            return len(" ".join(response.split()).encode(errors="ignore")) + 1
        return len(self._layout.tokenizer.decode(targets).encode())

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
