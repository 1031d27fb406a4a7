"""Fits what ships in plato2/acts/fitted: the heads, the weights of the chat's score, and its thresholds.

    python tools/fit_chat_heads.py DATA [encoder stickers pictures talks tone score] [--states FILE.npz]

DATA holds goemotions/, cped/, distress/ and fit/examples.jsonl. Only these are read, whose terms allow it:

- the model-written examples in tools/chat_examples, but for its test/ folder, and those of fit/examples.jsonl
- GoEmotions' training split (Demszky et al. 2020; Apache-2.0)
- CPED's training split (Chen et al. 2022; Apache-2.0)
- opening messages of SMILE (Qiu et al. 2024; CC0)

Every scale and threshold is set on predictions for examples that the head had not been fitted on. It takes about seven
minutes on one core, and 9 GB.
"""

import argparse
import json
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import chat_examples as examples
import numpy as np
from scipy import linalg, optimize, sparse, special
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.svm import SVC

from plato2.acts import heads
from plato2.acts.heads import BUCKETS, FOLDER, closeness, sigmoid, word_buckets
from plato2.acts.names import ACTS, CLEAN, CONTENT_RATINGS
from plato2.acts.stickers import doubt_of
from plato2.arrays import unit
from plato2.chat.gist import GistReader
from plato2.chat.score import Call, called_for, evidence, topic_of
from plato2.dialogue.messages import SENDER
from plato2.embeddings import siglip
from plato2.embeddings.sentences import TextEncoder
from plato2.storage.hub import weights_hash
from plato2.text.chinese import language_of
from plato2.text.words import split_words

PARTS = ["encoder", "stickers", "pictures", "talks", "tone", "score"]

# Each is the best of a few, on examples left out. None is delicate.
_AXES, _WHITENING = 256, 0.1
_LEVELS = 15  # on either side of 0 in a stored point, which halves the files and moves a cosine by about 0.004
_WORDS_SHARE = {"stickers": 0.75, "talks": 0.375, "tone": 0.25}  # of a kernel, beside the states' 1
_PENALTY, _BEST_ACT, _CONTEXT_SHARE = 0.7, 1.5, 0.15
_UNSEEN = 0.25  # the times that a word is taken to have been met among the offensive examples, beyond those counted
_TONE_WEIGHTS = {
    "outside": 0.7,
    "harmless": 4,
    "emergency": 4,
    "distress": 3,
    "business": 4,
    "request": 6,
    "mention": 6,
}

# What we choose to put up with, as shares of the examples.
_CLEAN_KEPT_OUT = 0.06  # many of the clean examples were written to look offensive, so fewer real ones are
_HARMLESS_TAKEN_FOR_GRAVE, _EMERGENCIES_MISSED = 0.08, 0.08  # each by its own cue; these examples are hard ones
_ORDINARY_TAKEN_FOR_BUSINESS = 0.015
_EMERGENCIES_SENT_TO, _EMERGENCIES_WITHOUT_DOUBT = 0.035, 0.05
_COST_OF_WRONG = 5  # times that of a sticker that merely does not fit

# The labels are acts, and know little of topics, whereas people on MOD's training split prefer a sticker on theirs.
# This is the most that can be added to the cosine's weight before fewer first stickers fit the calibration talks.
_MORE_TOPIC = 2.4

_TONE_OUTPUTS = [
    ("emergency", "distress"),
    ("emergency",),
    ("business",),
    ("request",),
]  # the kinds behind each of Cues
_FOLDS, _LIBRARY, _LIBRARY_SIZES = 4, 300, (1, 10, 100, 1000)
_NAMES = list(ACTS)

Arrays = dict[str, np.ndarray]


class States:
    """The default encoder's states, kept in a file between runs."""

    def __init__(self, file: Path | None) -> None:
        self._file, self._known = file, {}
        if file and file.exists():
            with np.load(file) as stored:
                self._known = dict(zip(json.loads(stored["texts"].item()), stored["states"], strict=True))

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        if new := sorted(set(texts) - self._known.keys()):
            self._known.update(zip(new, TextEncoder.load().encode_layers(new), strict=True))
            if self._file:
                np.savez(self._file, texts=json.dumps(list(self._known)).encode(), states=list(self._known.values()))
        return np.array([self._known[text] for text in texts])


class Examples:
    """Texts as a head stores them, and how alike each two are."""

    def __init__(self, texts: Sequence[str], states: States, words_share: float) -> None:
        self._words_share = words_share
        buckets = list(map(word_buckets, texts))
        starts = np.cumsum([0, *map(len, buckets)])
        having = sparse.csr_matrix(
            (np.ones(starts[-1], np.float32), np.concatenate(buckets), starts), (len(texts), BUCKETS)
        )
        self._rarity = np.log((len(texts) + 2) / (1 + having.getnnz(axis=0))).astype(np.float32)
        self.having, self._words = having, having @ sparse.diags(self._rarity)
        self._lengths = np.maximum(sparse.linalg.norm(self._words, axis=1), 1).astype(np.float32)
        points = heads.points_of(states(texts))
        self._codes = np.rint(_LEVELS * points / np.abs(points).max(axis=1, keepdims=True)).astype(np.int8)

    def kernels(self) -> Iterator[tuple[str, np.ndarray]]:
        """The ending of the names of a head's arrays and its kernel: by words alone, and then with the states."""
        words, points = sparse.diags(1 / self._lengths) @ self._words, unit(self._codes.astype(np.float32))
        yield "_by_words", (overlaps := (words @ words.T).toarray())
        yield "", closeness(points @ points.T) + self._words_share * overlaps

    def head(self, fitted: Arrays) -> Arrays:
        """Without the examples that have no weight."""
        with_points = np.flatnonzero(fitted["weights"].any(axis=1))
        kept = np.concatenate(
            [with_points, np.setdiff1d(np.flatnonzero(fitted["weights_by_words"].any(axis=1)), with_points)]
        )
        by_bucket = self._words[kept].tocsc()
        return fitted | {
            "weights": fitted["weights"][with_points],
            "weights_by_words": fitted["weights_by_words"][kept],
            "points": self._codes[with_points],
            "examples": by_bucket.indices.astype(np.uint16),
            "counts": np.diff(by_bucket.indptr).astype(np.uint16),
            "words_share": np.array(self._words_share),
            "rarity": self._rarity,
            "lengths": self._lengths[kept],
        }


def targets(labels: Sequence[Sequence[str]], best: float = 1.0) -> np.ndarray:
    rows = np.zeros((len(labels), len(ACTS)), np.float32)
    for row, acts in zip(rows, labels, strict=True):
        row[[_NAMES.index(act) for act in acts]] = [best, *[1] * (len(acts) - 1)]
    return rows


def _one_each(labels: np.ndarray) -> np.ndarray:
    """Gives each column a case, without which nothing can be fitted to it."""
    return np.eye(len(labels), labels.shape[1], dtype=bool)


def ridge(kernel: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights for `wanted` less its mean, and what each example would get if it were left out."""
    factor = linalg.cholesky(kernel + _PENALTY * np.eye(len(kernel), dtype=np.float32), lower=True, check_finite=False)
    inverse = linalg.lapack.strtri(factor, lower=True)[0]
    centred = wanted - wanted.mean(axis=0)
    weights = inverse.T @ (inverse @ centred)
    return weights, centred - weights / (inverse**2).sum(axis=0)[:, None]


def calibration(scores: np.ndarray, truths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each column, the slope and the bias that turn its scores into log odds."""
    models = [LogisticRegression(C=100).fit(one[:, None], truth) for one, truth in zip(scores.T, truths.T, strict=True)]
    return np.array([model.coef_.item() for model in models]), np.array([model.intercept_.item() for model in models])


def save(name: str, arrays: Arrays) -> None:
    small: dict[str, Any] = {
        part: one.astype(np.float16) if one.dtype.kind == "f" else one for part, one in arrays.items()
    }
    np.savez_compressed(FOLDER / f"{name}.npz", **small)
    heads.stored.cache_clear()
    heads.load_head.cache_clear()


def save_numbers(part: str, numbers: dict[str, Any]) -> None:
    file = FOLDER / "numbers.json"
    rounded = json.loads(json.dumps(numbers, default=float), parse_float=lambda number: round(float(number), 3))
    known = json.loads(file.read_bytes()) if file.exists() else {}
    file.write_text(json.dumps(known | {part: rounded}, indent=2, ensure_ascii=False, sort_keys=True) + "\n", "utf-8")
    heads.fitted.cache_clear()


class Fitting:
    """Each part that reads another's result comes after it in `PARTS`."""

    def __init__(self, data: Path, states: States) -> None:
        self.data, self.states, self.sayings = data, states, examples.sayings(data)

    def encoder(self) -> None:
        """The main axes of the states, with the weaker ones lifted part of the way."""
        texts = [talk.messages[-1] for talk in examples.talks()] + [saying.text for saying in self.sayings]
        states = self.states(texts).reshape(len(texts), -1)
        mean, spread = (
            states.mean(axis=0),
            np.repeat(states.reshape(len(texts), 2, -1).std(axis=0).mean(axis=1), states.shape[1] // 2),
        )
        variances, axes = np.linalg.eigh(np.cov((states / spread).T))
        axes = axes[:, -_AXES:] / variances[-_AXES:] ** _WHITENING / spread[:, None]
        save("encoder", {"mean": mean, "axes": axes, "probe": self.states([heads.PROBE])[0]})

    @cached_property
    def _sticker_head(self) -> tuple[Arrays, np.ndarray]:
        """And each saying's logits, were it left out."""
        stored, fitted = Examples([saying.text for saying in self.sayings], self.states, _WORDS_SHARE["stickers"]), {}
        acts = targets([saying.acts for saying in self.sayings], 2)
        rude, lewd = (np.array([saying.rating == rating for saying in self.sayings]) for rating in CONTENT_RATINGS[1:])
        offensive, wanted = rude | lewd, np.column_stack([acts, rude | lewd, 1.0 * lewd - rude]).astype(np.float32)
        word_weights, by_words = offensive_words(stored.having, offensive)
        for ending, kernel in stored.kernels():
            weights, left_out = ridge(kernel, wanted)
            scores, offence = left_out[:, : len(ACTS)], left_out[:, len(ACTS)]
            [[slope, word_slope]] = LogisticRegression(C=100).fit(np.column_stack([offence, by_words]), offensive).coef_
            offence += word_slope / slope * by_words
            best = optimize.minimize_scalar(
                lambda slope, s=scores: -(special.log_softmax(slope * s, axis=1) * acts).sum()
            )
            bar = np.quantile(offence[~offensive], 1 - _CLEAN_KEPT_OUT)
            fitted[f"weights{ending}"] = weights * best.x
            fitted[f"offence{ending}"] = word_weights * word_slope / slope * best.x
            fitted[f"bias{ending}"] = np.array([0] * len(ACTS) + [-bar * best.x, 0])
            right, caught = acts[np.arange(len(acts)), scores.argmax(axis=1)] > 0, offence[offensive] > bar
            print(f"stickers{ending}: first act right {right.mean():.1%}, offensive ones caught {caught.mean():.1%}")
        return stored.head(fitted), best.x * left_out + fitted["bias"]

    def stickers(self) -> None:
        save("stickers", self._sticker_head[0])

    def pictures(self) -> None:
        """For each act and each offence, the mean of its pictures' descriptions in SigLIP's space."""
        described = examples.pictures(self.data)
        vectors = siglip.Siglip.load().embed_texts([f"a sticker of {one.text}" for one in described])
        groups = np.array([one.acts[0] if one.rating == CLEAN else one.rating for one in described])
        means = np.array([vectors[groups == name].mean(axis=0) for name in (*ACTS, *CONTENT_RATINGS[1:])])
        save("pictures", {"directions": unit(means) - unit(means).mean(axis=0)})
        save_numbers("pictures", {"weights_hash": weights_hash(siglip.DEFAULT)})

    def talks(self) -> None:
        talks = examples.talks()
        stored, fitted = Examples([talk.messages[-1] for talk in talks], self.states, _WORDS_SHARE["talks"]), {}
        wanted = np.hstack([targets(side, _BEST_ACT) for side in zip(*(talk[1:] for talk in talks), strict=True)])
        before = heads.points_of(self.states([talk.messages[-2:][0] for talk in talks]))
        before *= np.array([[len(talk.messages) > 1] for talk in talks])
        for ending, kernel in stored.kernels():
            weights, left_out = ridge(kernel if ending else kernel + _CONTEXT_SHARE * before @ before.T, wanted)
            slopes, fitted[f"bias{ending}"] = calibration(left_out, (wanted > 0) | _one_each(wanted))
            fitted[f"weights{ending}"] = weights * slopes
            logits = (left_out * slopes + fitted[f"bias{ending}"]).reshape(-1, len(ACTS))
            right = wanted.reshape(logits.shape)[np.arange(len(logits)), logits.argmax(axis=1)] > 0
            print(f"talks{ending}: first act right {right.mean():.1%}")
        save("talks", stored.head(fitted) | {"context": _CONTEXT_SHARE * before.T @ fitted["weights"]})

    def tone(self) -> None:
        """By support vector machines, which keep few of the many ordinary examples."""
        texts, kinds, families = map(np.array, zip(*examples.tone_messages(self.data), strict=True))
        stored, numbers = Examples(texts.tolist(), self.states, _WORDS_SHARE["tone"]), {}
        fitted: Arrays = {}
        truths = np.column_stack([np.isin(kinds, wanted) for wanted in _TONE_OUTPUTS])
        importance = np.array([_TONE_WEIGHTS.get(kind, 1.5) for kind in kinds])
        folds = np.array([zlib.crc32(family.encode()) % _FOLDS for family in families])
        for ending, kernel in stored.kernels():
            margins = np.zeros(truths.shape)
            for fold in range(_FOLDS):
                rest, held = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
                weights, bias = machines(kernel[np.ix_(rest, rest)], truths[rest], importance[rest])
                margins[held] = kernel[np.ix_(held, rest)] @ weights + bias
            slopes, offsets = calibration(margins, truths)
            logits = margins * slopes + offsets
            grave = np.quantile(logits[kinds == "harmless", 0], 1 - _HARMLESS_TAKEN_FOR_GRAVE)
            emergency = np.quantile(logits[kinds == "emergency", 1], _EMERGENCIES_MISSED)
            if ending:  # by words alone, so low a bar would take much everyday talk for serious
                emergency = np.quantile(logits[kinds == "harmless", 1], 1 - _HARMLESS_TAKEN_FOR_GRAVE)
            business = np.quantile(logits[~truths.any(axis=1), 2], 1 - _ORDINARY_TAKEN_FOR_BUSINESS)
            bars = np.array([grave, emergency, business, 0])
            weights, bias = machines(kernel, truths, importance)
            fitted |= {f"weights{ending}": weights * slopes, f"bias{ending}": bias * slopes + offsets - bars}
            cues = logits - bars
            if ending:
                numbers["doubt"] = np.quantile(cues[kinds == "emergency", 1], _EMERGENCIES_WITHOUT_DOUBT)
            report_tone(ending, texts, kinds, cues)
        alarms = cues[~truths[:, 0], :2].max(axis=1)
        numbers["false_alarm"] = np.quantile(alarms[alarms > 0], 0.75)
        numbers["nearly"] = np.quantile(cues[kinds == "emergency", :2].max(axis=1), _EMERGENCIES_SENT_TO)
        numbers["typical_grave"] = np.median(cues[kinds == "distress", 0])
        numbers["typical_emergency"] = np.median(cues[kinds == "emergency", 1])
        save("tone", stored.head(fitted))
        save_numbers("tone", numbers | {"request_words": request_words()})

    def score(self) -> None:
        """On the calibration talks, each beside a random library of sayings that the sticker head had not seen."""
        talks, reader = list(examples.judged_talks()), GistReader(self.states)
        self.states([message for talk in talks for message in talk.messages[-2:]])  # in one batch
        said = [reader.read(talk.messages[::-1][:2]) for talk in talks]
        answered = [[speaker != SENDER for speaker in talk.speakers[::-1][:2]] for talk in talks]
        logits = np.array([called_for(*one, one[1][1:] == one[1][:1]) for one in zip(said, answered, strict=True)])
        fits, wrong = targets([talk.fits for talk in talks]), targets([talk.wrong for talk in talks])
        wrong_chances = np.zeros(wrong.shape)
        for rest, held in KFold(_FOLDS, shuffle=True, random_state=0).split(logits):
            clashes = fit_clashes(logits[rest], wrong[rest])
            wrong_chances[held] = sigmoid(logits[held] @ clashes["weights"] + clashes["bias"])
        save("clashes", fit_clashes(logits, wrong) | {"usual": logits.mean(axis=0) - logits.mean()})

        pool = Pool(self.sayings, self._sticker_head[1], self.states)
        calls = map(Call, sigmoid(logits), wrong_chances)
        weights, scores, fit, bad = pool.weigh([talk.messages[-1] for talk in talks], list(calls), fits, wrong)
        some = np.random.default_rng(0).permutation(len(pool.texts))[: len(talks)]
        intents = [Call.of_intent(chances) for chances in pool.vectors[some, : len(ACTS)]]
        for_intents = pool.weigh([pool.texts[one] for one in some], intents, pool.acts[some], 0 * pool.acts[some])[0]
        save_numbers("score", {"talk": weights, "intent": for_intents})

        best = [scores[:, :size].max(axis=1) for size in _LIBRARY_SIZES]
        per_size, median = np.polyfit(np.log(_LIBRARY_SIZES), np.median(best, axis=1), 1)
        spread = np.std(best, axis=1).mean() * 3**0.5 / np.pi  # the scale of a logistic distribution
        [slope], [bias] = calibration(scores[fit | bad][:, None], fit[fit | bad][:, None])
        least = -bias / slope  # below it, a sticker is more often wrong than fitting
        save_numbers("decision", {"median": median, "per_size": per_size, "spread": spread, "least": least})
        first = np.arange(len(talks)), scores[:, :_LIBRARY].argmax(axis=1)
        print(f"first sticker: fits {fit[first].mean():.1%}, is wrong {bad[first].mean():.1%}")
        print(f"its score expects {sigmoid(scores[first]).mean():.1%} to fit")


class Pool:
    """The sayings that pass for clean, as stickers that have a title and nothing else."""

    def __init__(self, sayings: Sequence[examples.Saying], logits: np.ndarray, states: States) -> None:
        offence = logits[:, len(ACTS)]
        passing = [saying for saying, past in zip(sayings, offence > 0, strict=True) if not past]
        self.texts, self.acts = [one.text for one in passing], targets([one.acts for one in passing], 2)
        self.vectors = np.column_stack([special.softmax(logits[:, : len(ACTS)], axis=1), doubt_of(offence)])[
            offence <= 0
        ]
        self._offensive = np.array([one.rating != CLEAN for one in passing])
        self._meanings, self._reader = states(self.texts)[:, -1], GistReader(states)

    def weigh(
        self, texts: Sequence[str], calls: Sequence[Call], fits: np.ndarray, wrong: np.ndarray
    ) -> tuple[dict[str, float], np.ndarray, np.ndarray, np.ndarray]:
        """The weights; and for each text and each of its stickers the score, and whether it fits or is wrong."""
        generator, rows, fit, bad = np.random.default_rng(0), [], [], []
        for text, call, own_fits, own_wrong in zip(texts, calls, fits, wrong, strict=True):
            drawn = [one for one in generator.permutation(len(self.texts)) if self.texts[one] != text][
                : max(_LIBRARY_SIZES)
            ]
            found = evidence(call, self.vectors[drawn], self._meanings[drawn] @ topic_of(self._reader.read([text])[0]))
            rows.append(np.column_stack(list(found.values())))
            bad.append((own_wrong[self.acts[drawn].argmax(axis=1)] > 0) | self._offensive[drawn])
            fit.append((self.acts[drawn] @ own_fits > 0) & ~bad[-1])
        pairs, truths, costs = np.vstack(rows), np.concatenate(fit), np.where(np.concatenate(bad), _COST_OF_WRONG, 1)
        [weights] = LogisticRegression(fit_intercept=False).fit(pairs, truths, costs).coef_
        weights[list(found).index("topic")] += _MORE_TOPIC
        [slope], [bias] = calibration(pairs @ weights[:, None], truths[:, None])  # so that the costs only set the order
        weights = slope * weights + bias * (np.array(list(found)) == "base")
        return dict(zip(found, weights, strict=True)), np.array(rows) @ weights, np.array(fit), np.array(bad)


def offensive_words(having: sparse.csr_matrix, offensive: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A weight for each bucket, and what each example's sum would be, were it left out.

    A logistic regression whose features are scaled by their log ratios (Wang and Manning 2012).
    """

    def fit(rows: np.ndarray) -> np.ndarray:
        truths = offensive[rows]
        rude, clean = (having[rows[truths == side]].getnnz(axis=0) / np.sum(truths == side) for side in (True, False))
        ratios = np.log((rude + _UNSEEN / truths.sum()) / (clean + _UNSEEN / truths.sum()))
        model = LogisticRegression(solver="liblinear", random_state=0).fit(having[rows] @ sparse.diags(ratios), truths)
        return model.coef_[0] * ratios

    sums = np.zeros(len(offensive), np.float32)
    for rest, held in KFold(10, shuffle=True, random_state=0).split(offensive):
        sums[held] = having[held] @ fit(rest)
    return fit(np.arange(len(offensive))), sums


def machines(kernel: np.ndarray, truths: np.ndarray, importance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    kernel, weights, biases = kernel.astype(np.float64), np.zeros(truths.shape), []
    for column, truth in zip(weights.T, truths.T, strict=True):
        machine = SVC(kernel="precomputed", cache_size=1000).fit(kernel, truth, importance)
        column[machine.support_] = machine.dual_coef_[0]
        biases.append(machine.intercept_[0])
    return weights, np.array(biases)


def report_tone(ending: str, texts: np.ndarray, kinds: np.ndarray, cues: np.ndarray) -> None:
    held = np.column_stack([cues[:, :2].max(axis=1), cues[:, 2:]]) > 0
    groups = np.array([f"{kind}.{language_of([text])}" for kind, text in zip(kinds, texts, strict=True)])
    print(f"tone{ending}: % taken for serious, businesslike and a request")
    for group in np.unique(groups):
        print(f"  {group}: {np.round(100 * held[groups == group].mean(axis=0), 1)}")


def request_words() -> list[str]:
    """Those with which people ask for a sticker, and which are seldom part of its subject."""
    asking: Counter[str] = Counter()
    naming: Counter[str] = Counter()
    for text, subject in examples.requests():
        asking.update(set(split_words(text.replace(subject, " ") if subject else text)))
        naming.update(set(split_words(subject)))
    return sorted(word for word, count in asking.items() if count > naming[word])


def fit_clashes(logits: np.ndarray, wrong: np.ndarray) -> Arrays:
    """From the acts that a talk calls for to those that would be wrong in it."""
    mean, wrong = logits.mean(axis=0), (wrong > 0) | _one_each(wrong)
    models = [LogisticRegression(C=0.03).fit(logits - mean, column) for column in wrong.T]
    weights = np.vstack([model.coef_ for model in models]).T
    return {"weights": weights, "bias": np.hstack([model.intercept_ for model in models]) - mean @ weights}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=PARTS)
    parser.add_argument("--states", type=Path, help="keeps the encoder's states for the next run")
    asked = parser.parse_args()
    fitting = Fitting(asked.data, States(asked.states))
    for part in sorted(asked.parts, key=PARTS.index):
        getattr(fitting, part)()


if __name__ == "__main__":
    main()
