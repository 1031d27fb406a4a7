"""A ranker as a chat uses it: the best memes and the turn's wish for one, from one encoding of the dialogue."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from plato2.dialogue.turn import Turn
from plato2.memes.meme import Meme
from plato2.ranker.ranker import MemeRanker
from plato2.ranker.ranking import Ranked, rank_shortlist

READ = 32  # memes that the network reads for one suggestion
_NEW_MEMES_PER_KNOWN = 0.1  # up to so many get a whole head start each, and more share that many between them


class RankerSuggestion(NamedTuple):
    results: list[Ranked]
    usage: float | None  # at least 0.7 for three turns in ten, and so on; None without a usage head


class Suggester:
    """Threads may share one."""

    def __init__(self, ranker: MemeRanker) -> None:
        self._scorer, self._features, settings = ranker._scorer, ranker._features, ranker._settings
        self._weights = settings.weights
        self._scale = settings.usage and (settings.usage_from_text or settings.usage)
        self.uses = self._features.counts.total()
        self.favourites = sorted(ranker.memes, key=lambda meme: -self._features.counts[meme.id])
        self.digests = [meme.digest for meme in self.favourites if meme.digest]

    def knows(self, meme: Meme) -> bool:
        return self._features.matcher.find(meme) is not None

    def suggest(
        self,
        turns: Sequence[Turn],
        memes: Sequence[Meme],
        top_k: int,
        new_memes: int | None = None,
        read: int | None = None,
    ) -> RankerSuggestion:
        """`memes` come in the order of their fit by some other measure, such as a search.

        `new_memes` is how many that the ranker does not know could have been among them.
        """
        weights = dict(self._weights)
        if "new" in weights:
            # Otherwise the luckiest of thousands of new memes would beat every meme that people are known to send.
            crowd = (new_memes or 0) / (_NEW_MEMES_PER_KNOWN * len(self.favourites))
            weights["new"] = _shared_head_start(weights["new"], weights["prior"], max(crowd, 1))
        size = max(read or READ, top_k)
        ranked, logit = rank_shortlist(self._scorer, self._features, weights, turns, memes, size, ordered=True)
        return RankerSuggestion(ranked[:top_k], self._scale.share(turns, logit) if self._scale else None)


def _shared_head_start(whole: float, prior_weight: float, sharers: float) -> float:
    """A head start is the prior of a meme with so many uses. Those uses are divided, so it never falls below zero."""
    return prior_weight * math.log1p(math.expm1(whole / prior_weight) / sharers)
