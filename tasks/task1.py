"""Task 1, response generation: the response's negative log-likelihood given its context."""

import logging
import math
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import PositiveInt, model_validator

from plato2.checkpoints import open_checkpoint
from plato2.checkpoints.converted import ResponderSettings
from plato2.dialogue.corpus import Corpus, DialogueSettings, load_corpus, split_off
from plato2.dialogue.mod import Case, write_submission
from plato2.dialogue.reply_prompts import UNLEARNT, Example, ReplyLengths
from plato2.dialogue.turn import Turn
from plato2.errors import UserError
from plato2.metrics.generation import bleu_scores, generation_scores
from plato2.models.decoding import Decoding
from plato2.models.generation import GenerationModel
from plato2.models.weights import draw_weights, load_weights
from plato2.responder import Responder
from plato2.system.framework import F, Tensor, paddle
from plato2.text.tokenizer import refuse_unknown
from plato2.training import workers
from plato2.training.case_scores import keep_case_scores
from plato2.training.loop import Objective, fit
from plato2.training.settings import Training

log = logging.getLogger(__name__)

_BY_LANGUAGE = {
    "zh": "plato-mini",
    "en": "distilbert/distilgpt2",
    "all": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}


class Settings(DialogueSettings):
    backbone: str  # a hub name, a folder, or "auto" to choose by the language
    lengths: ReplyLengths = ReplyLengths(context=256)
    context_memes: bool = False  # the paper leaves memes out of the context
    meme_table: Path | None = None
    whole_dialogues: bool = False  # a causal backbone then learns all of a dialogue's turns in one pass
    sampled_words: PositiveInt | None = None  # estimate the softmax from about this many words, while training
    train: Training = Training()
    decode: Decoding = Decoding(beams=5)

    @model_validator(mode="after")
    def _replies_fit(self) -> "Settings":
        if self.decode.max_tokens > self.lengths.response:
            raise ValueError(f"decode.max_tokens is more than lengths.response, {self.lengths.response}; lower it")
        if self.decode.latent is not None:
            raise ValueError("a fine-tuned model has no latents; leave decode.latent out")
        return self

    def backbone_for(self, language: str) -> str:
        return _BY_LANGUAGE[language] if self.backbone == "auto" else self.backbone


def run(settings: Settings, data: Path, out: Path) -> dict[str, Any]:
    corpus = load_corpus(data, 1, settings.language, settings.meme_table, with_memes=settings.context_memes)
    train, tuning = split_off(corpus.train, settings.tuning_share)
    texts = [turn.text for turns in train for turn in turns if turn.text]
    if not texts:
        raise UserError(f"{data}: no turn has any text to learn from")
    responder, frequencies = _start(settings, corpus, texts, data)
    words = SampledWords(frequencies, settings.sampled_words)
    whole = settings.whole_dialogues and responder.settings.prompting.style == "causal"
    objective = (WholeDialogues if whole else Responses)(responder, words, train, _one_case_each(tuning))
    fit(responder.model, objective, settings.train, out, settings.seed)
    if workers.leads():
        responder.save(out / "model")

    commonest = Counter(texts).most_common(1)[0][0]
    sets = dict(corpus.task_files)
    answered = any(case.answer is not None for cases in sets.values() for case in cases)
    if not answered and (drawn := _one_case_each(corpus.validation)):
        sets[Path("validation")] = drawn
    metrics = {}
    for path, cases in sets.items():
        replies = workers.share_out(responder.reply, [_history(case) for case in cases])
        if workers.leads() and path in corpus.task_files:
            write_submission(path, 1, replies, out / "predictions" / path.name)
        metrics[path.stem] = _scores(responder, cases, replies, commonest, corpus.language)
        if all(case.answer is not None for case in cases):
            bleu = bleu_scores(replies, [str(case.answer) for case in cases], corpus.language)
            keep_case_scores(out, path.stem, cases, bleu)
    return metrics


def _start(settings: Settings, corpus: Corpus, texts: Sequence[str], data: Path) -> tuple[Responder, np.ndarray]:
    """The backbone as a responder, and about how often each token occurs in `texts`."""
    checkpoint = open_checkpoint(settings.backbone_for(corpus.language))
    refuse_unknown(checkpoint.tokenizer, texts, str(data), "choose a backbone for this language, or set language=")
    if (needed := settings.lengths.context + settings.lengths.response) > checkpoint.architecture.positions:
        log.info("Extending the backbone's %d positions to %d", checkpoint.architecture.positions, needed)
        checkpoint = checkpoint.with_positions(needed)
    if checkpoint.has("latent"):
        log.info("Leaving the latents out, as Task 1 learns one response for each context")
    architecture = checkpoint.architecture
    prompting = checkpoint.prompting.model_copy(update={"lengths": settings.lengths, "memes": settings.context_memes})
    stored = ResponderSettings(
        origin=checkpoint.origin, architecture=architecture, prompting=prompting, decode=settings.decode
    )
    responder = Responder(model := GenerationModel(architecture), checkpoint.tokenizer, stored, memes=corpus.memes)
    load_weights(model.backbone, checkpoint.weights, checkpoint.origin, "backbone.")

    sample = checkpoint.tokenizer.encode(texts[:: 1 + len(texts) // 50_000])
    tokens = [id for ids in sample for id in (*ids, responder.prompter.end)]
    frequencies = np.bincount(tokens, minlength=architecture.vocabulary)
    if checkpoint.has("lm_head") or architecture.dialect == "gpt2":
        load_weights(model.lm_head, checkpoint.weights, checkpoint.origin, "lm_head.")
    else:
        log.info("%s has no language-model head; starting one from the words' frequencies", checkpoint.origin)
        draw_weights(model.lm_head, np.random.default_rng(settings.seed))
        unseen = max(1, np.sum(frequencies == 1)) / len(frequencies)  # Good and Turing's estimate, shared evenly
        model.lm_head.bias.set_value(np.log(frequencies + unseen).astype(np.float32))
    return responder, frequencies


class SampledWords:
    """The words that compete in the softmax: the targets, the commonest, and a draw that stands for all the rest."""

    def __init__(self, frequencies: np.ndarray, count: int | None) -> None:
        self._size = len(frequencies)
        self._count = count if count and count < self._size else None
        self._common = np.argsort(-frequencies, kind="stable")[: (count or 0) // 2]

    def loss(self, model: GenerationModel, examples: Sequence[Example]) -> Tensor:
        states, targets = model(examples), np.concatenate([example.targets for example in examples])
        if len(learnt := np.flatnonzero(targets != UNLEARNT)) < len(targets):
            states, targets = paddle.gather(states, paddle.to_tensor(learnt)), targets[learnt]
        if self._count is None:
            return F.cross_entropy(model.logits(states), paddle.to_tensor(targets), reduction="sum")
        sure = np.union1d(self._common, targets)
        rest = np.setdiff1d(np.arange(self._size), sure, assume_unique=True)
        drawn = np.random.default_rng(targets).permutation(rest)[: self._count - len(self._common)]
        stands_for = np.concatenate([np.ones(len(sure)), np.full(len(drawn), len(rest) / max(1, len(drawn)))])
        logits = model.logits(states, paddle.to_tensor(np.concatenate([sure, drawn])))
        logits = logits + paddle.to_tensor(np.log(stands_for), "float32")
        return F.cross_entropy(logits, paddle.to_tensor(np.searchsorted(sure, targets)), reduction="sum")


class _Likelihood(Objective):
    def __init__(self, responder: Responder, words: SampledWords, train: list[list[Turn]], tuning: list[Case]) -> None:
        self._responder, self._words, self._train, self._tuning = responder, words, train, tuning
        self._prompter = responder.prompter

    def validate(self) -> float | None:
        return -_mean_loss(self._responder, self._tuning) if self._tuning else None


class Responses(_Likelihood):
    """The paper's way. An example is a dialogue and the place of its response, and becomes tokens only when used."""

    def examples(self, generator: np.random.Generator) -> list[tuple[list[Turn], int]]:
        return [(turns, at) for turns in self._train for at in _responses(turns)]

    def _tokens(self, example: tuple[list[Turn], int]) -> Example:
        turns, at = example
        prompt = self._prompter.prompt(turns[:at], turns[at].speaker)
        return self._prompter.example(prompt, self._prompter.ids(turns[at].text))

    def loss(self, examples: Sequence[tuple[list[Turn], int]]) -> Tensor:
        return self._words.loss(self._responder.model, list(map(self._tokens, examples)))

    def weight(self, example: tuple[list[Turn], int]) -> float:
        return len(self._tokens(example).targets)

    def length(self, example: tuple[list[Turn], int]) -> int:
        turns, at = example
        return sum(len(turn.text) for turn in turns[: at + 1])


class WholeDialogues(_Likelihood):
    def examples(self, generator: np.random.Generator) -> list[Example]:
        return [passage for turns in self._train for passage in self._prompter.passages(turns)]

    def loss(self, examples: Sequence[Example]) -> Tensor:
        return self._words.loss(self._responder.model, examples)

    def weight(self, example: Example) -> float:
        return sum(target != UNLEARNT for target in example.targets)


def _responses(turns: Sequence[Turn]) -> list[int]:
    return [at for at in range(1, len(turns)) if turns[at].text]


def _one_case_each(dialogues: Sequence[list[Turn]]) -> list[Case]:
    generator = np.random.default_rng(0)
    drawn = ((turns, generator.choice(places)) for turns in dialogues if (places := _responses(turns)))
    return [Case(turns[:at], turns[at].speaker, [], turns[at].text) for turns, at in drawn]


def _history(case: Case) -> list[Turn]:
    return case.history or [Turn(case.speaker)]


def _mean_loss(responder: Responder, cases: Sequence[Case]) -> float:
    def score(some: Sequence[Case]) -> list[np.ndarray]:
        return responder.log_probabilities([_history(case) for case in some], [case.answer or "" for case in some])

    return -float(np.concatenate(workers.share_out(score, cases)).mean(dtype=np.float64))


def _scores(
    responder: Responder, cases: Sequence[Case], replies: Sequence[str], commonest: str, language: str
) -> dict[str, Any]:
    """Over the cases whose answer is known. A test file has none."""
    known = [(case, reply) for case, reply in zip(cases, replies, strict=True) if case.answer is not None]
    if not known:
        return {"cases": len(cases)}
    against_answers = partial(generation_scores, references=[case.answer or "" for case, _ in known], language=language)
    return {
        "cases": len(known),
        **against_answers([reply for _, reply in known]),
        "perplexity": math.exp(_mean_loss(responder, [case for case, _ in known])),
        "baseline": against_answers([commonest] * len(known)),
    }
