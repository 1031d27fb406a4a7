"""Task 2, meme retrieval: score the meme that was sent above others drawn afresh each epoch."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from plato2.backends.paddle_network import PaddleNetwork
from plato2.checkpoints import open_checkpoint
from plato2.checkpoints.saving import check_loadable
from plato2.dialogue.candidates import PackPool, Pool, histories, meme_counts, popular_pool, uniform_pool
from plato2.dialogue.corpus import DialogueSettings, load_corpus, refuse_unreadable, split_off
from plato2.dialogue.tokens import Layout, Lengths
from plato2.dialogue.turn import Turn
from plato2.errors import UserError
from plato2.models.backbone import tensors
from plato2.ranker import MemeRanker, RankerSettings
from plato2.ranker.evaluation import evaluate_retrieval
from plato2.ranker.fitting import blend, depth_scale, usage_scale, with_head_start
from plato2.ranker.network import RankingNetwork
from plato2.ranker.pairs import Interaction, Question, lay_out
from plato2.ranker.pictures import MemePictures
from plato2.ranker.scorer import Scorer
from plato2.storage.own_code import OwnCode
from plato2.system.framework import F, Tensor, paddle
from plato2.training import workers
from plato2.training.loop import Objective, fit
from plato2.training.settings import Training
from plato2.training.start import start_network

_MOST_EVIDENCE = 10**9  # memes times their uses; fitting the evidence holds tables of so many numbers
_USAGE_WEIGHT = 0.5
_DRAWS_PER_HARD_NEGATIVE = 8
_PLAIN_TURNS_PER_MEME = 0.5  # how many turns without a meme the usage head sees in an epoch


class Settings(DialogueSettings):
    backbone: str
    meme_table: Path | None = None
    lengths: Lengths = Lengths()
    interaction: Interaction = "shared"
    meme_input: Literal["text", "picture", "both"] = "text"
    picture_model: str = "builtin"
    loss: Literal["softmax", "hinge"] = "softmax"
    margin: PositiveFloat = 0.2
    negatives: Literal["popular", "uniform", "pack"] = "popular"
    negative_count: PositiveInt = 7
    hard_negatives: NonNegativeInt = 0  # of those, how many the network picks for itself
    prior_weight: float | Literal["tuned"] = Field(default="tuned", union_mode="left_to_right")
    evidence: bool = True
    usage_head: bool = True
    head_start: float = Field(default=0.85, ge=0, le=1)  # the quantile of popularity at which a new meme starts
    unused_are_new: bool = False  # else a meme that training never uses was on offer and never chosen
    withhold: NonNegativeInt = 0  # memes to keep out of training, for the unseen-meme ablation
    # How many cases of a set are also ranked against every meme.
    catalogue_cases: NonNegativeInt | Literal["auto"] = "auto"
    train: Training = Training()

    @model_validator(mode="after")
    def _hard_negatives_fit(self) -> "Settings":
        if self.hard_negatives > self.negative_count:
            raise ValueError(f"hard_negatives counts among the {self.negative_count} of negative_count; lower it")
        return self


def hinge_loss(logits: Tensor, margin: float) -> Tensor:
    """Margin ranking on probabilities. `logits` is [batch, 1 + negatives], the true meme first."""
    p = F.sigmoid(logits)
    return F.relu(p[:, 1:] - p[:, :1] + margin).mean(axis=1).sum()


def softmax_loss(logits: Tensor) -> Tensor:
    return -F.log_softmax(logits)[:, 0].sum()


class Retrieval(Objective[Question]):
    def __init__(
        self,
        settings: Settings,
        network: RankingNetwork,
        scorer: Scorer,
        pool: Pool,
        train: list[list[Turn]],
        tuning: list[list[Turn]],
    ) -> None:
        self.settings, self.network, self.scorer, self.pool = settings, network, scorer, pool
        needed = (turns for turns in histories(train) if turns[-1].meme or settings.usage_head)
        turns = [(scorer.question(turns, []).dialogue, turns[-1].meme) for turns in needed]
        self.sent = [(dialogue, meme) for dialogue, meme in turns if meme]
        self.plain = [dialogue for dialogue, meme in turns if not meme]
        self.tuning = pool.cases(histories(tuning))

    def examples(self, generator: np.random.Generator) -> list[Question]:
        settings = self.settings
        count = settings.negative_count + settings.hard_negatives * (_DRAWS_PER_HARD_NEGATIVE - 1)
        tokens = {meme.id: self.scorer.candidate(meme) for meme in self.pool.memes}
        questions = [
            Question(dialogue, [tokens[one.id] for one in (meme, *self.pool.draw(count, meme, generator))])
            for dialogue, meme in self.sent
        ]
        plain = generator.permutation(len(self.plain))[: round(len(self.sent) * _PLAIN_TURNS_PER_MEME)]
        return questions + [Question(self.plain[index], []) for index in plain]

    def length(self, example: Question) -> int:
        return len(example.dialogue.tokens)

    def ranking_loss(self, logits: Tensor) -> Tensor:
        """The sum over a batch of `logits`, [batch, 1 + negatives], the true meme first. Override it for a new loss."""
        return hinge_loss(logits, self.settings.margin) if self.settings.loss == "hinge" else softmax_loss(logits)

    def extra_loss(self, states: Tensor, conversations: Sequence[Sequence[Turn]]) -> Tensor:
        """Override it to train a further head on the last turns' `states`, [batch, hidden]. Give the batch's sum."""
        return paddle.zeros([])

    def with_hard_negatives(self, examples: Sequence[Question]) -> list[Question]:
        """Keep the first wrong memes as they were drawn, and of the rest those that the network now scores highest."""
        hard = self.settings.hard_negatives
        kept = 1 + self.settings.negative_count - hard
        rest = [Question(dialogue, memes[kept:]) for dialogue, memes in examples]
        outputs = self.scorer.answer(rest, alone=False)
        self.network.train()
        return [
            Question(dialogue, [*memes[:kept], *(memes[kept + index] for index in np.argsort(-output.logits)[:hard])])
            for (dialogue, memes), output in zip(examples, outputs, strict=True)
        ]

    def loss(self, examples: Sequence[Question]) -> Tensor:
        settings = self.settings
        examples = self.with_hard_negatives(examples) if settings.hard_negatives else examples
        alone = settings.usage_head or type(self).extra_loss is not Retrieval.extra_loss
        pairs = lay_out(examples, self.scorer.layout, settings.interaction, alone)
        arrays = pairs.arrays(self.scorer.picture_size, settings.interaction)
        logits, usage, _, directions = self.network(tensors(pairs.pack), *map(paddle.to_tensor, arrays))
        last_turns = paddle.gather(directions, paddle.to_tensor(pairs.responses))
        total = self.extra_loss(last_turns, [example.dialogue.turns for example in examples])
        if rows := [row for row in pairs.candidates if row]:
            logits = paddle.gather(logits, paddle.to_tensor(rows).flatten()).reshape([len(rows), -1]).astype("float32")
            total += self.ranking_loss(logits)
        if settings.usage_head:
            usage = paddle.gather(usage, paddle.to_tensor(pairs.responses)).astype("float32")
            sent = paddle.to_tensor([float(bool(row)) for row in pairs.candidates])
            total += _USAGE_WEIGHT * F.binary_cross_entropy_with_logits(usage, sent, reduction="sum")
        return total

    def validate(self) -> float | None:
        """The network's own MAP, against wrong memes drawn as in training. A tie counts against it."""
        asked = [(case.history, case.candidates) for case in self.tuning]
        outputs = workers.share_out(lambda share: self.scorer.read(share, alone=False), asked)
        return float(np.mean([1 / (one.logits >= one.logits[0]).sum() for one in outputs])) if outputs else None


def choose_withheld(counts: Counter[str], number: int) -> list[str]:
    """A fixed draw from the commoner half of the memes, so that the validation split has cases of them."""
    common = sorted(id for id, _ in counts.most_common(len(counts) // 2))
    if number > len(common):
        raise UserError(f"withhold={number} is more than half of the {len(counts)} memes in use; lower it")
    return sorted(common[index] for index in np.random.default_rng(0).permutation(len(common))[:number])


def without(dialogue: list[Turn], withheld: Sequence[str]) -> list[Turn]:
    """A dialogue in which these memes were never sent."""
    return [replace(turn, meme=None) if turn.meme and turn.meme.id in withheld else turn for turn in dialogue]


def run(settings: Settings, data: Path, out: Path, objective: type[Retrieval] = Retrieval) -> dict[str, Any]:
    checkpoint = open_checkpoint(settings.backbone)
    settings.lengths.check(checkpoint.architecture)
    corpus = load_corpus(data, 2, settings.language, settings.meme_table)
    memes = corpus.memes
    assert memes is not None
    refuse_unreadable(corpus, checkpoint.tokenizer, data)
    withheld = choose_withheld(meme_counts(corpus.train), settings.withhold)
    corpus = replace(corpus, train=[without(dialogue, withheld) for dialogue in corpus.train])
    train, tuning = split_off(corpus.train, settings.tuning_share)
    if len(counts := meme_counts(train)) < 2:
        raise UserError(f"{data}: the training dialogues use fewer than two memes, so there is nothing to rank")
    used = [meme for meme in memes if counts[meme.id]]
    if settings.evidence and len(memes) * max(len(memes), counts.total()) > _MOST_EVIDENCE:
        raise UserError(f"{data}: {len(memes):,} memes are too many to fit the evidence in memory; set evidence=false")
    evenly = PackPool if settings.negatives == "pack" else uniform_pool
    pool = popular_pool(used, counts) if settings.negatives == "popular" else evenly(used)

    pictures = None
    if settings.meme_input != "text":
        pictures = MemePictures.of(memes, settings.picture_model, with_text=settings.meme_input == "both")
    stored = RankerSettings(
        architecture=checkpoint.architecture,
        lengths=settings.lengths,
        interaction=settings.interaction,
        weights={},
        pictures=pictures.settings if pictures else None,
    )
    code = OwnCode.of(settings)
    network = start_network(checkpoint, stored.network, code, settings.seed, inherited={"nsp_head": "nsp_head"})
    layout = Layout(checkpoint.tokenizer, checkpoint.architecture, code)
    scorer = Scorer(PaddleNetwork(network), layout, settings.lengths, settings.interaction, pictures)
    retrieval = objective(settings, network, scorer, pool, train, tuning)
    check_loadable(network, stored.network(code))
    fit(network, retrieval, settings.train, out, settings.seed)
    scorer.keep_memes()

    prior_weight = None if settings.prior_weight == "tuned" else settings.prior_weight
    uses = meme_counts(corpus.train)
    new = [meme.id for meme in memes if not uses[meme.id]] if settings.unused_are_new else withheld
    features, weights = blend(scorer, memes, train, tuning, prior_weight, settings.evidence, new)
    fitted = {
        "weights": with_head_start(weights, features, settings.head_start),
        "usage": usage_scale(scorer, tuning or train) if settings.usage_head else None,
        "usage_from_text": depth_scale(scorer, tuning or train) if settings.usage_head else None,
    }
    stored = stored.model_copy(update=fitted)
    if workers.leads():
        MemeRanker(scorer, features, stored).save(out / "model")
    metrics = evaluate_retrieval(scorer, features, stored, corpus, out, settings.catalogue_cases)
    return metrics | ({"withheld": withheld} if withheld else {})
