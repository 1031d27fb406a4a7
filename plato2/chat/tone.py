"""Whether a conversation is too serious, or too businesslike, for a meme."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from plato2.acts.heads import fitted, plain
from plato2.chat.gist import MAX_CHARACTERS, Cues, GistReader, cues_by_words
from plato2.dialogue.turn import Turn

# For how many messages a cue of typical strength makes the talk serious. A weaker one fades sooner.
LASTS = {"grave": 4, "emergency": 16}

ALWAYS_ENCODED = 4  # messages; an earlier one is encoded only if its words raise a doubt
_LONG_BYTES, _MOST_CHARACTERS, _SENTENCES = 100, 20_000, 2
_SENTENCE = re.compile(r"[^.!?;。\n]{4,300}")


class Tone(NamedTuple):
    """In log odds past the bar."""

    gravity: float = -math.inf
    business: float = -math.inf

    @property
    def serious(self) -> bool:
        return self.gravity > 0

    @property
    def nearly_serious(self) -> bool:
        """It is no reason to refuse a sticker that is asked for, but one to offer none."""
        return self.gravity > fitted("tone")["nearly"]

    @property
    def businesslike(self) -> bool:
        return self.business > 0


def judge_tone(reader: GistReader, turns: Sequence[Turn]) -> Tone:
    """By the latest messages that have text, whoever wrote them. Laughter since a message lightens it."""
    texts = [turn.text[:_MOST_CHARACTERS] for turn in reversed(turns) if turn.text.strip()][: max(LASTS.values())]
    if not texts:
        return Tone()
    earlier = [plain(text[:MAX_CHARACTERS]) for text in texts[ALWAYS_ENCODED:]]
    sentences = list(map(_doubtful_sentences, texts))
    wanted = [*texts[:ALWAYS_ENCODED], *filter(_raises_doubt, earlier), *(one for some in sentences for one in some)]
    read = {text: gist.cues for text, gist in zip(wanted, reader.read(wanted), strict=True)}
    messages = [read.get(text) or cues_by_words(text) for text in [*texts[:ALWAYS_ENCODED], *earlier]]

    gravity, lightened, false_alarm = -math.inf, 0.0, fitted("tone")["false_alarm"]
    for age, (cues, own_sentences) in enumerate(zip(messages, sentences, strict=True)):
        # A sentence that is read apart from its message may have lost its "lol".
        apart = [_faded(read[sentence], "emergency", age) - false_alarm for sentence in own_sentences]
        gravity = max(gravity, max(*(_faded(cues, name, age) for name in LASTS), *apart) - lightened)
        lightened += false_alarm * (cues.laughing > 0 >= cues.grave)
    # The answer to a businesslike message is most likely one too.
    business = max(messages[0].business, sum(cues.business for cues in messages[:2]) / len(messages[:2]))
    return Tone(float(gravity), float(business))


def _faded(cues: Cues, name: str, age: int) -> float:
    """A message counts in full until it has been answered."""
    if age >= LASTS[name]:
        return -math.inf
    return getattr(cues, name) - fitted("tone")[f"typical_{name}"] * math.sqrt(max(age - 1, 0) / (LASTS[name] - 1))


def _raises_doubt(text: str) -> bool:
    return cues_by_words(text).emergency > fitted("tone")["doubt"]


@lru_cache(1024)
def _doubtful_sentences(text: str) -> list[str]:
    """Those whose words most suggest an emergency. In a long message, one such sentence would be drowned out."""
    whole = plain(text)
    if len(whole.encode()) < _LONG_BYTES or len(sentences := _SENTENCE.findall(whole)) < 2:
        return []
    doubtful = filter(_raises_doubt, dict.fromkeys(sentences))
    return sorted(doubtful, key=lambda sentence: -cues_by_words(sentence).emergency)[:_SENTENCES]
