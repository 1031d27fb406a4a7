"""Heads that pretrained checkpoints bring."""

from plato2.models.operations import ACTIVATIONS, linear
from plato2.system.framework import Tensor, nn, paddle
from plato2.text.architecture import Architecture


class LanguageModelHead(nn.Layer):
    """Scores words against their own embeddings or, as larger Llamas do, against a table of its own.

    The causal dialects do so directly; the others transform first and add a bias.
    """

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self._direct = architecture.causal
        self.words = None
        if architecture.llama and not architecture.llama.tied:
            with paddle.LazyGuard():
                self.words = self.create_parameter([architecture.vocabulary, architecture.hidden])
        if not self._direct:
            self._activation = ACTIVATIONS[architecture.activation]
            self.transform = nn.Linear(architecture.hidden, architecture.hidden)
            self.norm = nn.LayerNorm(architecture.hidden, architecture.epsilon)
            self.bias = self.create_parameter([architecture.vocabulary], is_bias=True)

    def forward(self, states: Tensor, embeddings: Tensor, words: Tensor | None = None) -> Tensor:
        """Logits [states, vocabulary], or [states, words] where only the ids in `words` compete."""
        if self.words is not None:
            embeddings = self.words
        if words is not None:
            embeddings = paddle.gather(embeddings, words)
        if self._direct:
            return paddle.matmul(states, embeddings, transpose_y=True)
        states = self.norm(self._activation(linear(self.transform, states)))
        bias = self.bias if words is None else paddle.gather(self.bias, words)
        return paddle.matmul(states, embeddings, transpose_y=True) + bias


class NextSentenceHead(nn.Layer):
    """The evaluation model's verdict on a reply, from the first token: logits for [does not follow, follows]."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.pooler = nn.Linear(hidden, hidden)
        self.classifier = nn.Linear(hidden, 2)

    def forward(self, states: Tensor) -> Tensor:
        return self.classifier(paddle.tanh(self.pooler(states)))


class LatentHead(nn.Layer):
    """The vectors that steer a reply and, where the checkpoint kept it, the network that recognises them."""

    def __init__(self, hidden: int, latents: int, posterior: bool) -> None:
        super().__init__()
        self.embeddings = self.create_parameter([latents, hidden])
        if posterior:
            self.recognition = nn.Linear(hidden, hidden)
            self.bias = self.create_parameter([latents], is_bias=True)

    def forward(self, states: Tensor) -> Tensor:
        return paddle.matmul(paddle.tanh(self.recognition(states)), self.embeddings, transpose_y=True) + self.bias
