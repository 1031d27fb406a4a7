"""Task 3, meme emotion: cross-entropy, with emotion flow (EF) and emotion description prediction (EDP)."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from plato2.backends.paddle_network import PaddleNetwork
from plato2.checkpoints import open_checkpoint
from plato2.checkpoints.saving import check_loadable
from plato2.dialogue.candidates import histories, meme_counts
from plato2.dialogue.cases import case_sets
from plato2.dialogue.corpus import Corpus, DialogueSettings, load_corpus, refuse_unreadable, rename_emotions, split_off
from plato2.dialogue.emotion_prompts import EmotionInput, EmotionPrompt, EmotionPrompter
from plato2.dialogue.tokens import Layout
from plato2.dialogue.turn import Turn
from plato2.embeddings import sentences
from plato2.emotion import EmotionClassifier, EmotionSettings
from plato2.errors import UserError
from plato2.metrics.ranking import CUTS, counted_scores, emotion_scores, ranks_of
from plato2.models.backbone import tensors
from plato2.models.emotion_network import EmotionNetwork
from plato2.models.weights import load_weights
from plato2.storage.own_code import OwnCode
from plato2.system.framework import F, Tensor, paddle
from plato2.training import workers
from plato2.training.case_scores import UNSEEN, keep_answers, keep_ranks
from plato2.training.emotion_fitting import fit_signals
from plato2.training.loop import Objective, fit
from plato2.training.settings import Training
from plato2.training.start import start_network

_CHINESE_BACKBONE = "google-bert/bert-base-chinese"


class Settings(DialogueSettings, EmotionInput):
    backbone: str  # a hub name, a folder, or "auto" to choose by the language
    meme_table: Path | None = None
    emotion_table: Path | None = None
    description_vocabulary: Literal["all", "names"] = "all"  # the tokens that compete to fill a mask
    train: Training = Training()

    def backbone_for(self, language: str) -> str:
        if self.backbone != "auto":
            return self.backbone
        return _CHINESE_BACKBONE if language == "zh" else sentences.DEFAULT


class EmotionExample(NamedTuple):
    prompt: EmotionPrompt
    label: int


class Classification(Objective[EmotionExample]):
    def __init__(
        self,
        settings: Settings,
        network: EmotionNetwork,
        classifier: EmotionClassifier,
        prompter: EmotionPrompter,
        train: list[list[Turn]],
        tuning: list[list[Turn]],
    ) -> None:
        self.network, self.classifier, self.prompter, self.tuning = network, classifier, prompter, tuning
        self.settings = settings
        self.labelled = [
            EmotionExample(prompter.prompt(turns), prompter.classes[str(turns[-1].emotion)]) for turns in train
        ]
        self.words, self.targets = None, prompter.descriptions
        if settings.description_vocabulary == "names" and self.targets.size:
            words = np.unique(self.targets)
            self.words, self.targets = paddle.to_tensor(words), np.searchsorted(words, self.targets)

    def examples(self, generator: np.random.Generator) -> list[EmotionExample]:
        return self.labelled

    def length(self, example: EmotionExample) -> int:
        return len(example.prompt.dialogue.tokens)

    def classification_loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        """The sum over a batch of `logits`, [batch, emotions]. Override it for a new loss."""
        return F.cross_entropy(logits, labels, reduction="sum")

    def extra_loss(self, states: Tensor, conversations: Sequence[Sequence[Turn]]) -> Tensor:
        """Override it to train a further head on the last turns' `states`, [batch, hidden]. Give the batch's sum."""
        return paddle.zeros([])

    def loss(self, examples: Sequence[EmotionExample]) -> Tensor:
        laid = self.prompter.lay_out([example.prompt for example in examples])
        labels = np.array([example.label for example in examples], np.int64)
        states = self.network.backbone(tensors(laid.pack))
        logits = self.network.classify(states, paddle.to_tensor(laid.pooled), paddle.to_tensor(laid.flow))
        last_turns = F.normalize(paddle.matmul(paddle.to_tensor(laid.pooled), states))
        loss = self.classification_loss(logits, paddle.to_tensor(labels))
        loss += self.extra_loss(last_turns, [example.prompt.dialogue.turns for example in examples])
        if laid.masks.size:
            masked = paddle.gather(states, paddle.to_tensor(laid.masks.ravel()))
            guesses = self.network.lm_head(masked, self.network.backbone.embeddings.word_embeddings.weight, self.words)
            loss += F.cross_entropy(guesses, paddle.to_tensor(self.targets[labels].ravel())) * len(examples)
        return loss

    def validate(self) -> float | None:
        """The mean reciprocal rank, which is steadier than accuracy on a small slice."""
        if not self.tuning:
            return None
        orders = [[one.name for one in ranking] for ranking in workers.share_out(self.classifier.classify, self.tuning)]
        return float(np.mean(1 / ranks_of([turns[-1].emotion for turns in self.tuning], orders)))


def start_flow_head(network: EmotionNetwork, labelled: Sequence[EmotionExample]) -> None:
    """Start from what the earlier emotions alone predict, so that the backbone need only learn what the words add."""
    emotions = network.flow_head.weight.shape[1]
    flows = np.array([example.prompt.flow for example in labelled])
    # One more example of each emotion, with no history, gives every class a row.
    flows = np.vstack([flows, np.zeros((emotions, flows.shape[1]))])
    model = LogisticRegression(C=0.1, max_iter=300).fit(flows, [*(one.label for one in labelled), *range(emotions)])
    missing = emotions - len(model.coef_)  # of two classes, scikit-learn keeps only the second's row
    start = {"weight": np.pad(model.coef_, ((missing, 0), (0, 0))).T, "bias": np.pad(model.intercept_, (missing, 0))}
    load_weights(network.flow_head, start, "the flow head")


def with_emotion(dialogues: list[list[Turn]]) -> list[list[Turn]]:
    return [turns for turns in histories(dialogues) if turns[-1].emotion]


def evaluate(classifier: EmotionClassifier, corpus: Corpus, out: Path) -> dict[str, Any]:
    """Metrics by task file, beside always naming the commonest emotions, and beside the speaker's last one first."""
    counts = Counter(turn.emotion for turns in corpus.train for turn in turns if turn.emotion)
    commonest = [name for name, _ in counts.most_common()]
    metrics, used = {}, meme_counts(corpus.train)
    for path, cases in case_sets(corpus, 3).items():
        best = workers.share_out(lambda share: classifier.classify(share, max(CUTS)), [case.history for case in cases])
        keep_answers(out, corpus, 3, path, cases, orders := [[one.name for one in row] for row in best])
        if None in (answers := [case.answer for case in cases]):
            continue
        ranks = ranks_of(answers, orders)
        unseen = [bool((meme := case.history[-1].meme) and not used[meme.id]) for case in cases]
        scores = {"cases": len(cases), **emotion_scores(ranks), UNSEEN: counted_scores(ranks[unseen], emotion_scores)}
        keep_ranks(out, f"{path.stem}, {UNSEEN}", list(compress(cases, unseen)), ranks[unseen], emotion_scores)
        repeated = [list(dict.fromkeys([*_own_emotions(case.history)[-1:], *commonest])) for case in cases]
        for name, guessed in {"commonest": [commonest] * len(cases), "speaker's last": repeated}.items():
            scores[name] = emotion_scores(ranks := ranks_of(answers, guessed))
            keep_ranks(out, f"{path.stem}, {name}", cases, ranks, emotion_scores)
        metrics[path.stem] = scores
    return metrics


def _own_emotions(turns: list[Turn]) -> list[str]:
    return [turn.emotion for turn in turns[:-1] if turn.emotion and turn.speaker == turns[-1].speaker]


def run(settings: Settings, data: Path, out: Path, objective: type[Classification] = Classification) -> dict[str, Any]:
    corpus = load_corpus(data, 3, settings.language, settings.meme_table)
    checkpoint = open_checkpoint(settings.backbone_for(corpus.language))
    if settings.emotion_table:
        corpus = rename_emotions(corpus, settings.emotion_table)
    train, tuning = map(with_emotion, split_off(corpus.train, settings.tuning_share))
    if len({turns[-1].emotion for turns in train}) < 2:
        raise UserError(f"{data}: the training dialogues have fewer than two emotions, so there is nothing to learn")
    refuse_unreadable(corpus, checkpoint.tokenizer, data)
    stored = EmotionSettings(
        architecture=checkpoint.architecture,
        input=EmotionInput(**{name: getattr(settings, name) for name in EmotionInput.model_fields}),
        emotions=corpus.emotions,
        memes_only=all(turns[-1].meme for turns in train),
        origin=checkpoint.origin,
    )
    layout = Layout(checkpoint.tokenizer, checkpoint.architecture, OwnCode.of(settings))
    prompter = EmotionPrompter(layout, stored.input, list(corpus.emotions.values()))
    settings.lengths.check(checkpoint.architecture, extra=prompter.descriptions.shape[1])

    inherited = {"lm_head": "lm_head", "pooler": "nsp_head.pooler"}
    network = start_network(checkpoint, stored.network, layout.code, settings.seed, inherited)
    signals = fit_signals(train, prompter.classes, settings.emotion_flow) if settings.blend else None
    classifier = EmotionClassifier(PaddleNetwork(network), layout, stored, corpus.memes, signals)
    classification = objective(settings, network, classifier, prompter, train, tuning)
    check_loadable(network, stored.network(layout.code))
    start_flow_head(network, classification.labelled)
    fit(network, classification, settings.train, out, settings.seed)
    if workers.leads():
        classifier.save(out / "model")
    return evaluate(classifier, corpus, out)
