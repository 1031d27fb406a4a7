"""Scoring a ranker that has just been trained, beside its baselines."""

import logging
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any, Literal

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer

from plato2.dialogue.candidates import by_popularity, histories
from plato2.dialogue.cases import case_sets
from plato2.dialogue.corpus import Corpus
from plato2.dialogue.mod import Case, write_submission
from plato2.dialogue.turn import Turn
from plato2.metrics.ranking import counted_scores, percent, ranks_of, retrieval_measure
from plato2.ranker.features import Features, parts_of
from plato2.ranker.ranker import RankerSettings
from plato2.ranker.ranking import best_first
from plato2.ranker.scorer import Scorer
from plato2.ranker.usage import UsageScale
from plato2.training import workers
from plato2.training.case_scores import CATALOGUE, NETWORK, TASK_FILES, UNSEEN, keep_answers, keep_ranks

log = logging.getLogger(__name__)

# Of a dialogue and a meme, for recall over the whole catalogue: about five minutes of one core for MOD's 306 memes.
_CATALOGUE_PAIRS = 100_000
_FULL_COST = 8  # a cross-encoder reads the dialogue again for each meme
_FEWEST_CASES = 30  # fewer would say nothing


def evaluate_retrieval(
    scorer: Scorer,
    features: Features,
    settings: RankerSettings,
    corpus: Corpus,
    out: Path,
    catalogue_cases: int | Literal["auto"] = "auto",
) -> dict[str, Any]:
    """Metrics by set of cases. Each set's submission goes to `out/predictions`, and the network's own beneath that."""
    metrics: dict[str, Any] = {}
    for path, cases in case_sets(corpus, 2).items():
        orders, alone = _orders(scorer, features, settings, cases)
        keep_answers(out, corpus, 2, path, cases, orders)
        if workers.leads():
            name = f"{path.stem}.json"
            write_submission(out / TASK_FILES / name, 2, alone, out / "predictions" / "network" / name)
        if any(case.answer is None for case in cases):
            continue
        metrics[path.stem] = _scores(out, path.stem, cases, orders, features, alone)
        if "popular" not in path.stem and (among_all := _among_all(cases, features, scorer, catalogue_cases)):
            name, (orders, _) = f"{path.stem}, {CATALOGUE}", _orders(scorer, features, settings, among_all)
            metrics[path.stem][CATALOGUE] = _scores(out, name, among_all, orders, features)
            keep_ranks(out, name, among_all, _ranks(among_all, orders), retrieval_measure([features.memes]))
    if settings.usage and (usage := _usage(scorer, settings.usage, corpus)):
        metrics["usage"] = usage
    return metrics


def _orders(
    scorer: Scorer, features: Features, settings: RankerSettings, cases: list[Case]
) -> tuple[list[list[str]], list[list[str]]]:
    """Each case's candidates, best first: by the whole ranker, and by its network alone."""
    asked = [(case.history, case.candidates) for case in cases]
    outputs = workers.share_out(lambda share: scorer.read(share, "context_affinity" in settings.weights), asked)
    orders, alone = [], []
    for (turns, memes), output in zip(asked, outputs, strict=True):
        scores = parts_of(features.signals(turns, memes, output), settings.weights).sum(axis=1)
        orders.append([memes[index].id for index in best_first(memes, scores.tolist())])
        alone.append([memes[index].id for index in best_first(memes, output.logits.tolist())])
    return orders, alone


def _among_all(cases: list[Case], features: Features, scorer: Scorer, count: int | Literal["auto"]) -> list[Case]:
    """Evenly spaced cases, with every meme as a candidate."""
    memes = list(features.memes)
    if count == "auto":
        count = _CATALOGUE_PAIRS // (len(memes) * (_FULL_COST if scorer.interaction == "full" else 1))
        if count < _FEWEST_CASES:
            log.info("Ranking all %d memes for each case is slow; set catalogue_cases to do it", len(memes))
            return []
    places = np.linspace(0, len(cases) - 1, min(count, len(cases))).round().astype(int)
    return [replace(cases[place], candidates=memes) for place in places]


def _ranks(cases: list[Case], orders: list[list[str]]) -> np.ndarray:
    return ranks_of([case.answer for case in cases], orders)


def _scores(
    out: Path,
    name: str,
    cases: list[Case],
    orders: list[list[str]],
    features: Features,
    alone: list[list[str]] | None = None,
) -> dict[str, Any]:
    """A set's metrics, with its baselines and its parts, whose scores case by case are kept."""
    measure, ranks = retrieval_measure(orders), _ranks(cases, orders)
    scores: dict[str, Any] = {"cases": len(cases), **measure(ranks)}
    popular = [by_popularity(order, features.counts) for order in orders]
    for other, ordered in ((NETWORK, alone), ("popularity", popular)):
        if ordered:
            scores[other] = measure(their_ranks := _ranks(cases, ordered))
            keep_ranks(out, f"{name}, {other}", cases, their_ranks, measure)
    new = np.array([case.answer in features.new for case in cases])
    parts = {UNSEEN: np.array([not features.counts[str(case.answer)] for case in cases])}
    for part, within in (parts | ({"new memes": new, "other memes": ~new} if features.new else {})).items():
        scores[part] = counted_scores(ranks[within], measure)
        keep_ranks(out, f"{name}, {part}", list(compress(cases, within)), ranks[within], measure)
    return scores


def _usage(scorer: Scorer, scale: UsageScale, corpus: Corpus) -> dict[str, Any] | None:
    """The usage head's AUC on the validation turns, beside that of a smooth fit to a turn's length and position."""
    train, validation = list(histories(corpus.train)), list(histories(corpus.validation or corpus.test))
    trained, sent = ([turns[-1].meme is not None for turns in split] for split in (train, validation))
    if len(set(trained)) < 2 or len(set(sent)) < 2:
        return None
    logits = [output.usage for output in workers.share_out(scorer.read, [(turns, []) for turns in validation])]
    baseline = make_pipeline(SplineTransformer(), LogisticRegression()).fit(_length_and_position(train), trained)
    guessed = baseline.decision_function(_length_and_position(validation))
    return {
        "turns": len(sent),
        "AUC": percent(roc_auc_score(sent, list(map(scale.share, validation, logits)))),
        "network alone": {"AUC": percent(roc_auc_score(sent, logits))},
        "length and position": {"AUC": percent(roc_auc_score(sent, guessed))},
    }


def _length_and_position(conversations: list[list[Turn]]) -> np.ndarray:
    return np.log1p([(len(turns[-1].text), len(turns)) for turns in conversations])
