"""The last step of a suggestion: whether to send the best meme, so that the asked share of turns get one."""

import math
import threading
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass

from plato2.chat.tone import Tone
from plato2.text.chinese import language_of

# The best meme's fit over real turns: its median in a library of one meme, what each e-fold of the library's size
# adds, and the scale of its spread. Measured on the training splits of MOD and DailyDialog.
_MEDIAN_FIT, _FIT_PER_SIZE, _FIT_SCALE = {"zh": 1.1, "en": 0.55}, 0.14, 0.38
_OTHER_ENCODER = 0.3, 0.7  # a guess at the median and the scale, which the bar soon corrects
_LARGE = 2000  # memes; beyond that the best fit hardly grows

_STEP, _MOST_SHIFT = 0.25, 8.0  # of the bar, in log odds
_FIRST_STEP, _SETTLING = 0.6, 0.98  # a new bar moves faster, and keeps this share of its haste at each call
_NEARLY_SERIOUS, _NEARLY_BUSINESSLIKE = 8.0, 3.0  # the most that they take from a turn's standing
_MEMORY, _MOST_MADE_UP = 50, 0.15  # turns over which the share of serious ones is averaged, and its limit
_KEPT_DECISIONS, _KEPT_BARS = 4096, 256


def log_odds(share: float) -> float:
    share = min(max(share, 1e-4), 1 - 1e-4)
    return math.log(share / (1 - share))


def standing_of_fit(fit: float, memes: int, text: str, default_encoder: bool) -> float:
    """The log odds that an ordinary turn finds a worse fit than this among so many memes."""
    median, scale = (_MEDIAN_FIT[language_of([text])], _FIT_SCALE) if default_encoder else _OTHER_ENCODER
    return (fit - median - _FIT_PER_SIZE * math.log(min(memes, _LARGE))) / scale


def with_tact(standing: float, tone: Tone) -> float:
    """Talk that comes near to being serious or businesslike is the first to go without a meme."""
    return standing - _NEARLY_SERIOUS * tone.nearly_serious**1.5 - _NEARLY_BUSINESSLIKE * tone.nearly_businesslike**1.5


@dataclass
class _Bar:
    shift: float = 0.0
    step: float = _FIRST_STEP
    serious_share: float = 0.0


class RateKeeper:
    """The bar that a turn's standing must pass.

    It starts where the asked share of ordinary turns would pass. Talk and libraries differ, so it then rises a little
    with each meme that is sent, and falls a little with each turn that gets none. It lives in memory alone.
    """

    def __init__(self) -> None:
        self._bars: OrderedDict[Hashable, _Bar] = OrderedDict()
        self._decisions: OrderedDict[int, bool] = OrderedDict()
        self._lock = threading.Lock()

    def passes(self, standing: float, rate: float, scope: Hashable, turn: Hashable, serious: bool = False) -> bool:
        """Each `scope` and rate has its own bar. A `turn` that is asked about again gets the same answer.

        Other turns make up for a few serious ones, but not for many: a long sad talk must not lower the bar.
        """
        question = hash((standing, rate, scope, turn, serious))
        with self._lock:
            if question not in self._decisions:
                self._bars[scope, rate] = bar = self._bars.pop((scope, rate), _Bar())
                aim = min(rate / (1 - min(bar.serious_share, _MOST_MADE_UP)), (1 + rate) / 2)
                self._decisions[question] = passed = not serious and standing > log_odds(1 - aim) + bar.shift
                if not serious:
                    bar.shift = min(max(bar.shift + bar.step * (passed - aim), -_MOST_SHIFT), _MOST_SHIFT)
                    bar.step = _STEP + _SETTLING * (bar.step - _STEP)
                bar.serious_share += (serious - bar.serious_share) / _MEMORY
            passed = self._decisions[question]
            if len(self._decisions) > _KEPT_DECISIONS:
                self._decisions.popitem(last=False)
            if len(self._bars) > _KEPT_BARS:
                self._bars.popitem(last=False)
        return passed
