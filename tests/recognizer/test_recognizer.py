import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

from plato2 import Library, Recognizer, UserError
from plato2.embeddings import siglip
from plato2.embeddings.siglip import Siglip
from plato2.memes.labels import LABELS, read_labels
from plato2.recognizer import Decision, Recognition
from plato2.storage.files import read_json
from tests.fixtures.library import StandInSiglip, draw
from tests.fixtures.vision import drawn


@pytest.fixture
def unseen(tmp_path):
    (tmp_path / "unseen").mkdir()
    for number, label in enumerate(LABELS):
        drawn(label, seed=99).save(tmp_path / f"unseen/{number}.png")
    return sorted((tmp_path / "unseen").iterdir())


def test_a_moved_model_labels_unseen_images_alone_or_together(recognition_run, unseen, tmp_path):
    recognizer = Recognizer.load(shutil.copytree(recognition_run / "model", tmp_path / "moved"))
    together = recognizer.recognize(unseen)
    assert [found.label for found in together] == list(LABELS)
    assert recognizer.recognize(unseen[0].read_bytes()).scores == pytest.approx(together[0].scores, abs=1e-5)
    assert sum(together[0].scores.values()) == pytest.approx(1)
    assert recognizer.identity == Recognizer.load(recognition_run).identity
    assert recognizer.identity != Recognizer.load(recognition_run, ratio=41).identity


def test_a_run_reports_its_scores(recognition_run):
    metrics = read_json(recognition_run / "metrics.json")
    assert metrics["cross_validation"]["confusion"] == [[8, 0, 0], [0, 8, 0], [0, 0, 8]]
    assert metrics["f1_by_label_count"]["9"] > 80
    assert "sources_left_out" not in metrics
    assert (recognition_run / "confusion.png").read_bytes().startswith(b"\x89PNG")


def showing(folder, phrases):
    """Images in which the stand-in for SigLIP sees these. Their bytes differ, and their pixels do not."""
    folder.mkdir(parents=True)
    for number, phrase in enumerate(phrases):
        (folder / f"{number}.png").write_bytes(draw(0, "," * len(folder.name) + "." * number, shows=phrase))
    return sorted(folder.iterdir())


def test_builtin_needs_neither_training_nor_ocr(cli, stand_ins, tmp_path, monkeypatch):
    monkeypatch.setenv("PLATO2_OCR_MODELS", str(tmp_path / "never needed"))
    images = showing(tmp_path / "images", ["a funny comic strip", "an emoji", "a film poster"])
    lines = [json.loads(line) for line in cli("recognize", "builtin", tmp_path / "images").out.splitlines()]
    assert [line["label"] for line in lines] == list(LABELS)
    assert list(lines[0]) == ["image", "label", "scores"]
    assert list(map(Recognizer.load("builtin").sure_non_meme, images)) == [False, False, True]


def test_the_real_builtin_labels_real_images(real_sight, shared):
    labelled = read_labels(shared / "data/recognition")[:12]
    found = Recognizer.load("builtin").recognize([item.image for item in labelled])
    assert sum(one.label == item.label for one, item in zip(found, labelled, strict=True)) >= 11


@pytest.mark.parametrize("source", ["builtin", "builtin-1"])
def test_labels_by_layout_stay_until_the_next_index_replaces_them(stand_ins, tmp_path, source):
    folder = shutil.copytree(Path(__file__).parents[1] / "stored/library-2", tmp_path / "old")
    with closing(sqlite3.connect(folder / "library.db")) as file, file:
        models = json.loads(file.execute("SELECT value FROM settings WHERE name = 'models'").fetchone()[0])
        models["recognizer"] = {"source": source, "identity": "builtin-1-1-0"}
        file.execute("UPDATE settings SET value = ? WHERE name = 'models'", [json.dumps(models)])
        file.execute("UPDATE entries SET label = 'old', found = json_set(found, '$.label', 'old')")
    with Library.load(folder / "library.db") as library:
        library.add(draw("upload"))
        assert library.facets()["label"] == {"old": 6}
        library.index(folder / "images")
        assert all(entry.label in LABELS for entry in library.entries())


def test_an_image_is_embedded_once_for_search_and_recognition(stand_ins, tiny_siglip, tmp_path, monkeypatch):
    monkeypatch.setenv("PLATO2_CACHE", str(tmp_path / "cache"))
    model = Siglip.load(tiny_siglip)
    monkeypatch.setattr(Siglip, "load", lambda *_: model)
    monkeypatch.setattr(siglip, "image_inputs", shown := Mock(wraps=siglip.image_inputs))
    showing(tmp_path / "images", ["a map", "an emoji"])
    with Library.load(tmp_path / "library.db", create=True) as library:
        library.index(tmp_path / "images", recognizer="builtin", read_all=False)
        assert all(entry.label for entry in library.entries())
    assert shown.call_count == 2


def test_phrases_serve_as_labels(cli, tmp_path):
    showing(tmp_path / "images", ["a receipt", "an emoji", "a tweet"])
    options = ["--label", "a tweet", "--label", " a receipt", "--label", "Stickers", "--label", "A Tweet"]
    lines = [json.loads(line) for line in cli("recognize", "builtin", tmp_path / "images", *options).out.splitlines()]
    assert [line["label"] for line in lines] == ["a receipt", "sticker", "a tweet"]
    assert list(lines[0]["scores"]) == ["a tweet", "a receipt", "sticker"]


def test_a_lone_phrase_competes_with_the_usual_labels(tmp_path):
    images = showing(tmp_path / "images", ["tweet", "a film poster"])
    recognizer = Recognizer.load("builtin", labels=["tweet"])
    assert [found.label for found in recognizer.recognize(images)] == ["tweet", "non-meme"]
    assert recognizer.identity != Recognizer.load("builtin").identity


def test_a_phrase_beats_a_usual_label_that_covers_it_too(tmp_path):
    [image] = showing(tmp_path / "images", ["a map"])
    scores = Recognizer.load("builtin", labels=["a map"]).recognize(image).scores
    assert scores["a map"] > 2 * scores["non-meme"]


def test_an_image_that_fits_no_phrase_is_other_under_a_threshold():
    assert Recognizer.load("builtin", labels=["cat", "dog"], threshold=0.9).recognize(draw(0)).label == "other"


@pytest.mark.parametrize(
    ("model", "labels", "message"),
    [("builtin", ["a cat", " "], "blank"), ("builtin", [], "missing"), ("out", ["a cat"], "trained on")],
)
def test_senseless_labels_are_refused(model, labels, message):
    with pytest.raises(UserError, match=message):
        Recognizer.load(model, labels=labels)


def test_training_starts_from_the_prompts_and_learns_where_they_are_wrong(cli, tmp_path, monkeypatch):
    """To this user, a film poster is a meme."""
    showing(tmp_path / "data/meme", ["a funny comic strip", "a film poster"] * 8)
    showing(tmp_path / "data/non-meme", ["a map"] * 16)
    metrics = json.loads(cli("train", "cpu/recognition", tmp_path / "data", tmp_path / "out", "folds=2").out)
    assert metrics["builtin"]["confusion"] == [[8, 8], [0, 16]]
    assert metrics["cross_validation"]["confusion"] == [[16, 0], [0, 16]]
    images = showing(tmp_path / "new", ["a film poster", "a scanned document"])
    assert [found.label for found in Recognizer.load(tmp_path / "out").recognize(images)] == ["meme", "non-meme"]

    monkeypatch.setattr(StandInSiglip, "identity", "other weights")
    with pytest.raises(UserError, match="other SigLIP weights"):
        Recognizer.load(tmp_path / "out").recognize(images)


def test_a_wrong_label_among_few_leaves_the_prompts_as_they_are(cli, tmp_path):
    for label, phrase in zip(LABELS, ["a funny comic strip", "an emoji", "a map"], strict=True):
        images = showing(tmp_path / "data" / label, [phrase] * 9 + ["an emoji" if label == "meme" else phrase])
    cli("train", "cpu/recognition", tmp_path / "data", tmp_path / "out", "folds=2")
    assert Recognizer.load(tmp_path / "out").recognize(images) == Recognizer.load("builtin").recognize(images)


def test_a_ratio_multiplies_the_odds_of_a_non_meme():
    weighted = Decision(ratio=41).weigh(np.array([[0.9, 0.05, 0.05]]), LABELS)
    assert weighted[0] == pytest.approx([0.3, 0.05 / 3, 2.05 / 3])


def test_a_score_under_the_threshold_is_a_non_meme():
    scores = np.array([[0.6, 0.3, 0.1], [0.1, 0.8, 0.1]])
    assert Decision(threshold=0.7).label(scores, LABELS).tolist() == ["non-meme", "sticker"]


def test_doubt_is_the_lack_of_a_lead():
    assert Recognition("meme", {"meme": 0.6, "sticker": 0.1, "non-meme": 0.3}).doubt == pytest.approx(0.7)


def test_a_senseless_threshold_is_refused():
    with pytest.raises(UserError, match="threshold=90"):
        Recognizer.load("builtin", threshold=90)


def test_the_papers_table_and_model_from_two_labels_with_sources(cli, tmp_path, unseen, monkeypatch):
    monkeypatch.setenv("PLATO2_OCR_MODELS", str(tmp_path / "never needed"))
    (data := tmp_path / "data").mkdir()
    (data / "broken.png").touch()
    rows = ["image,label,source", "broken.png,meme,0"]
    for label, count in {"meme": 12, "non-meme": 30}.items():
        for seed in range(count):
            drawn(label, seed).save(data / f"{label}{seed}.png")
            rows.append(f"{label}{seed}.png,{label},{seed % 2}")
    (data / "labels.csv").write_text("\n".join(rows))

    outcome = cli("train", "paper/recognition", data, tmp_path / "out", "descriptor=hog", "folds=2", "repeats=2")
    metrics = json.loads(outcome.out)
    assert "broken.png: the file is empty" in outcome.err
    assert list(metrics["table"]["hog"]) == ["decision_tree", "naive_bayes", "knn", "linear_svm", "neural_network"]
    assert metrics["table"]["hog"]["linear_svm"]["confusion"] == [[24, 0], [0, 24]]  # balanced, twice over
    assert metrics["sources_left_out"]["f1"] == 100
    recognizer = Recognizer.load(tmp_path / "out")
    assert [found.label for found in recognizer.recognize(unseen[::2])] == ["meme", "non-meme"]
    assert [recognizer.sure_non_meme(image) for image in unseen[::2]] == [False, True]


def test_too_few_labels_are_refused_before_any_model_loads(cli, labelled_folder, tmp_path):
    shutil.copytree(labelled_folder / "meme", tmp_path / "data/Memes")
    outcome = cli("train", "cpu/recognition", tmp_path / "data", tmp_path / "out", "descriptor=./absent")
    assert outcome.status == 2
    assert "8 meme, 0 sticker, 0 non-meme" in outcome.err
