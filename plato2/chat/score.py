"""The second step of a suggestion: what each signal says of each candidate. A score is the sum of its signals."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from plato2.chat.gist import Gist
from plato2.chat.negation import affirms, denied_words
from plato2.chat.profiles import LAUGHTER, Profile, terms_of
from plato2.embeddings.mood import MOODS, valence_of

Signals = dict[str, np.ndarray]  # each has one value for each candidate, in log odds

# Chosen on MOD's training split.
_MEANING, _WORDS, _MOOD, _PICTURE, _PICTURE_ALONE = 3.2, 2.5, 1.2, 3.0, 2.2
_PICTURE_MOOD, _FEELING, _USUAL_FEELING = 1.0, 0.8, 0.6
_CAPTION = -0.27
_CLEAR_MOOD, _OPPOSITE_MOODS = 0.55, -0.35  # a turn's valence, and its product with a meme's
_BAD_NEWS = -0.85  # a valence
_APOLOGY = re.compile(r"\b(sorry|apolog|my (fault|bad))|对不起|抱歉|我错了|不好意思")

RULED_OUT = -10.0  # more than all other signals can make up for
FIT = ("meaning", "words", "picture", "mood")  # the signals that depend on the turn
APPEAL = ("feeling", "caption")  # people mostly send memes that suit many occasions


def untrained_signals(said: Sequence[Gist], memes: Sequence[Profile]) -> Signals:
    """`said` are the last two things said, the later first."""
    turn = said[0]
    meanings, pictures = np.array([meme.meaning for meme in memes]), np.array([meme.picture for meme in memes])
    moods = np.array([_MOOD * meme.moods + _PICTURE_MOOD * meme.picture_moods for meme in memes])
    terms = terms_of(turn.text)
    return {
        "meaning": _MEANING * (meanings @ turn.vector - [meme.commonness for meme in memes]),
        "words": _WORDS * np.array([_overlap(terms, meme.terms) for meme in memes]),
        "picture": _picture_signal(pictures @ turn.vector, meanings.any(axis=1), pictures.any(axis=1)),
        "mood": moods @ (turn.moods - 1 / len(MOODS)),
        "opposite": RULED_OUT * opposites(said, memes),
        "feeling": _FEELING * (np.array([meme.feeling for meme in memes]) - _USUAL_FEELING),
        "caption": _CAPTION * np.array([meme.caption for meme in memes]),
    }


def _overlap(turn: frozenset[str], meme: frozenset[str]) -> float:
    """From 0 to 1. One shared word among several counts for next to nothing."""
    shared = turn & meme
    if sum(map(len, shared)) <= 1:  # a lone character, such as 没, is mostly a part of some other word
        return len(shared) / max(len(turn) * len(meme), 1) ** 2
    return (len(shared) / len(meme)) ** 1.5 * (len(shared) / len(turn)) ** 0.3


def _picture_signal(cosines: np.ndarray, worded: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """A picture stands in for a meme's missing words. Beside words, only its lead over the other pictures counts."""
    lead = cosines - cosines[seen].mean() if seen.any() else cosines
    return seen * (_PICTURE * lead + _PICTURE_ALONE * ~worded * cosines)


def opposites(said: Sequence[Gist], memes: Sequence[Profile]) -> np.ndarray:
    """Which memes have the opposite mood, are angry in an apology, laugh at bad news, or say what the turn denies."""
    turn = said[0]
    valence, denied = valence_of(turn.moods), denied_words(turn.text)
    valence *= abs(valence) >= _CLEAR_MOOD
    apologises = bool(_APOLOGY.search(turn.text))
    bad_news = any(valence_of(one.moods) <= _BAD_NEWS for one in said)
    no_joke = bad_news and not any(LAUGHTER.search(one.text) for one in said)
    return np.array(
        [
            (valence * meme.valence < _OPPOSITE_MOODS and not (meme.consoles and valence < 0))
            or (apologises and meme.angry)
            or (no_joke and meme.laughs)
            or affirms(meme.wording, denied)
            for meme in memes
        ]
    )


def total(signals: Signals, names: Sequence[str] | None = None) -> np.ndarray:
    return np.sum([values for name, values in signals.items() if names is None or name in names], axis=0)


def signals_at(signals: Mapping[str, np.ndarray], place: int) -> dict[str, float]:
    """One candidate's, less those that gave it nothing."""
    return {name: float(values[place]) for name, values in signals.items() if values[place]}
