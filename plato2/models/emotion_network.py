"""The emotion classifier's network."""

from plato2.dialogue.emotion_prompts import FLOW_FEATURES
from plato2.models.backbone import Backbone
from plato2.models.heads import LanguageModelHead
from plato2.system.framework import Tensor, nn, paddle
from plato2.text.architecture import Architecture
from plato2.text.packing import Pack


class EmotionNetwork(nn.Layer):
    def __init__(self, architecture: Architecture, emotions: int) -> None:
        super().__init__()
        self.backbone = Backbone(architecture)
        self.lm_head = LanguageModelHead(architecture)  # recovers the masked emotion words, in training only
        self.pooler = nn.Linear(architecture.hidden, architecture.hidden)
        self.classifier = nn.Linear(architecture.hidden, emotions)
        self.flow_head = nn.Linear(FLOW_FEATURES * emotions, emotions)

    def forward(self, pack: Pack, pooled: Tensor, flow: Tensor) -> Tensor:
        """Logits [prompts, emotions]."""
        return self.classify(self.backbone(pack), pooled, flow)

    def classify(self, states: Tensor, pooled: Tensor, flow: Tensor) -> Tensor:
        return self.classifier(paddle.tanh(self.pooler(paddle.matmul(pooled, states)))) + self.flow_head(flow)
