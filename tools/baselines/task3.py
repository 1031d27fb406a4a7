"""Task 3's baselines: logistic regression on frozen sentence vectors, without and with each speaker's last emotion.

python tools/baselines/task3.py DATA/cped
"""

from pathlib import Path

import numpy as np
import typer
from sklearn.linear_model import LogisticRegression

from plato2.dialogue.candidates import histories
from plato2.dialogue.corpus import load_corpus
from plato2.dialogue.turn import Turn
from plato2.embeddings.sentences import TextEncoder
from plato2.metrics.ranking import emotion_scores, ranks_of


def last_emotions(turns: list[Turn], names: list[str]) -> np.ndarray:
    """The speaker's and then the others', each as a one among zeros."""
    last = {turn.speaker == turns[-1].speaker: turn.emotion for turn in turns[:-1] if turn.emotion}
    return np.array([last.get(own) == name for own in (True, False) for name in names])


def main(data: Path) -> None:
    corpus, encoder = load_corpus(data, 3), TextEncoder.load()
    cases = next(iter(corpus.task_files.values()))
    train = [turns for turns in histories(corpus.train) if turns[-1].emotion]
    everything = train + [case.history for case in cases]
    vectors = encoder.encode([turns[-1].text for turns in everything])
    earlier = np.array([last_emotions(turns, list(corpus.emotions.values())) for turns in everything])
    for name, rows in {"embeddings": vectors, "and each speaker's last": np.hstack([vectors, earlier])}.items():
        model = LogisticRegression(max_iter=300).fit(rows[: len(train)], [turns[-1].emotion for turns in train])
        orders = model.classes_[np.argsort(-model.predict_proba(rows[len(train) :]))].tolist()
        print(name, emotion_scores(ranks_of([case.answer for case in cases], orders)))


if __name__ == "__main__":
    typer.run(main)
