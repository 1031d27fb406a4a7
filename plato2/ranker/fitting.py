"""The ranker's linear parts, which are fitted once its network is trained."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression, Ridge

from plato2.dialogue.candidates import histories, meme_counts, popular_pool, uniform_pool
from plato2.dialogue.turn import Turn
from plato2.memes.catalogue import Catalogue
from plato2.ranker.features import SIGNALS, Affinities, Features, term_rarity, traits
from plato2.ranker.scorer import Scorer
from plato2.ranker.usage import DEPTHS, DepthScale, UsageScale, depth_of, usage_features, without_memes
from plato2.training import workers

# These were chosen by cross-validation within MOD's training split.
_STATES_RIDGE, _TRAITS_RIDGE = 30.0, 5.0
_MOST_TRAITS = 4096
_USUAL_WEIGHTS = {
    "network": 0.6,
    "prior": 0.6,
    "context_affinity": 2.5,
    "cooccurrence": 1.0,
    "last_turn_overlap": 2.5,
    "previous_turn_overlap": 0.8,
    "repeat": -0.9,
}
_PULL = 1.0  # towards the usual weights, so that a few tuning cases cannot lead far astray
_POPULAR_SHARE = 0.4  # the lesser, as ranking a whole catalogue is like facing uniform candidates
_USAGE_TURNS = 2000
_FEWEST_TURNS = 20  # of one depth, for a scale of its own


def blend(
    scorer: Scorer,
    memes: Catalogue,
    train: list[list[Turn]],
    tuning: list[list[Turn]],
    prior_weight: float | None,
    with_evidence: bool,
    new: Collection[str] = (),
) -> tuple[Features, dict[str, float]]:
    """The features of all the dialogues, and weights chosen on `tuning` with the features of `train` alone.

    Each tuning case comes twice, with uniform and with popular candidates, so that the weights serve both.
    """
    rows = {meme.id: row for row, meme in enumerate(memes)}
    rarity = term_rarity([turn.text for turns in train for turn in turns]) if with_evidence else {}
    sent = [
        (turns, rows[meme.id]) for turns in histories(train + tuning) if (meme := turns[-1].meme) and meme.id in rows
    ]
    outputs = workers.share_out(scorer.read, [(turns, []) for turns, _ in sent] if with_evidence else [])
    states, labels = np.array([output.states for output in outputs]), np.array([row for _, row in sent])
    occasions = [traits(turns, rarity) for turns, _ in sent] if with_evidence else []

    def features_of(dialogues: list[list[Turn]]) -> Features:
        counts = meme_counts(dialogues)
        end = sum(counts[id] for id in rows)
        affinities = fit_affinities(states[:end], occasions[:end], labels[:end], len(memes)) if with_evidence else None
        return Features(memes, counts, rarity, affinities, new)

    fixed = {} if prior_weight is None else {"prior": prior_weight}
    tuned = [name for name in (_USUAL_WEIGHTS if with_evidence else ("network", "prior")) if name not in fixed]
    features = features_of(train + tuning)
    if tuned == ["network"]:
        return features, {"network": 1.0, **fixed}
    early = features_of(train)
    pools = uniform_pool(list(memes)), popular_pool(list(memes), early.counts)
    asked = [(case.history, case.candidates) for pool in pools for case in pool.cases(histories(tuning))]
    outputs = workers.share_out(scorer.read, asked)
    cases = [early.signals(*question, output) for question, output in zip(asked, outputs, strict=True)]
    shares = np.repeat([1 - _POPULAR_SHARE, _POPULAR_SHARE], len(cases) // 2)
    return features, tune_weights(cases, shares, tuned, fixed)


def with_head_start(weights: Mapping[str, float], features: Features, quantile: float) -> dict[str, float]:
    """A new meme gets this quantile of the used memes' priors, as it has no record that could lift it when it fits."""
    used = features.priors[features.priors > 0]
    start = weights["prior"] * np.quantile(used, quantile) if len(used) and quantile else 0
    return {**weights, "new": round(float(start), 4)} if start else dict(weights)


def usage_scale(scorer: Scorer, dialogues: list[list[Turn]]) -> UsageScale:
    conversations = list(islice(histories(dialogues), _USAGE_TURNS))
    sent = [turns[-1].meme is not None for turns in conversations]
    longest = max(DEPTHS, round(np.quantile([len(turns) for turns in conversations], 0.9)))
    logits = _usage_logits(scorer, conversations)
    features = np.array([usage_features(*one, longest) for one in zip(conversations, logits, strict=True)])
    weights = LogisticRegression().fit(features, sent).coef_[0] if len(set(sent)) > 1 else np.eye(features.shape[1])[0]
    return UsageScale(weights=weights.tolist(), percentiles=_percentiles(features @ weights), longest=longest)


def depth_scale(scorer: Scorer, dialogues: list[list[Turn]]) -> DepthScale:
    conversations = [without_memes(turns) for turns in islice(histories(dialogues), _USAGE_TURNS)]
    logits, depths = _usage_logits(scorer, conversations), np.array(list(map(depth_of, conversations)))
    groups = [logits[depths == depth] for depth in range(DEPTHS)]
    return DepthScale(by_depth=[_percentiles(own if len(own) >= _FEWEST_TURNS else logits) for own in groups])


def _usage_logits(scorer: Scorer, conversations: list[list[Turn]]) -> np.ndarray:
    return np.array([one.usage for one in workers.share_out(scorer.read, [(turns, []) for turns in conversations])])


def _percentiles(values: np.ndarray) -> list[float]:
    return np.percentile(values, range(101)).tolist()


def fit_affinities(
    states: np.ndarray, occasions: Sequence[dict[str, float]], sent: np.ndarray, memes: int
) -> Affinities:
    """Ridge regressions to the row of the meme that was `sent`, from dialogues' `states` and from their traits.

    A popular meme's target is scaled down and has no mean, so that it tells of fit and leaves fame to the prior.
    """
    targets = np.eye(memes, dtype=np.float32)[sent]
    targets = (targets - targets.mean(axis=0)) / np.sqrt(targets.sum(axis=0) + 3)
    targets *= np.sqrt(len(sent))  # which makes a typical value independent of the amount of data

    def slopes(features: Any, penalty: float) -> np.ndarray:
        ridge = Ridge(penalty, fit_intercept=False, solver="cholesky")
        return ridge.fit(features, targets).coef_.reshape(memes, -1).astype(np.float32)

    centre = states.mean(axis=0)
    spread = np.sqrt(np.square(states - centre).sum(axis=1).mean()) or 1.0
    from_states = slopes((states - centre) / spread, _STATES_RIDGE) / spread
    counts = Counter(trait for occasion in occasions for trait in occasion)
    # The empty trait, which nothing has, keeps the table from having no columns.
    vectorizer = DictVectorizer(dtype=np.float32).fit([{"": 0, **dict(counts.most_common(_MOST_TRAITS))}])
    from_traits = slopes(vectorizer.transform(occasions), _TRAITS_RIDGE).T
    return Affinities(np.column_stack([from_states, -from_states @ centre]), from_traits, vectorizer.vocabulary_)


def tune_weights(
    cases: Sequence[np.ndarray], shares: np.ndarray, tuned: Sequence[str], fixed: Mapping[str, float]
) -> dict[str, float]:
    """The weights under which the first row of each case's [candidates, signals] is likeliest to be chosen."""
    free = [SIGNALS.index(name) for name in tuned]
    usual = np.array([_USUAL_WEIGHTS[name] for name in tuned])
    weights = np.array([fixed.get(name, 0.0) for name in SIGNALS])

    def cost(values: np.ndarray) -> tuple[float, np.ndarray]:
        weights[free] = values
        total, slope = _PULL * np.square(values - usual).sum(), 2 * _PULL * (values - usual)
        for signals, share in zip(cases, shares, strict=True):
            scores = signals @ weights
            scores -= logsumexp(scores)
            total -= share * scores[0]
            slope += share * (np.exp(scores) @ signals - signals[0])[free]
        return total, slope

    best = minimize(cost, usual, jac=True, method="L-BFGS-B").x
    return {**fixed, **{name: round(float(value), 4) for name, value in zip(tuned, best, strict=True)}}
