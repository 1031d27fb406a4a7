"""`train`, `predict`, `score` and `demo`, as a user meets them."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

from plato2 import MemeRanker
from plato2.sample import FOLDER
from tests.fixtures.runs import QUICK
from tests.fixtures.vision import drawn


def read(path):
    return json.loads(path.read_bytes())


def snapshot(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file() and file.name != ".lock"}


def refused(outcome, message):
    assert (outcome.status, outcome.out) == (2, ""), outcome
    assert message in outcome.err.splitlines()[-1]
    assert "Traceback" not in outcome.err


@pytest.fixture
def train(cli, tiny_bert):
    def run(out, *overrides, data=FOLDER):
        return cli("train", "cpu/task2", data, out, f"backbone={tiny_bert}", *QUICK, *overrides)

    return run


@pytest.mark.parametrize(
    ("run", "task", "key", "size"), [("ranker_run", 2, "img_id", 10), ("emotion_run", 3, "emotion_id", 5)]
)
def test_predict_and_score_give_what_training_reported(cli, request, tmp_path, run, task, key, size):
    folder, answered = request.getfixturevalue(run), FOLDER / f"e_val_task{task}.json"
    cases = read(answered)
    for case in cases:
        case["answer"][key] = ""
    (tmp_path / "any name.json").write_text(json.dumps(cases))
    assert cli("predict", folder / "model", tmp_path / "any name.json", "-o", tmp_path / "out.json").status == 0
    submitted = read(tmp_path / "out.json")
    assert submitted == read(folder / "predictions" / answered.name)
    assert [case["history"] for case in submitted] == [case["history"] for case in cases]
    assert {len(set(case["answer"][key])) for case in submitted} == {size}
    scores = json.loads(cli("score", tmp_path / "out.json", answered).out)
    scores.pop("popularity", None)  # counted here in one language's dialogues, and there in both
    assert scores.items() <= read(folder / "metrics.json")[answered.stem].items()
    refused(cli("score", tmp_path / "out.json", tmp_path / "any name.json"), "has no true answer")
    refused(cli("score", answered, answered), "must be a list")
    refused(cli("predict", folder, FOLDER / "e_val_task1.json", "-o", tmp_path / "no.json"), "is a Task 1 file")
    refused(cli("predict", folder, tmp_path / "any name.json", "-o", tmp_path / "any name.json"), "task file itself")


def test_task_1_takes_decoding_settings_and_is_scored(cli, tiny_unified, tmp_path):
    asked, out = FOLDER / "c_val_task1.json", tmp_path / "out.json"
    assert cli("predict", tiny_unified, asked, "-o", out, "decode.beams=2", "decode.max_tokens=2").status == 0
    assert all(isinstance(case["answer"]["txt"], str) for case in read(out))
    assert json.loads(cli("score", out, asked).out)["BLEU-2"] < 20
    assert json.loads(cli("score", asked, asked).out)["BLEU-2"] > 95
    refused(cli("predict", tiny_unified, asked, "-o", out, "decode.beam=2"), "beams")


def test_score_shows_popularity_and_refuses_other_cases(cli, tmp_path):
    def write(name, *answers, text="hi"):
        case = {"history": [{"speaker_id": "A", "txt": text}], "candidate": {"set": ["001", "002", "003"]}}
        (tmp_path / name).write_text(json.dumps([case | {"answer": {"img_id": answer}} for answer in answers]))
        return tmp_path / name

    (tmp_path / "c_train.json").write_text(json.dumps({"d": [{"speaker_id": "A", "img_id": "003"}]}))
    truth = write("c_val_task2.json", "001", "002")
    scores = json.loads(cli("score", write("ours.json", [1, 2, 3], ["003", "002", "001"]), truth).out)
    assert (scores["R3@1"], scores["MAP"], scores["popularity"]["MAP"]) == (50, 75, 41.67)
    refused(cli("score", write("short.json", [1]), truth), "has 1 cases")
    refused(cli("score", write("foreign.json", [1], [9]), truth), "case 2: ranks memes that are not its candidates")
    refused(cli("score", write("other.json", [1], [2], text="bye"), truth), "case 1: its history is not")


def test_score_breaks_out_the_memes_that_training_never_saw(cli, tmp_path):
    def write(name, *answers):
        turns = ({"speaker_id": "A", "txt": "hi", "img_id": meme} for meme in ("001", "002", "002", ""))
        cases = [{"history": [turn], "answer": {"emotion_id": one}} for turn, one in zip(turns, answers, strict=True)]
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(json.dumps(cases))
        return tmp_path / name

    write("train/c_train.json", 0, 0, 0, 0).write_text(json.dumps({"d": [{"speaker_id": "A", "img_id": 1}]}))
    truth, ours = write("validation/val_task3.json", 0, 0, 0, 0), write("ours.json", [0], [0], [1, 0], [0])
    scores = json.loads(cli("score", ours, truth).out)
    assert scores["accuracy@1"] == 75
    assert scores["unseen memes"] == {"cases": 2, "accuracy@1": 50, "accuracy@3": 100, "accuracy@5": 100}


def test_the_run_script_takes_the_nested_download_to_a_scored_submission(
    cli, train, nested_mod, tiny_bert, program, tmp_path
):
    tools = shutil.copytree(Path(__file__).parents[2] / "tools", tmp_path / "tools")
    (tools / "setup.sh").write_text("")  # the environment is there already
    program("plato2", f'exec "{sys.executable}" -m plato2 "$@"')
    data, out = shutil.copytree(nested_mod, tmp_path / "download"), tmp_path / "out"
    settings = ["language=auto", "train.max_steps=2"]
    command = ["bash", tools / "run_task2.sh", data, out, f"backbone={tiny_bert}", *QUICK, *settings]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    assert "ft_local/MOD-Dataset/validation/val_task2.json" in finished.stderr

    asked = data / "ft_local/MOD-Dataset/validation/val_task2.json"
    scores = json.loads(cli("score", out / "predictions/val_task2.json", asked).out)
    assert scores.items() <= json.loads(finished.stdout)["val_task2"].items()
    assert {"R10@1", "popularity"} <= scores.keys()
    assert [len(case["answer"]["img_id"]) for case in read(out / "predictions/c_test_hard_task2.json")] == [10] * 5

    (tmp_path / "report/runs").mkdir(parents=True)
    (tmp_path / "report/runs/task2-seed0").symlink_to(out)
    assert cli("reproduce", "cpu", data, tmp_path / "report", "--report-only").status == 0
    assert "Right on val_task2" in (tmp_path / "report/report.html").read_text(encoding="utf-8")

    asked.write_bytes(asked.read_bytes().replace(b"speaker1", b"speaker3"))  # of the same size
    refused(train(out, *settings, data=data), "validation/val_task2.json changed")


def test_a_finished_run_is_repeated_from_its_record_and_never_overwritten(train, ranker_run, tmp_path):
    out = shutil.copytree(ranker_run, tmp_path / "run")
    before = snapshot(out)
    assert json.loads(train(out, "train.epochs=2").out) == read(out / "metrics.json")
    refused(train(out, "train.epochs=3"), "train.epochs was 2 and is now 3")
    data = shutil.copytree(FOLDER, tmp_path / "data")
    (data / "e_val.json").write_text("{}")
    refused(train(out, "train.epochs=2", data=data), "e_val.json changed")
    with FileLock(out / ".lock"):
        refused(train(out, "train.epochs=2"), "another run is writing here")
    assert snapshot(out) == before


def test_a_run_that_fails_after_saving_keeps_its_model_and_then_finishes(train, tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device", "predictions")

    with monkeypatch.context() as patch:
        patch.setattr("plato2.ranker.evaluation.write_submission", full_disk)
        refused(train(tmp_path, "language=en", "train.max_steps=2"), "predictions: No space left on device")
    assert len(MemeRanker.load(tmp_path).memes) == 32
    weights = (tmp_path / "model/weights.safetensors").read_bytes()
    assert "Resuming at step 2 of 2" in train(tmp_path, "language=en", "train.max_steps=2").err
    assert (tmp_path / "model/weights.safetensors").read_bytes() == weights
    assert not (tmp_path / "checkpoints").exists()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["negativs=uniform"], "did you mean negatives?"),
        (["backbone=./absent/model"], "no such folder"),
        (["lengths.dialogue=500"], "the backbone has 192"),
        (["train.freeze_layers=3"], "more than the backbone's 2 layers"),
        (["meme_table=absent.csv"], "absent.csv: No such file"),
    ],
)
def test_bad_input_gets_one_line_and_does_not_spoil_the_folder(train, tmp_path, overrides, message):
    refused(train(tmp_path, *overrides), message)
    refused(train(tmp_path, data=tmp_path / "logs" / "absent"), "no such folder")
    assert not {"model", "checkpoints"} & {entry.name for entry in tmp_path.iterdir()}


def test_the_demo_ends_with_conversations_and_their_memes(cli, tiny_bert, tmp_path):
    outcome = cli("demo", tmp_path, f"backbone={tiny_bert}", "train.freeze_layers=1", "train.max_steps=2")
    assert (outcome.status, outcome.out.count("chosen:")) == (0, 6)
    assert f"{read(tmp_path / 'metrics.json')['e_val_task2']['R10@1']:.1f}" in outcome.out


def test_a_recognizer_is_scored_on_its_test_folder_and_not_trained_on_it(cli, tmp_path):
    for split, seeds in {"train": range(5), "test": range(5, 7)}.items():
        for label in ("meme", "non-meme"):
            (folder := tmp_path / "data" / split / label).mkdir(parents=True)
            for seed in seeds:
                drawn(label, seed).save(folder / f"{seed}.png")
    settings = ["descriptor=hog", "ocr=false", "folds=2", "label_counts=[]"]
    metrics = json.loads(cli("train", "cpu/recognition", tmp_path / "data", tmp_path / "out", *settings).out)
    assert metrics["images"] == {"meme": 5, "non-meme": 5}
    assert list(map(sum, metrics["test"]["confusion"])) == [2, 2]
