"""The second step of a suggestion: what each signal says of each sticker. Their sum is the log odds that it fits."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from plato2.acts.heads import fitted, log_odds, sigmoid, stored
from plato2.acts.names import ACTS
from plato2.acts.stickers import CAPTION_LENGTH, DOUBT, SCRIPT
from plato2.chat.gist import Gist
from plato2.chat.profiles import Stickers

Signals = dict[str, np.ndarray]  # each has one value for each candidate, in log odds

# These order the stickers, and make none of them wrong.
TASTE = ("caption", "language", "specific", "variety", "popularity")
ENDORSED = 5.0  # of the feedback signal: a caller has rated the sticker for these very words

# These cannot be fitted, as the examples' labels are acts and know nothing of them.
_UNREADABLE = -1.6  # a fifth of the odds: the picture may still carry the sense
# On MOD's training split people prefer a short caption or none, and an act that few other turns call for. These follow
# them as far as they can before the first stickers of the calibration talks fit a point less often.
_CAPTION = -0.7  # for each e-fold of the caption's length
_USUAL_ACT = -0.2  # for the log odds with which an average turn calls for its acts
_VARIETY = 0.3  # chances that differ by less, at most 7 points, are alike within the heads' error
FOUND_BY_SEARCH = 3.0  # twenty times the odds: only a search knows what a picture shows besides its act
_SAME_SPEAKER = 0.5  # a speaker's earlier message counts half as much as their last

_MIXING = np.uint32(2654435761)  # Knuth's multiplicative hash


class Call(NamedTuple):
    """The chance that each act would fit, and that it would be plainly wrong."""

    fitting: np.ndarray
    wrong: np.ndarray
    kind: str = "talk"  # or "intent"; each has its own weights

    @classmethod
    def of(cls, logits: np.ndarray) -> "Call":
        clashes = stored("clashes")
        return cls(sigmoid(logits), sigmoid(logits @ clashes["weights"] + clashes["bias"]))

    @classmethod
    def of_intent(cls, chances: np.ndarray) -> "Call":
        """From the chance that it means each act. An intent that names a thing, the last "act", suits all alike."""
        return cls.of(log_odds(chances + chances[-1] / 4))._replace(kind="intent")


def called_for(said: Sequence[Gist], answered: Sequence[bool], same_speaker: bool) -> np.ndarray:
    """The log odds that each act fits. `said` are the last two things said, the later first."""
    logits = said[0].acts[int(answered[0])]
    if len(said) > 1 and same_speaker:
        return (logits + _SAME_SPEAKER * said[1].acts[int(answered[1])]) / (1 + _SAME_SPEAKER)
    if len(said) > 1 and said[1].point is not None:
        return logits + (said[1].point @ stored("talks")["context"]).reshape(2, len(ACTS))[int(answered[0])]
    return logits


def topic_of(gist: Gist) -> np.ndarray:
    """Its vector less the usual message's, as words like "hm" are near to everything."""
    return gist.vector if gist.point is None else gist.vector - stored("encoder")["mean"][-len(gist.vector) :]


def evidence(call: Call, vectors: np.ndarray, cosines: np.ndarray) -> Signals:
    """What the fitted weights multiply, from the stickers' vectors and the cosines of their words."""
    fitting, wrong = (log_odds(vectors[:, : len(ACTS)] @ one.astype(np.float32)) for one in call[:2])
    return {
        "fitting": fitting,
        "wrong": wrong,
        "doubt": vectors[:, DOUBT],
        "topic": cosines,
        "base": np.ones_like(cosines),
    }


def untrained_signals(
    call: Call, said: Sequence[Gist], scripts: Iterable[int], stickers: Stickers, cosines: np.ndarray
) -> Signals:
    """`scripts` are those that the chat is written in."""
    weights, vectors = fitted("score")[call.kind], stickers.vectors
    parts = {name: weights[name] * one for name, one in evidence(call, vectors, cosines).items()}
    readable = reduce(np.logical_or, (vectors[:, SCRIPT] == script for script in (0, *scripts)))
    # It looks random, and is the same whenever the same is said.
    lots = (stickers.lots ^ np.uint32(zlib.crc32("\n".join(gist.text for gist in said).encode()))) * _MIXING
    return {
        "base": parts["base"],
        "acts": parts["fitting"] + parts["wrong"] + parts["doubt"],
        "topic": parts["topic"],
        "caption": _CAPTION * vectors[:, CAPTION_LENGTH],
        "language": np.float32(_UNREADABLE) * ~readable,
        "specific": _USUAL_ACT * stickers.usual,
        "variety": _VARIETY * (lots.astype(np.float32) / np.float32(2**32) - 0.5),
    }


def total(signals: Signals) -> np.ndarray:
    return reduce(np.add, signals.values())


def signals_at(signals: Mapping[str, np.ndarray], place: int) -> dict[str, float]:
    """One candidate's, less those that gave it nothing."""
    return {name: float(values[place]) for name, values in signals.items() if values[place]}
