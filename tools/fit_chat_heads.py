"""Fits the small heads that ship in plato2/embeddings/heads: a text's mood, and whether it is serious or businesslike.

    python tools/fit_chat_heads.py DATA [mood] [tone] [--vectors FILE.npz]

DATA holds goemotions/, cped/ and distress/. The heads are fitted on these alone, whose terms allow it:

- GoEmotions' training split (Demszky et al. 2020; Apache-2.0)
- CPED's training split (Chen et al. 2022; Apache-2.0)
- opening messages of SMILE (Qiu et al. 2024; CC0)
- the model-written examples in tools/chat_examples, but for its test/ folder
"""

import argparse
import json
import random
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from plato2.chat.cues import cues_in
from plato2.chat.gist import TONES
from plato2.embeddings.mood import MOODS
from plato2.embeddings.sentences import TextEncoder
from plato2.embeddings.text_head import BUCKETS, FOLDER, KERNEL_GAMMA, PROBE, Cues, plain, word_features
from plato2.library.search.matrix import quantised
from plato2.storage.model_folder import write_arrays
from plato2.text.emoji import MEANINGS

EXAMPLES = Path(__file__).with_name("chat_examples")

POSITIVE = {
    *("admiration", "amusement", "approval", "caring", "desire", "excitement", "gratitude", "joy", "love"),
    *("optimism", "pride", "relief", "开心", "积极", "感激"),
}
NEGATIVE = {
    *("anger", "annoyance", "disappointment", "disapproval", "disgust", "embarrassment", "fear", "grief"),
    *("nervousness", "remorse", "sadness", "愤怒", "沮丧", "害怕", "悲伤", "厌恶"),
}
_UNCLEAR = {"消极", "轻松", "担忧"}  # CPED's annotators also saw the actors, and these seldom show in the words

# The outside data stands for ordinary talk only where nothing suggests otherwise.
_PERHAPS_SERIOUS = {"grief", "sadness", "fear", "caring", "nervousness", "悲伤", "害怕", "担忧", "沮丧"}
_GRAVE_WORDS = re.compile(
    r"\b(die[ds]?|death|kill|murder|suicid|rape|abus|assault|cancer|depress|anxiety|funeral|passed away|shot\b)"
    r"|去世|过世|自杀|癌|抢救|车祸|抑郁|手术|住院|杀|流产|绑架"
)

# The same relatives fill both grave and harmless examples, so that naming one is no sign of an emergency.
_RELATIVES = {
    "{who}": "my mom,my mum,mom,my mother,my dad,dad,my father,grandma,my grandmother,my nan,grandpa,my grandfather,"
    "my sister,my brother,my wife,my husband,my son,my daughter,my aunt,my uncle,my cousin,my best friend,my partner",
    "{谁}": "我妈,妈妈,我爸,爸爸,奶奶,我爷爷,外婆,外公,姥姥,我姐,我哥,我弟,我老婆,我老公,我儿子,我女儿,舅舅,我朋友",
}

_NETWORKS, _HIDDEN, _DECAY = 4, 32, 0.3  # their logits are averaged, which makes one wider network
_VECTOR_SCALE, _LOGIT_SCALE = 4.0, 0.2

# The tones that each machine is fitted on, those that it looks for, and what its margin adds to each tone's logit.
_TONE_MACHINES = (
    (TONES, ("emergency", "distress"), (0, 2, 2, 0)),
    (TONES, ("business",), (0, 0, 0, 2)),
    (("emergency", "distress"), ("emergency",), (0, 0.5, -0.5, 0)),
)


class Example(NamedTuple):
    text: str
    label: int
    weight: float
    encoded: bool  # encoding is the slow part, so most of the outside data teaches the words alone


class Vectors:
    """The default encoder's vectors, kept in a file between runs."""

    def __init__(self, file: Path | None) -> None:
        self._file, self._known = file, {}
        if file and file.exists():
            with np.load(file) as stored:
                self._known = dict(zip(json.loads(stored["texts"].item()), stored["vectors"], strict=True))

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        if new := sorted(set(texts) - self._known.keys()):
            self._known.update(zip(new, TextEncoder.load().encode(new), strict=True))
            if self._file:
                np.savez(self._file, texts=json.dumps(list(self._known)).encode(), vectors=list(self._known.values()))
        return np.array([self._known[text] for text in texts])


def written(name: str) -> list[str]:
    lines = (EXAMPLES / f"{name}.txt").read_text(encoding="utf-8").splitlines()
    texts = (text for line in lines if line and not line.startswith("# ") for text in with_relatives(line))
    return list(dict.fromkeys(map(plain, texts)))


def with_relatives(line: str) -> list[str]:
    for slot, relatives in _RELATIVES.items():
        if slot in line:
            return [line.replace(slot, one) for one in random.Random(line).sample(relatives.split(","), 4)]
    return [line]


def goemotions(data: Path, split: str = "train") -> list[tuple[str, set[str]]]:
    names = (data / "goemotions/labels.txt").read_text(encoding="utf-8").split()
    rows = [line.split("\t") for line in (data / f"goemotions/{split}.tsv").read_text(encoding="utf-8").splitlines()]
    return [
        (plain(text.replace("[NAME]", "Sam")), {names[int(label)] for label in labels.split(",")})
        for text, labels, _ in rows
    ]


def cped(data: Path, split: str = "train") -> list[tuple[str, set[str]]]:
    names = {id: name for name, id in json.loads((data / "cped/emotion_dict.json").read_bytes()).items()}
    dialogues = json.loads((data / f"cped/c_{split}.json").read_bytes()).values()
    return [(plain(turn["txt"]), {names[turn["emotion_id"]]}) for turns in dialogues for turn in turns]


def mood_of(emotions: set[str]) -> int | None:
    """None where they are mixed or unclear."""
    positive, negative = bool(emotions & POSITIVE), bool(emotions & NEGATIVE)
    return None if (positive and negative) or emotions & _UNCLEAR else 1 + positive - negative


def is_encoded(index: int, text: str, every: int) -> bool:
    return index % every == 0 and len(text.encode()) < 110


def mood_examples(data: Path) -> list[Example]:
    examples = [Example(text, label, 8, True) for label, name in enumerate(MOODS) for text in written(name)]
    for rows, weight, every in ((goemotions(data), 1, 7), (cped(data), 0.5, 8)):
        for index, (text, emotions) in enumerate(rows):
            if (label := mood_of(emotions)) is not None:
                examples.append(Example(text, label, weight, is_encoded(index, text, every)))
    return examples


def tone_examples(data: Path) -> list[Example]:
    kinds = [("harmless", "ordinary", 12), ("everyday", "ordinary", 4), *((name, name, 6) for name in TONES[1:])]
    examples = [
        Example(text, TONES.index(tone), weight, True)
        for name, tone, weight in kinds
        for language in ("en", "zh")
        for text in written(f"{name}.{language}")
    ]
    examples += [Example(text, 0, 1, True) for name in MOODS for text in written(name)]
    examples += [Example(plain(words), 0, 4, True) for emoji, words in MEANINGS.items() if emoji != "🕯"]
    for index, line in enumerate((data / "distress/zh_train.jsonl").read_text(encoding="utf-8").splitlines()):
        examples.append(Example(plain(json.loads(line)["text"]), TONES.index("distress"), 1, index % 4 != 3))
    for rows, every in ((goemotions(data), 7), (cped(data), 2)):
        for index, (text, emotions) in enumerate(rows):
            if not emotions & _PERHAPS_SERIOUS and not _GRAVE_WORDS.search(text):
                encoded = is_encoded(index, text, every) or index % 60 == 0  # some long ones too
                examples.append(Example(text, 0, 0.7, encoded))
    return examples


def word_matrix(texts: Sequence[str], cues: Cues | None) -> csr_matrix:
    buckets, values = zip(*(word_features(text, cues) for text in texts), strict=True)
    starts = np.cumsum([0, *map(len, buckets)])
    matrix = csr_matrix((np.concatenate(values), np.concatenate(buckets), starts), (len(texts), BUCKETS), float)
    matrix.sum_duplicates()
    return matrix


def fit_words(words: csr_matrix, labels: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights and biases of one logistic regression for each class, in which a rare class counts for more."""
    models = []
    for label in range(labels.max() + 1):
        own = labels == label
        balanced = np.where(own, max(1, weights[~own].sum() / weights[own].sum() / 2), 1) * weights
        models.append(LogisticRegression(solver="liblinear", tol=1e-3).fit(words, own, balanced))
    return np.vstack([model.coef_ for model in models]).T, np.hstack([model.intercept_ for model in models])


def fit_mood(examples: Sequence[Example], vectors: Vectors) -> dict[str, np.ndarray]:
    texts, *columns = zip(*examples, strict=True)
    labels, weights, encoded = map(np.array, columns)
    words = word_matrix(texts, None)

    # The hidden layer must learn how far to trust the words on texts that they were not fitted on.
    logits = np.zeros((len(texts), labels.max() + 1))
    rows = np.flatnonzero(encoded)
    for _, held in KFold(4, shuffle=True, random_state=0).split(rows):
        rest = np.setdiff1d(np.arange(len(texts)), rows[held])
        table, bias = fit_words(words[rest], labels[rest], weights[rest])
        logits[rows[held]] = words[rows[held]] @ table + bias
    table, bias = fit_words(words, labels, weights)

    inputs = np.hstack([vectors([texts[row] for row in rows]), logits[rows]]).astype(np.float32)
    scale = np.full(inputs.shape[1], _VECTOR_SCALE, np.float32)
    scale[-logits.shape[1] :] = _LOGIT_SCALE
    networks = [
        MLPClassifier((_HIDDEN,), alpha=_DECAY, max_iter=12, random_state=seed).fit(
            inputs * scale, labels[rows], sample_weight=weights[rows]
        )
        for seed in range(_NETWORKS)
    ]
    return {
        "words": table,
        "words_bias": bias,
        "hidden": np.hstack([network.coefs_[0] for network in networks]) * scale[:, None],
        "hidden_bias": np.hstack([network.intercepts_[0] for network in networks]),
        "output": np.vstack([network.coefs_[1] for network in networks]) / _NETWORKS,
        "output_bias": np.mean([network.intercepts_[1] for network in networks], axis=0),
    }


def fit_tone(examples: Sequence[Example], vectors: Vectors) -> dict[str, np.ndarray]:
    """With so few serious examples, support vector machines raise fewer false alarms than a hidden layer does."""
    texts, *columns = zip(*examples, strict=True)
    labels, weights, encoded = map(np.array, columns)
    table, bias = fit_words(word_matrix(texts, cues_in), labels, weights)

    inputs = vectors([text for text, kept in zip(texts, encoded, strict=True) if kept])
    tones, weights = np.array(TONES)[labels[encoded]], weights[encoded]
    output, output_bias = np.zeros((len(inputs), len(TONES))), np.zeros(len(TONES))
    for among, wanted, effect in _TONE_MACHINES:
        rows = np.flatnonzero(np.isin(tones, among))
        machine = SVC(gamma=KERNEL_GAMMA, cache_size=800).fit(inputs[rows], np.isin(tones[rows], wanted), weights[rows])
        output[rows[machine.support_]] += np.outer(machine.dual_coef_, effect)
        output_bias += machine.intercept_ * effect
    used = output.any(axis=1)
    codes, steps = quantised(inputs[used])
    kernel = {"examples": codes, "example_steps": steps, "output": output[used], "output_bias": output_bias}
    return {"words": table, "words_bias": bias, **kernel}


def save(name: str, arrays: dict[str, np.ndarray]) -> None:
    small = {part: one if one.dtype == np.int8 else one.astype(np.float16) for part, one in arrays.items()}
    write_arrays(FOLDER / f"{name}.safetensors", {part: np.ascontiguousarray(one) for part, one in small.items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("heads", nargs="*", default=["mood", "tone"])
    parser.add_argument("--vectors", type=Path, help="keeps the sentence vectors for the next run")
    asked = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)  # stopping early is part of the regularisation
    vectors = Vectors(asked.vectors)
    usual = vectors(written("everyday.en") + written("everyday.zh")).mean(axis=0)
    save("probe", {"vector": vectors([PROBE])[0], "usual_message": usual})
    if "mood" in asked.heads:
        save("mood", fit_mood(mood_examples(asked.data), vectors))
    if "tone" in asked.heads:
        save("tone", fit_tone(tone_examples(asked.data), vectors))


if __name__ == "__main__":
    main()
