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
from sklearn.metrics import roc_auc_score

from plato2.checkpoints import open_checkpoint
from plato2.checkpoints.converted import ResponderSettings
from plato2.checkpoints.saving import check_loadable
from plato2.dialogue.candidates import histories, meme_counts
from plato2.dialogue.cases import case_sets, reply_cases
from plato2.dialogue.corpus import Corpus, DialogueSettings, load_corpus, split_off
from plato2.dialogue.mod import Case
from plato2.dialogue.reply_prompts import UNLEARNT, Example, ReplyLengths
from plato2.dialogue.turn import Turn
from plato2.errors import UserError
from plato2.metrics.generation import generation_scores
from plato2.metrics.ranking import percent
from plato2.models.decoding import Decoding
from plato2.models.generation import GenerationModel
from plato2.models.weights import load_weights
from plato2.responder.responder import Responder, generation_model
from plato2.storage.own_code import OwnCode
from plato2.system.framework import F, Tensor, paddle
from plato2.text.tokenizer import refuse_unknown
from plato2.training import workers
from plato2.training.case_scores import keep_answers
from plato2.training.loop import Objective, fit
from plato2.training.settings import Training
from plato2.training.start import start_network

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
    chat_template: bool = True  # an instruction-tuned backbone reads the dialogue in its own layout
    meme_head: bool = False  # after its reply, the model says whether a meme follows, and which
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


def run(settings: Settings, data: Path, out: Path, objective: "type[Responses] | None" = None) -> dict[str, Any]:
    with_memes = settings.context_memes or settings.meme_head
    corpus = load_corpus(data, 1, settings.language, settings.meme_table, with_memes=with_memes)
    train, tuning = split_off(corpus.train, settings.tuning_share)
    texts = [turn.text for turns in train for turn in turns if turn.text]
    if not texts:
        raise UserError(f"{data}: no turn has any text to learn from")
    responder, frequencies = _start(settings, corpus, texts, data)
    words = SampledWords(frequencies, settings.sampled_words)
    code = OwnCode.of(settings)
    # In a whole dialogue, one copy of a turn is both read and learnt, so a recipe cannot change only what is read.
    whole = (
        settings.whole_dialogues and responder.settings.prompting.style == "causal" and not code.changes("turn_text")
    )
    built_in = ResponsesAndMemes if settings.meme_head else WholeDialogues if whole else Responses
    likelihood = (objective or built_in)(settings, responder, words, train, reply_cases(tuning))
    check_loadable(responder.model, generation_model(responder.settings, code))
    fit(responder.model, likelihood, settings.train, out, settings.seed)
    if workers.leads():
        responder.save(out / "model")

    commonest = Counter(texts).most_common(1)[0][0]
    metrics = {}
    for path, cases in case_sets(corpus, 1).items():
        replies = workers.share_out(responder.reply, [_history(case) for case in cases])
        keep_answers(out, corpus, 1, path, cases, replies)
        metrics[path.stem] = _scores(responder, cases, replies, commonest, corpus.language)
    return metrics | ({"memes": _meme_scores(responder, corpus)} if settings.meme_head else {})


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
    if prompting.style == "chat" and not settings.chat_template:
        prompting = prompting.model_copy(update={"style": "causal", "template": None})
    stored = ResponderSettings(
        origin=checkpoint.origin,
        architecture=architecture,
        prompting=prompting,
        decode=settings.decode,
        meme_head=len(corpus.memes or ()) if settings.meme_head else 0,
    )
    if settings.meme_head and not meme_counts(corpus.train):
        raise UserError(f"{data}: no training dialogue has a meme, so there is none to pick; set meme_head=false")
    code = OwnCode.of(settings)
    model = start_network(checkpoint, partial(generation_model, stored), code, settings.seed, {"lm_head": "lm_head"})
    responder = Responder(model, checkpoint.tokenizer, stored, memes=corpus.memes, code=code)

    sample = checkpoint.tokenizer.encode(texts[:: 1 + len(texts) // 50_000])
    tokens = [id for ids in sample for id in (*ids, responder.prompter.end)]
    frequencies = np.bincount(tokens, minlength=architecture.vocabulary)
    if not (checkpoint.has("lm_head") or architecture.causal):
        log.info("%s has no language-model head; starting one from the words' frequencies", checkpoint.origin)
        unseen = max(1, np.sum(frequencies == 1)) / len(frequencies)  # Good and Turing's estimate, shared evenly
        model.lm_head.bias.set_value(np.log(frequencies + unseen).astype(np.float32))
    return responder, frequencies


class SampledWords:
    """The words that compete in the softmax: the targets, the commonest, and a draw that stands for all the rest."""

    def __init__(self, frequencies: np.ndarray, count: int | None) -> None:
        self._size = len(frequencies)
        self._count = count if count and count < self._size else None
        self._common = np.argsort(-frequencies, kind="stable")[: (count or 0) // 2]

    def logits(self, model: GenerationModel, states: Tensor, targets: np.ndarray) -> tuple[Tensor, Tensor]:
        """[learnt tokens, words], and each row's right column."""
        if len(learnt := np.flatnonzero(targets != UNLEARNT)) < len(targets):
            states, targets = paddle.gather(states, paddle.to_tensor(learnt)), targets[learnt]
        if self._count is None:
            return model.logits(states), paddle.to_tensor(targets)
        sure = np.union1d(self._common, targets)
        rest = np.setdiff1d(np.arange(self._size), sure, assume_unique=True)
        drawn = np.random.default_rng(targets).permutation(rest)[: self._count - len(self._common)]
        stands_for = np.concatenate([np.ones(len(sure)), np.full(len(drawn), len(rest) / max(1, len(drawn)))])
        logits = model.logits(states, paddle.to_tensor(np.concatenate([sure, drawn])))
        logits = logits + paddle.to_tensor(np.log(stands_for), "float32")
        return logits, paddle.to_tensor(np.searchsorted(sure, targets))


class _Likelihood(Objective):
    def __init__(
        self, settings: Settings, responder: Responder, words: SampledWords, train: list[list[Turn]], tuning: list[Case]
    ) -> None:
        self.settings, self.network = settings, responder.model
        self._responder, self._words, self._train, self._tuning = responder, words, train, tuning
        self._prompter = responder.prompter

    def token_loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        """The sum over `logits`, [tokens, words]. Override it for a new loss."""
        return F.cross_entropy(logits, targets, reduction="sum")

    def _words_loss(self, states: Tensor, examples: Sequence[Example]) -> Tensor:
        targets = np.concatenate([example.targets for example in examples])
        return self.token_loss(*self._words.logits(self.network, states, targets))

    def validate(self) -> float | None:
        return -float(_token_losses(self._responder, self._tuning).mean()) if self._tuning else None


class Responses(_Likelihood):
    """The paper's way. An example is a dialogue and the place of its response, and becomes tokens only when used."""

    def examples(self, generator: np.random.Generator) -> list[tuple[list[Turn], int]]:
        return [(turns, at) for turns in self._train for at in _responses(turns)]

    def _tokens(self, example: tuple[list[Turn], int]) -> Example:
        turns, at = example
        prompt = self._prompter.prompt(turns[:at], turns[at].speaker)
        return self._prompter.example(prompt, self._prompter.ids(turns[at].text))

    def extra_loss(self, states: Tensor, conversations: Sequence[Sequence[Turn]]) -> Tensor:
        """Override it to train a further head on the responses' `states`, [batch, hidden]. Give the batch's sum."""
        return paddle.zeros([])

    def loss(self, examples: Sequence[tuple[list[Turn], int]]) -> Tensor:
        laid = list(map(self._tokens, examples))
        states = self.network(laid)
        ends = paddle.gather(states, paddle.to_tensor(np.cumsum([len(one.targets) for one in laid]) - 1))
        conversations = [turns[: at + 1] for turns, at in examples]
        return self._words_loss(states, laid) + self.extra_loss(F.normalize(ends), conversations)

    def weight(self, example: tuple[list[Turn], int]) -> float:
        return len(self._tokens(example).targets)

    def length(self, example: tuple[list[Turn], int]) -> int:
        turns, at = example
        return sum(len(turn.text) for turn in turns[: at + 1])


class ResponsesAndMemes(Responses):
    """MOD's own baseline (Fei et al. 2021): the reply, then at its end token whether a meme follows, and which."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._columns = {meme.id: column for column, meme in enumerate(self._responder.memes or ())}
        counts, turns = meme_counts(self._train), sum(map(len, self._train))
        # The head starts at how often memes are sent, and each one, so that it need only learn what the words add.
        odds = [(counts.total() + 1) / (turns - counts.total() + 1), *(counts[id] + 0.5 for id in self._columns)]
        head = self.network.meme_head
        assert head is not None
        load_weights(head, {"weight": np.zeros(head.weight.shape), "bias": np.log(odds)}, "the meme head")

    def examples(self, generator: np.random.Generator) -> list[tuple[list[Turn], int]]:
        return [(turns, at) for turns in self._train for at in range(1, len(turns)) if turns[at].text or turns[at].meme]

    def _tokens(self, example: tuple[list[Turn], int]) -> Example:
        """The end token is read too, and predicts no word."""
        turns, at = example
        prompt, response = self._prompter.prompt(turns[:at], turns[at].speaker), self._prompter.ids(turns[at].text)
        targets = self._prompter.example(prompt, response).targets
        return Example(self._prompter.ended(prompt, response), [*targets, UNLEARNT])

    def loss(self, examples: Sequence[tuple[list[Turn], int]]) -> Tensor:
        laid = list(map(self._tokens, examples))
        states = self.network(laid)
        ends = paddle.gather(states, paddle.to_tensor(np.cumsum([len(one.targets) for one in laid]) - 1))
        assert self.network.meme_head is not None
        logits = self.network.meme_head(ends).astype("float32")
        memes = [turns[at].meme for turns, at in examples]
        sent = paddle.to_tensor([float(meme is not None) for meme in memes])
        columns = paddle.to_tensor([self._columns.get(meme.id, UNLEARNT) if meme else UNLEARNT for meme in memes])
        loss = self._words_loss(states, laid) + F.binary_cross_entropy_with_logits(logits[:, 0], sent, reduction="sum")
        return loss + F.cross_entropy(logits[:, 1:], columns, ignore_index=UNLEARNT, reduction="sum")


class WholeDialogues(_Likelihood):
    def examples(self, generator: np.random.Generator) -> list[Example]:
        return [passage for turns in self._train for passage in self._prompter.passages(turns)]

    def loss(self, examples: Sequence[Example]) -> Tensor:
        return self._words_loss(self.network(examples), examples)

    def weight(self, example: Example) -> float:
        return sum(target != UNLEARNT for target in example.targets)


def _responses(turns: Sequence[Turn]) -> list[int]:
    return [at for at in range(1, len(turns)) if turns[at].text]


def _history(case: Case) -> list[Turn]:
    return case.history or [Turn(case.speaker)]


def _token_losses(responder: Responder, cases: Sequence[Case]) -> np.ndarray:
    def score(some: Sequence[Case]) -> list[np.ndarray]:
        return responder.log_probabilities([_history(case) for case in some], [case.answer or "" for case in some])

    return -np.concatenate(workers.share_out(score, cases), dtype=np.float64)


def _meme_scores(responder: Responder, corpus: Corpus) -> dict[str, Any]:
    """On the validation dialogues' own replies: whether a meme follows, and its place in the whole catalogue."""
    conversations = [turns for turns in histories(corpus.validation or corpus.test) if len(turns) > 1]
    logits = workers.share_out(
        lambda some: responder.meme_logits([turns[:-1] for turns in some], [turns[-1].text for turns in some]),
        conversations,
    )
    ids, counts = [meme.id for meme in responder.memes or ()], meme_counts(corpus.train)
    sent = [turns[-1].meme for turns in conversations]
    cases = [(row[1:], ids.index(meme.id)) for row, meme in zip(logits, sent, strict=True) if meme and meme.id in ids]
    scores: dict[str, Any] = {"turns": len(sent), "turns with a meme": len(cases), "catalogue": len(ids)}
    if not cases:
        return scores

    def recall(rows: Sequence[np.ndarray]) -> dict[str, float]:
        ranks = np.array([(row >= row[answer]).sum() for row, (_, answer) in zip(rows, cases, strict=True)])
        return {f"R{len(ids)}@{cut}": percent(float(np.mean(ranks <= cut))) for cut in (1, 5, 10)}

    if not all(sent):
        scores["usage AUC"] = percent(roc_auc_score(list(map(bool, sent)), [row[0] for row in logits]))
    popularity = np.array([counts[id] for id in ids])
    return scores | recall([row for row, _ in cases]) | {"popularity": recall([popularity] * len(cases))}


def _scores(
    responder: Responder, cases: Sequence[Case], replies: Sequence[str], commonest: str, language: str
) -> dict[str, Any]:
    """Over the cases whose answer is known. A test file has none."""
    known = [(case, reply) for case, reply in zip(cases, replies, strict=True) if case.answer is not None]
    if not known:
        return {"cases": len(cases)}
    against_answers = partial(generation_scores, references=[case.answer or "" for case, _ in known], language=language)
    losses = _token_losses(responder, [case for case, _ in known])
    size = sum(responder.prompter.scored_bytes(case.answer or "") for case, _ in known)
    return {
        "cases": len(known),
        **against_answers([reply for _, reply in known]),
        "perplexity": math.exp(losses.mean()),
        "perplexity per byte": math.exp(losses.sum() / size),
        "baseline": against_answers([commonest] * len(known)),
    }
