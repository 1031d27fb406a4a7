"""The ranker's network."""

from plato2.models.backbone import Backbone, SharedKeys
from plato2.models.heads import NextSentenceHead
from plato2.ranker.pairs import COSINE_WEIGHT, Interaction, UpperHalf
from plato2.system.framework import F, Tensor, nn, paddle
from plato2.text.architecture import Architecture
from plato2.text.packing import Pack


class RankingNetwork(nn.Layer):
    def __init__(self, architecture: Architecture, interaction: Interaction, picture_size: int = 0) -> None:
        super().__init__()
        # A sentence encoder already knows which words are alike, and a new head does not. The paper has the head alone.
        self._cosine_weight = 0.0 if interaction == "full" else COSINE_WEIGHT
        self._is_funnel = interaction == "funnel"
        self.backbone = Backbone(architecture)
        self.nsp_head = NextSentenceHead(architecture.hidden)
        self.usage_head = nn.Linear(architecture.hidden, 1)
        self.picture_projection = nn.Linear(picture_size, architecture.hidden) if picture_size else None

    def forward(self, pack: Pack, spans: Tensor, partners: Tensor, *further: Tensor) -> tuple[Tensor, ...]:
        """For each span: its logit as a meme, its logit as a turn that wants one, its state halfway up and, last of
        all, its direction: its final state, of length one.

        `further` starts with each token's picture, if the network reads pictures. Under `funnel`, the fields of
        `UpperHalf` follow. Under `shared`, those of `scorer.Carried` may, and then the keys and values of the tokens to
        keep come back too.
        """
        embedded = self.backbone.embed(pack)
        if self.picture_projection is not None:
            embedded, further = embedded + self.picture_projection(further[0]), further[1:]
        upper, final_spans = None, spans
        if self._is_funnel:
            half, further = UpperHalf(*further), ()
            upper, final_spans = half.in_place_of(pack), half.spans
        shared = SharedKeys(further[0], keep=further[2]) if further else None
        halfway, final = self.backbone.halfway_and_final(pack, embedded=embedded, shared=shared, upper=upper)
        states = paddle.matmul(final_spans, final)
        unit = F.normalize(states)
        cosine = (unit * paddle.gather(paddle.concat([unit, further[1]]) if further else unit, partners)).sum(axis=1)
        outputs = self.score(states, cosine), self.usage_head(states)[:, 0], paddle.matmul(spans, halfway)
        return (*outputs, paddle.stack(shared.kept), unit) if shared else (*outputs, unit)

    def score(self, states: Tensor, cosine: Tensor) -> Tensor:
        """Logits [spans], from each span's final state [spans, hidden] and its cosine with the last turn's."""
        verdict = self.nsp_head(states)
        return verdict[:, 1] - verdict[:, 0] + self._cosine_weight * cosine
