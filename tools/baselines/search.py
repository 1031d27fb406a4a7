"""Search's baseline: the sum of three cosines, of the picture, of the caption's meaning and of its characters.

python tools/baselines/search.py DATA/memecap [--descriptor NAME]

The held-out images are searched, by each one's first description and by its first interpretation.
"""

from pathlib import Path

import numpy as np
import typer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize

from plato2.embeddings.descriptors import DEFAULT, Descriptor
from plato2.embeddings.sentences import TextEncoder
from plato2.memes.annotations import read_annotations
from plato2.metrics.search import mean_average_precision
from plato2.ocr.reader import Ocr

OPENING = "Meme poster is trying to convey that "  # of most of MemeCap's interpretations; no user would type it
WEIGHTS = {"picture": 1.0, "meaning": 0.5, "characters": 1.5}


def main(data: Path, descriptor: str = DEFAULT) -> None:
    annotated, describer, encoder, ocr = read_annotations(data), Descriptor(descriptor), TextEncoder.load(), Ocr()
    train, test = ([item for item in annotated if item.held_out == held_out] for held_out in (False, True))
    known, unseen = (normalize(describer.describe([item.image for item in items])) for items in (train, test))
    targets = encoder.encode([item.texts["description"][0] for item in train])
    pictures = normalize(Ridge().fit(known, targets).predict(unseen) - targets.mean(axis=0))
    captions = [ocr.read(item.image).text.lower() for item in test]
    meanings = encoder.encode(captions)
    tfidf = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), sublinear_tf=True).fit(captions)

    for kind in ("description", "interpretation"):
        queries = [item.texts[kind][0].removeprefix(OPENING) for item in test]
        vectors = encoder.encode(queries)
        cosines = {
            "picture": vectors @ pictures.T,
            "meaning": vectors @ meanings.T,
            "characters": (tfidf.transform(queries) @ tfidf.transform(captions).T).toarray(),
        }
        cosines["summed"] = sum(weight * cosines[name] for name, weight in WEIGHTS.items())
        for name, scores in cosines.items():
            print(f"{kind}s, {name}: mAP {100 * mean_average_precision(scores, np.eye(len(test), dtype=bool)):.1f}")


if __name__ == "__main__":
    typer.run(main)
