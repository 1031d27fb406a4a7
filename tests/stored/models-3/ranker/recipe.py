from plato2.ranker.network import RankingNetwork
from plato2.system.framework import nn
from plato2.tasks import task2


class Settings(task2.Settings):
    width: int = 64


class Network(RankingNetwork):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        hidden, width = self.backbone.architecture.hidden, self.settings.width
        self.judge = nn.Sequential(nn.Linear(hidden, width), nn.Tanh(), nn.Linear(width, 1))

    def score(self, states, cosine):
        return super().score(states, cosine) + self.judge(states)[:, 0]


run = task2.run
