"""Whether a conversation is too serious, or too businesslike, for a meme."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from plato2.chat.gist import MAX_CHARACTERS, GistReader, tones_of
from plato2.dialogue.turn import Turn
from plato2.embeddings.text_head import plain

# The probability from which a message makes the talk serious, from the last message backwards. A death weighs on
# the talk for longer than a worry does. Chosen on the training splits.
_EMERGENCY_BARS = (0.2, 0.25, 0.6, 0.6, *[0.85] * 4, *[0.95] * 8)
_DISTRESS_BARS = (0.25, 0.8, 0.97, 0.97)
_SENTENCE_BAR = 0.7  # a sentence that is read apart from its message may have lost its "lol"
_BUSINESS_BAR, _ANSWER_BAR = 0.45, 0.1  # the second is for the answer to a businesslike message

_ALWAYS_ENCODED = 4  # messages; an earlier one is encoded only if its words raise a doubt
_DOUBT = 0.02
_LONG_BYTES, _MOST_CHARACTERS, _SENTENCES = 100, 20_000, 2
_SENTENCE = re.compile(r"[^.!?;。\n]{4,300}")


class Tone(NamedTuple):
    serious: bool
    businesslike: bool
    nearly_serious: float = 0.0  # from 0 to 1, how near the talk comes to the bar
    nearly_businesslike: float = 0.0


def judge_tone(reader: GistReader, turns: Sequence[Turn]) -> Tone:
    """By the latest messages that have text, whoever wrote them."""
    texts = [turn.text[:_MOST_CHARACTERS] for turn in reversed(turns) if turn.text.strip()][: len(_EMERGENCY_BARS)]
    if not texts:
        return Tone(False, False)
    messages = [(age, text) for age, text in enumerate(texts) if age < _ALWAYS_ENCODED or _raises_doubt(text)]
    sentences = [(age, sentence) for age, text in enumerate(texts) for sentence in _doubtful_sentences(text)]
    tones = np.array([gist.tones for gist in reader.read([text for _, text in [*messages, *sentences]])])
    of_messages, of_sentences = tones[: len(messages)], tones[len(messages) :]
    serious = max(
        [_share_of_bar(age, one) for (age, _), one in zip(messages, of_messages, strict=True)]
        + [
            one[1] / max(_SENTENCE_BAR, _EMERGENCY_BARS[age])
            for (age, _), one in zip(sentences, of_sentences, strict=True)
        ]
    )
    answers_business = len(messages) > 1 and tones[1, 3] >= _BUSINESS_BAR
    business = tones[0, 3] / (_ANSWER_BAR if answers_business else _BUSINESS_BAR)
    return Tone(bool(serious >= 1), bool(business >= 1), min(float(serious), 1), min(float(business), 1))


def _share_of_bar(age: int, tones: np.ndarray) -> float:
    _, emergency, distress, _ = tones
    either = (emergency + distress) / _DISTRESS_BARS[age] if age < len(_DISTRESS_BARS) else 0.0
    return max(emergency / _EMERGENCY_BARS[age], either)


@lru_cache(4096)
def _raises_doubt(text: str) -> bool:
    return bool(tones_of([plain(text[:MAX_CHARACTERS])])[0, 1:3].sum() >= _DOUBT)


@lru_cache(1024)
def _doubtful_sentences(text: str) -> list[str]:
    """Those whose words most suggest an emergency. In a long message, one such sentence would be drowned out."""
    whole = plain(text)
    if len(whole.encode()) < _LONG_BYTES or len(sentences := _SENTENCE.findall(whole)) < 2:
        return []
    doubts = tones_of(sentences)[:, 1]
    return [sentences[place] for place in np.argsort(-doubts)[:_SENTENCES] if doubts[place] >= _DOUBT]
