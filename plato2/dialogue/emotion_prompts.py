"""The emotion classifier's input. Nothing here reads the last turn's emotion, which is the answer."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from plato2.config import Strict
from plato2.dialogue.tokens import Dialogue, Layout, Lengths
from plato2.dialogue.turn import Turn
from plato2.errors import UserError
from plato2.text.packing import Pack, Packer, averaging

MAX_NAME_TOKENS = 6
FLOW_FEATURES = 4  # per emotion: for the speaker and for the others, whether it was their last, and its fading count
_FADE = 0.75


class EmotionInput(Strict):
    """The settings that shape the input, in training and at inference alike."""

    lengths: Lengths = Lengths()
    emotion_flow: bool = True
    flow_head: bool = False  # with emotion flow, the earlier emotions also reach the logits directly
    description_prediction: bool = True
    pooling: Literal["first", "response"] = "first"
    missing_emotions: Literal["omit", "predict"] = "omit"
    blend: float = Field(default=0.0, ge=0, le=1)  # the linear model's share of the logits; the network has the rest


class EmotionPrompt(NamedTuple):
    dialogue: Dialogue  # ending with the masks, if there are any
    flow: np.ndarray  # [FLOW_FEATURES × emotions]


class Prompts(NamedTuple):
    pack: Pack
    pooled: np.ndarray  # [prompts, read]
    flow: np.ndarray  # [prompts, FLOW_FEATURES × emotions]
    masks: np.ndarray  # [prompts, masks], as indices into what is read


def emotion_flow(turns: Sequence[Turn], classes: Mapping[str, int]) -> np.ndarray:
    """[FLOW_FEATURES × emotions], of the turns before the last."""
    flow = np.zeros((2, 2, len(classes)), np.float32)
    for turn in turns[:-1]:
        if turn.emotion is not None and turn.emotion in classes:
            last, count = flow[int(turn.speaker != turns[-1].speaker)]
            last[:] = np.arange(len(last)) == classes[turn.emotion]
            count[:] = _FADE * count + last
    return flow.ravel()


class EmotionPrompter:
    def __init__(self, layout: Layout, settings: EmotionInput, names: Sequence[str]) -> None:
        self.layout, self.settings = layout, settings
        self.classes = {name: index for index, name in enumerate(names)}
        spelt = [layout.ids(name)[:MAX_NAME_TOKENS] for name in names]
        # Every name takes as many masks as the longest, or their number would give the answer away.
        width = max(map(len, spelt)) if settings.description_prediction else 0
        self.descriptions = np.array([[*ids, *[layout.special.eos] * width][:width] for ids in spelt], np.int64)
        if width and layout.special.mask is None:
            raise UserError("the backbone has no mask token; set description_prediction=false")

    def prompt(self, turns: Sequence[Turn]) -> EmotionPrompt:
        layout, lengths = self.layout, self.settings.lengths
        tokens, response, _ = layout.dialogue(turns, lengths, self._earlier)
        meme = layout.meme(turns[-1].meme, lengths) if turns[-1].meme else ()
        masks = [layout.special.mask or 0] * self.descriptions.shape[1]
        tokens += layout.following([*meme, *masks], len(tokens))
        read = turns if self.settings.emotion_flow and self.settings.flow_head else turns[-1:]
        return EmotionPrompt(Dialogue(tokens, response, turns), emotion_flow(read, self.classes))

    def _earlier(self, turn: Turn) -> tuple[int, ...]:
        named = self.layout.ids(turn.emotion)[:MAX_NAME_TOKENS] if turn.emotion and self.settings.emotion_flow else ()
        return self.layout.text_and_meme(turn, self.settings.lengths) + named

    def lay_out(self, prompts: Sequence[EmotionPrompt]) -> Prompts:
        packer = Packer()
        width = self.descriptions.shape[1]
        pooled, masks = [], []
        for (tokens, response, _), _ in prompts:
            indices = packer.sequence(tokens)
            pooled.append(indices[:1] if self.settings.pooling == "first" else indices[response:])
            masks.append(indices[len(indices) - width :])
        read, matrix = averaging(pooled, also=masks)
        flow = np.stack([prompt.flow for prompt in prompts])
        return Prompts(packer.pack(read), matrix, flow, np.searchsorted(read, np.stack(masks)))
