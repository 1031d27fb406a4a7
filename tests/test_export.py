import json
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from plato2 import EmotionClassifier, MemeRanker, Turn
from plato2.embeddings.sentences import TextEncoder
from tests.fixtures.runs import train_tiny

BATCH = [[Turn("A", "I got the job"), Turn("B", "Well done!")], [Turn("A", "好累 " * 90)], [Turn("A", "")]]


def ranked(folder):
    return [sorted((one.meme.id, one.score) for one in ranking) for ranking in MemeRanker.load(folder).rank(BATCH)]


def values(rankings):
    return np.array([[score for _, score in ranking] for ranking in rankings])


def test_an_exported_ranker_scores_alike_without_paddle(cli, ranker_run, tmp_path):
    assert cli("export", ranker_run / "model", tmp_path / "onnx").status == 0
    np.testing.assert_allclose(values(ranked(tmp_path / "onnx")), values(ranked(ranker_run)), atol=1e-4)
    program = (
        "import json, sys; from plato2 import MemeRanker, Turn;"
        "ranking = MemeRanker.load(sys.argv[1]).rank([Turn('A', 'hello')]);"
        "print(json.dumps([len(ranking), 'paddle' in sys.modules]))"
    )
    assert json.loads(subprocess.check_output([sys.executable, "-c", program, tmp_path / "onnx"])) == [32, False]
    assert "exported already" in cli("export", tmp_path / "onnx", tmp_path / "again").err
    assert "already exists" in cli("export", ranker_run, tmp_path / "onnx").err


def test_the_papers_ranker_exports_too(cli, tiny_bert, tmp_path):
    train_tiny("task2", tiny_bert, tmp_path / "run", "interaction=full", "language=en", "train.max_steps=1")
    assert cli("export", tmp_path / "run", tmp_path / "onnx").status == 0
    np.testing.assert_allclose(values(ranked(tmp_path / "onnx")), values(ranked(tmp_path / "run")), atol=1e-4)


@pytest.mark.parametrize(
    ("backbone", "setting"),
    [("tiny_nsp", "meme_input=both"), ("tiny_gpt2", "hard_negatives=1"), ("tiny_qwen", "usage_head=false")],
)
def test_a_funnel_trains_and_exports_in_every_kind_of_backbone(cli, tmp_path, request, backbone, setting):
    run = tmp_path / "run"
    train_tiny("task2", request.getfixturevalue(backbone), run, setting, "language=en", "train.max_steps=1")
    assert cli("export", run, tmp_path / "int8", "--int8").status == 0
    exact, exported = values(ranked(run)), values(ranked(tmp_path / "int8"))
    assert 0 < np.abs(exported - exact).max() < 0.2 * np.ptp(exact)


def test_int8_is_close_and_not_the_same(cli, ranker_run, tmp_path):
    assert cli("export", ranker_run, tmp_path / "int8", "--int8").status == 0
    assert 1e-4 < np.abs(values(ranked(tmp_path / "int8")) - values(ranked(ranker_run))).max() < 0.1


def test_an_export_that_fails_its_check_leaves_nothing(cli, ranker_run, tmp_path, monkeypatch):
    monkeypatch.setattr("plato2.backends.onnx_export._TOLERANCE", {True: 1e-7})
    outcome = cli("export", ranker_run, tmp_path / "int8", "--int8")
    assert (outcome.status, "nothing was written" in outcome.err, list(tmp_path.iterdir())) == (2, True, [])


def test_a_disk_without_room_is_refused(cli, ranker_run, tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=10_000))
    outcome = cli("export", ranker_run, tmp_path / "onnx")
    assert (outcome.status, list(tmp_path.iterdir())) == (2, [])
    assert outcome.err == f"plato2: {tmp_path / 'onnx'}: exporting needs 6 MB free there\n"


def test_an_exported_classifier_agrees(cli, emotion_run, tmp_path):
    assert cli("export", emotion_run, tmp_path / "onnx").status == 0
    ours, theirs = (EmotionClassifier.load(folder).classify(BATCH) for folder in (emotion_run, tmp_path / "onnx"))
    for first, second in zip(ours, theirs, strict=True):
        assert {one.id: one.score for one in first} == pytest.approx({one.id: one.score for one in second}, abs=1e-5)


def test_an_exported_encoder_keeps_its_identity_unless_quantised(cli, tiny_bert, tmp_path):
    assert cli("export", tiny_bert, tmp_path / "float").status == 0
    assert cli("export", tiny_bert, tmp_path / "int8", "--int8").status == 0
    plain, exported, quantised = map(TextEncoder.load, (tiny_bert, tmp_path / "float", tmp_path / "int8"))
    assert plain.identity == exported.identity != quantised.identity
    texts = ["good night", "好累 " * 200, ""]
    assert (plain.encode(texts) * quantised.encode(texts)).sum(axis=1) == pytest.approx(1, abs=0.01)
