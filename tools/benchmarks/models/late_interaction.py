"""A recipe that adds late interaction, as in ColBERT, to the `funnel` ranker, to see whether it is more accurate.

    plato2 train cpu/task2 DATA/mod OUT recipe=tools/benchmarks/models/late_interaction.py catalogue_cases=0

Each of a meme's tokens finds its nearest in the last turn. Their mean cosine counts as much as the two spans' own.
"""

from plato2.ranker.network import RankingNetwork
from plato2.ranker.pairs import UpperHalf
from plato2.system.framework import F, Tensor, paddle
from plato2.tasks import task2
from plato2.text.packing import Pack

Settings, run = task2.Settings, task2.run


class Network(RankingNetwork):
    def forward(self, pack: Pack, spans: Tensor, partners: Tensor, *further: Tensor) -> tuple[Tensor, ...]:
        half = UpperHalf(*further)
        halfway, final = self.backbone.halfway_and_final(pack, upper=half.in_place_of(pack))
        states, tokens = paddle.matmul(half.spans, final), F.normalize(final)
        partner_of_token = paddle.gather(partners, paddle.argmax(half.spans, axis=0))
        elsewhere = (paddle.gather(half.spans, partner_of_token) == 0).astype("float32")
        nearest = (paddle.matmul(tokens, tokens, transpose_y=True) - 2 * elsewhere).max(axis=1)
        unit = F.normalize(states)
        cosine = ((unit * paddle.gather(unit, partners)).sum(axis=1) + paddle.matmul(half.spans, nearest)) / 2
        return self.score(states, cosine), self.usage_head(states)[:, 0], paddle.matmul(spans, halfway), unit
