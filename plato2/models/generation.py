"""PLATO-2's two networks: the generation model, with or without latents, and the evaluation model."""

from collections.abc import Sequence

import numpy as np

from plato2.dialogue.reply_prompts import Example, ReplyPrompt, after
from plato2.models.backbone import Backbone, KeyValueCache, tensors
from plato2.models.heads import LanguageModelHead, LatentHead, NextSentenceHead
from plato2.system.framework import Tensor, nn, paddle
from plato2.text.architecture import Architecture
from plato2.text.packing import Packer, Tokens

_SLOT = Tokens.of([0])  # holds the place of a vector that goes before a sequence, with no type and no position


class GenerationModel(nn.Layer):
    def __init__(self, architecture: Architecture, latents: int = 0, posterior: bool = False, memes: int = 0) -> None:
        super().__init__()
        self.backbone = Backbone(architecture)
        self.lm_head = LanguageModelHead(architecture)
        self.latent = LatentHead(architecture.hidden, latents, posterior) if latents else None
        # At a reply's end token: a logit for whether a meme follows, then one for each meme.
        self.meme_head = nn.Linear(architecture.hidden, 1 + memes) if memes else None

    def logits(self, states: Tensor, words: Tensor | None = None) -> Tensor:
        return self.lm_head(states, self.backbone.embeddings.word_embeddings.weight, words)

    def read(
        self, prompts: Sequence[ReplyPrompt], last: Sequence[int], cache: KeyValueCache | None = None
    ) -> tuple[Tensor, list[np.ndarray]]:
        """The states of each prompt's `last` tokens, and where in the pack each prompt lies."""
        packer = Packer()
        spans = [
            packer.sequence(prompt.tokens, prompt.prefix)
            if prompt.latent is None
            else packer.sequence(_SLOT + prompt.tokens, prompt.prefix + 1)
            for prompt in prompts
        ]
        pack = tensors(packer.pack(np.concatenate([span[-count:] for span, count in zip(spans, last, strict=True)])))
        embedded = self.backbone.embed(pack)
        slots = {
            span[0]: prompt.latent for prompt, span in zip(prompts, spans, strict=True) if prompt.latent is not None
        }
        if self.latent is not None and slots:
            vectors = paddle.gather(self.latent.embeddings, paddle.to_tensor(list(slots.values())))
            embedded = paddle.scatter(embedded, paddle.to_tensor(np.array(list(slots))), vectors)
        return self.backbone(pack, cache, embedded), spans

    def forward(self, examples: Sequence[Example]) -> Tensor:
        """The state that predicts each target."""
        return self.read([example.prompt for example in examples], [len(example.targets) for example in examples])[0]

    def log_probabilities(self, examples: Sequence[Example]) -> list[np.ndarray]:
        """Of each example's targets, against the whole vocabulary."""
        targets = np.concatenate([example.targets for example in examples])
        logits = self.logits(self(examples)).numpy()
        logits -= logits.max(axis=1, keepdims=True)
        chosen = logits[np.arange(len(targets)), targets]
        chosen -= np.log(np.exp(logits, out=logits).sum(axis=1))
        return np.split(chosen, np.cumsum([len(example.targets) for example in examples])[:-1])

    def posterior(self, pairs: Sequence[Tokens], mask: int) -> Tensor:
        """Logits [pairs, latents] for the latent behind each response, read at a bare mask token."""
        assert self.latent is not None
        packer = Packer()
        pack = tensors(packer.pack([packer.sequence(_SLOT + pair)[0] for pair in pairs]))
        vectors = self.backbone.embeddings.word_embeddings(paddle.to_tensor([mask] * len(pairs)))
        return self.latent(self.backbone(pack, embedded=paddle.scatter(self.backbone.embed(pack), pack.read, vectors)))


class CachedSteps:
    """A `decoding.Step` that computes each token once. A prompt's beams attend to one copy of what they share."""

    def __init__(self, model: GenerationModel, prompts: Sequence[ReplyPrompt]) -> None:
        self._model, self._prompts, self._cache = model, prompts, KeyValueCache()
        self._spans: list[np.ndarray] = []
        self._paths: list[dict[tuple[int, ...], list[int]]] = [{(): []} for _ in prompts]  # places in the cache

    def __call__(self, responses: Sequence[Sequence[tuple[int, ...]]]) -> np.ndarray:
        if self._spans:
            states = self._extend(responses)
        else:
            states, self._spans = self._model.read(self._prompts, [1] * len(self._prompts), self._cache)
        return self._model.logits(states).numpy()

    def _extend(self, responses: Sequence[Sequence[tuple[int, ...]]]) -> Tensor:
        packer = Packer(self._cache.tokens)
        read = []
        for index, beam in enumerate(responses):
            if not beam:
                continue
            span, earlier = self._spans[index], self._paths[index]
            new = np.concatenate(
                [packer.add(after(self._prompts[index].tokens, ids[-1:], len(ids) - 1)) for ids in beam]
            )
            self._paths[index] = {ids: [*earlier[ids[:-1]], place] for ids, place in zip(beam, new, strict=True)}
            paths = np.array(list(self._paths[index].values()))
            generated = np.unique(paths)
            visible = np.ones((len(beam), len(span) + len(generated)), bool)
            visible[:, len(span) :] = (paths[:, :, None] == generated).any(axis=1)
            packer.attend(new, np.concatenate([span, generated]), visible)
            read.append(new)
        return self._model.backbone(tensors(packer.pack(np.concatenate(read))), self._cache)


class EvaluationModel(nn.Layer):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.backbone = Backbone(architecture)
        self.nsp_head = NextSentenceHead(architecture.hidden)

    def forward(self, pairs: Sequence[Tokens]) -> Tensor:
        """Logits [pairs, 2] for whether each response does not, or does, follow its context."""
        packer = Packer()
        return self.nsp_head(self.backbone(tensors(packer.pack([packer.sequence(pair)[0] for pair in pairs]))))
