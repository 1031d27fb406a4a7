"""Recognition's baselines: a linear SVM on each descriptor, and on the networks' together with the amount of text.

python tools/baselines/recognition.py DATA/recognition [--descriptor NAME]...
"""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from sklearn.metrics import f1_score
from sklearn.model_selection import LeaveOneGroupOut, StratifiedKFold, cross_val_predict
from sklearn.preprocessing import normalize
from sklearn.svm import SVC

from plato2.embeddings.descriptors import Descriptor
from plato2.memes.labels import read_labels
from plato2.ocr.reader import Ocr
from plato2.ocr.reading import Reading

DESCRIPTORS = ["hog", "microsoft/resnet-50", "facebook/dinov2-small"]


def amount_of_text(reading: Reading) -> list[float]:
    """Its length and the share of the image that it covers, each from 0 to about 1."""
    boxes = [line.box for line in reading.lines]
    return [np.log1p(len(reading.text)) / 7, sum((right - left) * (bottom - top) for left, top, right, bottom in boxes)]


def main(data: Path, descriptor: Annotated[list[str], typer.Option()] = DESCRIPTORS) -> None:
    images, labels, sources = zip(*read_labels(data), strict=True)
    features = {name: normalize(Descriptor(name).describe(images)) for name in descriptor}
    if networks := [name for name in features if name != "hog"]:
        ocr = Ocr()
        text = np.array([amount_of_text(ocr.read(image)) for image in images])
        features[" + ".join([*networks, "text"])] = np.hstack([*(features[name] for name in networks), text])
    protocols = {
        "10-fold": list(StratifiedKFold(10, shuffle=True, random_state=0).split(labels, labels)),
        "sources left out": list(LeaveOneGroupOut().split(labels, groups=sources)),
    }
    for name, rows in features.items():
        for protocol, folds in protocols.items():
            predicted = cross_val_predict(SVC(kernel="precomputed"), rows @ rows.T, labels, cv=folds)
            print(f"{name}, {protocol}: macro F1 {100 * f1_score(labels, predicted, average='macro'):.1f}")


if __name__ == "__main__":
    typer.run(main)
