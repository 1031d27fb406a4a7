"""Task 2's baselines on frozen sentence vectors: a cosine, and logistic regression from the last turn to the meme.

python tools/baselines/task2.py DATA/mod
"""

from pathlib import Path

import numpy as np
import typer
from sklearn.linear_model import LogisticRegression

from plato2.dialogue.candidates import histories, meme_counts
from plato2.dialogue.corpus import load_corpus
from plato2.dialogue.tokens import meme_words
from plato2.embeddings.sentences import TextEncoder
from plato2.metrics.ranking import ranks_of, retrieval_scores


def main(data: Path, cosine_weight: float = 3.0) -> None:
    corpus, encoder = load_corpus(data, 2), TextEncoder.load()
    memes, counts = list(corpus.memes or []), meme_counts(corpus.train)
    column = {meme.id: number for number, meme in enumerate(memes)}
    meme_vectors = encoder.encode([meme_words(meme) for meme in memes])
    sent = [(turns[-1].text, column[meme.id]) for turns in histories(corpus.train) if (meme := turns[-1].meme)]
    texts, answers = zip(*sent, strict=True)
    model = LogisticRegression(max_iter=300).fit(encoder.encode(texts), answers)
    frequencies = np.array([counts[meme.id] or 0.5 for meme in memes]) / len(sent)  # half a use, for a meme with none

    generator = np.random.default_rng(0)
    for path, cases in corpus.task_files.items():
        vectors = encoder.encode([case.history[-1].text for case in cases])
        cosines, logs = vectors @ meme_vectors.T, np.tile(np.log(frequencies), (len(cases), 1))
        logs[:, model.classes_] = model.predict_log_proba(vectors)
        methods = {
            "cosine": cosines,
            "logistic regression, plus cosine": logs + cosine_weight * cosines,
            "the same, less the log frequency": logs + cosine_weight * cosines - np.log(frequencies),
        }
        # Shuffled, so that no tie is settled by the answer's place in the list.
        offered = [generator.permutation([meme.id for meme in case.candidates]).tolist() for case in cases]
        for name, scores in methods.items():
            orders = [
                [ids[place] for place in np.argsort(-row[[column[id] for id in ids]], kind="stable")]
                for ids, row in zip(offered, scores, strict=True)
            ]
            print(path.stem, name, retrieval_scores(ranks_of([case.answer for case in cases], orders)))


if __name__ == "__main__":
    typer.run(main)
