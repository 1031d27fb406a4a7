import json
import random
import shutil

import pytest

from plato2.experiments.report.results import Finished
from plato2.sample import FOLDER
from plato2.tasks.task3 import Settings
from tests.fixtures.backbones import write_bert
from tests.fixtures.runs import train_tiny

MOODS = ["calm", "very happy", "cross"]


@pytest.fixture(scope="module")
def moods(tmp_path_factory):
    """No memes. Half of the turns are labelled by a word of their own; the others go on in the mood before."""
    folder, generator = tmp_path_factory.mktemp("moods"), random.Random(0)

    def dialogue():
        mood = generator.randrange(3)
        texts = [f"sign{mood}", f"noise{generator.randrange(9)}"]
        return [
            {"speaker_id": speaker, "txt": text, "emotion_id": mood} for speaker, text in zip("AB", texts, strict=True)
        ]

    files = {name: {str(n): dialogue() for n in range(count)} for name, count in {"e_train": 150, "e_val": 40}.items()}
    files["emotion_dict"] = {name: id for id, name in enumerate(MOODS)}
    for name, value in files.items():
        (folder / f"{name}.json").write_text(json.dumps(value))
    return folder, write_bert(tmp_path_factory.mktemp("bert"), [json.dumps(files)], deviation=0.1)


@pytest.mark.parametrize(
    "settings",
    [
        [],
        ["blend=1", "train.epochs=0"],
        ["blend=0", "flow_head=false", "pooling=first", "description_vocabulary=all"],
        ["blend=0", "emotion_flow=false", "description_prediction=false"],
    ],
    ids=["ours", "the linear model alone", "paper", "base"],
)
def test_a_tiny_network_learns(moods, tmp_path, settings):
    data, bert = moods
    longer = ["language=en", "train.epochs=10", "train.head_learning_rate=3e-3", "tuning_share=0.05"]
    scores = train_tiny("task3", bert, tmp_path, *longer, *settings, data=data)["validation"]
    assert scores["accuracy@1"] > 90 > 50 > scores["commonest"]["accuracy@1"]


def test_cases_whose_meme_training_never_saw_are_scored_apart(tiny_bert, tmp_path):
    data = shutil.copytree(FOLDER, tmp_path / "data")
    cases = json.loads((data / "e_val_task3.json").read_bytes())
    memes = [case["history"][-1]["img_id"] for case in cases]
    new = set(memes[:5])
    dialogues = json.loads((data / "e_train.json").read_bytes())
    kept = {name: turns for name, turns in dialogues.items() if new.isdisjoint(turn.get("img_id") for turn in turns)}
    (data / "e_train.json").write_text(json.dumps(kept))
    used = {turn.get("img_id") for turns in kept.values() for turn in turns}

    metrics = train_tiny("task3", tiny_bert, tmp_path / "out", "language=en", "train.epochs=0", data=data)
    predicted = json.loads((tmp_path / "out/predictions/e_val_task3.json").read_bytes())
    right = [
        guess["answer"]["emotion_id"][0] == case["answer"]["emotion_id"]
        for case, guess, meme in zip(cases, predicted, memes, strict=True)
        if meme not in used
    ]
    unseen = metrics["e_val_task3"]["unseen memes"]
    assert 5 <= unseen["cases"] == len(right) < len(cases)
    assert unseen["accuracy@1"] == pytest.approx(100 * sum(right) / len(right), abs=0.01)


def test_the_backbone_follows_the_language_unless_one_is_named():
    assert "chinese" in Settings(backbone="auto").backbone_for("zh")
    assert "multilingual" in Settings(backbone="auto").backbone_for("en")
    assert Settings(backbone="mine").backbone_for("zh") == "mine"


def test_a_report_names_the_backbone_that_auto_chose(moods, tmp_path, monkeypatch):
    data, bert = moods
    monkeypatch.setattr("plato2.embeddings.sentences.DEFAULT", str(bert))
    train_tiny("task3", "auto", tmp_path, "language=en", "train.epochs=0", data=data)
    assert bert.name in Finished.read(tmp_path).origin
