"""What a sticker does and how polite it is, from its title, caption, description, tags and picture."""

import math
import unicodedata
import zlib
from collections import Counter
from collections.abc import Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from plato2.acts.heads import (
    FOLDER,
    EncodeLayers,
    fitted,
    heads_can_read,
    load_head,
    plain,
    points_of,
    stored,
    word_buckets,
)
from plato2.acts.names import ACTS, CLEAN
from plato2.arrays import softmax
from plato2.storage.cache import key_of_files
from plato2.text.words import split_words

# A sticker's vector has the chance that each act is its main one, and then these three.
DOUBT, CAPTION_LENGTH, SCRIPT = range(len(ACTS), len(ACTS) + 3)

_METHOD = 3  # part of the identity: raise it with any change to what `judge` gives
_MOST_CHARACTERS = 200  # of a field; a longer one is read in pieces
_MOST_PIECES = 5
_CAPTION_BESIDE_TITLE = 0.5  # a title names what a sticker is for, and a caption mostly repeats or embroiders that
_PICTURE_SCALE = 60.0  # about half of SigLIP's own, as its picture often holds the words that have been counted
_LONG_CAPTION = 8  # words; no longer one is rarer for its length
_KNOWN_EVERYWHERE = 2  # Latin words, such as "OK" or "thank you"
_MOST_ACTS, _RIVAL = 3, 0.3  # a further act is named if it has this share of the main one's chance
_NAMES = list(ACTS)


class Sticker(NamedTuple):
    title: str = ""
    text: str = ""
    description: str = ""
    tags: tuple[str, ...] = ()
    picture: np.ndarray | None = None
    acts: tuple[str, ...] = ()  # as a person or a vision model gave them, the main one first


class Judgement(NamedTuple):
    acts: tuple[str, ...]
    content_rating: str
    vector: np.ndarray  # what the chat scores it by. Unlike `acts`, it follows the acts that were given


@cache
def judge_identity() -> str:
    return f"{_METHOD}-{key_of_files(FOLDER / f'{name}.npz' for name in ('stickers', 'pictures'))}"


class StickerJudge:
    def __init__(self, encode: EncodeLayers, picture_identity: str | None) -> None:
        """Pictures count only if their vectors are from the default SigLIP."""
        self._encode = encode
        self._sees = fitted("pictures")["weights_hash"] in (picture_identity or "")

    @cached_property
    def _reads_states(self) -> bool:
        return heads_can_read(self._encode)

    def logits(self, texts: Sequence[str]) -> np.ndarray:
        """[texts, acts + 2]: of each act; how far a plain text is past the bar for offence; and of lewd over rude."""
        head, points = load_head("stickers"), points_of(self._encode(texts)) if self._reads_states else None
        logits, weights = head.logits(texts, points), head.arrays["offence_by_words" if points is None else "offence"]
        # Likeness to the examples lets a long caption drown its one swear word, so each word also counts by itself.
        logits[:, len(ACTS)] += [weights[word_buckets(text)].sum() for text in texts]
        return logits

    def pictures_of_acts(self, texts: Sequence[str]) -> np.ndarray:
        """For each text, the direction in the default SigLIP's space of the pictures that do what it says."""
        chances = softmax(self.logits(list(map(plain, texts)))[:, : len(ACTS)])[:, :-1]  # the last act is "other"
        return chances @ stored("pictures")["directions"][: len(ACTS) - 1]

    def judge(self, stickers: Sequence[Sticker]) -> list[Judgement]:
        wordings = list(map(_weighted_texts, stickers))
        texts = list({text: None for wording in wordings for text in wording})
        logits = dict(zip(texts, self.logits(texts), strict=True)) if texts else {}
        return [
            self._judgement(sticker, [(weight, logits[text]) for text, weight in wording.items()])
            for sticker, wording in zip(stickers, wordings, strict=True)
        ]

    def _judgement(self, sticker: Sticker, read: list[tuple[float, np.ndarray]]) -> Judgement:
        """Evidence of acts adds up, whereas one offensive part is enough."""
        evidence = [weight * logits[: len(ACTS)] for weight, logits in read]
        offence = [logits[len(ACTS) :] for _, logits in read]
        if self._sees and sticker.picture is not None and sticker.picture.any():
            shown = _PICTURE_SCALE * (stored("pictures")["directions"] @ sticker.picture)
            evidence.append(shown[: len(ACTS)])
            rude, lewd = shown[len(ACTS) :] - np.logaddexp.reduce(shown[: len(ACTS)])  # against all the acts together
            offence.append(np.array([np.logaddexp(rude, lewd), lewd - rude]))
        [chances] = softmax(np.sum(evidence, axis=0)[None]) if evidence else [chances_of(["other"])]
        likeliest = np.argsort(-chances, kind="stable")[:_MOST_ACTS]
        acts = tuple(_NAMES[act] for act in likeliest if chances[act] >= _RIVAL * chances.max())
        worst, lewdness = max(map(tuple, offence), default=(-math.inf, 0))
        rating = CLEAN if worst <= 0 else "lewd" if lewdness > 0 else "rude"
        rest = [float(doubt_of(np.array(worst))), caption_length(sticker.text), caption_script(sticker.text)]
        vector = np.concatenate([chances_of(sticker.acts) if sticker.acts else chances, rest])
        return Judgement(acts, rating, vector.astype(np.float32))


def _weighted_texts(sticker: Sticker) -> dict[str, float]:
    caption_weight = _CAPTION_BESIDE_TITLE if sticker.title else 1
    fields = [
        (sticker.text, caption_weight),
        (", ".join(sticker.tags), 1),
        (sticker.description, 1),
        (sticker.title, 1),
    ]
    weighted: dict[str, float] = {}
    for field, weight in fields:
        text = plain(field)
        starts = range(0, len(text), _MOST_CHARACTERS)[:_MOST_PIECES]
        weighted |= {text[start : start + _MOST_CHARACTERS]: weight / len(starts) for start in starts}
    return weighted


def doubt_of(offence: np.ndarray) -> np.ndarray:
    """From 0 to 1, how near a clean sticker came to the bar for offence. One that is past it needs to be allowed."""
    return np.where(offence > 0, 0, np.exp(np.minimum(offence, 0)))


def chances_of(acts: Sequence[str]) -> np.ndarray:
    """For acts that are known, the main one first. Each has half the share of the one before."""
    chances = np.zeros(len(ACTS), np.float32)
    chances[[_NAMES.index(act) for act in acts]] = 0.5 ** np.arange(len(acts))
    return chances / chances.sum()


def caption_length(caption: str) -> float:
    return math.log1p(min(len(split_words(caption[:_MOST_CHARACTERS])), _LONG_CAPTION))


def caption_script(caption: str) -> int:
    """The script that one must know to read it, or 0."""
    scripts = scripts_of(caption[:_MOST_CHARACTERS])
    if len(split_words(caption)) <= _KNOWN_EVERYWHERE:
        scripts.pop(_script("a"), None)
    return max(scripts, key=scripts.__getitem__, default=0)


def scripts_of(text: str) -> Counter[int]:
    """The number of words in each script. A script is a number that 16-bit floats can hold."""
    return Counter(_script(word[0]) for word in split_words(text) if word[0].isalpha())


def _script(letter: str) -> int:
    name = unicodedata.name(unicodedata.normalize("NFKC", letter)[0], "?").split()[0]  # such as LATIN or CJK
    return 1 + zlib.crc32(name.replace("KATAKANA", "HIRAGANA").encode()) % 2047
