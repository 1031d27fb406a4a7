"""Task 2: which meme goes with the last turn of a conversation?

`ranker.py` is the public class, and `suggesting.py` the chat's way in. Both order memes with `ranking.py`.
`scorer.py` runs the network of `network.py` over the tokens that `pairs.py` lays out. `features.py` adds the other
signals, `matching.py` recognises the memes of training, and `usage.py` says whether a turn calls for a meme.
"""

from plato2.ranker.ranker import MemeRanker, RankerSettings
from plato2.ranker.ranking import Ranked

__all__ = ["MemeRanker", "Ranked", "RankerSettings"]
