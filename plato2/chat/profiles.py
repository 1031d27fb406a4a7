"""What the chat knows of each meme whatever is said: its words, what its picture shows, and its mood."""

import math
import re
import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plato2.chat.gist import GistReader
from plato2.embeddings.mood import MOODS, moods, valence_of
from plato2.embeddings.text_head import plain, usual_message
from plato2.library import Entry, word_matching
from plato2.library.chat_view import ChatView
from plato2.text.words import split_words

_KEPT = 10_000  # profiles
_WORDING_CHARACTERS = 200
_LONG_CAPTION = 4  # words
_FEELINGS = (
    *("happy", "haha", "surprised", "thinking", "speechless", "sad", "angry", "shy", "confused", "awkward", "excited"),
    *("smug", "开心", "哈哈", "吃惊", "思考", "无语", "难过", "生气", "害羞", "疑惑", "尴尬"),
)
_CONSOLING = re.compile(r"\b(hug|comfort|consol|there there|cheer up|stay strong)|抱抱|拥抱|安慰|摸摸|加油|鼓励")
LAUGHTER = re.compile(r"\b(lol|lmf?ao|rofl|(ha|he){2,}|laugh|funny|hilarious)|哈哈|嘻嘻|嘿嘿|(?<!微)笑")
_PICTURE_MOOD = 0.8  # the share of a picture's mood that is believed; the rest counts as neutral


class Profile(NamedTuple):
    wording: str  # in plain form
    terms: frozenset[str]
    meaning: np.ndarray  # of its words, or zeros
    commonness: float  # the cosine of its meaning with the usual message. Words like "hm" are near to everything
    picture: np.ndarray  # what the picture shows, in the same space, or zeros
    moods: np.ndarray  # of its words, or else of its picture
    picture_moods: np.ndarray
    consoles: bool  # pleasant, and yet meant for unpleasant turns
    angry: bool
    laughs: bool
    feeling: float  # how nearly it names a plain feeling, as a cosine
    caption: float  # grows with the length of its caption

    @property
    def valence(self) -> float:
        """From -1 for an unpleasant meme to 1 for a pleasant one; 0 if its picture overrules what its words seem."""
        said, shown = (float(valence_of(one)) for one in (self.moods, self.picture_moods))
        return said if said * (said + shown) > 0 else 0.0


def terms_of(text: str) -> frozenset[str]:
    return frozenset(word_matching.terms(word_matching.words_of(text)))


class Profiles:
    """Made when first needed, and made again after an entry changes."""

    def __init__(self, view: ChatView, reader: GistReader) -> None:
        self._view, self._reader = view, reader
        self._feelings = reader.encode(_FEELINGS)
        self._known: dict[int, Profile] = {}
        self._revision = view.revision
        self._lock = threading.Lock()

    def of(self, rows: np.ndarray) -> list[Profile]:
        with self._lock:
            if (revision := self._view.revision) != self._revision:
                for row in self._view.rows_changed_since(self._revision).tolist():
                    self._known.pop(row, None)
                self._revision = revision
            if len(self._known) > _KEPT:
                self._known.clear()
            if new := [row for row in rows.tolist() if row not in self._known]:
                self._known.update(zip(new, self._make(np.array(new)), strict=True))
            return [self._known[row] for row in rows.tolist()]

    def _make(self, rows: np.ndarray) -> Sequence[Profile]:
        entries = self._view.entries(rows, media=False)
        wordings = list(map(_wording, entries))
        blank = np.zeros((len(rows), self._feelings.shape[1]), np.float32)
        meanings, pictures = (
            vectors if vectors.size else blank
            for vectors in (self._view.vectors("meaning", rows), self._view.searcher.reactions(rows))
        )
        worded = meanings.any(axis=1, keepdims=True)
        senses = np.where(worded, meanings, pictures)
        belief = np.where(worded, 1, _PICTURE_MOOD * pictures.any(axis=1, keepdims=True))
        mood = belief * moods(wordings, self._reader.for_heads(senses)) + (1 - belief) * [0, 1, 0]
        picture_moods = np.full_like(mood, 1 / len(MOODS))
        commonness = np.zeros(len(rows))
        if self._reader.is_default:
            seen = pictures.any(axis=1)
            picture_moods[seen] = moods([""] * seen.sum(), pictures[seen])
            commonness = meanings @ usual_message()
        feelings = senses @ self._feelings.T
        return [
            Profile(
                wording,
                terms_of(wording),
                meanings[place],
                float(commonness[place]),
                pictures[place],
                mood[place],
                picture_moods[place],
                bool(_CONSOLING.search(wording)),
                _FEELINGS[feelings[place].argmax()] in ("angry", "生气"),
                bool(LAUGHTER.search(wording)) or _FEELINGS[feelings[place].argmax()] == "haha",
                float(feelings[place].max()),
                math.log1p(min(len(split_words(entry.text[:_WORDING_CHARACTERS])), _LONG_CAPTION)),
            )
            for place, (entry, wording) in enumerate(zip(entries, wordings, strict=True))
        ]


def _wording(entry: Entry) -> str:
    parts = (entry.title, entry.text, *entry.tags, entry.description)
    return plain(", ".join(dict.fromkeys(filter(None, parts)))[:_WORDING_CHARACTERS])
