"""Scoring a ranker that has just been trained, beside its baselines."""

from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer

from plato2.dialogue.candidates import by_popularity, histories, popular_pool, uniform_pool
from plato2.dialogue.corpus import Corpus
from plato2.dialogue.mod import Case, write_submission
from plato2.dialogue.turn import Turn
from plato2.metrics.ranking import counted_scores, percent, ranks_of, retrieval_scores
from plato2.ranker.features import Features, parts_of
from plato2.ranker.ranker import RankerSettings
from plato2.ranker.ranking import best_first
from plato2.ranker.scorer import Scorer
from plato2.ranker.usage import UsageScale
from plato2.training import workers
from plato2.training.case_scores import keep_ranks


def evaluate_retrieval(
    scorer: Scorer, features: Features, settings: RankerSettings, corpus: Corpus, out: Path
) -> dict[str, Any]:
    """Metrics by task file. Each file's submission goes to `out/predictions`, and the network's own beneath that."""
    metrics: dict[str, Any] = {}
    for path, cases in _case_sets(corpus, features).items():
        asked = [(case.history, case.candidates) for case in cases]
        outputs = workers.share_out(lambda share: scorer.read(share, "context_affinity" in settings.weights), asked)
        orders, alone = [], []
        for (turns, memes), output in zip(asked, outputs, strict=True):
            scores = parts_of(features.signals(turns, memes, output), settings.weights).sum(axis=1)
            orders.append([memes[index].id for index in best_first(memes, scores.tolist())])
            alone.append([memes[index].id for index in best_first(memes, output.logits.tolist())])
        if workers.leads() and path in corpus.task_files:
            write_submission(path, 2, orders, out / "predictions" / path.name)
            write_submission(path, 2, alone, out / "predictions" / "network" / path.name)
        if all(case.answer is not None for case in cases):
            metrics[path.stem] = _scores(cases, orders, alone, features)
            for name, ordered in ((path.stem, orders), (f"{path.stem}, network alone", alone)):
                ranks = ranks_of([str(case.answer) for case in cases], ordered)
                keep_ranks(out, name, cases, ranks, retrieval_scores)
    if settings.usage and (usage := _usage(scorer, settings.usage, corpus)):
        metrics["usage"] = usage
    return metrics


def _case_sets(corpus: Corpus, features: Features) -> dict[Path, list[Case]]:
    """The task files and, for each kind of candidates that they lack, cases drawn from the validation dialogues."""
    sets = dict(corpus.task_files)
    answered = [path.stem for path, cases in sets.items() if cases[0].answer is not None]
    memes = list(features.memes)
    pools = {} if answered else {"validation": uniform_pool(memes)}
    if not any("popular" in name for name in answered):
        pools["validation_popular"] = popular_pool(memes, features.counts)
    return sets | {
        Path(name): cases for name, pool in pools.items() if (cases := pool.cases(histories(corpus.validation)))
    }


def _scores(cases: list[Case], orders: list[list[str]], alone: list[list[str]], features: Features) -> dict[str, Any]:
    answers, counts = [str(case.answer) for case in cases], features.counts
    ranks = ranks_of(answers, orders)
    new = np.array([answer in features.new for answer in answers])
    parts = {"unseen memes": np.array([not counts[answer] for answer in answers])}
    parts |= {"new memes": new, "other memes": ~new} if features.new else {}
    return {
        "cases": len(cases),
        **retrieval_scores(ranks),
        "network alone": retrieval_scores(ranks_of(answers, alone)),
        "popularity": retrieval_scores(ranks_of(answers, [by_popularity(order, counts) for order in orders])),
        **{name: counted_scores(ranks[part], retrieval_scores) for name, part in parts.items()},
    }


def _usage(scorer: Scorer, scale: UsageScale, corpus: Corpus) -> dict[str, Any] | None:
    """The usage head's AUC on the validation turns, beside that of a smooth fit to a turn's length and position."""
    train, validation = list(histories(corpus.train)), list(histories(corpus.validation))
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
