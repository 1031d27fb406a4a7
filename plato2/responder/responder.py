"""Writing the next turn of a conversation."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from threading import Lock
from typing import NamedTuple, TypeVar, overload

import numpy as np

from plato2.checkpoints.changes import stored_weights
from plato2.checkpoints.converted import EVALUATOR, ResponderSettings
from plato2.checkpoints.saving import write_weights
from plato2.config import parse
from plato2.dialogue.reply_prompts import ReplyPrompt, ReplyPrompter
from plato2.dialogue.turn import Turn, as_batch
from plato2.errors import UserError
from plato2.memes.catalogue import Catalogue, StoredCatalogue
from plato2.memes.meme import Meme
from plato2.models.decoding import Decoding, Hypothesis, search
from plato2.models.generation import CachedSteps, GenerationModel
from plato2.models.weights import load_weights
from plato2.responder.evaluator import Evaluator, shortlist, spell
from plato2.storage.files import read_json, write_json
from plato2.storage.model_folder import find_model, new_model, read_settings
from plato2.storage.own_code import BUILT_IN, OwnCode
from plato2.system.framework import paddle
from plato2.system.progress import track
from plato2.text import load_tokenizer
from plato2.text.packing import by_length
from plato2.text.tokenizer import Tokenizer

T = TypeVar("T")
R = TypeVar("R")

KIND = "responder"
_MEMES = "memes.json"
_CACHED = 8192  # tokens in a batch of replies, at most; 4 GB of keys and values for PLATO-2 32L
_SCORED = 1024  # tokens in a batch of known responses
_LOGITS = 32 * 1024**2  # numbers held at a time


class ReplyWithMeme(NamedTuple):
    text: str
    meme: Meme | None
    meme_probability: float  # that any meme follows this text


def generation_model(settings: ResponderSettings, code: OwnCode, posterior: bool = False) -> GenerationModel:
    return code.network(GenerationModel, settings.architecture, settings.latents, posterior, settings.meme_head)


class Responder:
    """Replies in words. One may be shared between threads."""

    def __init__(
        self,
        model: GenerationModel,
        tokenizer: Tokenizer,
        settings: ResponderSettings,
        evaluator: Evaluator | None = None,
        memes: Catalogue | None = None,
        code: OwnCode = BUILT_IN,
    ) -> None:
        """`memes` tell what the ids in a task file stand for, to a model that reads or picks memes."""
        self.memes, self._code = memes, code
        self.model, self.tokenizer, self.settings, self._evaluator = model, tokenizer, settings, evaluator
        self.prompter = ReplyPrompter(tokenizer, settings.architecture, settings.prompting, code)
        self._lock = Lock()

    @classmethod
    def load(
        cls, path: str | Path, evaluator: str | Path | None = None, recipe: str | Path | None = None
    ) -> "Responder":
        """An evaluation model picks among the candidate replies, if one is named or the folder has `evaluator/`.

        `recipe` is run, if the model needs its code.
        """
        folder = find_model(path)
        settings = read_settings(folder, KIND, ResponderSettings)
        tokenizer, weights, code = load_tokenizer(folder), stored_weights(folder), OwnCode.open(folder, recipe)
        model = generation_model(settings, code, posterior="latent.bias" in weights)
        load_weights(model, weights, folder)
        model.eval()
        if evaluator is None and (folder / EVALUATOR).exists():
            evaluator = folder / EVALUATOR
        memes = None
        if (listing := folder / _MEMES).exists():
            memes = parse(StoredCatalogue, read_json(listing), listing).open()
        return cls(model, tokenizer, settings, None if evaluator is None else Evaluator(evaluator), memes, code)

    def save(self, path: str | Path) -> None:
        """With its evaluation model, if it has one."""
        with new_model(Path(path).expanduser(), KIND, self.settings) as folder:
            posterior = hasattr(self.model.latent, "recognition")
            write_weights(folder, self.model, generation_model(self.settings, self._code, posterior))
            self.tokenizer.save(folder)
            self._code.save(folder)
            if self.memes is not None:
                write_json(folder / _MEMES, StoredCatalogue.of(self.memes).model_dump(mode="json"))
            if self._evaluator is not None:
                self._evaluator.save(folder / EVALUATOR)

    @overload
    def reply(self, turns: Sequence[Turn], **decode: object) -> str: ...
    @overload
    def reply(self, turns: Sequence[Sequence[Turn]], **decode: object) -> list[str]: ...

    def reply(self, turns: Sequence[Turn] | Sequence[Sequence[Turn]], **decode: object) -> str | list[str]:
        """The next turn's text, for one conversation or each of a batch. `decode` changes the model's own settings."""
        batch, single = as_batch(turns)
        replies = list(map(self._choose, batch, self.candidates(batch, **decode)))
        return replies[0] if single else replies

    def reply_with_meme(self, turns: Sequence[Turn], threshold: float = 0.5, **decode: object) -> ReplyWithMeme:
        """The next turn's text and, if one is at least `threshold` likely to follow that, the likeliest meme."""
        if not (self.settings.meme_head and self.memes):
            raise UserError("this model writes words alone; train one with meme_head=true, as cpu/task1_memes does")
        text = self.reply(turns, **decode)
        [logits] = self.meme_logits([turns], [text])
        probability = float(np.exp(-np.logaddexp(0, -logits[0])))
        meme = list(self.memes)[int(np.argmax(logits[1:]))]
        return ReplyWithMeme(text, meme if probability >= threshold else None, probability)

    def meme_logits(self, batch: Sequence[Sequence[Turn]], responses: Sequence[str]) -> list[np.ndarray]:
        """After each response: the logit that a meme follows, then one for each of `memes`."""
        prompter, head = self.prompter, self.model.meme_head
        assert head is not None
        pairs = zip(batch, responses, strict=True)
        prompts = [prompter.ended(prompter.prompt(turns), prompter.ids(response)) for turns, response in pairs]

        def read(some: Sequence[ReplyPrompt]) -> list[np.ndarray]:
            return list(head(self.model.read(some, [1] * len(some))[0]).numpy())

        with self._lock, paddle.no_grad():
            return _in_batches(read, prompts, [len(prompt.tokens) for prompt in prompts], _SCORED, "Picking memes")

    def candidates(self, batch: Sequence[Sequence[Turn]], /, **decode: object) -> list[list[Hypothesis]]:
        """For each conversation, best first: what each beam holds or, with latents, each latent's best."""
        settings = self._decoding(decode)
        latents: Sequence[int | None] = [settings.latent]
        if settings.latent is None and self.settings.latents:
            latents = range(self.settings.latents)
        prompts = [replace(prompt, latent=latent) for prompt in map(self.prompter.prompt, batch) for latent in latents]
        # With a large vocabulary, a prompt's share of the logits is more than its share of the cache.
        least = _CACHED * settings.beams * self.settings.architecture.vocabulary // _LOGITS
        sizes = [max(least, len(prompt.tokens) + settings.beams * settings.max_tokens) for prompt in prompts]
        found = _in_batches(lambda some: self._search(some, settings), prompts, sizes, _CACHED, "Replying")
        if len(latents) == 1:
            return found
        bests = [[beam[0] for beam in found[at : at + len(latents)]] for at in range(0, len(found), len(latents))]
        return [sorted(best, key=lambda hypothesis: -hypothesis.score) for best in bests]

    def log_probabilities(self, batch: Sequence[Sequence[Turn]], responses: Sequence[str]) -> list[np.ndarray]:
        """Of each response's tokens, and of the end token after them. No latent is given."""
        prompter = self.prompter
        pairs = zip(batch, responses, strict=True)
        examples = [prompter.example(prompter.prompt(turns), prompter.ids(response)) for turns, response in pairs]
        per_target = _SCORED * self.settings.architecture.vocabulary / _LOGITS
        sizes = [max(len(example.prompt.tokens), round(per_target * len(example.targets))) for example in examples]
        with self._lock, paddle.no_grad():
            return _in_batches(self.model.log_probabilities, examples, sizes, _SCORED, "Scoring")

    def posterior(self, turns: Sequence[Turn], response: str) -> np.ndarray:
        """A logit for each latent: how well it explains this response."""
        mask = self.tokenizer.special.mask
        if mask is None or not hasattr(self.model.latent, "recognition"):
            raise UserError(f"{self.settings.origin}: has no posterior; only Knover's Plato checkpoints keep one")
        pair = self.prompter.pair(self.prompter.prompt(turns), self.prompter.ids(response))
        with self._lock, paddle.no_grad():
            return self.model.posterior([pair], mask).numpy()[0]

    def _decoding(self, changes: dict[str, object]) -> Decoding:
        settings = self.settings.decode.changed(changes)
        if settings.max_tokens > (longest := self.settings.prompting.lengths.response):
            raise UserError(f"decode: max_tokens={settings.max_tokens}, but this model writes {longest} at most")
        if settings.latent is not None and settings.latent >= (latents := self.settings.latents):
            raise UserError(f"decode: latent={settings.latent}, but this model has {latents} latents, counted from 0")
        return settings

    def _search(self, prompts: Sequence[ReplyPrompt], settings: Decoding) -> list[list[Hypothesis]]:
        # Seeded by the prompt too, or every conversation and latent would draw the same numbers.
        seeds = ([settings.seed or 0, prompt.latent or 0, *prompt.tokens.ids] for prompt in prompts)
        generators = [np.random.default_rng(None if settings.seed is None else seed) for seed in seeds]
        with self._lock, paddle.no_grad():
            steps = CachedSteps(self.model, prompts)
            return search(steps, generators, settings, self.prompter.end, self.prompter.banned, self._is_blank)

    def _is_blank(self, ids: Sequence[int]) -> bool:
        return not spell(self.tokenizer, ids)

    def _choose(self, turns: Sequence[Turn], candidates: Sequence[Hypothesis]) -> str:
        texts = {hypothesis: spell(self.tokenizer, hypothesis.words) for hypothesis in candidates}
        if self._evaluator is None and not self.settings.latents:
            return texts[candidates[0]]
        runs = groupby(self.prompter.prompt(turns).tokens.ids[1:], lambda id: id == self.prompter.end)
        choices = shortlist([spell(self.tokenizer, list(ids)) for is_end, ids in runs if not is_end], texts)
        if self._evaluator is None or len(choices) == 1:
            return next(iter(choices.values()))
        with self._lock:
            return self._evaluator.choose(turns, choices)


def _in_batches(
    work: Callable[[Sequence[T]], Sequence[R]], items: Sequence[T], sizes: Sequence[int], budget: int, label: str
) -> list[R]:
    """`work(items)`, done on items of like size together."""
    batches = list(by_length(sizes, budget))
    results: dict[int, R] = {}
    for batch in track(batches, label) if len(batches) > 1 else batches:
        results.update(zip(batch, work([items[index] for index in batch]), strict=True))
    return [results[index] for index in range(len(items))]
